"""The monitor of a stored watch, which commits what each check decides."""

import asyncio
import logging
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial

from pepewatchd.catalog.presenter import results
from pepewatchd.config.settings import Limits
from pepewatchd.engine.agenda import Agenda
from pepewatchd.linux.clock import Clock
from pepewatchd.monitor.loop import Monitor
from pepewatchd.monitor.pace import Pace
from pepewatchd.protocol.errors import Refusal
from pepewatchd.store.ledger import Ledger
from pepewatchd.tasks import Tasks
from pepewatchd.triggers.checker import ConditionChecker
from pepewatchd.watches import checks, repeats, spells
from pepewatchd.watches.condition import Check, Verdict
from pepewatchd.watches.events import Checked, Ended, Event, Fired
from pepewatchd.watches.model import Watch
from pepewatchd.watches.rounds import Cause
from pepewatchd.watches.state import State

_GRID_SECONDS = 0.125  # Checks that are due at nearly the same time share one wake-up.
_TIMER_SLACK_SECONDS = 0.001  # The loop's clock is not the wall's, and must not ring before it.

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Shared:
    """What all monitors have in common."""

    ledger: Ledger
    clock: Clock
    host: str
    is_machine: Callable[[str], bool]
    on_checked: Callable[[str], None]
    agenda: Agenda
    slots: asyncio.Semaphore
    tasks: Tasks
    # While a fire is being saved, what it does not keep: all of the output, and the environment.
    unsaved: dict[str, tuple[str, bytes]] = field(default_factory=dict)

    async def commit(self, watch: Watch, decide: Callable[[Watch], list[Event]]) -> bool:
        """Commit what follows for the watch as it is now, unless the user has had a word."""

        def unless_changed(state: State) -> list[Event]:
            current = state.unchanged(watch)
            return decide(current) if current else []

        committed = await self.ledger.commit_when_room(unless_changed)
        if committed and isinstance(committed[-1], Ended):  # No message follows to say so.
            log.info(
                "Watch %s expired: its budget is spent.", watch.id, extra={"watch_id": watch.id}
            )
        return bool(committed)


