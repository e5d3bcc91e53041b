"""When each watch is checked: at its interval, when its triggers wake it, and when asked."""

import asyncio
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from pepewatchd.config.live import LiveConfig
from pepewatchd.config.settings import Limits
from pepewatchd.engine.agenda import Agenda
from pepewatchd.engine.scheduling.recorder import Recorder
from pepewatchd.engine.scheduling.slots import SLOW_SECONDS, Slots
from pepewatchd.linux.clock import Clock
from pepewatchd.protocol.errors import Refusal
from pepewatchd.store.ledger import Ledger
from pepewatchd.tasks import Tasks
from pepewatchd.triggers import pacing
from pepewatchd.triggers.base import Beginning
from pepewatchd.triggers.checker import ConditionChecker
from pepewatchd.triggers.wiring import Triggers
from pepewatchd.watches import checks, commands, events
from pepewatchd.watches.checks import Deadline
from pepewatchd.watches.condition import Check
from pepewatchd.watches.model import Spec, Watch
from pepewatchd.watches.rounds import Cause

SETUP_RETRY_SECONDS = 10  # Loading a trigger needs descriptors and memory, which may come back.

_GRID_SECONDS = 0.125  # Exact in binary, so that whole intervals do not drift.
_LATE_SECONDS = 0.5
# A storm of events gets one check per gap, after a first burst.
_WAKE_GAP_SECONDS = 0.05
_WAKE_BURST_SECONDS = 0.25
_LISTENING_SECONDS = 2  # A hung file system or bus must not hold up the confirmation.

log = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class _Run:
    """One watch from its start or resume to its pause or end. Times are uptimes."""

    key: str
    number: int  # The watch's `run`, which an edit raises before we hear of it.
    spec: Spec
    checker: ConditionChecker
    due: float | None = None  # None for a watch that is not running, and is checked by hand.
    overdue: bool = False
    woken: bool = False
    in_full: bool = False  # Every part is to be checked, at no cost to the budget.
    deadline: Deadline | None = None  # Set for the last check.
    askers: tuple[asyncio.Future[Check], ...] = ()
    throttled_until: float = 0
    checked_at: float = -math.inf  # In full.
    was_slow: bool = False
    task: asyncio.Task[None] | None = None
    confirmation: asyncio.TimerHandle | None = None

    @property
    def wants_every_part(self) -> bool:
        return self.overdue or self.in_full or bool(self.askers)


