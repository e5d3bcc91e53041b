import signal

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.installation import Installation  # noqa: E402
from tests.support.model_server import ModelServer  # noqa: E402

# A suite started with `&` ignores Ctrl-C, and its children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def pepe(tmp_path):
    """An installation whose daemon has not been started."""
    installation = Installation(tmp_path)
    yield installation
    installation.close()
    assert "Traceback" not in installation.log, installation.log


@pytest.fixture
def daemon(pepe):
    """An installation with a running daemon."""
    return pepe.start()


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server
