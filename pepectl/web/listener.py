"""Accept connections, but no more than there are descriptors for.

asyncio's own server accepts until none is left, even for the daemon's socket, and then spins.
"""

import asyncio
import errno
import os
import resource
import socket
import time
from typing import NoReturn
from weakref import WeakKeyDictionary

from aiohttp import web
from aiohttp.typedefs import Handler

from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import CLIENTS

_SPARE_DESCRIPTORS = 48  # For the daemon's socket, templates and the token.
_FIRST_REQUEST_SECONDS = 10
_GRACE_SECONDS = 1  # A connection that has been idle for less may be about to speak.
_RETRY_SECONDS = 0.25


def raise_descriptor_limit() -> int:
    """Take what descriptors we may, and return how many connections they allow."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft = max(soft, min(4 * CLIENTS, hard))
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    return max(soft - _SPARE_DESCRIPTORS, soft // 2)


async def bind(host: str, port: int) -> list[socket.socket]:
    """Return a listening socket for each address of `host`."""
    loop = asyncio.get_running_loop()
    try:
        async with await loop.create_server(
            asyncio.Protocol, host, port, start_serving=False
        ) as bound:
            sockets = [each.dup() for each in bound.sockets]
        for each in sockets:
            each.listen(CLIENTS)
    except (OSError, UnicodeError) as error:
        code = getattr(error, "errno", None) or 0
        why = os.strerror(code) if code > 0 else "no address of this machine has that name"
        remedy = "--port" if code in (errno.EADDRINUSE, errno.EACCES) else "--host"
        raise Refusal(
            "failed", f"Cannot listen on {host} port {port}: {why}. Choose another {remedy}."
        ) from None
    return sockets


class Listener:
    """At the limit, the connection that has been idle longest makes way for a new one."""

    def __init__(self, max_connections: int) -> None:
        self._max_connections = max_connections
        self._idle_since: WeakKeyDictionary[asyncio.Transport, float] = WeakKeyDictionary()

    @web.middleware
    async def track(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Count a connection as busy while it has a request."""
        if (transport := request.transport) is None:
            return await handler(request)
        self._idle_since.pop(transport, None)
        try:
            return await handler(request)
        finally:
            self._idle_since[transport] = time.monotonic()

    async def accept(self, listening: socket.socket, server: web.Server) -> NoReturn:
        loop = asyncio.get_running_loop()
        with listening:
            while True:
                await self._make_room(server)
                try:
                    connection, _ = await loop.sock_accept(listening)
                except OSError:  # Such as a system that is out of descriptors.
                    await asyncio.sleep(_RETRY_SECONDS)
                    continue
                transport, _ = await loop.connect_accepted_socket(server, connection)
                since = self._idle_since[transport] = time.monotonic()
                loop.call_later(_FIRST_REQUEST_SECONDS, self._drop_if_silent, transport, since)

    def _drop_if_silent(self, transport: asyncio.Transport, since: float) -> None:
        if self._idle_since.get(transport) == since:
            transport.abort()

    async def _make_room(self, server: web.Server) -> None:
        while len(server.connections) >= self._max_connections:
            oldest, since = next(iter(self._idle_since.items()), (None, 0))
            if oldest is None or time.monotonic() - since < _GRACE_SECONDS:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            del self._idle_since[oldest]
            oldest.abort()
            await asyncio.sleep(0.001)  # Its handler ends over a few turns of the loop.
