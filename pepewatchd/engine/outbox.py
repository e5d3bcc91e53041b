"""Deliver what is durably held, target by target, until each target confirms."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from pepewatchd.channels.base import Channel, DeliveryError, Parcel, Reroute
from pepewatchd.channels.log import log_notification
from pepewatchd.channels.registry import Channels, shown
from pepewatchd.engine.retries import pause_after
from pepewatchd.engine.tasks import Tasks
from pepewatchd.protocol.errors import Refusal
from pepewatchd.resources import Resources
from pepewatchd.store.ledger import Ledger
from pepewatchd.watches import events
from pepewatchd.watches.model import Delivery, Notification
from pepewatchd.watches.state import State

STOP_GRACE_SECONDS = 3  # For a send's answer, without which it would be repeated.

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Trouble:
    """Why a target's messages are held."""

    reason: str
    lasting: bool
    retry_at: float
    asked: bool = False  # The server chose `retry_at`.


@dataclass(slots=True)
class _Lane:
    """A target's held notifications by id, oldest first, with the task that sends each."""

    route: tuple[Channel, str] | None
    sends: dict[str, asyncio.Task[None] | None] = field(default_factory=dict)
    trouble: Trouble | None = None
    failures: int = 0
    logged: set[str] = field(default_factory=set)  # Lasting reasons, since the last success.
    hurry: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def one_at_a_time(self) -> bool:
        return self.route is None or self.route[0].one_at_a_time


