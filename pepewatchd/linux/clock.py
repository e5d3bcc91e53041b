"""Time, handed in so that tests can step and suspend it."""

import asyncio
import os
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from pepewatchd.linux import libc

_TFD_TIMER_ABSTIME = 1
# A 32-bit libc with 64-bit time has a second function. Asked for the plain name, glibc gives the
# one that takes longs and musl the other, so only this name settles the layout.
_SETTIME, _LAYOUT, _MAX_SECONDS = (
    ("__timerfd_settime64", "4q", 2**63 - 1)
    if hasattr(libc.library, "__timerfd_settime64")
    else ("timerfd_settime", "4l", sys.maxsize)
)


class Alarm(Protocol):
    def set(self, when: float | None) -> None:
        """Ring once at this time, or never. Replaces the earlier setting."""

    def close(self) -> None: ...


class Clock(Protocol):
    def now(self) -> float:
        """Return the wall clock, which may step. It is never for intervals."""

    def uptime(self) -> float:
        """Return a time that never steps, and that runs on through a suspend."""

    def alarm(self, ring: Callable[[], None], *, wall: bool = False) -> Alarm:
        """Return an alarm for uptimes, or for the wall clock, whose steps it then follows."""


class SystemClock:
    def now(self) -> float:
        return time.time()

    def uptime(self) -> float:
        return time.clock_gettime(time.CLOCK_BOOTTIME)

    def alarm(self, ring: Callable[[], None], *, wall: bool = False) -> Alarm:
        return _TimerFd(ring, time.CLOCK_REALTIME if wall else time.CLOCK_BOOTTIME)


class _TimerFd:
    """asyncio's timers stand still during a suspend, so an overdue check would stay waiting."""

    def __init__(self, ring: Callable[[], None], clock: int) -> None:
        self._ring = ring
        self._fd = libc.call("timerfd_create", clock, os.O_NONBLOCK | os.O_CLOEXEC)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._fd, self._expired)

    def set(self, when: float | None) -> None:
        # Rounded up, so that it never rings early. Zero disarms.
        seconds, nanoseconds = divmod(0 if when is None else int(when * 1e9) + 1000, 10**9)
        setting = struct.pack(_LAYOUT, 0, 0, min(seconds, _MAX_SECONDS), nanoseconds)
        libc.call(_SETTIME, self._fd, _TFD_TIMER_ABSTIME, setting, None)

    def close(self) -> None:
        self._loop.remove_reader(self._fd)
        os.close(self._fd)

    def _expired(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._fd, 8)
        self._ring()
