"""`--repeat`: what counts as a new incident, when it is told, and when an alert's is over.

A yes is first counted, and then told once an interval has passed since the last fire. The count is
saved with the places that it was read from, so a crash neither loses nor doubles an incident.
"""

from collections import defaultdict
from dataclasses import replace

from pepewatchd.catalog.text import counted
from pepewatchd.watches import events, messages
from pepewatchd.watches.condition import Verdict
from pepewatchd.watches.model import (
    Delivery,
    Fire,
    Notification,
    Progress,
    Recurrence,
    Untold,
    Watch,
)

MOST_HELD = 20  # Messages that a watch may pile up for each set of targets.

_CALM_CHECKS = 3
_THEN_SECONDS = 1  # Between looks at whether a --then has started.


def count(watch: Watch, verdict: Verdict) -> Progress:
    """Return its progress with the verdict's incidents counted, and its events used up."""
    progress, seen = watch.progress, verdict.seen
    holds, untold = progress.recurrence.holds, progress.recurrence.untold
    new = min((verdict.parts[index].events or 1 for index in verdict.spent), default=0)
    is_by_state = verdict.fires and not verdict.spent
    course = (True, *verdict.course) if is_by_state and not any(verdict.course) else verdict.course
    for step in course:
        if step and is_by_state:
            new, holds = new + (not holds), True
        elif step is False and not watch.spec.alert:  # An alert's has to clear.
            holds = False
    if new:
        total = new + (untold.count if untold else 0)
        untold = Untold(
            total, verdict.check.at, seen.output, seen.exit_code, seen.remark, seen.reason
        )
    parts = tuple(
        replace(part, happened=False, events=0) if index in verdict.spent else part
        for index, part in enumerate(progress.parts)
    )
    recurrence = replace(progress.recurrence, holds=holds, untold=untold)
    return replace(progress, parts=parts, recurrence=recurrence)


def clear(
    watch: Watch, verdict: Verdict, *, at_interval: bool
) -> tuple[Progress, list[events.Event]]:
    """Count the checks that show an alert's incident to be over, and tell when there are enough."""
    progress, before, now = watch.progress, watch.progress.recurrence, verdict.check.at
    # An edit forgets `holds`.
    is_open = watch.spec.alert and (before.holds or watch.incident_since)
    if not is_open or verdict.fires or set(verdict.course) != {False}:
        return replace(progress, recurrence=Recurrence(before.holds, untold=before.untold)), []
    checks, since = before.calm_checks + at_interval, before.calm_since or now
    needed = max(_CALM_CHECKS, *(part.rules.times for part in watch.spec.condition.parts))
    if checks < needed or before.untold:
        calm = replace(before, calm_checks=checks, calm_since=since)
        return replace(progress, recurrence=calm), []
    over = replace(progress, recurrence=Recurrence())
    if watch.incident_since is None:  # It fired before an edit made it an alert.
        return over, []
    lasted = max(since - watch.incident_since, 0)
    return over, [events.Cleared(watch.key, messages.clearing(watch, lasted, now), lasted)]


def time_to_fire(watch: Watch, now: float) -> float | None:
    """Return how long what is untold must still wait. A clock that was set back adds nothing."""
    if watch.progress.recurrence.untold is None:
        return None
    if watch.last_fire is None:
        return watch.too_early_by(now)
    until = watch.last_fire.at + watch.spec.interval
    if watch.last_fire.at <= now < until:
        return until - now
    # A watch has one --then that is due, which may wait for a composed message.
    return _THEN_SECONDS if watch.action and watch.action.state == "due" else 0


def fire(watch: Watch, now: float, host: str) -> tuple[Progress, list[events.Event]]:
    """Tell what is untold, if anything is."""
    progress, recurrence = watch.progress, watch.progress.recurrence
    if (untold := recurrence.untold) is None:
        return progress, []
    notification = messages.repeated_fire(watch, untold, now, host)
    record = Fire(watch.fires + 1, now, notification.text, untold.output, untold.count)
    is_open = watch.spec.alert and watch.spec.repeat and recurrence.holds
    since = watch.incident_since or (now if is_open else None)
    fired = events.Fired(watch.key, notification, repeat=record, incident_since=since)
    told = replace(progress, recurrence=replace(recurrence, untold=None))
    return told, [fired]


def merge_held(held: list[Notification]) -> list[events.Event]:
    """Keep the latest of each outcome, with a count. The oldest may be on its way, and stays."""
    piles: dict[tuple[str, ...], list[Notification]] = defaultdict(list)
    for each in held:
        if not each.composing:
            piles[tuple(delivery.target for delivery in each.deliveries)].append(each)
    merged: list[events.Event] = []
    for pile in (each[1:] for each in piles.values() if len(each) >= MOST_HELD):
        latest = {each.outcome: each for each in pile}
        merged += [events.Merged(each.id) for each in pile]
        for last in (each for each in pile if each is latest[each.outcome]):
            total = sum(each.stands_for for each in pile if each.outcome == last.outcome)
            merged.append(events.Queued(_standing_for(last, total)))
    return merged


def _standing_for(last: Notification, total: int) -> Notification:
    """A new text needs a new id, since clients drop one that they have shown."""
    if total == last.stands_for:
        return last
    text = f"{last.text}\nAnd {counted(total - 1, 'earlier message')} like it, held and merged."
    deliveries = tuple(Delivery(each.target) for each in last.deliveries)
    return replace(
        last, id=f"{last.id}.{total}", text=messages.clip(text), deliveries=deliveries,
        stands_for=total,
    )  # fmt: skip
