import subprocess
import sys

import pytest

from tests.support.programs import missing, need
from tests.triggers import surroundings
from tests.triggers.unit.stand_in_systemd import Systemd
from tests.triggers.watcher import Watcher


@pytest.fixture
def unstarted(pepe):
    pepe.divert_system_bus()
    return Watcher(pepe)


@pytest.fixture
def watcher(own, request):
    if own:
        own.divert_system_bus()
    return Watcher(request.getfixturevalue("daemon"))


@pytest.fixture
def systemd(watcher):
    manager = Systemd(watcher.pepe, watcher.pepe.system_bus).start()
    yield manager
    manager.stop()


@pytest.fixture(scope="session")
def unshare():
    """Return the command that runs another as root of its own mounts and network."""
    command = need("unshare"), "-rmn"
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        missing("the right to make user namespaces")
    return command


@pytest.fixture
def start_apart(unstarted, unshare):
    """Return a function that starts the daemon in the namespaces of surroundings.py."""

    def start(*under):
        pepe = unstarted.pepe
        pepe.start(under=(*unshare, sys.executable, surroundings.__file__, pepe.work, *under))
        return unstarted

    return start
