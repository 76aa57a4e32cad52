"""The console of a running desk, as a person who has signed in, with no browser."""

import re
from contextlib import contextmanager

import httpx

from tests.support.seed import PASSWORD


def post_form(browser, page, **fields):
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]
    return browser.post(page.url, data={"csrfmiddlewaretoken": token, **fields})


@contextmanager
def signed_in(desk, name="reviewer"):
    with httpx.Client(base_url=desk.url, follow_redirects=True, timeout=90) as browser:
        post_form(browser, browser.get("/"), login=f"{name}@example.com", password=PASSWORD)
        assert "desk_session" in browser.cookies
        yield browser
