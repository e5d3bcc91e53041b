from contextlib import closing

import pytest

from tests.triggers.network.web_server import WebServer
from tests.triggers.watcher import Watcher


@pytest.fixture
def web():
    with closing(WebServer()) as server:
        yield server


@pytest.fixture
def dry_run(shared_daemon):
    """Return a function that checks a trigger once, and leaves no watch behind."""
    return Watcher(shared_daemon).dry_run
