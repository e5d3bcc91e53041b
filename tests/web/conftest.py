import asyncio
import shutil
import subprocess
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import aiohttp
import pytest

from tests.support.lending import Lender
from tests.support.network import reserved_port
from tests.support.programs import missing, need
from tests.web.clients import BareClient, PhoenixClient
from tests.web.serving import CONFIG, TOKEN, Server


@contextmanager
def server_of(pepe):
    with reserved_port() as port:
        server = Server(pepe, port)
        yield server
        server.close()
    assert "Traceback" not in server.log, server.log
    assert TOKEN[:6] not in server.log + pepe.log


@pytest.fixture
def unstarted(pepe, model):
    """The test's own server, with a token and a model in its configuration. Nothing runs yet."""
    pepe.configure(CONFIG + model.config)
    with server_of(pepe) as server:
        yield server


@pytest.fixture
def own_web(unstarted):
    """A running server and its daemon, for a test that stops the server or changes its token."""
    unstarted.pepe.start()
    return unstarted.start()


@pytest.fixture(scope="session")
def shared_web(tmp_path_factory):
    pepe = Lender(tmp_path_factory.mktemp("web"))
    pepe.configure(CONFIG)
    with server_of(pepe) as server, closing(pepe):
        pepe.start()
        yield server.start(cwd=pepe.root)
    pepe.check_log()


@pytest.fixture
def web(shared_web, model):
    """A running server and its daemon, which are as good as new."""
    with shared_web.pepe.lend(CONFIG + model.config, ["ws:ops", "ws:other"]) as pepe:
        yield shared_web
        assert TOKEN[:6] not in pepe.log
    shared_web.stranger.cookies.clear()


@pytest.fixture
def server(request):
    """Whichever of them the test uses."""
    return request.getfixturevalue("unstarted" if "unstarted" in request.fixturenames else "web")


@pytest.fixture
def connect(server):
    """Return a function that opens a bare WebSocket."""

    async def new_session():
        return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def open_socket(path, options):
        return await session.ws_connect(server.url + path, autoping=False, **options)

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
def phoenix(phoenix_script, server):
    """Return a function that joins with Phoenix's own client."""
    return partial(PhoenixClient, server, phoenix_script)
