"""The system calls that Python 3.11 does not offer in every build."""

import ctypes
import os
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER, _PR_GET_CHILD_SUBREAPER = 36, 37
_SYS_PIDFD_OPEN = 434

library = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: object) -> int:
    result: int = getattr(library, function)(*arguments)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def adopt_orphans(wanted: bool = True) -> None:
    """Become the parent of whatever our children leave behind, so that we can reap it."""
    with suppress(OSError):
        call("prctl", _PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (wanted, 0, 0, 0)))


def adopts_orphans() -> bool:
    flag = ctypes.c_int()
    library.prctl(_PR_GET_CHILD_SUBREAPER, ctypes.byref(flag))
    return bool(flag)


def pidfd_open(pid: int) -> int:
    return call("syscall", *map(ctypes.c_long, (_SYS_PIDFD_OPEN, pid, 0)))
