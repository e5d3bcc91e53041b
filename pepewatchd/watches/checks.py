"""What a check's verdict means for its watch."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

from pepewatchd.watches import events, history, messages, repeats
from pepewatchd.watches.condition import Check, Verdict
from pepewatchd.watches.model import Progress, Spec, Watch
from pepewatchd.watches.rounds import Cause
from pepewatchd.watches.spells import Spell, audience

GRACE_SECONDS = 5  # For the last check at a deadline.

# A deadline is missed if no check answered when it came, so what holds now may have come late.
Deadline = Literal["reached", "missed"]


class CheckContext(NamedTuple):
    host: str
    spent_at: float | None = None  # When it began, if it spends budget.
    cause: Cause = "interval"
    deadline: Deadline | None = None
    is_machine: Callable[[str], bool] = lambda _: False  # Of a target.


def judge(
    watch: Watch, verdict: Verdict, context: CheckContext
) -> tuple[events.Checked, list[events.Event]]:
    """Return the check's record, and its consequences."""
    check, host, deadline = verdict.check, context.host, context.deadline
    if verdict.fires and is_too_late(watch.spec, check):
        deadline = "missed"
    after, consequences = _note(watch, verdict, context)
    watch = replace(watch, progress=after)
    goes_on = watch.spec.repeat and not check.failed
    if goes_on and deadline != "missed":
        watch = replace(watch, progress=repeats.count(watch, verdict))
        after, cleared = repeats.clear(watch, verdict, at_interval=context.cause == "interval")
        watch, consequences = replace(watch, progress=after), consequences + cleared
    if verdict.fires and deadline != "missed" and not goes_on:
        after, untold = repeats.fire(watch, check.at, host)
        notification = messages.fire(watch, verdict.seen, check.at, host)
        consequences += [*untold, events.Fired(watch.key, notification, check.failed)]
    elif deadline:
        reason = messages.too_late(check, fires=verdict.fires, missed=deadline == "missed")
        consequences += expire(watch, check.at, host, reason)
    elif watch.budget_is_spent:
        consequences += expire(watch, check.at, host)
    elif repeats.time_to_fire(watch, check.at) == 0:
        after, fired = repeats.fire(watch, check.at, host)
        consequences += fired
    return events.Checked(watch.key, after, watch.run), consequences


def _note(
    watch: Watch, verdict: Verdict, context: CheckContext
) -> tuple[Progress, list[events.Event]]:
    """Return the progress with the check counted, and the message if errors are due to be told."""
    before, check = watch.progress, verdict.check
    # Five events or quick looks take no time, and so make no spell.
    spell = Spell.of(before).after(check, counts=context.cause != "event")
    is_due = check.error and spell.is_due(check.at, before.errors_told_at)
    to_tell = audience(watch.spec, context.is_machine) if is_due else ()
    after = Progress(
        parts=verdict.parts,
        checks=before.checks + (context.spent_at is not None),
        spent_at=before.spent_at if context.spent_at is None else context.spent_at,
        last_check=check,
        result_since=check.at if _is_news(watch, verdict) else before.result_since,
        errors_in_a_row=spell.errors,
        errors_since=spell.since,
        errors_reported=spell.is_told or bool(to_tell),
        errors_told_at=check.at if to_tell else before.errors_told_at,
        model_calls=before.model_calls - verdict.calls_spared,
        tokens=before.tokens + verdict.tokens,
        recurrence=before.recurrence,
    )
    return after, [events.Queued(messages.errors(watch, check, spell, to_tell))] if to_tell else []


def _is_news(watch: Watch, verdict: Verdict) -> bool:
    """Say whether the result belongs in the history.

    A storm does not, since the next fire sums it up. Nor does the new output that --stale expects.
    """
    before, check, condition = watch.progress, verdict.check, watch.spec.condition
    if before.recurrence.untold and before.last_check and before.last_check.error == check.error:
        return False
    expects_output = any(part.rules.stale for part in condition.parts)
    is_same = history.same_result(before.last_check, check, any_output=expects_output)
    return not is_same or bool(history.changed_parts(condition, before.parts, verdict.parts))


def cannot_wait(before: Progress, after: Progress) -> bool:
    """Say whether a crash must not undo this. What adds to a count may ride with a later commit."""
    return before.recurrence != after.recurrence and before.recurrence.untold is None


def can_be_seen_again(watch: Watch, verdict: Verdict, context: CheckContext) -> bool:
    """Say whether a later check can decide in this one's place, as it can for a state."""
    if verdict.check.failed or any(part.happened for part in verdict.parts):
        return False
    return not judge(watch, replace(verdict, fires=False), context)[1]


def is_too_late(spec: Spec, check: Check) -> bool:
    """Say whether a yes came too long after the deadline to show that it held by then."""
    return spec.until is not None and not check.failed and check.at > spec.until + GRACE_SECONDS


def expire(watch: Watch, now: float, host: str, reason: str | None = None) -> list[events.Event]:
    """Without a `reason` its budget is spent, which is told only if the user asked for that."""
    _, untold = repeats.fire(watch, now, host)  # It cannot wait for its turn any longer.
    ending = [*untold, events.Ended(watch.key, "expired", now)]
    if not (reason or watch.spec.notify_expiry):
        return ending
    if fires := watch.fires + len(untold):
        reason = messages.stood_down(fires)
    return [*ending, events.Queued(messages.expiry(watch, now, reason))]


def count_calls(watch: Watch, spent_at: float | None) -> list[events.Event]:
    """Count a check's model calls before they are made, so that crashes cannot run up a bill."""
    calls = watch.progress.model_calls + watch.spec.condition.model_calls
    progress = replace(watch.progress, model_calls=calls)
    if spent_at is not None:
        progress = replace(progress, checks=progress.checks + 1, spent_at=spent_at)
    return [events.Checked(watch.key, progress, watch.run)]


def gap_after(spec: Spec, checks: int) -> float:
    """Return the time from that many checks to the next. With --for the last one is on time."""
    if spec.duration is not None and checks + 1 == spec.max_checks:
        return max(spec.duration - (checks - 1) * spec.interval, 0)
    return spec.interval


def first_delay(watch: Watch, now: float) -> float:
    """Return how long a watch waits after a restart: never over one interval, whatever the date."""
    spent_at, gap = watch.progress.spent_at, gap_after(watch.spec, watch.progress.checks)
    return 0 if spent_at is None else min(max(spent_at + gap - now, 0), gap)
