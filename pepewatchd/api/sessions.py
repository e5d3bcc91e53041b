"""`session.*`: read a terminal's or a WebSocket's messages, and confirm them."""

import asyncio
from dataclasses import dataclass

from pepewatchd.api.call import Call
from pepewatchd.channels.base import Parcel
from pepewatchd.channels.sessions import SessionChannel
from pepewatchd.channels.targets import Channels
from pepewatchd.engine.delivery.outbox import Outbox
from pepewatchd.engine.views import Views
from pepewatchd.protocol.errors import Refusal

# A reader this far behind is no longer shown what another reader has confirmed.
_MAX_BEHIND = 1000


class _Inbox:
    def __init__(self) -> None:
        self._parcels: dict[Parcel, None] = {}
        self._ready = asyncio.Event()

    def offer(self, parcel: Parcel) -> None:
        self._parcels[parcel] = None
        self._ready.set()

    def withdraw(self, parcel: Parcel) -> None:
        if len(self._parcels) > _MAX_BEHIND:
            self._parcels.pop(parcel, None)

    async def take(self) -> Parcel:
        while not self._parcels:
            self._ready.clear()
            await self._ready.wait()
        parcel = next(iter(self._parcels))
        del self._parcels[parcel]
        return parcel


@dataclass(repr=False, eq=False)
class SessionApi:
    _channels: Channels
    _outbox: Outbox
    _views: Views

    async def attach(self, call: Call) -> None:
        """The first item is `{"attached": true}`; each later one is a notification to confirm."""
        channel, session = self._session(call.args.text("target") or "terminal")
        call.args.finish()
        inbox = _Inbox()
        with channel.attached(session, inbox):
            await call.emit({"attached": True})
            while True:
                parcel = await inbox.take()
                view = self._views.notification(parcel.notification)
                await call.emit(view | {"target": parcel.delivery.target})

    async def confirm(self, call: Call) -> None:
        notification_id, target = call.args.required("id"), call.args.required("target")
        call.args.finish()
        self._session(target)
        await self._outbox.confirm(notification_id, target)

    def _session(self, target: str) -> tuple[SessionChannel, str]:
        channel, address = self._channels.route(target)
        if not isinstance(channel, SessionChannel):
            raise Refusal("invalid", "Only terminal[:NAME] and ws:SESSION can be read this way.")
        return channel, channel.accept(address)
