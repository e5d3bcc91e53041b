"""Watches and notifications as clients see them: plain values, and no secrets.

What needs no running daemon is in `watches/views.py`, for `pepectl wait` and the channels.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from pepewatchd.catalog import RULES
from pepewatchd.catalog.text import shortened, well_formed
from pepewatchd.channels.targets import Channels, shown
from pepewatchd.config.live import LiveConfig
from pepewatchd.engine.changes import Changes
from pepewatchd.engine.delivery.outbox import Outbox
from pepewatchd.engine.scheduling.scheduler import Scheduler
from pepewatchd.linux.clock import Clock
from pepewatchd.protocol.views import (
    ActionView,
    DeliveryState,
    HeldView,
    HistoryView,
    NotificationView,
    OutboxView,
    PartView,
    ProblemView,
    WatchView,
)
from pepewatchd.store.ledger import Ledger
from pepewatchd.watches import commands
from pepewatchd.watches.condition import NO_RULES, Check, PartProgress
from pepewatchd.watches.history import ENTRIES_KEPT, Entry, History, extended
from pepewatchd.watches.messages import timestamp
from pepewatchd.watches.model import (
    Action,
    BaseSpec,
    Job,
    Notification,
    Progress,
    Spec,
    Tracked,
    Watch,
)
from pepewatchd.watches.spells import Spell, audience
from pepewatchd.watches.views import (
    check_view,
    first_of_each,
    notification_view,
    part_view,
    without_secrets,
)

_PROBLEM_CHARACTERS = 300
_IF_GIVEN = ("ok_status", "min_duration", "expect_every", "approval")  # In a job's trigger.


@dataclass(repr=False, eq=False)
class Views:
    _ledger: Ledger
    _config: LiveConfig
    _clock: Clock
    _host: str
    _scheduler: Scheduler
    _outbox: Outbox
    _channels: Channels
    _changes: Changes

    def watch(self, watch: Tracked) -> WatchView:
        """`watch` is durable. Its counts are taken from the checks that have not been saved yet."""
        spec, progress = watch.spec, self._with_unsaved_checks(watch).progress
        safe = partial(self._safe, spec)
        held = [
            self.held(each.target)
            for notification in self._ledger.durable.held_for(watch.key)
            for each in notification.deliveries
        ]
        view = {
            "id": watch.id,
            "key": watch.key,
            "description": spec.description,
            "state": watch.state,
            "delivery": _delivery(watch, bool(held)),
            "condition": safe(spec.describe()),
            "deliver": [shown(target) for target in spec.deliver],
            "message": safe(spec.message),
            "compose": safe(spec.compose),
            "then": safe(spec.then),
            "shell": safe(spec.shell),
            "cwd": safe(spec.cwd),
            "created_at": timestamp(watch.created_at),
            "fired_at": _time(watch.fired_at),
            "ended_at": _time(watch.ended_at),
            "failed": watch.failed,
            "text": watch.fired_text,
            "held": held,
            "then_result": _action_view(watch.action) if watch.action else None,
            "model_calls": progress.model_calls,
            "tokens": progress.tokens,
            "outcome": watch.outcome,
            "until": _time(spec.until),
            "expiry_text": watch.text if watch.state == "expired" else None,
            "problems": self.problems(watch),
            "alert": spec.alert,
            "repeat": spec.repeat,
            "fires": watch.fires,
            "incident_since": _time(watch.incident_since if watch.active else None),
        }
        own = safe(_job_keys(watch)) if isinstance(watch, Job) else self._keys(watch, progress)
        return cast(WatchView, view | own)

    async def once_checked(self, key: str) -> WatchView:
        """Return the watch once it has a result, or is not being checked."""
        with self._changes.feed(key) as feed:
            while True:
                watch = commands.get(self._ledger.durable, key)
                view = self.watch(watch)
                if view["last_check"] or not watch.is_running:
                    return view
                await feed.take()

    def _keys(self, watch: Watch, progress: Progress) -> dict[str, Any]:
        """Return the keys that tell of a condition and its checks."""
        spec = watch.spec
        parts = self.parts(spec, progress.parts, is_running=watch.is_running)
        return {
            "trigger": parts[0]["trigger"],
            "match": first_of_each(parts[0]["match"]),
            "parts": parts,
            "join": spec.condition.join,
            "interval": spec.interval,
            "max_checks": _budget(watch, progress),
            "check_timeout": spec.check_timeout,
            "duration": spec.duration,
            "checks": progress.checks,
            "last_check": check_view(progress.last_check) if progress.last_check else None,
            "next_check_at": _time(self._next_check_at(watch)),
            "expected_at": parts[0]["expected_at"] if len(parts) == 1 else None,
            "evidence": self._safe(spec, spec.evidence),
            "notify_expiry": spec.notify_expiry,
            "notify_errors": bool(audience(spec, self._channels.is_machine)),
            "start_at": _time(spec.start_at),
            "after": spec.after,
            "waiting": watch.active and watch.waiting,
        }

    def problems(self, watch: Tracked) -> list[ProblemView]:
        """Return what keeps an active watch from being checked, or from being heard."""
        found: list[ProblemView] = []
        progress = self._with_unsaved_checks(watch).progress
        if watch.is_running and (check := progress.last_check) and check.error:
            text = f"broken: {shortened(well_formed(check.error), _PROBLEM_CHARACTERS)}"
            lasting = Spell.of(progress).is_lasting(check.at)
            found.append(ProblemView(watch=watch.id, kind="broken", text=text, lasting=lasting))
        for target in watch.spec.deliver if watch.active else ():
            if why := self._channels.missing(target):
                text = f"its target {shown(target)} is no longer configured: {why}"
                found.append(
                    ProblemView(watch=watch.id, kind="missing_target", text=text, lasting=True)
                )
        return found

    def history(self, watch: Tracked) -> History:
        """Return its last changes, and then what has yet to happen: held messages and --then."""
        entries = self._with_unsaved_checks(watch).history
        if len(entries) < ENTRIES_KEPT:
            entries = Entry(watch.created_at, "added"), *entries
        latest = next((e for e in reversed(entries) if e.event in ("fired", "then")), None)
        if watch.action and not (latest and latest.event == "then"):
            at = latest.at if latest else watch.ended_at or watch.created_at
            entries = extended(entries, watch.action.entry(at))
        for notification in self._ledger.durable.held_for(watch.key):
            for held in self.outbox(notification)["held"]:
                why = f"{held['target']}: {held['error'] or 'not confirmed yet'}"
                entries = extended(entries, Entry(notification.fired_at, "held", why))
        return entries

    def entry(self, watch: Tracked, entry: Entry) -> HistoryView:
        detail = shown(entry.detail) if entry.event == "delivered" else entry.detail
        return {
            "at": timestamp(entry.at),
            "event": entry.event,
            "detail": detail and well_formed(detail),
            "value": entry.value,
            "watch": watch.id,
            "key": watch.key,
            "failed": entry.went_wrong,
            "reason": entry.reason and well_formed(entry.reason),
        }

    def parts(
        self, spec: Spec, progress: tuple[PartProgress, ...], *, is_running: bool = False
    ) -> list[PartView]:
        return [
            self._safe_part(spec, part_view(part, each, self._clock.now() if is_running else None))
            for part, each in zip(spec.condition.parts, progress, strict=True)
        ]

    def notification(self, notification: Notification) -> NotificationView:
        return notification_view(notification, self._host)

    def outbox(self, notification: Notification) -> OutboxView:
        view = cast(OutboxView, self.notification(notification))
        view["composing"] = notification.composing
        view["held"] = [self.held(each.target) for each in notification.deliveries]
        return view

    def held(self, target: str) -> HeldView:
        trouble = self._outbox.trouble(target)
        return {
            "target": shown(target),
            "error": trouble.reason if trouble else None,
            "lasting": bool(trouble and trouble.lasting),
            "retry_at": timestamp(trouble.retry_at) if trouble else None,
        }

    def _with_unsaved_checks(self, watch: Tracked) -> Tracked:
        """The check that ends a watch shows together with that ending, not an fsync before it.

        Nor does an edit show before its fsync: its progress is that of another condition.
        """
        ahead = self._ledger.head.tracked.get(watch.key, watch)
        return ahead if ahead.active and ahead.run == watch.run else watch

    def _next_check_at(self, watch: Watch) -> float | None:
        if watch.state == "pending" and watch.waiting:
            return watch.spec.start_at if watch.after_outcome or not watch.spec.after else None
        return self._scheduler.next_check_at(watch.key)

    def _safe_part(self, spec: Spec, view: PartView) -> PartView:
        for name in ("trigger", "match", "condition"):
            view[name] = self._safe(spec, view[name])
        return view

    def _safe(self, spec: BaseSpec, value: Any) -> Any:
        """Only a request is stored with its secrets, since it has to work."""
        return without_secrets(value, self._config.mask(spec.secrets))


def _job_keys(job: Job) -> dict[str, Any]:
    """Clients get a job with every key of a watch. These stand in for a condition and checks."""
    spec = job.spec
    trigger = {
        "kind": "missed" if spec.is_expected else "job",
        "program": spec.program, "process": spec.process,
        "detached": spec.detached, "only_failure": spec.only_failure,
        **{name: value for name in _IF_GIVEN if (value := getattr(spec, name))},
    }  # fmt: skip
    match = {name: getattr(NO_RULES, name) for name in RULES} | {"fail_matches": spec.fail_matches}
    note = None if spec.is_expected else Job.RUNNING
    check = check_view(job.progress.last_check or Check(job.created_at, note=note))
    part = {
        "trigger": trigger, "match": match, "group": 0, "unless": False, "last_check": check,
        "condition": spec.describe(), "happened": job.state == "done", "trend": None,
        "expected_at": None, "values": [],
    }  # fmt: skip
    return {
        "trigger": trigger, "match": first_of_each(match), "parts": [part], "join": "and",
        "last_check": check, "checks": 1, "max_checks": 1, "interval": 120, "check_timeout": 30,
        "notify_expiry": False, "notify_errors": False, "waiting": False, "evidence": None,
        **dict.fromkeys(("next_check_at", "expected_at", "start_at", "after", "duration")),
    }  # fmt: skip


def _budget(watch: Watch, progress: Progress) -> int:
    """Return the checks that fit its time. The last one, when the time is up, comes on top."""
    spec = watch.spec
    if spec.max_checks is None:
        seconds = (spec.until or 0) - (spec.start_at or watch.created_at)
        return max(math.ceil(seconds / spec.interval), progress.checks, 1)
    if spec.duration is None or spec.condition.parts[0].kind.is_woken:
        return spec.max_checks
    return max(spec.max_checks - 1, progress.checks, 2)


def _delivery(watch: Tracked, held: bool) -> DeliveryState | None:
    is_told = watch.text or (isinstance(watch, Watch) and watch.spec.notify_expiry)
    if not watch.fires and not (watch.state == "expired" and is_told):
        return None
    if held:
        return "held"
    return None if watch.dropped else "delivered"


def _action_view(action: Action) -> ActionView:
    return {
        "state": action.state,
        "exit_code": action.exit_code,
        "output": action.output,
        "error": action.error and well_formed(action.error),
    }


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else timestamp(seconds)
