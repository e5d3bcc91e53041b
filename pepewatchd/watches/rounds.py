"""One check of a condition: its parts' observations as they come in, and what they add up to.

Each part is known to have held for some spans of time. A condition is met at an instant that the
spans of its parts share, once each of them, and every --unless part, has *caught up* with that
instant: a look at it began no earlier, and left nothing unread. A costly part cannot be looked at
again at will, so for it an overlap with the look that found the instant is enough.

An --unless part that is behind or broken holds a yes back. A failure may come in that time, so the
--unless parts that hear events must also catch up with its end.

These times are monotonic, as those of a `Transition` are.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from pepewatchd.catalog.text import well_formed
from pepewatchd.watches import rules
from pepewatchd.watches.condition import Check, Condition, Observation, Part, PartProgress, Verdict
from pepewatchd.watches.rules import Standing

Cause = Literal["interval", "event", "request"]

FOR_A_MOMENT = "only for a moment"

_SPANS_KEPT = 16


class Look(NamedTuple):
    began: float
    ended: float


@dataclass(slots=True)
class Span:
    """A time for which a part held."""

    found_by: Look  # It counts from the end of this.
    seen: Observation
    end: float = math.inf


@dataclass(slots=True)
class Timeline(Standing):
    spans: list[Span] = field(default_factory=list)
    last_look: Look = Look(-math.inf, -math.inf)  # noqa: RUF009
    known_until: float = -math.inf
    is_behind: bool = False
    troubled_until: float = -math.inf  # When it was last behind or broken.

    @property
    def open_span(self) -> Span | None:
        return self.spans[-1] if self.spans and self.spans[-1].end == math.inf else None

    def span_at(self, instant: float) -> Span | None:
        for span in reversed(self.spans):
            if span.found_by.ended <= instant <= span.end:
                return span
        return None

    def extend(self, look: Look, seen: Observation, *, ended_at: float | None) -> None:
        """Follow `holds`. A span that is over is kept only if it is known when it ended."""
        span = self.open_span
        if self.holds and span:
            span.seen = seen
            if look.ended < span.found_by.ended:  # A look was quicker than the event.
                span.found_by = look
        elif self.holds:
            self.spans = [*self.spans[1 - _SPANS_KEPT :], Span(look, seen)]
        elif span and ended_at is not None:
            span.end = ended_at
            if ended_at < span.found_by.ended:  # It was over before that look was.
                span.found_by = Look(ended_at, ended_at)
        elif span:
            self.spans.pop()


class Decision(NamedTuple):
    parts: dict[int, Span | None]  # Those that end the watch, if it ends.
    in_doubt: set[int]  # Another look at these may end it.
    held_back_by: list[int]  # The --unless parts whose trouble stands in the way of a yes.


class Round:
    def __init__(
        self,
        condition: Condition,
        progress: tuple[PartProgress, ...],
        timelines: list[Timeline],
        cause: Cause,
    ) -> None:
        self.parts = list(progress)
        self.decision = Decision({}, set(), [])
        self._condition = condition
        self._timelines = timelines
        self._cause = cause
        self._seen: dict[int, Observation] = {}
        self._course: list[bool | None] = []
        self._urgent = self._has_latched = False
        self._calls_spared = self._tokens = 0
        for part, timeline in zip(progress, timelines, strict=True):
            if part.happened and not timeline.spans and (last := part.last_check):
                seen = Observation(True, last.output, last.exit_code)  # Before a restart.
                timeline.spans.append(Span(timeline.last_look, seen))

    @property
    def has_news(self) -> bool:
        """Say whether an event or a failure decides, and not only a state, which may be old."""
        return any(
            self.parts[index].happened or self._failed(index) or self._condition.parts[index].unless
            for index in self.decision.parts
        )

    def record(self, index: int, seen: Observation, look: Look, at: float, uptime: float) -> None:
        part, timeline = self._condition.parts[index], self._timelines[index]
        before = progress = self.parts[index]
        if self._is_troubled(index):
            timeline.troubled_until = look.began
        for when, holds, output in () if part.rules.stale else seen.transitions:
            was = Observation(holds, output)
            progress = rules.advance(part, progress, timeline, was, at, uptime, at_interval=False)
            timeline.extend(Look(when, when), was, ended_at=when)
            timeline.known_until = max(timeline.known_until, when)
            self._course.append(self._state_holds())
        counts = self._cause == "interval" and index not in self._seen
        progress = rules.advance(part, progress, timeline, seen, at, uptime, at_interval=counts)
        if part.is_costly:  # Its looks are too far apart to say anything of the time between.
            timeline.spans.clear()
        timeline.extend(look, seen, ended_at=timeline.known_until if part.kind.is_woken else None)
        timeline.known_until = max(timeline.known_until, look.began)
        timeline.last_look, timeline.is_behind = look, seen.behind
        self.parts[index], self._seen[index] = progress, seen
        self._urgent |= seen.cursor_urgent or rules.must_be_saved(part, before, progress)
        self._has_latched |= progress.happened
        self._calls_spared += seen.call_spared
        self._tokens += seen.tokens
        self.decision = self._decide()

    def verdict(self, now: float) -> Verdict:
        if not self._seen:  # Every part that was woken has happened already.
            self.decision = self._decide()
        deciding = self.decision.parts
        for index, span in deciding.items():
            if span and span.end < math.inf:
                self._show_moment(index, span, now)
        if len(self.parts) == 1:
            seen, check = self._seen[0], self.parts[0].last_check or Check(now)
        else:
            seen, check = self._ending(now) if deciding else self._waiting(now)
        spent = self._spend_evidence() if deciding else ()
        is_urgent = self._urgent or (self._has_latched and not deciding)
        course = (*self._course, None if check.error else self._state_holds())
        return Verdict(
            tuple(self.parts), check, seen, bool(deciding), is_urgent,
            bool(self.decision.in_doubt), self._calls_spared, self._tokens, spent, course,
        )  # fmt: skip

    def _spend_evidence(self) -> tuple[int, ...]:
        """Return the parts whose events decide. Another yes needs new evidence, or a new event."""
        events = tuple(index for index in self.decision.parts if self.parts[index].happened)
        for index, timeline in enumerate(self._timelines):
            span = timeline.open_span
            timeline.spans = [span] if span and events and index not in events else []
        return events

    def _state_holds(self) -> bool | None:
        return self._condition.state_holds([timeline.answer for timeline in self._timelines])

    def _decide(self) -> Decision:
        """A failed ending wins a tie."""
        condition, timelines = self._condition, self._timelines
        if aborting := [i for i in self._seen if self._failed(i) and not timelines[i].holds]:
            return Decision(dict.fromkeys(aborting), set(), [])
        instants = {span.found_by for timeline in timelines for span in timeline.spans}
        if not instants:
            return Decision({}, set(), [])
        unless = [index for group in condition.ways_to_fail for index in group]
        troubled = [index for index in unless if self._is_troubled(index)]
        unheard = set() if troubled else self._not_heard_since_trouble(unless)
        met: dict[int, Span | None] = {}
        may_fail: set[int] = set()
        may_meet: set[int] = set()
        held_back_by = []
        for instant in sorted(instants, key=lambda each: each.ended):
            spans = [timeline.span_at(instant.ended) for timeline in timelines]
            held = {index for index, span in enumerate(spans) if span}
            late = {index for index in range(len(spans)) if self._is_late(index, instant)}
            if failing := condition.failed_by(held - late):
                return Decision({index: spans[index] for index in failing}, set(), [])
            may_fail |= late.intersection(condition.failed_by(held))
            if meeting := condition.met_by(held - late) or condition.met_by(held):
                held_back_by = troubled
                may_meet |= (unsure := late.intersection([*meeting, *unless]) | unheard)
                if not (unsure or troubled):
                    met = {index: spans[index] for index in meeting}
        if met and not may_fail:
            return Decision(met, set(), [])
        # What is behind wakes itself.
        in_doubt = {index for index in may_fail | may_meet if not timelines[index].is_behind}
        return Decision({}, in_doubt, held_back_by)

    def _is_late(self, index: int, instant: Look) -> bool:
        part, timeline = self._condition.parts[index], self._timelines[index]
        if self.parts[index].happened:
            return False
        if timeline.is_behind or (self._cause != "event" and index not in self._seen):
            return True
        if part.is_costly:
            return timeline.last_look.ended < instant.began
        # A part that hears events can tell of one that came during the look. Others cannot.
        if timeline.last_look == instant and not (part.kind.is_woken and len(self.parts) > 1):
            return False
        return timeline.known_until < instant.ended

    def _not_heard_since_trouble(self, unless: list[int]) -> set[int]:
        parts, timelines = self._condition.parts, self._timelines
        freed_at = max((timelines[index].troubled_until for index in unless), default=-math.inf)
        listening = (i for i in unless if parts[i].kind.is_woken and not self.parts[i].happened)
        return {index for index in listening if timelines[index].known_until < freed_at}

    def _is_troubled(self, index: int) -> bool:
        check = self.parts[index].last_check
        return self._timelines[index].is_behind or bool(check and check.error)

    def _failed(self, index: int) -> bool:
        check = self.parts[index].last_check
        return bool(check and check.failed)

    def _show_moment(self, index: int, span: Span, now: float) -> None:
        """Have a part that decides by a state that is over show that state."""
        self._seen[index] = replace(span.seen, note=FOR_A_MOMENT, remark=FOR_A_MOMENT)
        check = Check(now, True, output=span.seen.output, note=FOR_A_MOMENT)
        self.parts[index] = replace(self.parts[index], last_check=check)

    def _ending(self, now: float) -> tuple[Observation, Check]:
        """The part that came to hold last is said to have decided."""
        deciding, parts = self.decision.parts, self._condition.parts
        since = {each: span.found_by.ended if span else 0 for each, span in deciding.items()}
        index = sorted(since, key=since.__getitem__)[-1]
        part, last = parts[index], self.parts[index].last_check or Check(now)
        seen = self._seen.get(index) or self._timelines[index].spans[-1].seen
        named = _name(part)
        wrong = [each for each in deciding if self._failed(each)]
        failed = bool(wrong) or part.unless
        # A program's name alone does not say why it is a failure.
        remarks = [f"--unless {named}" if part.unless and part.commands else named, seen.remark]
        asked = (each for each in deciding if each != index and parts[each].kind.calls_model)
        remarks += [check.note for each in asked if (check := self.parts[each].last_check)]
        remarks += [f"{_name(parts[each])} with a failure" for each in wrong if each != index]
        seen = replace(seen, failed=failed, remark="; ".join(filter(None, remarks)))
        return seen, replace(last, at=now, met=True, failed=failed, note=named)

    def _waiting(self, now: float) -> tuple[Observation, Check]:
        parts, held_back_by = self._condition.parts, self.decision.held_back_by
        for index in held_back_by:
            if (last := self.parts[index].last_check) and not last.error:
                last = replace(last, error="it has not been read to its end")
                self.parts[index] = replace(self.parts[index], last_check=last)
        checks = enumerate(each.last_check for each in self.parts)
        errors = {i: f"{_name(parts[i])}: {e.error}" for i, e in checks if e and e.error}
        if held_back_by:
            error = f"a yes is held back by --unless {errors[held_back_by[0]]}"
            return Observation(), Check(now, error=error)
        pairs = zip(parts, self._timelines, strict=True)
        missing = [_name(part) for part, each in pairs if not (each.open_span or part.unless)]
        note = f"waiting for {'; '.join(missing)}" if missing else "to be confirmed by a check"
        return Observation(), Check(now, error=next(iter(errors.values()), None), note=note)


def _name(part: Part) -> str:
    """Return how a message names a part. A command's text may hold a secret."""
    return part.describe_briefly() if part.commands else well_formed(part.describe())
