"""Carry one session's notifications to one client. Nothing counts until the client has it."""

import asyncio
import logging
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from pepectl.client import Notification, Refusal
from pepectl.transport.connecting import RecentIds
from pepectl.transport.daemon import Daemon
from pepectl.web.sockets import Socket

_REFUSED_RETRY_SECONDS = 0.5

Push = Callable[[str, dict[str, Any]], Awaitable[None]]

log = logging.getLogger(__name__)


class Receipts:
    """Tells the daemon what clients have received. That goes on after the client has left."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._open: dict[tuple[str, str, str], asyncio.Task[None]] = {}

    def confirm(self, session: str, notification_id: str, target: str) -> None:
        receipt = session, notification_id, target
        if receipt not in self._open:
            task = self._open[receipt] = asyncio.create_task(self._send(notification_id, target))
            task.add_done_callback(lambda _: self._open.pop(receipt))

    def unrecorded(self, session: str) -> list[str]:
        """Return the ids that a session has received, but that the daemon may still offer."""
        return [notification_id for name, notification_id, _ in self._open if name == session]

    async def close(self, patience: float) -> None:
        if self._open:
            for task in (await asyncio.wait(self._open.values(), timeout=patience))[1]:
                task.cancel()

    async def _send(self, notification_id: str, target: str) -> None:
        confirm = partial(self._daemon.call, "session.confirm", id=notification_id, target=target)
        try:
            await self._daemon.across_restarts(confirm)
        except Refusal as refusal:
            log.warning("A delivery was not recorded, and may be repeated: %s", refusal.message)


class Relay:
    def __init__(
        self, receipts: Receipts, socket: Socket, push: Push, session: str, acks: bool
    ) -> None:
        self._receipts = receipts
        self._socket = socket
        self._push = push
        self._session = session
        self._acks = acks
        # Oldest first. One message may come for two targets, if [targets] names this session.
        self._sent: dict[str, set[str]] = {}
        self._pings: dict[bytes, str] = {}
        self._received = RecentIds(receipts.unrecorded(session))

    async def run(self, daemon: Daemon) -> NoReturn:
        while True:
            with suppress(Refusal):  # The daemon still holds what was not confirmed.
                await daemon.read_session(self._session, self._offer)
            await asyncio.sleep(_REFUSED_RETRY_SECONDS)

    def acknowledge(self, notification_id: str) -> bool:
        """Record that the client has a message, and say whether it was ever sent one such."""
        if targets := self._sent.pop(notification_id, None):
            self._received.add(notification_id)
            for target in targets:
                self._receipts.confirm(self._session, notification_id, target)
        return notification_id in self._received

    def pong(self, data: bytes) -> None:
        """Acknowledge a ping and those before it, for a client may answer only the latest."""
        while data in self._pings:
            self.acknowledge(self._pings.pop(next(iter(self._pings))))

    async def _offer(self, notification: Notification) -> None:
        """Send a message once, though each new attachment offers again what is unconfirmed."""
        notification_id, target = notification["id"], notification["target"]
        if notification_id in self._received:
            self._receipts.confirm(self._session, notification_id, target)
        elif notification_id in self._sent:
            self._sent[notification_id].add(target)
        else:
            self._sent[notification_id] = {target}
            shown = {name: value for name, value in notification.items() if name != "target"}
            with self._socket.corked():  # Or a client that hangs up at once would miss the ping.
                await self._push("watch", shown)
                if not self._acks:
                    data = secrets.token_bytes(8)
                    self._pings[data] = notification_id
                    await self._socket.ping(data)
