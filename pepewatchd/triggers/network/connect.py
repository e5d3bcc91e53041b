"""Connect to HOST:PORT or a Unix socket, and tell a server that is down from a fault of ours."""

import asyncio
import errno
import os
import socket
import struct
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from pepewatchd import http, threads
from pepewatchd.catalog.durations import format_duration
from pepewatchd.triggers.network import addresses
from pepewatchd.watches.condition import Observation

NOTHING_BEHIND = (
    "it accepts and hangs up without a byte, like a proxy with nothing behind it. "
    "If that is normal here, add --no-stays-open"
)

_ATTEMPTS = 3
_STALL_SECONDS = 1
_HEAD_START_SECONDS = 0.25  # For each address before the next is tried too, as in RFC 8305.
_ROUND_TRIP = struct.Struct("=68xI")  # tcpi_rtt in struct tcp_info, in microseconds.
_DOWN = frozenset((
    errno.ECONNREFUSED, errno.ECONNRESET, errno.ECONNABORTED, errno.EPIPE, errno.EHOSTUNREACH,
    errno.EHOSTDOWN, errno.ETIMEDOUT,
))  # fmt: skip
# This machine has no way to that address: it is offline, or has no IPv6.
_NO_WAY = frozenset((errno.ENETUNREACH, errno.ENETDOWN, errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT))


class Connection(NamedTuple):
    socket: socket.socket
    peer: str

    def round_trip(self) -> float:
        """Return the seconds that the kernel measured in the handshake."""
        if addresses.is_path(self.peer):
            return 0
        info = self.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _ROUND_TRIP.size)
        return float(_ROUND_TRIP.unpack(info)[0] / 1e6)


class NotReached(NamedTuple):
    reason: str
    is_down: bool = False  # Otherwise the reason says nothing about the server.

    def observation(self) -> Observation:
        return Observation(note=self.reason) if self.is_down else Observation(error=self.reason)


async def unstalled(look: Callable[[], Awaitable[Observation]], timeout: float) -> Observation:
    """Look, and again if a stall of ours (SIGSTOP, starvation, a suspend) may be why it is a no.

    That holds for a hang-up as for silence: a server drops a client that does not speak.
    """
    allowed = min(timeout / 5, _STALL_SECONDS)
    now, period = partial(time.clock_gettime, time.CLOCK_BOOTTIME), allowed / 2

    async def tick(times: list[float]) -> None:
        while True:
            await asyncio.sleep(period)
            times.append(now())

    for _ in range(_ATTEMPTS):
        ticking = asyncio.create_task(tick(times := [now()]))
        try:
            seen = await look()
        finally:
            ticking.cancel()
        delay = max(later - earlier for earlier, later in pairwise([*times, now()])) - period
        if seen.holds or seen.failed or delay <= allowed:
            return seen
    return Observation(error="Pepewatch itself was held up while it waited for the answer")


async def connect(address: str, timeout: float) -> Connection | NotReached:
    failures: list[int] = []
    with threads.timing_lookups() as lookups:
        try:
            async with asyncio.timeout(timeout):
                if addresses.is_path(address):
                    return await threads.in_turn(address, partial(_connect_to_path, address))
                found = await asyncio.get_running_loop().getaddrinfo(
                    *addresses.split(address), type=socket.SOCK_STREAM
                )
                head_start = min(_HEAD_START_SECONDS, timeout / 4 / len(found))
                if connection := await _first_to_accept(found, head_start, failures):
                    return connection
        except TimeoutError:
            if addresses.is_path(address):
                return NotReached("the file system does not answer")
            if slow := slow_lookup(lookups, timeout):
                return NotReached(slow)
            failures.insert(0, errno.ETIMEDOUT)
        except OSError as error:
            return NotReached(http.explain(error))
    is_down, number = verdict(failures)
    if number != errno.ETIMEDOUT:
        return NotReached(os.strerror(number).lower(), is_down)
    return NotReached(f"no answer within {format_duration(timeout)}", is_down)


def verdict(numbers: list[int]) -> tuple[bool, int]:
    """Take each address's errno. Return whether the server is down, and the one that tells."""
    telling = [number for number in numbers if number not in _NO_WAY] or numbers
    ours = [number for number in telling if number not in _DOWN]
    return not ours, (ours or telling)[0]


def slow_lookup(lookups: list[float], timeout: float) -> str | None:
    """Return the error, if the server had too little of the time for its silence to count."""
    if sum(lookups) > timeout / 2:
        return f"looking the name up took {format_duration(sum(lookups))}"
    return None


def _connect_to_path(path: str) -> Connection | NotReached:
    """asyncio's connect would take a full queue for success, and wait for a hung mount."""
    client = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    if not (number := client.connect_ex(path)):
        return Connection(client, path)
    client.close()
    if number == errno.EAGAIN:
        return NotReached("its queue of connections is full", is_down=True)
    return NotReached(os.strerror(number).lower(), number in (errno.ENOENT, errno.ECONNREFUSED))


async def _first_to_accept(
    found: list[Any], head_start: float, failures: list[int]
) -> Connection | None:
    waiting = list(dict.fromkeys((family, address) for family, *_, address in found))
    trying: set[asyncio.Task[Connection | int]] = set()
    try:
        while waiting or trying:
            if waiting:
                trying.add(asyncio.create_task(_connect(*waiting.pop(0))))
            done, _ = await asyncio.wait(
                trying, timeout=head_start if waiting else None, return_when=asyncio.FIRST_COMPLETED
            )
            for task in done:
                trying.remove(task)
                if isinstance(result := task.result(), Connection):
                    return result
                failures.append(result)
        return None
    finally:
        for task in trying:
            if not task.cancel() and isinstance(result := task.result(), Connection):
                result.socket.close()


async def _connect(family: int, address: tuple[Any, ...]) -> Connection | int:
    """Return the connection, or an errno."""
    try:
        with socket.socket(family) as client:
            client.setblocking(False)
            with suppress(ConnectionResetError, BrokenPipeError):  # It accepted, and hung up.
                await asyncio.get_running_loop().sock_connect(client, address)
            # On loopback, a closed port can be handed out as our own, and so "accept" us.
            if client.getsockname() == address:
                return errno.ECONNREFUSED
            kept = socket.socket(fileno=client.detach())
            kept.setblocking(False)
            return Connection(kept, addresses.joined(*address[:2]))
    except OSError as error:
        return error.errno or errno.EIO
