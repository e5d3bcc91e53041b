"""Checks, parts of a condition and notifications as clients see them."""

from collections.abc import Callable
from typing import Any

from pepewatchd.catalog import RULES
from pepewatchd.catalog.credentials import HIDDEN
from pepewatchd.catalog.text import format_number, shortened, well_formed
from pepewatchd.protocol.views import CheckView, NotificationView, PartView
from pepewatchd.watches.condition import Check, Part, PartProgress
from pepewatchd.watches.messages import timestamp
from pepewatchd.watches.model import Notification

_READING_CHARACTERS = 100


def without_secrets(value: Any, hide: Callable[[str], str]) -> Any:
    """Return a plain value with every text in it well-formed, and passed through `hide`."""
    if type(value) is str:
        return hide(well_formed(value))
    if type(value) is dict:
        return {name: without_secrets(each, hide) for name, each in value.items()}
    if type(value) in (list, tuple):
        return [without_secrets(each, hide) for each in value]
    return value


def notification_view(notification: Notification, host: str) -> NotificationView:
    return {
        "id": notification.id,
        "watch": notification.watch_id,
        "text": notification.text,
        "fired_at": timestamp(notification.fired_at),
        "outcome": notification.outcome,
        "host": host,
    }


def check_view(check: Check) -> CheckView:
    return {
        "at": timestamp(check.at),
        "met": check.met,
        "failed": check.failed,
        "exit_code": check.exit_code,
        "output": check.output,
        "error": check.error and well_formed(check.error),
        "note": check.note and well_formed(check.note),
        "value": check.value,
        "reading": _reading(check),
    }


def _reading(check: Check) -> str | None:
    """Return what a check saw, in a few words: its number, its one line, or its complaint."""
    if check.error:
        return None
    if check.value is not None:
        return format_number(check.value)
    earlier, _, line = well_formed(check.output).strip().rpartition("\n")
    line = line.strip()
    if line in (check.note or "") or (earlier and not check.exit_code):
        return None
    return shortened(line, _READING_CHARACTERS)


def first_of_each(match: dict[str, Any]) -> dict[str, Any]:
    """In a watch's own `match`, a rule that can be repeated is a single text, or None."""
    return {
        name: next(iter(value), None) if RULES[name].repeatable else value
        for name, value in match.items()
    }


def part_view(part: Part, progress: PartProgress, now: float | None) -> PartView:
    """`now` is None unless the part is being watched: old numbers have no trend."""
    direction, expected_at = None, None
    if now and progress.values:
        from pepewatchd.watches.trend import trend

        direction, expected_at = trend(part.rules, progress) or (None, None)
    trigger = dict(part.trigger)
    for option in part.kind.options:
        if option.secret and trigger.get(option.name):
            trigger[option.name] = (
                [HIDDEN] * len(trigger[option.name]) if option.repeatable else HIDDEN
            )
    return {
        "trigger": trigger,
        "match": {name: getattr(part.rules, name) for name in RULES},
        "group": part.group,
        "unless": part.unless,
        "condition": part.describe(),
        "last_check": check_view(progress.last_check) if progress.last_check else None,
        "happened": progress.happened,
        "trend": direction,
        "expected_at": timestamp(expected_at)
        if expected_at and now and expected_at > now
        else None,
        "values": list(zip(map(timestamp, progress.times), progress.values, strict=True)),
    }
