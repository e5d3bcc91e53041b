"""Begin each watch at its --start and --after, keep its monitor, and end it at its --until."""

import asyncio
import logging
import resource
from collections.abc import Callable

from pepewatchd.config.live import LiveConfig
from pepewatchd.engine.agenda import Agenda
from pepewatchd.engine.scheduling.monitor import Shared, WatchMonitor
from pepewatchd.linux.clock import Clock
from pepewatchd.protocol.errors import Refusal
from pepewatchd.store.ledger import Ledger
from pepewatchd.tasks import Tasks
from pepewatchd.triggers.base import Beginning
from pepewatchd.triggers.checker import ConditionChecker
from pepewatchd.triggers.wiring import Triggers
from pepewatchd.watches import checks, commands, events, messages
from pepewatchd.watches.condition import Check
from pepewatchd.watches.model import Watch

_SETUP_RETRY_SECONDS = 10  # Loading a trigger needs descriptors and memory, which may come back.
_LISTENING_SECONDS = 2  # A hung file system or bus must not hold up the confirmation.
# A running probe holds two descriptors. The third is left for clients and deliveries.
_DESCRIPTORS_PER_SLOT = 3

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(
        self,
        ledger: Ledger,
        config: LiveConfig,
        clock: Clock,
        triggers: Triggers,
        host: str,
        is_machine: Callable[[str], bool],
        on_checked: Callable[[str], None],
    ) -> None:
        self._ledger = ledger
        self._config = config
        self._clock = clock
        self._triggers = triggers
        self._monitors: dict[str, WatchMonitor] = {}
        self._checks = Agenda(clock, self._fall_due)
        self._dates = Agenda(clock, self._review, wall=True)  # These follow the clock's steps.
        self._tasks = Tasks()
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        slots = asyncio.Semaphore(descriptors // _DESCRIPTORS_PER_SLOT)
        self._shared = Shared(
            ledger, clock, host, is_machine, on_checked, self._checks, slots, self._tasks
        )

    def start(self) -> None:
        self._ledger.subscribe(self._follow)
        for key in list(self._ledger.durable.watches):
            self._start_monitor(key, "restarted")
            self._review(key, was_down=True)

    async def close(self) -> None:
        self._ledger.unsubscribe(self._follow)
        for key in list(self._monitors):
            self._end_monitor(key)
        self._checks.close()
        self._dates.close()
        await self._tasks.close()

    def next_check_at(self, key: str) -> float | None:
        monitor = self._monitors.get(key)
        if monitor is None or monitor.due is None:
            return None
        return self._clock.now() + max(monitor.due - self._clock.uptime(), 0)

    def unsaved(self, key: str) -> tuple[str, bytes]:
        """Return the whole output and the environment of a fire that is being saved."""
        return self._shared.unsaved.get(key, ("", b""))

    async def listening(self, key: str) -> None:
        """Return once no event can be missed, so that the watch may be confirmed."""
        if (monitor := self._monitors.get(key)) and (ready := monitor.listening()):
            await asyncio.wait([ready], timeout=_LISTENING_SECONDS)

    async def check_now(self, key: str) -> Check:
        """Check without spending budget. A watch that is not running is only looked at."""
        commands.active(self._ledger.head, key, "checked")
        monitor = self._monitors.get(key)
        monitor = monitor or self._add_monitor(
            commands.active(self._ledger.durable, key, "checked")
        )
        answer = monitor.ask()
        if monitor.due is None and monitor.task:
            monitor.task.add_done_callback(lambda _: self._drop_if_idle(key, monitor))
        return await answer

    def _follow(self, committed: list[events.Event]) -> None:
        changed: list[str] = []
        for event in committed:
            match event:
                case events.Fired(key=key, repeat=None) | events.Ended(key=key, state="expired"):
                    self._end_monitor(key, let_finish=True)
                case events.Fired(key=key):  # It goes on, and its followers begin.
                    pass
                case events.Paused(key=key) | events.Ended(key=key):
                    self._end_monitor(key)
                case events.Added(watch=Watch(key=key)) | events.Started(key=key):
                    self._start_monitor(key, "added")
                case events.Edited(key=key):
                    self._start_monitor(key, "added" if event.afresh else "restarted")
                case events.Resumed(key=key):
                    self._start_monitor(key, "resumed")
                case _:
                    continue
            changed += key, *self._ledger.durable.followers(key)
        for key in changed:
            self._review(key)

    def _checker(self, watch: Watch) -> ConditionChecker:
        return self._triggers.checker(watch.spec, self._ledger.durable.environment_of(watch))

    def _add_monitor(self, watch: Watch) -> WatchMonitor:
        limits = self._config.current.limits
        self._monitors[watch.key] = WatchMonitor(watch, self._checker(watch), limits, self._shared)
        return self._monitors[watch.key]

    def _start_monitor(self, key: str, began: Beginning) -> None:
        self._end_monitor(key)
        watch = self._ledger.durable.watches.get(key)
        if not (watch and watch.is_running):
            return
        if watch.budget_is_spent:  # A model call that a crash cut short.
            self._expire(watch)
            return
        delay = checks.first_delay(watch, self._clock.now()) if began == "restarted" else 0
        try:
            monitor = self._add_monitor(watch)
            monitor.start(watch.progress.parts, began, delay)
            monitor.plan_telling()
        except Exception:
            log.exception("The watch %s could not be armed.", watch.id)
            if key not in self._monitors:
                self._checks.plan(key, self._clock.uptime() + _SETUP_RETRY_SECONDS)

    def _end_monitor(self, key: str, *, let_finish: bool = False) -> None:
        self._checks.drop(key)
        if monitor := self._monitors.pop(key, None):
            monitor.end(let_finish=let_finish)

    def _drop_if_idle(self, key: str, monitor: WatchMonitor) -> None:
        if self._monitors.get(key) is monitor and monitor.task is None:
            self._monitors.pop(key).end()

    def _fall_due(self, key: str) -> None:
        if (monitor := self._monitors.get(key)) and monitor.due is not None:
            monitor.fall_due()
        else:
            self._start_monitor(key, "restarted")

    def _review(self, key: str, *, was_down: bool = False) -> None:
        """Do what the watch's --start, --after and --until ask for now, and plan the rest."""
        self._dates.drop(key)
        watch = self._ledger.durable.watches.get(key)
        if not (watch and watch.active and (watch.waiting or watch.spec.until)):
            return
        spec, now = watch.spec, self._clock.now()
        if watch.waiting and watch.after_outcome not in (None, "met"):
            self._expire(watch, messages.never_began(watch))
        elif spec.until and spec.until <= now:
            self._check_last(watch, missed=was_down or now - spec.until > checks.GRACE_SECONDS)
        else:
            if times := [each for each in (spec.start_at, spec.until) if each and each > now]:
                self._dates.plan(key, min(times))
            is_due = (not spec.after or watch.after_outcome) and (spec.start_at or 0) <= now
            if is_due and watch.waiting and watch.state == "pending":
                self._tasks.start(self._begin(watch))

    def _check_last(self, watch: Watch, *, missed: bool) -> None:
        """Only a running watch gets a check at its deadline."""
        if (monitor := self._monitors.get(watch.key)) and monitor.due is not None:
            monitor.deadline = monitor.deadline or ("missed" if missed else "reached")
            monitor.request()
        else:
            self._expire(watch, messages.NOT_SEEN_IN_TIME)

    def _expire(self, watch: Watch, reason: str | None = None) -> None:
        def decide(current: Watch) -> list[events.Event]:
            return checks.expire(current, self._clock.now(), self._shared.host, reason)

        self._tasks.start(self._shared.commit(watch, decide))

    async def _begin(self, watch: Watch) -> None:
        try:
            checker = self._checker(watch)
            try:
                parts = await checker.start_afresh(watch.progress.parts)
            finally:
                checker.disarm()
        except Refusal as refusal:
            self._expire(watch, f"it could not begin. {refusal.message}")
        except Exception:
            log.exception("The watch %s could not begin.", watch.id)
            self._dates.plan(watch.key, self._clock.now() + _SETUP_RETRY_SECONDS)
        else:
            started = events.Started(watch.key, parts, self._clock.now())
            await self._shared.commit(watch, lambda _: [started])
