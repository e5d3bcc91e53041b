"""Start a program in a session of its own, through the C library's posix_spawn.

os.posix_spawn cannot make a session in conda-forge's and uv's builds of Python. subprocess can,
but costs more, and hands on blocked and ignored signals.
"""

import ctypes
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache

from pepewatchd.linux.libc import library

# From <spawn.h>, the same in glibc and musl.
_SETSIGDEF, _SETSIGMASK, _SETSID = 0x04, 0x08, 0x80

_Opaque = ctypes.c_long * 128  # Room for any of its structures; the largest has 336 bytes.


def spawn(
    arguments: Sequence[str], variables: Mapping[bytes, bytes], descriptors: Mapping[int, int]
) -> int:
    """Return the pid. `descriptors` maps the program's numbers to ours."""
    argv = _strings([os.fsencode(each) for each in arguments])
    envp = _strings([name + b"=" + value for name, value in variables.items()])
    pid, actions = ctypes.c_int(), _actions(*descriptors.items())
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
def _actions(*descriptors: tuple[int, int]) -> "ctypes.Array[ctypes.c_long]":
    actions = _Opaque()
    _check(library.posix_spawn_file_actions_init(actions))
    for theirs, ours in descriptors:
        _check(library.posix_spawn_file_actions_adddup2(actions, ours, theirs))
    return actions


def _strings(items: list[bytes]) -> "ctypes.Array[ctypes.c_char_p]":
    if b"\0" in b"".join(items):  # C would take it for the end, and run half a command.
        raise ValueError("embedded null byte")
    array = (ctypes.c_char_p * (len(items) + 1))()
    array[:-1] = [*items]
    return array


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
