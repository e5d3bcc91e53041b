import pytest


@pytest.fixture
def agent(pepe, model):
    """An installation whose running daemon has the scripted model."""
    pepe.configure(model.config)
    return pepe.start()
