import shutil
import uuid

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.pages import sign_in

# Each window would load its address bar's pop-up as a page, at a second of CPU. The flag replaces
# Playwright's own list, so the rest is from that.
_FEATURES_OFF = """WebUIOmniboxPopup WebUIOmniboxAimPopup InitialWebUI PreloadTopChromeWebUI
AimEnabled AvoidUnnecessaryBeforeUnloadCheckSync DestroyProfileOnBrowserClose HttpsUpgrades
HttpsFirstBalancedModeAutoEnable LensOverlay MediaRouter NetworkTimeServiceQuerying
OptimizationHints PaintHolding PreconnectToSearch ThirdPartyStoragePartitioning"""
_FLAGS = [
    f"--disable-features={','.join(_FEATURES_OFF.split())}",
    *("--disable-gpu", "--disable-quic", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]

expect.set_options(timeout=30_000)


def pytest_itemcollected(item):
    item.add_marker("browser")


# For a module only: while Playwright's event loop runs, Django refuses queries in this thread.
@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS)


@pytest.fixture(scope="session")
def sign_ins():
    """Kept between tests, because signing in is slow and throttled on purpose."""
    return {}


@pytest.fixture
def visit(chromium, sign_ins):
    """Opens a page as one of a desk's people. A script or CSP error on it fails the test."""
    contexts, errors = [], []

    def note(message):
        # The browser also logs a refused post and a lost connection, which tests bring about.
        losses = ("ERR_CONNECTION_", "ERR_INTERNET_DISCONNECTED", "WebSocket connection")
        expected = any(loss in message.text for loss in losses)
        is_own_status = "status of 4" in message.text and "/static/" not in message.location["url"]
        if message.type == "error" and not expected and not is_own_status:
            errors.append(message.text)

    def open_page(desk, path="/", *, name="reviewer", **options):
        known = sign_ins.get((desk.folder, name))
        contexts.append(chromium.new_context(base_url=desk.url, storage_state=known, **options))
        page = contexts[-1].new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: errors.append(error.stack))
        if name and not known:
            sign_in(page, name)
            sign_ins[desk.folder, name] = contexts[-1].storage_state()
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def queue():
    """Keeps a test's rows apart from the others' on the shared desk."""
    return f"q-{uuid.uuid4().hex[:8]}"
