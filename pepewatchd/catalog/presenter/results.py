"""What the checks have found. Only `answer` is sure to hold nothing of the watched thing's."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.presenter.moments import epoch, relative, roughly
from pepewatchd.catalog.text import format_number, visible
from pepewatchd.protocol.views import PartView, WatchView

Check = Mapping[str, Any]  # A check's view, or its stored fields.
Colour = Literal["red", "green", "yellow", "dim"] | None

_COLOURS: dict[str, Colour] = {"error": "red", "failed": "red", "met": "green"}


class Words(NamedTuple):
    text: str
    colour: Colour = None


def is_job(watch: WatchView) -> bool:
    """Say whether `pepectl run` made it, so that it has no condition or checks."""
    return watch["trigger"]["kind"] in ("job", "missed")


def has_command(watch: WatchView) -> bool:
    """Say whether it is a job, and not the alert that expects one."""
    return bool(watch["trigger"]["kind"] == "job")


def answer(check: Check) -> str:
    return next((name for name in ("error", "failed", "met") if check[name]), "not met")


def cause(check: Check) -> str:
    status = f"exit {check['exit_code']}" if check["exit_code"] else ""
    return check["error"] or check["note"] or status


def of_check(check: Check, reading: str | None = None) -> Words:
    """`reading` stands in for its output."""
    word = answer(check)
    if word == "error":
        return Words(f"error: {cause(check)}", "red")
    detail = ": ".join(filter(None, (cause(check), None if check["failed"] else reading)))
    return Words(f"{word} ({detail})" if detail else word, _COLOURS.get(word))


def of_part(part: PartView, now: float | None = None) -> Words:
    """Without `now` it is brief, for a layout with places of its own for output and forecast."""
    check = part["last_check"]
    if check is None:
        return Words("not checked yet", "dim")
    if part["trend"] and check["value"] is not None:
        text = f"{format_number(check['value'])}, {part['trend']}"
        if now and part["expected_at"]:
            rule, left = goal(part), roughly(epoch(part["expected_at"]) - now)
            text += f"; {rule} {format_number(part['match'][rule])} in about {left}"
        return Words(text)
    words = of_check(check, check["reading"] if now or check["value"] is not None else None)
    return Words(words.text, "red") if part["unless"] and check["met"] else words


def goal(part: PartView) -> str:
    """Return the rule that a part's number is heading for."""
    return "above" if part["trend"] == "rising" else "below"


def of_parts(parts: list[PartView], now: float) -> list[str]:
    """Return a line for each part, with its name."""
    return [
        visible(f"{'unless ' * part['unless']}{part['condition']}: {of_part(part, now).text}")
        for part in parts
    ]


def deciding(watch: WatchView) -> list[PartView]:
    """Return the parts that ended a joined watch, or else those that it lacks."""
    parts = watch["parts"]
    if watch["state"] != "done":
        return missing(parts)
    return [part for part in parts if _is(part, "failed")] or [
        part for part in parts if _is(part, "met") and part["unless"] == watch["failed"]
    ]


def missing(parts: list[PartView]) -> list[PartView]:
    """Return the parts that hold back a yes."""
    found = [
        each for each in parts if (_is(each, "error") if each["unless"] else not _is(each, "met"))
    ]
    # All are met while --times counts, and while states are confirmed.
    return found or [each for each in parts if not each["unless"]]


def of_watch(watch: WatchView, now: float | None = None) -> Words:
    """Return its last result, of a joined condition as a whole. `now` is as in `of_part`."""
    check, parts = watch["last_check"], watch["parts"]
    if is_job(watch):
        return (_of_job if has_command(watch) else _of_expected_run)(watch, now)
    if watch["waiting"] and watch["after"] and not watch["next_check_at"]:
        return Words(f"waiting for {watch['after']}", "dim")
    if check is None:
        nothing = "checked" if watch["ended_at"] else "begun" if watch["waiting"] else "checked yet"
        return Words(f"not {nothing}", "dim")
    words = of_part(parts[0], now) if len(parts) == 1 else _of_join(watch, check)
    is_bad = watch["outcome"] == "failed" or (watch["alert"] and check["met"])
    return Words(words.text, "red") if is_bad else words


def in_one_line(watch: WatchView, now: float) -> Words:
    """As `of_watch`, but with the result of each part, for where nothing else shows them."""
    words = of_watch(watch, now)
    if len(watch["parts"]) == 1 or not watch["last_check"]:
        return words
    return Words("; ".join(of_part(part, now).text for part in watch["parts"]), words.colour)


def _of_join(watch: WatchView, check: Check) -> Words:
    """Word it from the parts: the check's own note names a command only by its program."""
    if check["error"]:
        return of_check(check)
    if watch["failed"]:
        is_unless = any(part["unless"] for part in deciding(watch))
        return Words("failed: --unless was met" if is_unless else "failed", "red")
    if watch["state"] == "done":
        return Words("met", "green")
    wanted = [_is(part, "met") for part in watch["parts"] if not part["unless"]]
    return Words(f"{sum(wanted)} of {len(wanted)} met")


def _of_expected_run(watch: WatchView, now: float | None) -> Words:
    if watch["state"] != "pending":
        return Words("not watched", "dim")
    check, until = watch["last_check"], watch["until"]
    trouble = check["note"] if check and check["met"] else None
    due = f"next run due {relative(until, now)}" if until and now and epoch(until) > now else None
    text = "; ".join(filter(None, (trouble, due))) or "waiting for the next run"
    return Words(text, "red" if trouble else None)


def _of_job(watch: WatchView, now: float | None) -> Words:
    check = watch["last_check"]
    if check and (check["error"] or check["met"]):
        words = of_check(check)
        return Words(check["note"] or words.text, words.colour)
    if watch["state"] == "paused":
        return Words("its command is not paused", "dim")
    if watch["state"] != "pending":
        return Words("not watched", "dim")
    if now is None:
        return Words("running")
    return Words(f"running for {format_duration(now - epoch(watch['created_at']))}")


def _is(part: PartView, result: Literal["met", "failed", "error"]) -> bool:
    return bool(part["last_check"] and part["last_check"][result])
