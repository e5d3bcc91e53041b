import asyncio
import shutil
import subprocess
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import aiohttp
import pytest

from tests.support.network import reserved_port
from tests.support.polling import DEADLINE_SECONDS
from tests.support.programs import missing, need
from tests.web.browsing import launch, log_in
from tests.web.clients import BareClient, PhoenixClient
from tests.web.serving import CONFIG, TOKEN, Server


@pytest.fixture
def unstarted(pepe, model):
    """A server with a token and a model in its configuration. Nothing runs yet."""
    pepe.configure(CONFIG + model.config)
    with reserved_port() as port:
        server = Server(pepe, port)
        yield server
        server.close()
    assert "Traceback" not in server.log, server.log
    assert TOKEN[:6] not in server.log + pepe.log


@pytest.fixture
def web(unstarted):
    """A running server, and its daemon."""
    unstarted.pepe.start()
    return unstarted.start()


@pytest.fixture
def connect(unstarted):
    """Return a function that opens a bare WebSocket."""

    async def new_session():
        return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def open_socket(path, options):
        return await session.ws_connect(unstarted.url + path, autoping=False, **options)

    def connect(path="/socket/websocket", **options):
        options.setdefault("params", {"token": TOKEN})
        return BareClient(runner.run, runner.run(open_socket(path, options)))

    with asyncio.Runner() as runner:
        session = runner.run(new_session())
        yield connect
        runner.run(session.close())


@pytest.fixture(scope="session")
def phoenix_script(tmp_path_factory):
    need("node")
    directory = tmp_path_factory.mktemp("npm") / "phoenix"
    shutil.copytree(Path(__file__).with_name("phoenix"), directory)
    install = [need("npm"), "install", "--ignore-scripts", "--no-audit", "--no-fund"]
    install += ["--prefer-offline", "--fetch-retries=1"]
    if subprocess.run(install, cwd=directory, timeout=150).returncode:
        missing("the phoenix package from npm")
    return directory / "client.js"


@pytest.fixture
def phoenix(phoenix_script, unstarted):
    """Return a function that joins with Phoenix's own client."""
    return partial(PhoenixClient, unstarted, phoenix_script)


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop in this thread, so it must end before other modules' tests."""
    with launch(need("chromium")) as browser:
        yield browser


@pytest.fixture(scope="module")
def tab(browser):
    """The tab that a module's tests take turns in, since a new window costs seconds of CPU."""
    return browser.new_context(reduced_motion="reduce").new_page()


@pytest.fixture
def visit(browser, tab, unstarted):
    """Return a function that logs in and returns the page. Options give it a profile of its own."""
    faults, viewport = [], tab.viewport_size
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda line: "Content Security" in line.text and faults.append(line),
        "request": lambda sent: sent.url.startswith(unstarted.url) or faults.append(sent),
    }

    def visit(**options):
        page = browser.new_page(**options) if options else tab
        if options:
            stack.callback(page.close)
        page.set_default_timeout(DEADLINE_SECONDS * 1000)
        for event, listener in listeners.items():
            page.on(event, listener)
            stack.callback(page.remove_listener, event, listener)
        return log_in(page, unstarted)

    with ExitStack() as stack:
        yield visit
    tab.goto("about:blank")
    tab.context.clear_cookies()
    tab.set_viewport_size(viewport)
    tab.emulate_media(color_scheme="light")
    tab.mouse.move(0, 0)
    assert not faults
