"""A watch's last changes. Field names are part of the file format."""

import re
from dataclasses import dataclass

from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.presenter import results
from pepewatchd.catalog.text import format_number
from pepewatchd.protocol.views import HistoryEvent
from pepewatchd.watches.condition import Check, Condition, PartProgress

ENTRIES_KEPT = 100

_FAILURES_KEPT = 80  # Of those, however much else has happened since.
_DETAIL_CHARACTERS = 200
_DURATION = re.compile(r"(?: ?\d[\d.]*[smhd]\b)+")


@dataclass(frozen=True, slots=True)
class Entry:
    at: float
    event: HistoryEvent
    detail: str = ""
    value: float | None = None
    failed: bool = False  # It is bad news, which --failed lists.
    reason: str | None = None  # What the check behind such news saw.

    @property
    def went_wrong(self) -> bool:
        return self.failed or (self.event, self.detail) == ("fired", "failed")


History = tuple[Entry, ...]


def extended(history: History, entry: Entry) -> History:
    """When it is full, the oldest entry goes that is neither bad news nor its end."""
    if len(history) < ENTRIES_KEPT:
        return *history, entry
    oldest = enumerate(history[:_FAILURES_KEPT])
    gone = next((at for at, each in oldest if not (each.went_wrong or each.event == "cleared")), 0)
    return *history[:gone], *history[gone + 1 :], entry


def same_result(one: Check | None, other: Check, *, any_output: bool) -> bool:
    """A note that only counts the time, as in "unchanged for 5m", makes no difference."""
    return (
        one is not None
        and (one.met, one.exit_code, one.error, one.value)
        == (other.met, other.exit_code, other.error, other.value)
        and (any_output or one.output == other.output)
        and (
            one.note == other.note
            or _DURATION.sub("", one.note or "") == _DURATION.sub("", other.note or "")
        )
    )


def changed_parts(
    condition: Condition, before: tuple[PartProgress, ...], after: tuple[PartProgress, ...]
) -> list[tuple[str, Check]]:
    """Return the name and the check of each part of a joined condition that has a new result."""
    if len(condition.parts) == 1:
        return []
    return [
        ("unless " * part.unless + part.describe_briefly(), new.last_check)
        for part, old, new in zip(condition.parts, before, after, strict=True)
        if new.last_check
        and not same_result(old.last_check, new.last_check, any_output=bool(part.rules.stale))
    ]


def of_clearing(at: float, lasted: float) -> Entry:
    return Entry(at, "cleared", f"after {format_duration(round(lasted))}")


def of_check(check: Check, since: float, parts: list[tuple[str, Check]]) -> Entry:
    """`parts` are those that changed."""
    detail = "; ".join(f"{name}: {_result(each)}" for name, each in parts) or _result(check)
    value = parts[0][1].value if len(parts) == 1 else check.value
    return Entry(since, "checked", detail[:_DETAIL_CHARACTERS], value)


def of_fire(at: float, outcome: str, check: Check | None, *, failed: bool) -> Entry:
    """Bad news keeps its reason, since it outlasts the entry of its check."""
    reason = None
    if failed and check:
        why = results.cause(_fields(check))
        reason = ": ".join(filter(None, (why, _said(check, why))))[:_DETAIL_CHARACTERS]
    return Entry(at, "fired", outcome, failed=failed, reason=reason or None)


def of_spell(check: Check) -> Entry:
    return Entry(check.at, "broken", (check.error or "")[:_DETAIL_CHARACTERS], failed=True)


def _result(check: Check) -> str:
    fields = _fields(check)
    answer, why = results.answer(fields), results.cause(fields)
    said = _said(check, why)
    return answer + f" ({why})" * bool(why) + f": {said}" * bool(said)


def _fields(check: Check) -> results.Check:
    """`asdict` copies deeply, on the way from an event to its message."""
    return {name: getattr(check, name) for name in Check.__slots__}


def _said(check: Check, why: str) -> str:
    """Return its number or else its last line, unless that line only repeats `why`."""
    if check.value is not None:
        return format_number(check.value)
    line = check.output.rstrip().rpartition("\n")[2]
    return "" if line in why else line
