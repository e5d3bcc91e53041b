"""The text of notifications."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.text import counted, shortened, well_formed
from pepewatchd.protocol.limits import TEXT_BYTES
from pepewatchd.protocol.views import Outcome
from pepewatchd.watches.condition import Check, Observation
from pepewatchd.watches.model import Action, Delivery, Job, Notification, Tracked, Untold, Watch
from pepewatchd.watches.spells import Spell

NOT_SEEN_IN_TIME = "it was not seen to happen in time."

_LAST_EVENT_CHARACTERS = 300
_AT_ONCE_SECONDS = 1

PLACEHOLDERS = ("id", "description", "output", "exit_code", "host", "elapsed", "fired_at")
PLACEHOLDER = re.compile(r"\{(\w+)\}")


def timestamp(seconds: float) -> str:
    """Return RFC 3339, in UTC."""
    return datetime.fromtimestamp(seconds, UTC).isoformat()[:19] + "Z"


def clip(text: str) -> str:
    """Return a text as a message can hold it: an error may name a path that is not UTF-8."""
    text = well_formed(text)
    data = text.encode()
    return text if len(data) <= TEXT_BYTES else data[: TEXT_BYTES - 3].decode(errors="ignore") + "…"


def fire(watch: Watch, seen: Observation, now: float, host: str) -> Notification:
    own = None if seen.failed else _own_words(watch, seen, now - watch.created_at, now, host)
    alert = watch.spec.alert and not seen.failed
    text = own or _headline(watch, seen.failed, alert=alert)
    if seen.remark:
        text += f" ({seen.remark})"
    if seen.failed and not seen.ended_badly:
        text = f"{text}\n{seen.output}".rstrip()
    outcome: Outcome = "failed" if seen.failed else "met"
    below = details(watch, now, host, seen.reason)
    return _about(watch, watch.key, outcome, text, now, details=below, alert=alert)


def repeated_fire(watch: Watch, untold: Untold, now: float, host: str) -> Notification:
    """One that has waited, or tells of several, gives the count and the last of them."""
    seen = Observation(
        True, untold.output, untold.exit_code, remark=untold.remark, reason=untold.reason
    )
    notification = fire(watch, seen, now, host)
    text = notification.text
    if untold.count > 1 or now - untold.at >= _AT_ONCE_SECONDS:
        last = shortened(untold.output.rstrip().rpartition("\n")[2], _LAST_EVENT_CHARACTERS)
        which = ", the last" * (untold.count > 1)
        text += f"\n{counted(untold.count, 'time')}" + f"{which}: {last}" * bool(last)
    # With the time, since a repair of the journal may take the count back.
    return replace(notification, id=f"{watch.key}-fire{watch.fires + 1}.{now:.0f}", text=clip(text))


def clearing(watch: Watch, lasted: float, now: float) -> Notification:
    text = f"✅ Cleared after {format_duration(round(lasted))}: {watch.spec.description}"
    return _about(watch, f"{watch.key}-cleared{watch.fires}.{now:.0f}", "cleared", text, now)


def stood_down(fires: int) -> str:
    return f"its time is up after {counted(fires, 'fire')}; no longer watching."


def job_ending(
    job: Job, ending: Check, seconds: float | None, host: str, clears: float | None = None
) -> Notification:
    """`clears` is how long the runs of its name had been failing or missed, if this ends that."""
    lines = [f"{_headline(job, ending.failed)} ({ending.note})"]
    outcome: Outcome = "failed" if ending.failed else "met"
    if ending.failed:
        lines.append(ending.output)
    else:
        lines = [_own_words(job, ending, seconds or 0, ending.at, host) or lines[0]]
    if clears is not None:
        outcome = "cleared"
        lines.append(f"It works again, after {format_duration(round(clears))}.")
    lines += (f"⚠️ {warning}" for warning in job.spec.warnings)
    notification = _about(job, job.key, outcome, "\n".join(filter(None, lines)), ending.at)
    was_late = job.progress.late_for is not None  # Whoever heard that waits for the ending.
    if outcome == "met" and job.spec.keeps_quiet(seconds) and not was_late:
        return replace(notification, deliveries=(), composing=False)
    # The text has the time taken and the reason already.
    return replace(notification, details=details(job, ending.at, host) and host)


def missed(alert: Job, reason: str, now: float, host: str) -> Notification:
    text = f"{_headline(alert, False, alert=True)} ({reason})"
    name = f"{alert.key}-{alert.fires + 1}"
    return _about(alert, name, "met", text, now, details=host, alert=True)


def _headline(watch: Tracked, failed: bool, *, alert: bool = False) -> str:
    return f"{'❌' if failed else '🚨' if alert else '✅'} {watch.spec.description}"


def _own_words(
    watch: Tracked, seen: Observation | Check, elapsed: float, now: float, host: str
) -> str | None:
    """Return the --message, filled in. One that comes out blank is none: chats refuse it."""
    if not watch.spec.message:
        return None
    values = {
        "id": watch.id,
        "description": watch.spec.description,
        "output": seen.output,
        "exit_code": "" if seen.exit_code is None else str(seen.exit_code),
        "host": host,
        "elapsed": format_duration(elapsed),
        "fired_at": timestamp(now),
    }
    text = PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), watch.spec.message)
    return text if text.strip() else None


def details(watch: Tracked, now: float, host: str, reason: str | None = None) -> str | None:
    """Return what a person's chat shows under a message, unless the user has chosen its words."""
    spec = watch.spec
    if spec.message is not None or spec.compose is not None:
        return None
    where = f"{host}, after {format_duration(max(now - watch.created_at, 0))}"
    return well_formed(f"{where}\n{reason}" if reason else where)


