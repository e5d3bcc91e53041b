import pytest


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def daemon(lent):
    return lent