class WatchMonitor(Monitor):
    """One watch from its start or resume to its pause or end, or only for checks by hand."""

    def __init__(
        self, watch: Watch, checker: ConditionChecker, limits: Limits, shared: Shared
    ) -> None:
        spec = watch.spec
        asks = spec.condition.model_calls
        minimum = limits.min_agent_interval if asks else limits.min_probe_interval
        is_raised = limits.min_probe_interval > Limits.min_probe_interval
        pace = Pace(spec.interval, spec.interval, minimum, spec.quick_looks and not is_raised)
        super().__init__(checker, pace, shared.clock, shared.tasks)
        if not all(part.kind.is_woken for part in spec.condition.parts):
            self.slot = shared.slots
        self.deadline: checks.Deadline | None = None  # Set for the last check.
        self._watch = watch  # As it was at first.
        self._shared = shared
        self._ledger = shared.ledger
        self._askers: list[asyncio.Future[Check]] = []  # Who waits for the next check.
        self._is_checking = False
        self._telling: asyncio.TimerHandle | None = None

    def ask(self) -> asyncio.Future[Check]:
        """Check by hand."""
        self._askers.append(answer := asyncio.get_running_loop().create_future())
        self.request()
        return answer

    def end(self, *, let_finish: bool = False) -> None:
        """`let_finish` is for the check that ended the watch: it still has to answer its askers."""
        self.stop()
        if self._telling:
            self._telling.cancel()
        if not (let_finish and self._is_checking):
            _answer(self._askers, None)
        if self.task and not let_finish:
            self.task.cancel()

    def set_alarm(self, when: float) -> None:
        if when > self.clock.uptime():
            when = math.ceil(when / _GRID_SECONDS) * _GRID_SECONDS
        self._shared.agenda.plan(self._watch.key, when)

    def interval(self) -> float:
        watch = self._ledger.head.unchanged(self._watch) or self._watch
        return checks.gap_after(watch.spec, watch.progress.checks + 1)

    async def check(self, cause: Cause) -> Verdict | None:
        verdict = None
        askers, self._askers, self._is_checking = self._askers, [], True
        try:
            verdict = await self._check(cause)
        finally:
            self._is_checking = False
            if self._watch.is_running and self.due is None:  # It was the last, and answers all.
                askers += self._askers
            _answer(askers, verdict)
        if verdict:
            self._shared.on_checked(self._watch.key)
            self.plan_telling()
        return verdict

    def plan_telling(self) -> None:
        """What is counted between fires is told when its turn comes, and not at the next check."""
        if not self._telling and (seconds := self._time_to_fire()) is not None:
            loop = asyncio.get_running_loop()
            self._telling = loop.call_later(seconds + _TIMER_SLACK_SECONDS, self._tell_now)

    def _tell_now(self) -> None:
        """A check that is under way changes the progress too. It tells, or plans this again."""
        self._telling = None
        self.work(first=self._tell)

    async def _tell(self) -> None:
        if self._time_to_fire() == 0 and (watch := self._ledger.head.unchanged(self._watch)):
            progress, fired = repeats.fire(watch, self.clock.now(), self._shared.host)
            await self._save(watch, Checked(watch.key, progress, watch.run), fired)
        self.plan_telling()

    def _time_to_fire(self) -> float | None:
        watch = self._ledger.head.unchanged(self._watch) if self.due is not None else None
        return repeats.time_to_fire(watch, self.clock.now()) if watch else None

    async def _check(self, cause: Cause) -> Verdict | None:
        """Return None if the watch was paused, changed or ended meanwhile: its result is void."""
        shared, deadline = self._shared, self.deadline
        if not (watch := self._ledger.head.unchanged(self._watch)):
            return None
        spent_at = self.clock.now() if cause == "interval" else None
        if watch.spec.condition.model_calls and cause != "event":
            if not await shared.commit(watch, partial(checks.count_calls, spent_at=spent_at)):
                return None
            spent_at = None
        verdict = await self.checker.check(watch.progress.parts, cause)
        if log.isEnabledFor(logging.DEBUG):
            result = results.of_check(asdict(verdict.check)).text
            log.debug("Checked %s (%s): %s", watch.id, cause, result)
        if not (watch := self._ledger.head.unchanged(watch)):
            return None
        context = checks.CheckContext(shared.host, spent_at, cause, deadline, shared.is_machine)
        return await self._record(watch, verdict, context) if watch.is_running else verdict

    async def _record(
        self, watch: Watch, verdict: Verdict, context: checks.CheckContext
    ) -> Verdict | None:
        ends = verdict.fires and (verdict.check.failed or not watch.spec.repeat)
        early = watch.too_early_by(self.clock.now()) if ends else 0
        if early and checks.can_be_seen_again(watch, verdict, context):
            verdict, early = replace(verdict, fires=False, unconfirmed=True), 0
        checked, consequences = checks.judge(watch, verdict, context)
        if early:
            consequences = await self._hold_back(watch, checked, consequences, early)
        if consequences or verdict.urgent or checks.cannot_wait(watch.progress, checked.progress):
            long_output = verdict.seen.long_output if verdict.fires else ""
            return verdict if await self._save(watch, checked, consequences, long_output) else None
        self._defer(watch, checked)
        return verdict

    async def _save(
        self, watch: Watch, checked: Checked, consequences: list[Event], long_output: str = ""
    ) -> bool:
        def decide(_: Watch) -> list[Event]:
            held = self._ledger.head.held_for(watch.key) if consequences else []
            return [checked, *repeats.merge_held(held), *consequences]

        self._shared.unsaved[watch.key] = long_output, self._ledger.head.environment_of(watch)
        try:
            return await self._shared.commit(watch, decide)
        finally:
            self._shared.unsaved.pop(watch.key, None)

    def _defer(self, watch: Watch, checked: Checked) -> None:
        """Only the last deferred check is saved, so one with news for the history goes first."""
        since, saved = watch.progress.result_since, self._ledger.durable.watches[watch.key]
        if since not in (checked.progress.result_since, saved.progress.result_since):
            self._ledger.commit(lambda _: []).cancel()
        self._ledger.defer(checked)
        if spells.becomes_lasting(watch.progress, checked.progress):
            self._ledger.commit(lambda _: []).cancel()

    async def _hold_back(
        self, watch: Watch, checked: Checked, consequences: list[Event], seconds: float
    ) -> list[Event]:
        """Show the result meanwhile, but keep the old places, so that a restart finds it again."""
        new = checked.progress
        shown = replace(watch.progress, last_check=new.last_check, result_since=new.result_since)
        self._defer(watch, replace(checked, progress=shown))
        await asyncio.sleep(seconds)
        return [
            replace(each, notification=replace(each.notification, fired_at=self.clock.now()))
            if isinstance(each, Fired)
            else each
            for each in consequences
        ]


def _answer(askers: list[asyncio.Future[Check]], verdict: Verdict | None) -> None:
    for asker in askers:
        if asker.done():
            continue
        if verdict:
            asker.set_result(verdict.check)
        else:
            asker.set_exception(
                Refusal("wrong_state", "The watch was paused, changed or ended during the check.")
            )
