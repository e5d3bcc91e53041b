"""When a condition is checked: at its interval, when a part is woken, and on request."""

import asyncio
import math
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext

from pepewatchd.linux.clock import Clock
from pepewatchd.monitor.pace import Pace
from pepewatchd.tasks import Tasks
from pepewatchd.triggers.base import Beginning
from pepewatchd.triggers.checker import ConditionChecker
from pepewatchd.watches.condition import PartProgress, Verdict
from pepewatchd.watches.rounds import Cause

_LATE_SECONDS = 0.5
_NO_SLOT: AbstractAsyncContextManager[None] = nullcontext()


class Monitor(ABC):
    """It goes on, whatever the verdicts are, until it is stopped. Its checks never overlap.

    A subclass keeps the progress, and says what follows from a verdict. Times are uptimes.
    """

    def __init__(self, checker: ConditionChecker, pace: Pace, clock: Clock, tasks: Tasks) -> None:
        self.checker = checker
        self.pace = pace
        self.clock = clock
        self.due: float | None = None  # None until it is started, and once it is stopped.
        self.task: asyncio.Task[None] | None = None  # Only while there is something to check.
        self.slot = _NO_SLOT  # A check of every part waits for it, and holds it.
        self._tasks = tasks
        self._wanted: Cause | None = None  # Why every part is to be checked.
        self._checked_at = -math.inf
        self._answers: dict[int, object] = {}  # Of each part's last look.
        self._steady_since = clock.uptime()
        self._timers: dict[int | None, asyncio.TimerHandle] = {}  # A part's, or to confirm.
        self._listening: asyncio.Future[None] | None = None

    @abstractmethod
    async def check(self, cause: Cause) -> Verdict | None:
        """Run the checker, and act on its verdict. Return None if that was void."""

    @abstractmethod
    def set_alarm(self, when: float) -> None:
        """Have `fall_due` called then."""

    def interval(self) -> float:
        """Return the time from the check that begins now to the next."""
        return self.pace.interval(self.clock.uptime() - self._steady_since)

    def start(self, progress: tuple[PartProgress, ...], began: Beginning, delay: float = 0) -> None:
        self._steady_since = self.clock.uptime()
        self.due = self._steady_since + delay
        self.set_alarm(self.due)
        self._answers = {index: True for index, part in enumerate(progress) if part.happened}
        self.checker.arm(began, self.work, self._looked)
        if delay:  # Each look plans the next, and no check comes first.
            for index, part in enumerate(progress):
                self._plan_look(index, part)

    def stop(self) -> None:
        """Begin no more checks. One that is running is the caller's to cancel."""
        self.due = self._wanted = None
        for timer in self._timers.values():
            timer.cancel()
        self._say_listening()
        self.checker.disarm()

    def fall_due(self) -> None:
        self._wanted = "interval"
        self.work()

    def request(self) -> None:
        """Check every part, at no cost to the budget."""
        self._wanted = self._wanted or "request"
        self.work()

    def listening(self) -> asyncio.Future[None] | None:
        """Return what is done once no event can be missed, or None if that is so already."""
        if self._listening is None and self._awaits_first_look():
            self._listening = asyncio.get_running_loop().create_future()
        return self._listening

    def work(self, first: Callable[[], Awaitable[None]] | None = None) -> None:
        """Await `first` and make the checks that are wanted, unless a check is under way."""
        if self.task is None:
            self.task = self._tasks.start(self._check_while_wanted(first))

    async def _check_while_wanted(self, first: Callable[[], Awaitable[None]] | None) -> None:
        try:
            if first:
                await first()
            while self._wanted or self.checker.woken:
                async with self.slot if self._wanted else _NO_SLOT:
                    verdict = await self.check(self._begin_check())
                if verdict is None:
                    self.checker.woken.clear()
                elif verdict.unconfirmed:
                    self._confirm_soon()
        finally:
            self.task = None

    def _begin_check(self) -> Cause:
        cause, self._wanted = self._wanted, None
        if cause:
            self._checked_at = self.clock.uptime()
            self._set_timer(None, None)
        if cause == "interval":
            self._plan_check(self._checked_at)
        return cause or "event"

    def _plan_check(self, now: float) -> None:
        assert self.due is not None
        interval = self.interval()
        # After a delay, count from now: there is one check, not a volley.
        is_on_time = now - self.due < min(_LATE_SECONDS, interval / 2)
        self.due = (self.due if is_on_time else now) + interval
        self.set_alarm(self.due)

    def _confirm_soon(self) -> None:
        """Check every part as soon as the minimum allows, before and after."""
        now = self.clock.uptime()
        when = max(self._checked_at + self.pace.minimum, now)
        if self.due is not None and when + self.pace.minimum <= self.due:
            self._set_timer(None, when - now)

    def _looked(self, index: int, progress: PartProgress) -> None:
        check = progress.last_check
        answer = check and (check.met, check.error is None, progress.seen_false)
        if self._answers.get(index, answer) != answer:
            self._steady_since = self.clock.uptime()
        self._answers[index] = answer
        if self._listening and not self._awaits_first_look():
            self._say_listening()
        self._plan_look(index, progress)

    def _plan_look(self, index: int, progress: PartProgress) -> None:
        part, trigger = self.checker.condition.parts[index], self.checker.triggers[index]
        if part.rules.stale and part.kind.is_woken:
            left = (progress.changed_at or 0) + part.rules.stale - self.clock.now()
            self._set_timer(index, left if left > 0 else None)
            return
        steady_for = self.clock.uptime() - self._steady_since
        gap = self.pace.look_gap(part, trigger, progress, steady_for)
        self._set_timer(index, gap if gap and gap < self.pace.interval(steady_for) else None)

    def _set_timer(self, index: int | None, seconds: float | None) -> None:
        if timer := self._timers.pop(index, None):
            timer.cancel()
        if seconds is not None:
            ring = self.request if index is None else lambda: self.checker.wake(index)
            self._timers[index] = asyncio.get_running_loop().call_later(seconds, ring)

    def _awaits_first_look(self) -> bool:
        """A woken trigger wakes itself when armed, and listens from that first look on."""
        return any(
            index not in self._answers and part.kind.is_woken and part.rules.times == 1
            for index, part in enumerate(self.checker.condition.parts)
        )

    def _say_listening(self) -> None:
        if self._listening:
            self._listening.set_result(None)
            self._listening = None
