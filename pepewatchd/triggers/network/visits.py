"""Connect to someone's port without getting this host locked out.

sshd penalises each connection that does not log in, and `ufw limit` refuses the sixth in 30 s.
MySQL blocks a host that keeps leaving in mid-handshake, so on any port we finish that.
"""

import asyncio
import math
from contextlib import suppress
from functools import partial
from weakref import WeakValueDictionary

from pepewatchd.protocol.limits import KIB
from pepewatchd.tasks import Tasks
from pepewatchd.triggers.network import addresses
from pepewatchd.triggers.network.connect import Connection, NotReached, connect
from pepewatchd.watches.condition import Observation

DATABASE_GAP_SECONDS = 1  # Between one watch's looks at a database that accepts.

_SSH_PORT, _MYSQL_PORT = 22, 3306
_LINGER_SECONDS = 1  # For a greeting that comes after the look is over.
_HANDSHAKE_SECONDS = 5

handshakes = Tasks()  # These go on, though their look is over or cancelled.

Ports = WeakValueDictionary[str, "Port"]


class Port:
    """One address, as all of its watches know it."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.is_local = addresses.is_local(address)
        self.is_mysql = addresses.port_of(address) == _MYSQL_PORT  # Until it shows otherwise.
        self.has_lingered = False
        self.counted_at = -math.inf  # When we last made a connection that its host may count.
        self.turn = asyncio.Lock()  # Held for a quick look that has to keep its distance from that.
        self.answers: dict[str, tuple[float, Observation]] = {}  # By question, with when it began.

    async def visit(self, timeout: float) -> "Visit | NotReached":
        if not self.is_local:
            self.counted_at = asyncio.get_running_loop().time()
        if isinstance(opened := await connect(self.address, timeout), Connection):
            return Visit(self, opened)
        self.has_lingered = False  # What listens there next may be another server.
        if addresses.port_of(self.address) != _SSH_PORT:
            self.counted_at = -math.inf
        return opened


class Visit:
    def __init__(self, port: Port, connection: Connection) -> None:
        self.connection = connection
        self.first: bytes | None = None  # What the first read gave.
        self._port = port

    async def read(self, seconds: float) -> bytes | None:
        """Return what comes next: nothing after a hang-up, and None if it is not in time."""
        # Unlike sock_recv, this loses no bytes that come just as the time is up.
        loop, peer, readable = asyncio.get_running_loop(), self.connection.socket, asyncio.Event()
        loop.add_reader(peer, readable.set)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await readable.wait()
            piece = peer.recv(16 * KIB)
        except BlockingIOError:
            return None
        except OSError:
            piece = b""
        finally:
            loop.remove_reader(peer)
        self.first = self.first or piece
        return piece

    def complaint(self) -> str | None:
        """Return the error that MySQL has sent in place of its greeting."""
        if not (packet := self._packet):
            return None
        from pepewatchd.triggers.database import mysql

        return mysql.complaint(packet)

    async def leave(self) -> None:
        """Hang up. A greeting that is still to come does not hold the caller up."""
        if self.first is not None:
            await asyncio.shield(handshakes.start(self._take_leave()))
        elif self._port.is_mysql or not self._port.has_lingered:
            self._port.has_lingered = True  # Only once: it keeps a simple server from its clients.
            handshakes.start(self._take_leave())
        else:
            self.connection.socket.close()

    @property
    def _packet(self) -> bytes | None:
        """Return the greeting if it may be MySQL's. For any other, no database code is loaded."""
        return self.first if self.first and self.first[2:4] == b"\0\0" else None

    async def _take_leave(self) -> None:
        port = self._port
        with self.connection.socket as peer:
            if self.first is None:
                await self.read(_HANDSHAKE_SECONDS if port.is_mysql else _LINGER_SECONDS)
            if self.first == b"":  # A proxy, whose server is still to come.
                port.has_lingered = False
            if not (packet := self._packet):
                port.is_mysql = False
                return
            from pepewatchd.triggers.database import link, mysql, target

            port.is_mysql = mysql.greets(packet)
            if port.is_mysql and not mysql.complaint(packet):
                to = link.Link(peer.dup(), target.Target(target.MYSQL, port.address))
                await link.converse(to, partial(mysql.finish, heard=packet), _HANDSHAKE_SECONDS)
