"""Decisions about one target's share of a notification. None does anything if it is not held."""

from pepewatchd.watches import events
from pepewatchd.watches.model import Delivery
from pepewatchd.watches.state import State


def find(state: State, notification_id: str, target: str) -> Delivery | None:
    notification = state.outbox.get(notification_id)
    return notification.delivery(target) if notification else None


def confirm(notification_id: str, target: str, state: State) -> list[events.Event]:
    held = find(state, notification_id, target)
    return [events.Delivered(notification_id, target)] if held else []


def record(notification_id: str, attempt: Delivery, state: State) -> list[events.Event]:
    stored = find(state, notification_id, attempt.target)
    return [] if stored in (None, attempt) else [events.Attempted(notification_id, attempt)]


def start_again(notification_id: str, target: str, state: State) -> list[events.Event]:
    """The target's name has a new meaning, so its sent parts may have gone to someone else."""
    stored = find(state, notification_id, target)
    if not (stored and stored.parts_sent):
        return []
    return [events.Attempted(notification_id, Delivery(target, in_doubt=True))]


def move(notification_id: str, old: str, new: str, state: State) -> list[events.Event]:
    if not find(state, notification_id, old):
        return []
    held = state.outbox[notification_id].deliveries
    targets = (new if each.target == old else each.target for each in held)
    return [events.Redirected(notification_id, tuple(dict.fromkeys(targets)))]
