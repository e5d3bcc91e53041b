"""The rules of --expect-every. Its alert is kept as a job that has yet to start."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from pepewatchd.catalog.durations import format_duration
from pepewatchd.watches import commands, events, messages
from pepewatchd.watches.condition import Check
from pepewatchd.watches.model import Delivery, Fire, Job, JobSpec, Notification
from pepewatchd.watches.state import State


class Deadline(NamedTuple):
    at: float
    reason: str = ""  # What an alert says once it has passed.


def renewal(
    state: State, run: JobSpec, started_at: float, new_key: str, *, is_latest: bool
) -> tuple[JobSpec, list[events.Event]]:
    """Return a run's spec, tied to the alert for its name, and what makes or renews that.

    A run that is heard of late may be older than the last renewal.
    """
    alert = _alert_for(state, run.description)
    if run.expect_every:
        spec = JobSpec(
            f"{run.description} missed", run.description, "", expect_every=run.expect_every,
            deliver=run.deliver, cwd=run.cwd,
        )  # fmt: skip
    elif alert:
        spec = alert.spec
    else:
        return run, []
    spec = replace(spec, until=started_at + (spec.expect_every or 0))
    tied = replace(run, expect_every=spec.expect_every, renews=alert.key if alert else new_key)
    if alert and not is_latest and (spec.until or 0) < (alert.spec.until or 0):
        return tied, []
    if alert:
        spec = replace(spec, description=alert.spec.description)
        return tied, [_edited(alert, spec, started_at, "a run has started")]
    if (holder := state.named(commands.watch_id(spec.description))) and holder.active:
        spec = replace(spec, description=commands.with_number(state, spec.description))
    return tied, [events.Added(Job(new_key, commands.watch_id(spec.description), spec, started_at))]


def next_deadline(
    state: State, alert: Job, is_running: Callable[[JobSpec], bool]
) -> Deadline | None:
    """Return the first that has not been told. An open incident stands for all runs before it."""
    every = alert.spec.expect_every or 0
    found = [
        Deadline(job.created_at + every, f"a run is still going after {format_duration(every)}")
        for job in state.jobs.values()
        if job.spec.renews == alert.key and job.active and is_running(job.spec)
    ]
    found.append(Deadline(alert.spec.until or 0, f"no run has started in {format_duration(every)}"))
    told = alert.fired_at or 0
    told += every if alert.incident_since else 0
    return min((each for each in found if each.at > told), key=lambda each: each.at, default=None)


def miss(alert: Job, reason: str, now: float, host: str) -> list[events.Event]:
    notification = messages.missed(alert, reason, now, host)
    fire, since = Fire(alert.fires + 1, now, notification.text), alert.incident_since or now
    return [
        _checked(alert, Check(now, True, note=reason)),
        events.Fired(alert.key, notification, repeat=fire, incident_since=since),
    ]


def ending(
    state: State, job: Job, check: Check, seconds: float | None, host: str
) -> tuple[Notification, list[events.Event]]:
    """Return a job's message, and what its ending does to the alert for its name."""
    alert = state.jobs.get(job.spec.renews or "")
    plain = messages.job_ending(job, check, seconds, host)
    if not (alert and alert.active):
        return plain, []
    if check.failed:
        failed = Check(check.at, True, note=f"its last run failed: {check.note}")
        return plain, [_checked(alert, failed)]
    last, bad_since = alert.progress.last_check, alert.progress.result_since
    if not (last and last.met and bad_since) or check.at < last.at:  # Old news clears nothing.
        return plain, []
    lasted = max(check.at - bad_since, 0)
    notification = messages.job_ending(job, check, seconds, host, lasted)
    targets = dict.fromkeys((*job.spec.deliver, *alert.spec.deliver))
    notification = replace(notification, deliveries=tuple(map(Delivery, targets)))
    changes: list[events.Event] = []
    if (alert.spec.until or 0) <= check.at:  # It overran, and the next must still be expected.
        spec = replace(alert.spec, until=check.at + (alert.spec.expect_every or 0))
        changes.append(_edited(alert, spec, check.at, "a late run has ended"))
        alert = replace(alert, run=alert.run + 1)
    changes += [_checked(alert, Check(check.at)), events.Cleared(alert.key, notification, lasted)]
    return notification, changes


def _alert_for(state: State, name: str) -> Job | None:
    alerts = (job for job in state.jobs.values() if job.spec.is_expected and job.active)
    wanted = commands.watch_id(name)
    return next((each for each in alerts if commands.watch_id(each.spec.program) == wanted), None)


def _checked(alert: Job, check: Check) -> events.Checked:
    """Its check is met from a failure or a miss until the next success."""
    last, since = alert.progress.last_check, alert.progress.result_since
    since = since if last and last.met == check.met else check.at
    progress = replace(alert.progress, last_check=check, result_since=since)
    return events.Checked(alert.key, progress, alert.run)


def _edited(alert: Job, spec: JobSpec, at: float, why: str) -> events.Edited:
    return events.Edited(alert.key, replace(alert, spec=spec, history=()), at, why)
