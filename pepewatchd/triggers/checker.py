"""Check a condition. This needs no store: the caller hands in the progress, and keeps the new."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from pepewatchd.catalog.credentials import Mask
from pepewatchd.config.live import LiveConfig
from pepewatchd.linux.clock import Clock
from pepewatchd.linux.inotify import Inotify
from pepewatchd.processes.script import Place
from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.base import AlreadyGone, Beginning, Preparation, Setup, Trigger
from pepewatchd.triggers.masking import masked
from pepewatchd.triggers.reasons import reason
from pepewatchd.watches.condition import (
    Condition,
    Cursor,
    Observation,
    PartProgress,
    Verdict,
)
from pepewatchd.watches.rounds import Cause, Look, Round, Timeline
from pepewatchd.watches.rules import for_an_alert

# In a storm of events a part gets one look for each gap, after a first burst.
_STORM_GAP_SECONDS = 0.05
_STORM_BURST_SECONDS = 0.25

log = logging.getLogger(__name__)


class _Gone(Trigger):
    def __init__(self, setup: Setup, ending: Observation) -> None:
        super().__init__(setup)
        self._ending = ending

    async def check(self, cursor: Cursor | None) -> Observation:
        return self._ending


class ConditionChecker:
    """One instance serves a condition from its start or resume to its pause or end."""

    def __init__(
        self,
        condition: Condition,
        triggers: list[Trigger],
        clock: Clock,
        config: LiveConfig,
        inotify: Inotify,
    ) -> None:
        self.condition = condition
        self.triggers = triggers
        self.woken: set[int] = set()  # The parts that want a look.
        self.on_unmasked: Callable[[int, Observation], None] | None = None  # For `pepectl wait`.
        self._secrets = frozenset(secret for each in triggers for secret in each.secrets)
        self._timelines = [Timeline() for _ in triggers]
        self._throttled_until = [0.0] * len(triggers)
        self._clock = clock
        self._config = config
        self._inotify = inotify
        self._news: asyncio.Future[None] | None = None  # While several parts are being checked.
        self._has_fired = False
        self._holds = False  # A state that has fired, and lasts, must not cut other looks short.
        self._on_wake: Callable[[], None] | None = None
        self._on_look: Callable[[int, PartProgress], None] | None = None

    async def prepare(
        self, *, gone_is_met: bool = False
    ) -> tuple[tuple[PartProgress, ...], tuple[str, ...]]:
        """Return the progress to start from, and notices for the user. May raise a Refusal."""
        prepared = [await self._prepare(index, gone_is_met) for index in range(len(self.triggers))]
        notices = dict.fromkeys(notice for each in prepared for notice in each.notices)
        return tuple(PartProgress(cursor=each.cursor) for each in prepared), tuple(notices)

    async def start_afresh(self, progress: tuple[PartProgress, ...]) -> tuple[PartProgress, ...]:
        """Return the progress of a condition that was prepared earlier and begins only now.

        May raise a Refusal.
        """
        started = list(progress)
        for index, trigger in enumerate(self.triggers):
            try:
                cursor = await trigger.start_afresh(progress[index].cursor)
                started[index] = PartProgress(cursor=cursor)
            except Refusal:
                # A state's checks will tell of the trouble. A log's old place would let lines
                # from before the start count.
                if self.condition.parts[index].kind.is_event:
                    raise
        return tuple(started)

    def arm(
        self,
        began: Beginning,
        on_wake: Callable[[], None],
        on_look: Callable[[int, PartProgress], None],
    ) -> None:
        """Have `on_wake` called whenever a check for an "event" is worth making."""
        self._on_wake, self._on_look = on_wake, on_look
        for index, trigger in enumerate(self.triggers):
            trigger.began = began
            trigger.arm(partial(self.wake, index))

    def disarm(self) -> None:
        self._on_wake = self._on_look = None
        self.woken.clear()
        for trigger in self.triggers:
            trigger.disarm()

    def wake(self, index: int) -> None:
        if self._on_wake and index not in self.woken:
            self.woken.add(index)
            if self._news and not self._news.done():
                self._news.set_result(None)
            self._on_wake()

    async def check(
        self, progress: tuple[PartProgress, ...], cause: Cause, *, quick: bool = False
    ) -> Verdict:
        """Look at every part, or for an "event" at those that were woken.

        `quick` is for checks that come as often as quick looks, and must be as considerate.
        """
        this = Round(self.condition, progress, self._timelines, cause)
        quick = quick or cause == "event"
        if len(progress) == 1:
            await self._look(this, 0, quick=quick)
        else:
            wanted = self.woken if cause == "event" else range(len(progress))
            await self._look_together(this, wanted, quick=quick)
        verdict = this.verdict(self._clock.now())
        self._holds = verdict.fires or (self._holds and verdict.course[-1] is not False)
        self._has_fired |= verdict.fires
        if len(progress) > 1:  # These name the parts.
            mask = self.mask
            check, verdict.seen = verdict.check, masked(verdict.seen, mask)
            note, error = (each and mask(each) for each in (check.note, check.error))
            verdict.check = replace(check, note=note, error=error)
        if verdict.fires:
            why = (len(progress) == 1 and verdict.seen.reason) or self._reason(this)
            verdict.seen = replace(verdict.seen, reason=why and self.mask(why))
            # A verdict counts the events of one group. Another's must not wait for the interval.
            latched = {index for index, part in enumerate(verdict.parts) if part.happened}
            for index in self.condition.met_by(latched.difference(verdict.spent)):
                self.wake(index)
        return verdict

    def _reason(self, this: Round) -> str | None:
        """Word why it fires. A fault in that must not cost the fire."""
        try:
            return reason(self.condition, this.parts, [*this.decision.parts])
        except Exception:
            log.exception(
                "Wording the reason for '%s' failed.", self.mask(self.condition.describe())
            )
            return None

    async def _prepare(self, index: int, gone_is_met: bool) -> Preparation:
        part = self.condition.parts[index]
        try:
            return await self.triggers[index].prepare()
        except AlreadyGone as gone:
            if not gone_is_met:
                raise
            if gone.ending:
                setup = Setup(part.trigger, part.rules, 0, Place(), 0)
                self.triggers[index] = _Gone(setup, gone.ending)
                if gone.ending.failed and not part.unless:
                    return Preparation()
            notice = f"{gone.cause}, so this counts as met: {self.mask(part.describe())}"
            return Preparation(notices=(notice,))

    async def _look_together(self, this: Round, wanted: Iterable[int], *, quick: bool) -> None:
        """An event does not wait for a slow part: it is looked at meanwhile, and may decide."""
        looks: dict[int, asyncio.Future[None]] = {}
        hurried: set[int] = set()

        def start(indexes: Iterable[int], quick: bool = quick) -> None:
            for index in sorted(indexes):
                if this.parts[index].happened:
                    self.woken.discard(index)
                elif index not in looks:
                    looks[index] = asyncio.ensure_future(self._look(this, index, quick=quick))

        def confirm(indexes: Iterable[int]) -> None:
            """A first yes does not wait for a part's turn, but for a costly part's next check."""
            may_hurry = quick and not self._has_fired
            for index in sorted(indexes):
                if may_hurry and self.triggers[index].takes_quick_looks and index not in hurried:
                    hurried.add(index)
                    if waiting := looks.pop(index, None):
                        waiting.cancel()
                    start([index], quick=False)
                elif not self.condition.parts[index].is_costly:
                    start([index])

        start(wanted)
        first = [*looks.values()]
        try:
            while looks:
                self._news = asyncio.get_running_loop().create_future()
                await asyncio.wait([self._news, *looks.values()], return_when="FIRST_COMPLETED")
                for index in [index for index, each in looks.items() if each.done()]:
                    looks.pop(index).result()
                if this.decision.parts and (this.has_news or not self._holds):
                    return
                if not all(each.done() for each in first):
                    start(self.woken)
                confirm(this.decision.in_doubt)
        finally:
            self._news = None
            for index, each in looks.items():
                # What woke it is still unread, and the watch may go on.
                if each.cancel() and self.condition.parts[index].kind.is_woken:
                    self.wake(index)

    async def _look(self, this: Round, index: int, *, quick: bool) -> None:
        trigger, loop = self.triggers[index], asyncio.get_running_loop()
        earliest = max(self._throttled_until[index], loop.time() - _STORM_BURST_SECONDS)
        self._throttled_until[index] = earliest + _STORM_GAP_SECONDS
        if (pause := self._throttled_until[index] - loop.time()) > 0:
            await asyncio.sleep(pause)
        self.woken.discard(index)
        began, look = loop.time(), trigger.quick_look if quick else trigger.check
        try:
            seen = await look(this.parts[index].cursor)
        except Refusal as refusal:
            seen = Observation(error=refusal.message)
        except Exception as error:
            log.exception("The check of '%s' failed.", self.mask(self.condition.describe()))
            seen = Observation(error=f"internal error ({type(error).__name__}); see the log")
        if trigger.alert:
            seen = for_an_alert(self.condition.parts[index].rules, seen)
        if self.on_unmasked:
            self.on_unmasked(index, seen)
        seen = masked(seen, self.mask)
        if len(self.triggers) > 1:  # What came before this look ended must not be dated later.
            self._inotify.flush()
        this.record(index, seen, Look(began, loop.time()), self._clock.now(), self._clock.uptime())
        if self._on_look:
            self._on_look(index, this.parts[index])

    @property
    def mask(self) -> Mask:
        return self._config.mask(self._secrets)
