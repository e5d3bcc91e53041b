"""Watches and notifications as clients see them: plain values, and no secrets."""

from typing import Any

from pepewatchd.channels.registry import shown
from pepewatchd.engine.core import Core
from pepewatchd.protocol.text import well_formed
from pepewatchd.triggers.registry import trigger_type
from pepewatchd.watches.messages import timestamp
from pepewatchd.watches.model import Action, Check, Match, Notification, Spec, Watch

View = dict[str, Any]


def watch_view(core: Core, watch: Watch) -> View:
    """`watch` is durable. Its counts are taken from the checks that have not been saved yet."""
    spec, state = watch.spec, core.ledger.durable
    ahead = core.ledger.head.watches.get(watch.key, watch)
    # The check that ends a watch shows together with that ending, not an fsync before it.
    progress = ahead.progress if ahead.active else watch.progress
    held = [
        held_view(core, each.target)
        for notification in state.held_for(watch.key)
        for each in notification.deliveries
    ]
    return {
        "id": watch.id,
        "key": watch.key,
        "description": spec.description,
        "state": watch.state,
        "delivery": _delivery(watch, bool(held)),
        **spec_view(core, spec),
        "checks": progress.checks,
        "created_at": timestamp(watch.created_at),
        "next_check_at": _time(core.scheduler.next_check_at(watch.key)),
        "fired_at": _time(watch.ended_at if watch.state == "done" else None),
        "ended_at": _time(watch.ended_at),
        "last_check": progress.last_check and check_view(progress.last_check),
        "failed": watch.failed,
        "text": watch.text,
        "held": held,
        "then_result": watch.action and _action_view(watch.action),
        "model_calls": progress.model_calls,
        "tokens": progress.tokens,
    }


def spec_view(core: Core, spec: Spec) -> View:
    def safe(value: Any) -> Any:
        return core.resources.hide_secrets(well_formed(value)) if type(value) is str else value

    return {
        "trigger": {name: safe(value) for name, value in spec.trigger.items()},
        "match": {name: safe(getattr(spec.match, name)) for name in Match.__slots__},
        "condition": safe(describe_condition(spec)),
        "interval": spec.interval,
        "max_checks": spec.max_checks,
        "check_timeout": spec.check_timeout,
        "deliver": [shown(target) for target in spec.deliver],
        "message": safe(spec.message),
        "compose": safe(spec.compose),
        "then": safe(spec.then),
        "notify_expiry": spec.notify_expiry,
        "notify_errors": spec.notify_errors,
        "shell": safe(spec.shell),
        "cwd": safe(spec.cwd),
    }


def describe_condition(spec: Spec) -> str:
    """Return the trigger and its match rule in one line, with nothing hidden or shortened."""
    match = spec.match
    rules = [
        match.contains is not None and f"contains '{match.contains}'",
        match.matches is not None and f"matches '{match.matches}'",
        match.changed and "output changes",
        match.negate and "negated",
        match.after_false and "after being false",
        match.times > 1 and f"{match.times} times in a row",
        match.fail_matches is not None and f"fails on '{match.fail_matches}'",
    ]
    trigger = trigger_type(spec.trigger["kind"]).describe(spec.trigger)
    stated = ", ".join(rule for rule in rules if rule)
    return f"{trigger} ({stated})" if stated else trigger


def check_view(check: Check) -> View:
    return {
        "at": timestamp(check.at),
        "met": check.met,
        "failed": check.failed,
        "exit_code": check.exit_code,
        "output": check.output,
        "error": check.error and well_formed(check.error),
        "note": check.note and well_formed(check.note),
    }


def notification_view(notification: Notification) -> View:
    return {
        "id": notification.id,
        "watch": notification.watch_id,
        "text": notification.text,
        "fired_at": timestamp(notification.fired_at),
    }


def outbox_view(core: Core, notification: Notification) -> View:
    held = [held_view(core, each.target) for each in notification.deliveries]
    return notification_view(notification) | {"composing": notification.composing, "held": held}


def held_view(core: Core, target: str) -> View:
    trouble = core.outbox.trouble(target)
    return {
        "target": shown(target),
        "error": trouble and trouble.reason,
        "lasting": bool(trouble and trouble.lasting),
        "retry_at": trouble and timestamp(trouble.retry_at),
    }


def _delivery(watch: Watch, held: bool) -> str | None:
    if watch.state != "done" and not (watch.state == "expired" and watch.spec.notify_expiry):
        return None
    if held:
        return "held"
    return None if watch.dropped else "delivered"


def _action_view(action: Action) -> View:
    return {
        "state": action.state,
        "exit_code": action.exit_code,
        "output": action.output,
        "error": action.error and well_formed(action.error),
    }


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else timestamp(seconds)
