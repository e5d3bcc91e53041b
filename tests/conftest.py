import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.installation import Installation  # noqa: E402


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