class Scheduler:
    def __init__(
        self,
        ledger: Ledger,
        config: LiveConfig,
        clock: Clock,
        triggers: Triggers,
        recorder: Recorder,
        on_checked: Callable[[str], None],
    ) -> None:
        self._ledger = ledger
        self._config = config
        self._clock = clock
        self._triggers = triggers
        self._recorder = recorder
        self._on_checked = on_checked
        self._slots = Slots()
        self._runs: dict[str, _Run] = {}
        self._agenda = Agenda(clock, self._fall_due)
        self._tasks = Tasks()

    def start(self) -> None:
        self._ledger.subscribe(self._follow)
        now = self._clock.now()
        for watch in list(self._ledger.durable.watches.values()):
            if watch.is_running:
                self._begin(watch, checks.first_delay(watch, now), "restarted")

    async def close(self) -> None:
        self._ledger.unsubscribe(self._follow)
        for key in list(self._runs):
            self._end(key)
        self._agenda.close()
        await self._tasks.close()

    def next_check_at(self, key: str) -> float | None:
        run = self._runs.get(key)
        if run is None or run.due is None:
            return None
        return self._clock.now() + max(run.due - self._clock.uptime(), 0)

    async def listening(self, key: str) -> None:
        """Return once no event can be missed, so that the watch may be confirmed."""
        if (run := self._runs.get(key)) and (ready := run.checker.listening()):
            await asyncio.wait([ready], timeout=_LISTENING_SECONDS)

    async def check_now(self, key: str) -> Check:
        """Check without spending budget. A watch that is not running is only looked at."""
        commands.active(self._ledger.head, key, "checked")
        if key not in self._runs:
            self._runs[key] = self._new_run(commands.active(self._ledger.durable, key, "checked"))
        run = self._runs[key]
        answer: asyncio.Future[Check] = asyncio.get_running_loop().create_future()
        run.askers += (answer,)
        self._work(run)
        return await answer

    def check_last(self, key: str, deadline: Deadline) -> bool:
        """Give a running watch the check at its deadline, now. Return False for any other."""
        run = self._runs.get(key)
        if run is None or run.due is None:
            return False
        run.deadline, run.in_full = run.deadline or deadline, True
        self._work(run)
        return True

    def _follow(self, committed: list[events.Event]) -> None:
        for event in committed:
            match event:
                case events.Fired() | events.Ended(state="expired"):
                    self._end(event.key, let_finish=True)
                case events.Paused() | events.Ended():
                    self._end(event.key)
                case events.Added(watch=Watch(key=key)) | events.Started(key=key):
                    self._begin_anew(key, "added")
                case events.Edited():
                    self._begin_anew(event.key, "added" if event.afresh else "restarted")
                case events.Resumed():
                    self._begin_anew(event.key, "resumed")

    def _begin_anew(self, key: str, began: Beginning) -> None:
        self._end(key)
        if (watch := self._ledger.durable.watches.get(key)) and watch.is_running:
            goes_on = began == "restarted"
            self._begin(
                watch, checks.first_delay(watch, self._clock.now()) if goes_on else 0, began
            )

    def _new_run(self, watch: Watch) -> _Run:
        checker = self._triggers.checker(watch.spec, self._ledger.durable.environment_of(watch))
        return _Run(watch.key, watch.run, watch.spec, checker)

    def _begin(self, watch: Watch, delay: float, began: Beginning) -> None:
        if watch.budget_is_spent:  # A model call that a crash cut short.
            self._tasks.start(self._recorder.expire(watch))
            return
        raised = self._config.current.limits.min_probe_interval > Limits.min_probe_interval
        quick = watch.spec.quick_looks and not raised
        try:
            run = self._runs[watch.key] = self._new_run(watch)
            self._plan(run, self._clock.uptime() + delay)
            pace = partial(pacing.between_checks, watch.spec.interval) if quick else None
            run.checker.arm(partial(self._wake, run), began, pace)
        except Exception:
            log.exception("The watch %s could not be armed.", watch.id)
            if watch.key not in self._runs:
                self._agenda.plan(watch.key, self._clock.uptime() + SETUP_RETRY_SECONDS)

    def _end(self, key: str, *, let_finish: bool = False) -> None:
        """`let_finish` is for the check that ended the watch: it still has to answer its askers."""
        self._agenda.drop(key)
        run = self._runs.pop(key, None)
        if run is None:
            return
        run.due = None
        if run.task and not let_finish:
            run.task.cancel()
            _refuse(run.askers)
        if run.confirmation:
            run.confirmation.cancel()
        run.checker.disarm()

    def _plan(self, run: _Run, due: float) -> None:
        run.due = due
        self._agenda.plan(run.key, due)

    def _fall_due(self, key: str) -> None:
        if (run := self._runs.get(key)) and run.due is not None:
            run.overdue = True
            self._work(run)
        else:
            self._begin_anew(key, "restarted")

    def _wake(self, run: _Run) -> None:
        if not run.woken and run.due is not None:
            run.woken = True
            self._work(run)

    def _work(self, run: _Run) -> None:
        if run.task is None:
            run.task = self._tasks.start(self._check_while_wanted(run))

    async def _check_while_wanted(self, run: _Run) -> None:
        """One task per watch, so that its checks never overlap."""
        polls = not all(part.kind.is_woken for part in run.spec.condition.parts)
        try:
            while self._runs.get(run.key) is run and (run.woken or run.wants_every_part):
                if not run.wants_every_part:
                    await self._throttle(run)
                # Hundreds of slow probes must not delay an event.
                if polls and run.wants_every_part:
                    await self._check_in_a_slot(run)
                else:
                    await self._check(run)
        finally:
            run.task = None
            _refuse(run.askers)
        if run.due is None and self._runs.get(run.key) is run:
            self._runs.pop(run.key).checker.disarm()

    async def _throttle(self, run: _Run) -> None:
        now = self._clock.uptime()
        earliest = max(run.throttled_until, now - _WAKE_BURST_SECONDS)
        run.throttled_until = earliest + _WAKE_GAP_SECONDS
        if run.throttled_until > now:
            await asyncio.sleep(run.throttled_until - now)

    async def _check_in_a_slot(self, run: _Run) -> None:
        give_back = await self._slots.take(was_slow=run.was_slow)
        try:
            await self._check(run)
        finally:
            give_back()
        run.was_slow = self._clock.uptime() - run.checked_at > SLOW_SECONDS

    async def _check(self, run: _Run) -> None:
        cause: Cause = "interval" if run.overdue else "request" if run.wants_every_part else "event"
        askers, now = run.askers, self._clock.uptime()
        run.overdue, run.woken, run.in_full, run.askers = False, False, False, ()
        try:
            watch = self._ledger.head.watches.get(run.key)
            if watch and cause == "interval":
                gap = checks.gap_after(run.spec, watch.progress.checks + 1)
                self._plan(run, _next_due(run.due or 0, now, gap))
            if not (watch and watch.active and watch.is_running == (run.due is not None)):
                return
            if watch.run != run.number:
                return
            if cause != "event":
                run.checked_at = now
            verdict = await self._recorder.check(watch, run.checker, cause, run.deadline)
            if verdict is None:
                return
            if self._runs.get(run.key) is not run:  # It was the last, so it answers them all.
                askers += run.askers
            elif verdict.unconfirmed:
                self._confirm_soon(run)
            for asker in askers:
                with suppress(asyncio.InvalidStateError):
                    asker.set_result(verdict.check)
            self._on_checked(run.key)
        finally:
            _refuse(askers)

    def _confirm_soon(self, run: _Run) -> None:
        """Check every part as soon as the minimum allows, before and after."""

        def confirm() -> None:
            run.confirmation, run.in_full = None, True
            self._work(run)

        limits, now = self._config.current.limits, self._clock.uptime()
        asks = run.spec.condition.model_calls
        minimum = limits.min_agent_interval if asks else limits.min_probe_interval
        when = max(run.checked_at + minimum, now)
        if run.confirmation is None and run.due is not None and when + minimum <= run.due:
            run.confirmation = asyncio.get_running_loop().call_later(when - now, confirm)


def _next_due(due: float, now: float, gap: float) -> float:
    """Checks that are due at nearly the same time start together, on one wake-up."""
    # After a delay, count from now: there is one check, not a volley.
    since = due if now - due < min(_LATE_SECONDS, gap / 2) else now
    return math.ceil((since + gap) / _GRID_SECONDS) * _GRID_SECONDS


def _refuse(askers: tuple[asyncio.Future[Check], ...]) -> None:
    for asker in askers:
        if not asker.done():
            asker.set_exception(
                Refusal("wrong_state", "The watch was paused, changed or ended during the check.")
            )
