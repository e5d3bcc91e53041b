"""`daemon`, `agent` and `watcher` are lent: one daemon serves test after test, emptied in between.

A test that measures the process, reads or damages its stored state, changes its environment or
leaves it stopped is marked `own_daemon`. One that also asks for `pepe` gets its own anyway.
"""

import signal
from contextlib import closing

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.installation import Installation  # noqa: E402
from tests.support.lending import Pool  # noqa: E402
from tests.support.model_server import ModelServer  # noqa: E402

pytest_plugins = ["tests.support.channel_fixtures"]

# A suite started with `&` ignores Ctrl-C, and its children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    config.addinivalue_line("markers", "own_daemon: start a daemon for this test alone")


@pytest.fixture
def pepe(tmp_path):
    """An installation whose daemon has not been started."""
    installation = Installation(tmp_path)
    yield installation
    installation.close()
    assert "Traceback" not in installation.log, installation.log


@pytest.fixture(scope="session")
def pool(tmp_path_factory):
    with closing(Pool(lambda: tmp_path_factory.mktemp("lent"))) as pool:
        yield pool


@pytest.fixture
def own(request):
    """The test's own installation, or None if it can borrow one."""
    if "pepe" in request.fixturenames or request.node.get_closest_marker("own_daemon"):
        return request.getfixturevalue("pepe")
    return None


@pytest.fixture
def daemon(own, pool):
    """An installation with a running daemon."""
    if own:
        yield own.start()
    else:
        with pool.lend() as pepe:
            yield pepe


@pytest.fixture(scope="module")
def shared_daemon(pool):
    """One loan for all the cases of a table, which must leave nothing behind in it."""
    with pool.lend() as pepe:
        yield pepe


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def agent(own, pool, model):
    """An installation whose running daemon has the scripted model."""
    if own:
        own.configure(model.config)
        yield own.start()
    else:
        with pool.lend(model.config, conversations=["ops", "terminal:ops"]) as pepe:
            yield pepe
