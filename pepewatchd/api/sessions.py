"""`session.*`: read a terminal's or a WebSocket's messages, and confirm them."""

import asyncio

from pepewatchd.api.call import Call, Operation
from pepewatchd.channels.base import Parcel
from pepewatchd.channels.sessions import SessionChannel
from pepewatchd.engine.views import notification_view
from pepewatchd.protocol.errors import Refusal

# A reader this far behind is no longer shown what another reader has confirmed.
_MOST_BEHIND = 1000


class _Inbox:
    def __init__(self) -> None:
        self._parcels: dict[Parcel, None] = {}
        self._ready = asyncio.Event()

    def offer(self, parcel: Parcel) -> None:
        self._parcels[parcel] = None
        self._ready.set()

    def withdraw(self, parcel: Parcel) -> None:
        if len(self._parcels) > _MOST_BEHIND:
            self._parcels.pop(parcel, None)

    async def take(self) -> Parcel:
        while not self._parcels:
            self._ready.clear()
            await self._ready.wait()
        parcel = next(iter(self._parcels))
        del self._parcels[parcel]
        return parcel


async def attach(call: Call) -> None:
    """The first item is `{"attached": true}`; each later one is a notification to confirm."""
    channel, session = _session(call, call.args.text("target") or "terminal")
    call.args.finish()
    inbox = _Inbox()
    with channel.attached(session, inbox):
        await call.emit({"attached": True})
        while True:
            parcel = await inbox.take()
            view = notification_view(parcel.notification)
            await call.emit(view | {"target": parcel.delivery.target})


async def confirm(call: Call) -> None:
    notification_id, target = call.args.required("id"), call.args.required("target")
    call.args.finish()
    _session(call, target)
    await call.core.outbox.confirm(notification_id, target)


def _session(call: Call, target: str) -> tuple[SessionChannel, str]:
    channel, address = call.core.channels.route(target)
    if not isinstance(channel, SessionChannel):
        raise Refusal("invalid", "Only terminal[:NAME] and ws:SESSION can be read this way.")
    return channel, channel.accept(address)


OPERATIONS: dict[str, Operation] = {"attach": attach, "confirm": confirm}