def still_running(watch: Job, now: float) -> Notification:
    took = format_duration(now - watch.created_at)
    text = f"⏳ {watch.spec.description}: still running after {took}; still watching."
    return _about(watch, f"{watch.key}-late{watch.run or ''}", "notice", text, now)


def expiry(watch: Watch, now: float, reason: str | None) -> Notification:
    checks = watch.progress.checks
    reason = reason or f"gave up after {checks} check{'s' * (checks != 1)}."
    text = f"⌛ {watch.spec.description}: {reason}"
    return _about(watch, f"{watch.key}-expired", "expired", text, now)


def too_late(check: Check, *, fires: bool, missed: bool) -> str:
    """Return the reason for an expiry at the deadline, given the last check."""
    if check.error:
        return f"{NOT_SEEN_IN_TIME} The last check was an error: {check.error}"
    if fires and not check.failed:
        return f"{NOT_SEEN_IN_TIME} It holds now."
    return NOT_SEEN_IN_TIME if missed else "it did not happen in time."


def never_began(watch: Watch) -> str:
    endings = {"failed": "failed", "expired": "expired", "cancelled": "was cancelled"}
    return f"it never began, since {watch.spec.after} {endings[watch.after_outcome or 'failed']}."


def errors(watch: Watch, check: Check, spell: Spell, targets: tuple[str, ...]) -> Notification:
    lasted = format_duration(round(check.at - (spell.since or check.at)))
    text = (
        f"⚠️ {watch.spec.description}: its checks have been errors for {lasted}; still watching.\n"
        f"{check.error}"
    )
    name = f"{watch.key}-errors{watch.run}.{check.at:.0f}"
    notification = _about(watch, name, "error", text, check.at)
    return replace(notification, deliveries=tuple(map(Delivery, targets)))


def is_about_errors(notification: Notification) -> bool:
    return notification.id.startswith(f"{notification.watch_key}-errors")


def action_failure(watch: Tracked, action: Action, now: float, fire: int = 1) -> Notification:
    text = f"⚠️ {watch.spec.description}: the --then command {action.error}.\n{action.output}"
    return _about(watch, f"{watch.key}-then{fire if fire > 1 else ''}", "error", text.rstrip(), now)


def _about(
    watch: Tracked, name: str, outcome: Outcome, text: str, now: float, **more: Any
) -> Notification:
    """`name` becomes its id. It comes from the watch's key, so the same news is queued once."""
    deliveries = tuple(Delivery(target) for target in watch.spec.deliver)
    composing = outcome in ("met", "failed") and watch.spec.compose is not None
    return Notification(
        name, clip(text), now, deliveries, watch.key, watch.id, composing, outcome=outcome, **more
    )
