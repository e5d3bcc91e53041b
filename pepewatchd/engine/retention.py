"""Forget finished watches once they are old, or too many."""

import asyncio

from pepewatchd.config.live import LiveConfig
from pepewatchd.linux.clock import Clock
from pepewatchd.protocol.errors import Refusal
from pepewatchd.store.ledger import Ledger
from pepewatchd.tasks import Tasks
from pepewatchd.watches import commands, events
from pepewatchd.watches.model import Notification, Tracked
from pepewatchd.watches.state import State

# Sweeps read every finished watch, so they are batched. Waiters get to see the ending, too.
_SOONEST_SECONDS = 1
_FULL_DISK_RETRY_SECONDS = 60


class Retention:
    def __init__(self, ledger: Ledger, config: LiveConfig, clock: Clock) -> None:
        self._ledger = ledger
        self._config = config
        self._clock = clock
        self._timer: asyncio.TimerHandle | None = None
        self._tasks = Tasks()

    def start(self) -> None:
        self._ledger.subscribe(self._follow)
        self._config.subscribe(self._plan_for_oldest)
        self._plan_for_oldest()

    async def close(self) -> None:
        self._ledger.unsubscribe(self._follow)
        if self._timer:
            self._timer.cancel()
        await self._tasks.close()

    def _plan_for_oldest(self) -> None:
        state = self._ledger.durable
        ends = [watch.ended_at or 0 for watch in commands.forgettable(state)]
        if ends:
            self._plan_for(min(ends))

    def follow(self, notification: Notification) -> None:
        """Take a change in the outbox: a watch is kept for as long as it holds a message."""
        self._plan_for_watch(notification.watch_key or "")

    def _follow(self, committed: list[events.Event]) -> None:
        for event in committed:
            if isinstance(event, events.Fired | events.Ended | events.ActionChanged):
                self._plan_for_watch(event.key)

    def _plan_for_watch(self, key: str) -> None:
        if (watch := self._ledger.durable.tracked.get(key)) and watch.ended_at is not None:
            self._plan_for(watch.ended_at)

    def _plan_for(self, ended_at: float) -> None:
        limits = self._config.current.limits
        if len(self._ledger.durable.finished) > limits.max_finished:
            self._plan(0)
        else:
            self._plan(ended_at + limits.keep_finished - self._clock.now())

    def _plan(self, delay: float) -> None:
        loop = asyncio.get_running_loop()
        when = loop.time() + max(delay, _SOONEST_SECONDS)
        if self._timer is None or when < self._timer.when():
            if self._timer:
                self._timer.cancel()
            self._timer = loop.call_at(when, lambda: self._tasks.start(self._sweep()))

    async def _sweep(self) -> None:
        self._timer = None
        try:
            await self._ledger.commit(self._decide)
        except Refusal:
            self._plan(_FULL_DISK_RETRY_SECONDS)
        else:
            self._plan_for_oldest()

    def _decide(self, state: State) -> list[events.Event]:
        limits = self._config.current.limits
        oldest_kept = self._clock.now() - limits.keep_finished
        surplus = len(state.finished) - limits.max_finished
        by_age = sorted(commands.forgettable(state), key=lambda watch: watch.ended_at or 0)
        gone = [watch for watch in by_age if (watch.ended_at or 0) <= oldest_kept]
        if (surplus := surplus - len(gone)) > 0:
            # Frequent successes must not push a failure out, nor failures the latest endings.
            older = by_age[len(gone) :][: len(by_age) // 2 + surplus]
            gone += sorted(older, key=_went_wrong)[:surplus]
        return [events.Forgotten(watch.key) for watch in gone]


def _went_wrong(watch: Tracked) -> bool:
    return any(entry.went_wrong for entry in watch.history)