class Outbox:
    def __init__(self, ledger: Ledger, resources: Resources, channels: Channels) -> None:
        self.on_trouble: Callable[[Notification], None] = lambda notification: None
        self._ledger = ledger
        self._resources = resources
        self._channels = channels
        self._lanes: dict[str, _Lane] = {}
        self._targets: dict[str, list[str]] = {}  # Of each notification that is in a lane.
        self._sending: set[asyncio.Task[None]] = set()  # Those that are not waiting to retry.
        self._closing = False
        self._tasks = Tasks()

    def start(self) -> None:
        self._ledger.subscribe(self._follow)
        for notification in list(self._ledger.durable.outbox.values()):
            self._update(notification.id, from_last_run=True)

    async def close(self) -> None:
        self._ledger.unsubscribe(self._follow)
        self._closing = True
        if self._sending:
            await asyncio.wait(list(self._sending), timeout=STOP_GRACE_SECONDS)
        await self._tasks.close()

    def trouble(self, target: str) -> Trouble | None:
        lane = self._lanes.get(target)
        return lane.trouble if lane else None

    def troubles(self) -> dict[str, Trouble]:
        return {target: lane.trouble for target, lane in self._lanes.items() if lane.trouble}

    def retry(self, target: str) -> None:
        """Try now, whatever the server asked for."""
        if lane := self._lanes.get(target):
            lane.hurry.set()

    def nudge(self, target: str) -> None:
        """Try now, unless the server asked for a pause."""
        trouble = self.trouble(target)
        if not (trouble and trouble.asked):
            self.retry(target)

    def reloaded(self) -> None:
        """The new configuration may have cured a fault, or pointed a name somewhere else."""
        for target, lane in self._lanes.items():
            route = self._route(target)
            if route == lane.route:
                self.nudge(target)
                continue
            lane.route, lane.trouble, lane.failures = route, None, 0
            for notification_id, task in lane.sends.items():
                if task:
                    task.cancel()
                lane.sends[notification_id] = None
            for notification_id in list(lane.sends):
                self._send_if_next(target, notification_id, from_the_start=True)

    async def confirm(self, notification_id: str, target: str) -> None:
        """Record that a target has the message. Saying so twice does no harm."""

        def decide(state: State) -> list[events.Event]:
            held = _delivery(state, notification_id, target)
            return [events.Delivered(notification_id, target)] if held else []

        await self._ledger.insist(decide)

    def _follow(self, committed: list[events.Event]) -> None:
        for event in committed:
            if isinstance(event, events.Fired | events.Queued):
                self._update(event.notification.id)
            elif isinstance(event, events.OutboxEvent):
                self._update(event.notification_id)

    def _update(self, notification_id: str, *, from_last_run: bool = False) -> None:
        notification = self._ledger.durable.outbox.get(notification_id)
        before, now = self._targets.pop(notification_id, []), []
        if notification and not notification.composing:
            now = self._targets[notification_id] = [each.target for each in notification.deliveries]
            # Also after a restart, for the daemon may have died before it could log the fire.
            if not before and "log" not in now and notification.watch_id:
                log_notification(
                    notification, self._resources.clock.now(), from_last_run=from_last_run
                )
        for target in before:
            if target not in now:
                self._leave_lane(target, notification_id)
        for target in now:
            if target not in before:
                if target not in self._lanes:
                    self._lanes[target] = _Lane(self._route(target))
                self._lanes[target].sends[notification_id] = None
                self._send_if_next(target, notification_id)

    def _leave_lane(self, target: str, notification_id: str) -> None:
        lane = self._lanes[target]
        if task := lane.sends.pop(notification_id):
            task.cancel()
        if lane.sends:
            self._send_if_next(target, next(iter(lane.sends)))
        else:
            del self._lanes[target]

    def _route(self, target: str) -> tuple[Channel, str] | None:
        with suppress(Refusal):
            return self._channels.route(target)
        return None

    def _send_if_next(
        self, target: str, notification_id: str, from_the_start: bool = False
    ) -> None:
        lane = self._lanes[target]
        is_next = not lane.one_at_a_time or next(iter(lane.sends)) == notification_id
        if is_next and not lane.sends[notification_id]:
            work = self._deliver(lane, target, notification_id, from_the_start)
            lane.sends[notification_id] = self._tasks.start(work)

    async def _deliver(
        self, lane: _Lane, target: str, notification_id: str, from_the_start: bool
    ) -> None:
        """Cancelled once the durable outbox no longer holds the message for this target."""
        if from_the_start:  # The parts that were sent may have gone to someone else.
            await self._ledger.insist(partial(_start_again, notification_id, target))
        loop, task = asyncio.get_running_loop(), lane.sends[notification_id]
        while not self._closing and (
            delivery := _delivery(self._ledger.durable, notification_id, target)
        ):
            notification, began = self._ledger.durable.outbox[notification_id], loop.time()
            lane.hurry.clear()
            if task and lane.one_at_a_time:
                self._sending.add(task)
            try:
                error = await self._attempt(lane, notification, delivery)
            finally:
                self._sending.discard(task)
            if error and not self._closing:
                pause = self._note_trouble(error, lane, notification, target, loop.time() - began)
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await lane.hurry.wait()

    async def _attempt(
        self, lane: _Lane, notification: Notification, delivery: Delivery
    ) -> DeliveryError | None:
        target = delivery.target
        try:
            await self._send(notification, delivery)
        except Reroute as reroute:
            await self._ledger.insist(partial(_reroute, notification.id, target, reroute.target))
        except DeliveryError as error:
            return error
        else:
            if lane.trouble:
                log.info("%s takes messages again.", shown(target))
            lane.trouble, lane.failures, lane.logged = None, 0, set()
            await self.confirm(notification.id, target)
        return None

    async def _send(self, notification: Notification, delivery: Delivery) -> None:
        async def record(parts_sent: int, in_doubt: bool) -> None:
            attempt = Delivery(delivery.target, parts_sent, in_doubt)
            await self._ledger.insist(partial(_record, notification.id, attempt))

        try:
            channel, address = self._channels.route(delivery.target)
            await channel.send(Parcel(notification, delivery, address, record))
        except Refusal as refusal:
            raise DeliveryError(refusal.message, lasting=True) from None
        except (DeliveryError, Reroute):
            raise
        except Exception as error:
            reason = f"internal error ({type(error).__name__}); see the log"
            before = self.trouble(delivery.target)
            if before is None or before.reason != reason:
                log.exception("Sending to %s failed.", shown(delivery.target))
            raise DeliveryError(reason) from None

    def _note_trouble(
        self,
        error: DeliveryError,
        lane: _Lane,
        notification: Notification,
        target: str,
        attempt_seconds: float,
    ) -> float:
        """Make a failure known, and return the pause before the next attempt."""
        lane.failures += 1
        pause, asked = pause_after(error, lane.failures, attempt_seconds), error.retry_after > 0
        if asked:
            lane.hurry.clear()
        reason, before = self._resources.hide_secrets(error.reason), lane.trouble
        lane.trouble = Trouble(reason, error.lasting, self._resources.clock.now() + pause, asked)
        if error.lasting and reason not in lane.logged:
            lane.logged.add(reason)
            log.error(
                "Cannot deliver to %s: %s. The message is held: %s",
                shown(target), reason.rstrip("."), notification.text,
                extra={"watch_id": notification.watch_id},
            )  # fmt: skip
        elif before is None and not error.lasting:
            log.warning("Cannot deliver to %s for now: %s.", shown(target), reason.rstrip("."))
        is_news = before is None or before.reason != reason
        for held in lane.sends if is_news else (notification.id,):
            self.on_trouble(self._ledger.durable.outbox[held])
        return pause


def _delivery(state: State, notification_id: str, target: str) -> Delivery | None:
    notification = state.outbox.get(notification_id)
    return notification.delivery(target) if notification else None


def _record(notification_id: str, attempt: Delivery, state: State) -> list[events.Event]:
    stored = _delivery(state, notification_id, attempt.target)
    return [] if stored in (None, attempt) else [events.Attempted(notification_id, attempt)]


def _start_again(notification_id: str, target: str, state: State) -> list[events.Event]:
    stored = _delivery(state, notification_id, target)
    if not (stored and stored.parts_sent):
        return []
    return [events.Attempted(notification_id, Delivery(target, in_doubt=True))]


def _reroute(notification_id: str, old: str, new: str, state: State) -> list[events.Event]:
    if not _delivery(state, notification_id, old):
        return []
    deliveries = state.outbox[notification_id].deliveries
    targets = (new if each.target == old else each.target for each in deliveries)
    return [events.Redirected(notification_id, tuple(dict.fromkeys(targets)))]
