from contextlib import ExitStack

import pytest

from tests.support.polling import DEADLINE_SECONDS
from tests.support.programs import need
from tests.web.browsing import launch, log_in


@pytest.fixture(scope="package")
def browser():
    """Playwright runs an event loop in this thread, so it must end before other packages' tests."""
    with launch(need("chromium")) as browser:
        yield browser


@pytest.fixture(scope="package")
def tab(browser):
    """The tab that the tests take turns in, since a new window costs seconds of CPU."""
    permissions = ["clipboard-read", "clipboard-write", "notifications"]
    return browser.new_context(reduced_motion="reduce", permissions=permissions).new_page()


@pytest.fixture
def visit(browser, tab, server):
    """Return a function that logs in and returns the page. Options give it a profile of its own."""
    faults, viewport = [], tab.viewport_size
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda line: "Content Security" in line.text and faults.append(line),
        "request": lambda sent: sent.url.startswith(server.url) or faults.append(sent),
    }

    def visit(**options):
        page = browser.new_page(**options) if options else tab
        if options:
            stack.callback(page.close)
        page.set_default_timeout(DEADLINE_SECONDS * 1000)
        for event, listener in listeners.items():
            page.on(event, listener)
            stack.callback(page.remove_listener, event, listener)
        return log_in(page, server)

    with ExitStack() as stack:
        yield visit
    tab.goto("about:blank")
    tab.context.clear_cookies()
    tab.set_viewport_size(viewport)
    tab.emulate_media(color_scheme="light")
    tab.mouse.move(0, 0)
    assert not faults
