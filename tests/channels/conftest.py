import pytest


@pytest.fixture
def daemon(lent):
    return lent
