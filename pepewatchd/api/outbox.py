"""`outbox.*`"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from pepewatchd.api.call import Call
from pepewatchd.channels.sessions import SessionChannel
from pepewatchd.channels.targets import Channels, shown
from pepewatchd.engine.changes import Changes
from pepewatchd.engine.control import Control
from pepewatchd.engine.delivery.away import settle
from pepewatchd.engine.delivery.lane import Trouble
from pepewatchd.engine.delivery.outbox import Outbox
from pepewatchd.engine.views import Views
from pepewatchd.linux.clock import Clock
from pepewatchd.protocol.errors import Refusal, did_you_mean
from pepewatchd.protocol.views import OutboxView
from pepewatchd.store.ledger import Ledger
from pepewatchd.watches import commands, events
from pepewatchd.watches.messages import timestamp
from pepewatchd.watches.model import Notification
from pepewatchd.watches.state import State

_DROPS_PER_COMMIT = 200
_READER_SECONDS = 1  # A reader that is attached confirms well within this, or is stalled.


@dataclass(repr=False, eq=False)
class OutboxApi:
    _ledger: Ledger
    _clock: Clock
    _channels: Channels
    _control: Control
    _outbox: Outbox
    _changes: Changes
    _views: Views

    async def list_(self, call: Call) -> None:
        call.args.finish()
        for notification in list(self._ledger.durable.outbox.values()):
            await call.emit(self._views.outbox(notification))

    async def notify(self, call: Call) -> OutboxView:
        args = call.args
        text, wait = args.text("text", "The message") or "", args.duration("wait") or 0
        targets = self._channels.choose(args.texts("deliver"), args.text("origin"))
        args.finish()
        await self._channels.verify(targets)
        until = self._clock.now() + wait
        before = {  # A pause that outlasts the wait is this message's outcome already.
            target: trouble
            for target, trouble in self._outbox.troubles().items()
            if not (trouble.asked and trouble.retry_at > until)
        }
        notification = await self._control.notify(text, targets)
        # This is how a user tries a channel after mending it.
        for target in before.keys() & targets:
            self._outbox.nudge(target)
        return await self._outcome(notification, wait, lambda each: each not in before.values())

    async def retry(self, call: Call) -> OutboxView:
        args = call.args
        name, wait = args.text("id") or "", args.duration("wait") or 0
        targets = self._channels.accept(args.texts("deliver"))
        args.finish()
        await self._channels.verify(targets)
        notification = _find(self._ledger.durable, name)
        asked_at = asyncio.get_running_loop().time()

        def redirect(state: State) -> list[events.Event]:
            """The user has said where it goes, so it is not forwarded anywhere else."""
            found = _find(state, notification.id).id
            return [*settle(found, state), events.Redirected(found, targets)]

        if targets:
            await self._ledger.commit(redirect, essential=True)
        for target in targets or [each.target for each in notification.deliveries]:
            self._outbox.retry(target)
        return await self._outcome(notification, wait, lambda each: each.began >= asked_at)

    async def drop(self, call: Call) -> OutboxView:
        name = call.args.text("id") or ""
        call.args.finish()
        notification = _find(self._ledger.durable, name)
        view = self._views.outbox(notification)
        await self._ledger.commit(
            lambda state: [events.Dropped(_find(state, notification.id).id, self._clock.now())],
            essential=True,
        )
        return view

    async def drop_all(self, call: Call) -> None:
        """Only what the client is shown is dropped, not a message that comes meanwhile."""
        call.args.finish()
        held, now = list(self._ledger.durable.outbox.values()), self._clock.now()
        for start in range(0, len(held), _DROPS_PER_COMMIT):
            views = [self._views.outbox(each) for each in held[start : start + _DROPS_PER_COMMIT]]
            await self._ledger.commit(partial(_dropping, views, now), essential=True)
            for view in views:
                await call.emit(view)

    async def _outcome(
        self, notification: Notification, wait: float, is_new: Callable[[Trouble], bool]
    ) -> OutboxView:
        """Say which targets have confirmed the message, which hold it, and who gets it later."""
        ends: list[events.Delivered | events.Dropped] = []

        def note(committed: list[events.Event]) -> None:
            found = (e for e in committed if isinstance(e, events.Delivered | events.Dropped))
            ends.extend(each for each in found if each.notification_id == notification.id)

        self._ledger.subscribe(note)
        try:
            await self._await_attempts(notification.id, wait, is_new)
        finally:
            self._ledger.unsubscribe(note)
        delivered = [shown(each.target) for each in ends if isinstance(each, events.Delivered)]
        if len(delivered) < len(ends):
            raise Refusal("wrong_state", "The message was dropped before it was delivered.")
        held = self._ledger.durable.outbox.get(notification.id)
        away, seconds = self._outbox.away.forwarding(held) if held else ((), 0)
        view = self._views.outbox(held or notification)
        for entry, delivery in zip(view["held"], (held or notification).deliveries, strict=True):
            if wait and (trouble := self._outbox.trouble(delivery.target)) and not is_new(trouble):
                entry.update({"error": None, "lasting": False, "retry_at": None})  # Still trying.
        return {
            **view,
            "held": view["held"] if held else [],
            "delivery": "held" if held else "delivered",
            "delivered": delivered,
            "away": [shown(target) for target in away],
            "away_at": timestamp(self._clock.now() + seconds) if away else None,
        }

    async def _await_attempts(
        self, notification_id: str, wait: float, is_new: Callable[[Trouble], bool]
    ) -> None:
        """Wait a while for each target to confirm or fail anew."""
        state, outbox = self._ledger.durable, self._outbox
        started = asyncio.get_running_loop().time()

        def deadline(target: str) -> float:
            if (trouble := outbox.trouble(target)) and is_new(trouble):
                return started
            with suppress(Refusal):
                channel, address = self._channels.route(target)
                if isinstance(channel, SessionChannel):
                    attached = channel.has_reader(channel.accept(address))
                    return started + min(wait, _READER_SECONDS if attached else 0)
            return started + wait

        # Every change, since the attempt that fails may be that of an older message.
        with self._changes.feed() as feed, suppress(TimeoutError):
            while held := state.outbox.get(notification_id):
                away, seconds = outbox.away.forwarding(held)
                targets = [*(each.target for each in held.deliveries), *(() if seconds else away)]
                async with asyncio.timeout_at(max(map(deadline, targets))):
                    await feed.take()


def _dropping(views: list[OutboxView], now: float, state: State) -> list[events.Event]:
    return [events.Dropped(each["id"], now) for each in views if each["id"] in state.outbox]


def _find(state: State, name: str) -> Notification:
    """Take a notification's id, or the id of a watch that has just one held."""
    if notification := state.outbox.get(name):
        return notification
    wanted = commands.watch_id(name[:1000])
    found = [each for each in state.outbox.values() if each.watch_id == wanted]
    if len(found) == 1:
        return found[0]
    if found:
        ids = ", ".join(each.id for each in found[:10])
        raise Refusal("invalid", f"'{wanted}' has several held messages. Name one: {ids}")
    hint = did_you_mean(name, list(state.outbox)[:1000]) or " See: pepectl outbox list"
    raise Refusal("not_found", f"No message '{name[:200]}' is held.{hint}")
