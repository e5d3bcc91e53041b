"""What a check's result means for its watch."""

from dataclasses import dataclass, replace

from pepewatchd.watches import events, messages
from pepewatchd.watches.model import Check, Match, Observation, Progress, Watch

ERRORS_BEFORE_NOTICE = 5


@dataclass(slots=True)
class Occasion:
    """The circumstances of one check."""

    started_at: float
    ended_at: float
    host: str
    spends_budget: bool
    streak: int = 0  # Checks in a row that were met before this one.


@dataclass(slots=True)
class Outcome:
    checked: events.Checked
    consequences: list[events.Event]
    check: Check
    streak: int
    urgent: bool  # It decides a fire, so it cannot wait to ride with another commit.


def judge(watch: Watch, seen: Observation, occasion: Occasion) -> Outcome:
    before, match = watch.progress, watch.spec.match
    met, note = _is_met(match, before, seen)
    streak = occasion.streak + 1 if met else 0
    if met and not seen.failed and streak < match.times:
        note = f"{streak} of {match.times} in a row"
    error = None if seen.failed else seen.error
    note = note or seen.note
    check = Check(occasion.ended_at, met, seen.exit_code, seen.output, error, note, seen.failed)
    answered = error is None
    errors = 0 if answered else before.errors_in_a_row + 1
    report_errors = (
        watch.spec.notify_errors and errors >= ERRORS_BEFORE_NOTICE and not before.errors_reported
    )
    after = Progress(
        checks=before.checks + occasion.spends_budget,
        spent_at=occasion.started_at if occasion.spends_budget else before.spent_at,
        last_check=check,
        errors_in_a_row=errors,
        errors_reported=before.errors_reported or report_errors,
        seen_false=before.seen_false
        or (match.after_false and answered and seen.holds == match.negate),
        baseline=before.baseline or (seen.digest if match.changed and answered else None),
        cursor=before.cursor if seen.cursor is None else seen.cursor,
        model_calls=before.model_calls - seen.call_spared,
        tokens=before.tokens + seen.tokens,
    )

    consequences: list[events.Event] = []
    if report_errors:
        consequences.append(events.Queued(messages.errors(watch, check, errors)))
    if seen.failed or streak >= match.times:
        notification = messages.fire(watch, seen, occasion.ended_at, occasion.host)
        consequences.append(events.Fired(watch.key, notification, seen.failed))
    elif after.checks >= watch.spec.max_checks:
        consequences += expire(replace(watch, progress=after), occasion.ended_at)
    learned = after.seen_false != before.seen_false or after.baseline != before.baseline
    urgent = bool(consequences) or learned or seen.cursor_urgent
    return Outcome(events.Checked(watch.key, after), consequences, check, streak, urgent)


def expire(watch: Watch, now: float) -> list[events.Event]:
    ended = events.Ended(watch.key, "expired", now)
    if watch.spec.notify_expiry:
        return [ended, events.Queued(messages.expiry(watch, now))]
    return [ended]


def count_model_call(watch: Watch, now: float, *, spends_budget: bool) -> events.Checked:
    """Counted before the call, so that a daemon that keeps dying cannot run up a bill."""
    progress = replace(watch.progress, model_calls=watch.progress.model_calls + 1)
    if spends_budget:
        progress = replace(progress, checks=progress.checks + 1, spent_at=now)
    return events.Checked(watch.key, progress)


def first_delay(watch: Watch, now: float) -> float:
    """Return how long a watch waits after a restart: never over one interval, whatever the date."""
    spent_at, interval = watch.progress.spent_at, watch.spec.interval
    return 0 if spent_at is None else min(max(spent_at + interval - now, 0), interval)


def _is_met(match: Match, progress: Progress, seen: Observation) -> tuple[bool, str | None]:
    if seen.failed:
        return True, "matched --fail-matches"
    if seen.error is not None:
        return False, None
    if match.changed:
        if progress.baseline is None:
            return False, "later output is compared with this"
        return seen.digest != progress.baseline, None
    holds = seen.holds != match.negate
    if holds and match.after_false and not progress.seen_false:
        return False, "true, but not yet seen false"
    return holds, None
