"""Back and reload in Firefox, which has its own rules for restoring a form."""

import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.expected_conditions import staleness_of
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser.test_drafts import WITH_50, approved_among, refund, refunds_for_bulk
from tests.support.processes import ROOT
from tests.support.seed import PASSWORD


class Firefox:
    """Through Selenium, because Playwright drives only its own build."""

    def __init__(self, driver):
        self.driver = driver
        self._wait = WebDriverWait(driver, 30, 0.1, [StaleElementReferenceException])

    def find(self, selector, text=None):
        def shown(driver):
            # A form is inert while it hands over what was typed just before leaving.
            found = driver.find_elements(By.CSS_SELECTOR, f"{selector}:not([inert] *)")
            return next((each for each in found if text in {None, _first_line(each, text)}), None)

        return self._wait.until(shown, f"No {selector} that says {text}")

    def leave_by(self, selector, text=None):
        element = self.find(selector, text)
        element.click()
        self._wait.until(staleness_of(element))

    def edit_amount(self, text):
        self.find(".modes [value=edit]").click()
        self.find("input.number").clear()
        self.find("input.number").send_keys(text)

    def untick(self, *numbers):
        for number in numbers:
            self.find("label", f"Refund {number}").click()


def _first_line(element, wanted):
    return wanted and element.text.partition("\n")[0]


@contextmanager
def firefox(desk, *, scripts):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    own = ROOT / ".tools/geckodriver/bin"
    geckodriver = shutil.which("geckodriver") or shutil.which("geckodriver", path=own)
    assert program, "These tests need firefox-esr on PATH."
    assert geckodriver, "These tests need geckodriver on PATH."
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    options.set_preference("javascript.enabled", scripts)
    # It would look up Mozilla's hosts. With both paths given, Selenium fetches and reports nothing.
    options.set_preference("network.dns.disabled", True)
    with webdriver.Firefox(options, webdriver.FirefoxService(geckodriver)) as driver:
        driver.set_window_size(1280, 2400)
        browser = Firefox(driver)
        driver.get(f"{desk.url}/sign-in/")
        browser.find("[name=login]").send_keys("reviewer@example.com")
        browser.find("[name=password]").send_keys(PASSWORD)
        browser.leave_by("button", "Sign in")
        yield browser


def test_an_edit_and_bulk_ticks_outlast_back_and_a_reload(served, queue):
    request, (requests, bulk) = refund(served), refunds_for_bulk(served, queue, 8)
    with firefox(served, scripts=True) as browser:
        browser.driver.get(request["url"])
        browser.edit_amount("70")
        browser.leave_by("#sections a", "Graphs")
        browser.driver.back()
        browser.find("#send", "Approve, with amount 70")
        browser.edit_amount("50")
        browser.driver.refresh()
        browser.find("#send", WITH_50)
        browser.leave_by("button", "Claim")
        browser.leave_by("#send", WITH_50)

        browser.driver.get(served.url + bulk)
        browser.untick(1, 4)
        browser.leave_by(".item a", "Open")
        browser.driver.back()
        browser.find("button", "Approve 6 requests")
        browser.driver.refresh()
        browser.leave_by("button", "Approve 6 requests")
    assert served.agent.fetch(request)["answer"]["args"]["amount"] == 50
    assert approved_among(served, requests) == [0, 2, 3, 5, 6, 7]


def test_without_scripts_the_page_sends_what_it_shows(served, queue):
    request, (requests, bulk) = refund(served), refunds_for_bulk(served, queue, 3)
    with firefox(served, scripts=False) as browser:
        browser.driver.get(request["url"])
        browser.edit_amount("50")
        browser.leave_by("button", "Claim")
        browser.leave_by("#sections a", "Graphs")
        browser.driver.back()
        browser.driver.refresh()
        assert browser.find("input.number").get_property("value") == "50"
        browser.leave_by("#send", WITH_50)

        browser.driver.get(served.url + bulk)
        browser.untick(1)
        browser.leave_by(".item button", "Open")
        browser.driver.back()
        browser.leave_by("button", "Approve the ticked")
    assert served.agent.fetch(request)["answer"]["args"]["amount"] == 50
    assert approved_among(served, requests) == [0, 2]
