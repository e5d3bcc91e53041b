"""Start a program in a session of its own, through the C library's posix_spawn.

os.posix_spawn cannot make a session in conda-forge's and uv's builds of Python. subprocess can,
but costs more, and hands on blocked and ignored signals.
"""

import ctypes
import os
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

from pepewatchd.linux.libc import library
from pepewatchd.linux.process import directory_is_gone

# From <spawn.h>, the same in glibc and musl.
_SETSIGDEF, _SETSIGMASK, _SETSID = 0x04, 0x08, 0x80

_Opaque = ctypes.c_long * 128  # Room for any of its structures; the largest has 336 bytes.


class Launch(NamedTuple):
    """The first two are the same for many commands, and so are made ready for C only once."""

    arguments: tuple[str, ...]
    environment: bytes  # Each NAME=VALUE ends in a NUL.
    variable: bytes  # One more.


def spawn(launch: Launch, *descriptors: int) -> int:
    """Return the pid. The program gets `descriptors` as its 0, 1, 2 and so on."""
    if b"\0" in launch.variable:  # C would take it for the end, and run half a command.
        raise ValueError("embedded null byte")
    argv, envp = _vectors(launch.arguments, launch.environment)
    envp[-2] = launch.variable
    pid, actions = ctypes.c_int(), _actions(descriptors, from_root=directory_is_gone())
    _check(library.posix_spawn(ctypes.byref(pid), argv[0], actions, _ATTRIBUTES, argv, envp))
    return pid.value


def inheritable_descriptors() -> list[int]:
    """Return those above standard error that a program would get from us."""
    found = []
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):  # The listing's own is closed by now.
            if descriptor > 2 and os.get_inheritable(descriptor):
                found.append(descriptor)
    return found


@cache  # The same few numbers come up again and again, so these are kept and never freed.
def _actions(descriptors: tuple[int, ...], *, from_root: bool) -> "ctypes.Array[ctypes.c_long]":
    actions = _Opaque()
    _check(library.posix_spawn_file_actions_init(actions))
    if from_root:  # A shell that starts in a deleted directory complains, before its cd.
        _check(library.posix_spawn_file_actions_addchdir_np(actions, b"/"))
    for theirs, ours in enumerate(descriptors):
        _check(library.posix_spawn_file_actions_adddup2(actions, ours, theirs))
    return actions


@lru_cache(maxsize=16)
def _vectors(
    arguments: tuple[str, ...], environment: bytes
) -> "list[ctypes.Array[ctypes.c_char_p]]":
    """The environment's last entry is empty, which leaves a place for the one more."""
    both = [*map(os.fsencode, arguments)], environment.split(b"\0")
    return [(ctypes.c_char_p * (len(each) + 1))(*each) for each in both]


def _check(number: int) -> None:
    if number:
        raise OSError(number, os.strerror(number))


def _attributes() -> "ctypes.Array[ctypes.c_long]":
    """Ignoring a signal survives an exec. Python ignores SIGPIPE, and `nohup` or `&` more."""
    attributes, every_signal, no_signal = _Opaque(), _Opaque(), _Opaque()
    library.sigfillset(every_signal)
    _check(library.posix_spawnattr_init(attributes))
    _check(library.posix_spawnattr_setsigdefault(attributes, every_signal))
    _check(library.posix_spawnattr_setsigmask(attributes, no_signal))
    _check(library.posix_spawnattr_setflags(attributes, _SETSIGDEF | _SETSIGMASK | _SETSID))
    return attributes


_ATTRIBUTES = _attributes()
