"""What this process was started with, so that a program that replaces it gets the same."""

import ctypes
import os
import resource
import signal
import time
from contextlib import suppress

from pepewatchd.linux import libc

_PR_SET_CHILD_SUBREAPER, _PR_GET_CHILD_SUBREAPER = 36, 37
_REAPING_SECONDS = 0.1


class Inheritance:
    """Make it before a Runner, which changes most of this."""

    def __init__(self) -> None:
        self._ignores_children = signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN
        self._blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [])
        self._limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._descriptors = [*filter(_is_inheritable, map(int, os.listdir("/proc/self/fd")))]
        self._adopts = ctypes.c_int()
        with suppress(OSError):
            libc.call("prctl", _PR_GET_CHILD_SUBREAPER, ctypes.byref(self._adopts))

    def restore(self) -> None:
        _reap_the_killed()
        with suppress(OSError):
            flag = map(ctypes.c_ulong, (self._adopts.value, 0, 0, 0))
            libc.call("prctl", _PR_SET_CHILD_SUBREAPER, *flag)
        for descriptor in self._descriptors:
            os.set_inheritable(descriptor, True)
        resource.setrlimit(resource.RLIMIT_NOFILE, self._limit)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN if self._ignores_children else signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._blocked)


def _is_inheritable(descriptor: int) -> bool:
    with suppress(OSError):  # The listing's own is closed by now.
        return os.get_inheritable(descriptor)
    return False


def _reap_the_killed() -> None:
    """Leave the next program no zombies. A child that we inherited may live on, hence the limit."""
    deadline = time.monotonic() + _REAPING_SECONDS
    with suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                time.sleep(0.001)
