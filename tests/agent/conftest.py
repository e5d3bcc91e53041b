import pytest

from tests.support.model_server import ModelServer


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def agent(pepe, model):
    """An installation whose running daemon has the scripted model."""
    pepe.configure(model.config)
    return pepe.start()
