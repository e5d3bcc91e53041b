"""What this process was started with, so that a program that replaces it gets the same."""

import os
import resource
import signal
import time
from contextlib import suppress

from pepewatchd.linux import libc
from pepewatchd.processes.spawn import inheritable_descriptors

_REAPING_SECONDS = 0.1


class Inheritance:
    """Make it before a Runner, which changes most of this."""

    def __init__(self) -> None:
        self._ignores_children = signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN
        self._blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [])
        self._limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._descriptors = inheritable_descriptors()
        self._adopts = libc.adopts_orphans()

    def restore(self) -> None:
        _reap_the_killed()
        libc.adopt_orphans(self._adopts)
        for descriptor in self._descriptors:
            os.set_inheritable(descriptor, True)
        resource.setrlimit(resource.RLIMIT_NOFILE, self._limit)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN if self._ignores_children else signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._blocked)


def _reap_the_killed() -> None:
    """Leave the next program no zombies. A child that we inherited may live on, hence the limit."""
    deadline = time.monotonic() + _REAPING_SECONDS
    with suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                time.sleep(0.001)
