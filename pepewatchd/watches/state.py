"""The whole state, and what each event does to it."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from pepewatchd.protocol.views import WatchOutcome
from pepewatchd.watches import events, history, spells
from pepewatchd.watches.condition import Check
from pepewatchd.watches.history import Entry
from pepewatchd.watches.model import (
    Action,
    Delivery,
    Job,
    Notification,
    Progress,
    Spec,
    Tracked,
    Watch,
)
from pepewatchd.watches.proposals import Approval


class State:
    """Records are immutable, so a copy is cheap. An event that does not fit changes nothing."""

    def __init__(self) -> None:
        self.tracked: dict[str, Tracked] = {}
        self.outbox: dict[str, Notification] = {}
        self.environments: dict[str, bytes] = {}
        self.approvals: dict[str, Approval] = {}
        self.memory: dict[str, dict[str, Any]] = {}
        self.dropped: set[str] = set()  # Whose environment is gone from here, and still on disk.
        # The rest are indexes.
        self.watches: dict[str, Watch] = {}
        self.jobs: dict[str, Job] = {}
        self.key_by_id: dict[str, str] = {}
        self.finished: dict[str, None] = {}  # Keys, in the order they finished.
        self._keys_by_condition: dict[Hashable, tuple[str, ...]] = {}
        self._followers: dict[str, tuple[str, ...]] = {}  # Active watches, by their --after.
        self._environment_users: Counter[str] = Counter()
        self._held: dict[str, tuple[str, ...]] = {}  # Ids of notifications, by watch.

    def copy(self) -> "State":
        twin = State()
        for name, table in vars(self).items():
            setattr(twin, name, table.copy())
        twin.memory = {topic: values.copy() for topic, values in self.memory.items()}
        return twin

    @property
    def active_count(self) -> int:
        return len(self.tracked) - len(self.finished)

    @property
    def active_watch_count(self) -> int:
        return sum(map(len, self._keys_by_condition.values()))

    def named(self, name: str) -> Tracked | None:
        return self.tracked.get(self.key_by_id.get(name, ""))

    def listed(self) -> list[Tracked]:
        """Return the watches, oldest first, but for those whose id has passed to a newer one."""
        return [self.tracked[key] for key in self.key_by_id.values()]

    def unchanged(self, watch: Watch) -> Watch | None:
        """Return the watch as it is now, unless it has begun, ended, or heard from the user."""
        now = self.watches.get(watch.key)
        return now if now and now.state == watch.state and now.run == watch.run else None

    def duplicates(self, spec: Spec) -> list[Watch]:
        return [self.watches[key] for key in self._keys_by_condition.get(spec.identity, ())]

    def environment_of(self, watch: Tracked) -> bytes:
        return self.environments.get(watch.environment or "", b"")

    def followers(self, key: str) -> tuple[str, ...]:
        return self._followers.get(key, ())

    def is_held(self, key: str) -> bool:
        return key in self._held

    def held_for(self, key: str) -> list[Notification]:
        """Return a watch's undelivered messages, oldest first."""
        return [self.outbox[each] for each in self._held.get(key, ())]

    def as_events(self) -> Iterator[events.Event]:
        """Yield the fewest events that build this state from nothing."""
        for digest, variables in self.environments.items():
            yield events.EnvironmentStored(digest, variables)
        for watch in self.tracked.values():
            yield events.Added(watch)
        for notification in self.outbox.values():
            yield events.Queued(notification)
        for approval in self.approvals.values():
            yield events.Proposed(approval)
        for topic, values in self.memory.items():
            for name, value in values.items():
                yield events.Remembered(topic, name, value)

    def apply(self, event: events.Event) -> None:
        if isinstance(event, events.WatchEvent):
            if watch := self.tracked.get(event.key):
                self._change_watch(watch, event)
        elif isinstance(event, events.OutboxEvent):
            if notification := self.outbox.get(event.notification_id):
                self._change_notification(notification, event)
        elif isinstance(event, events.Added):
            self._add(event.watch)
        elif isinstance(event, events.Queued):
            self._queue(event.notification)
        elif isinstance(event, events.EnvironmentStored):
            self.environments[event.digest] = event.variables
        elif isinstance(event, events.Proposed):
            self.approvals[event.approval.id] = event.approval
        elif isinstance(event, events.Answered):
            approval = self.approvals.pop(event.approval_id, None)
            if approval and approval.proposal.environment:
                self.dropped.add(approval.id)
        else:
            self._remember(event)

    def _add(self, watch: Tracked) -> None:
        if watch.key in self.tracked:
            return
        self.put(watch)
        self.key_by_id.pop(watch.id, None)
        self.key_by_id[watch.id] = watch.key
        self._use_environment(watch)
        if watch.active:
            self._index(watch, _link)
        else:
            self.finished[watch.key] = None

    def _index(self, watch: Tracked, change: "_Change") -> None:
        if isinstance(watch, Watch):
            change(self._keys_by_condition, watch.spec.identity, watch.key)
            if watch.spec.after_key:
                change(self._followers, watch.spec.after_key, watch.key)

    def put(self, watch: Tracked) -> None:
        """Hold this version of a watch or job. Its id, condition and state are indexed apart."""
        self.tracked[watch.key] = watch
        if isinstance(watch, Watch):
            self.watches[watch.key] = watch
        else:
            self.jobs[watch.key] = watch

    def _change_watch(self, watch: Tracked, event: events.WatchEvent) -> None:
        match event:
            case events.Checked() if watch.active and event.run == watch.run:
                self._note_check(watch, event.progress)
            case events.Started() if isinstance(watch, Watch) and watch.active and watch.waiting:
                entry, begun = (
                    Entry(event.at, "started"),
                    replace(watch.progress, parts=event.parts),
                )
                self.put(_noting(watch, entry, waiting=False, run=watch.run + 1, progress=begun))
            case events.Edited() if watch.active:
                self._edit(watch, event)
            case events.Paused() if watch.state == "pending":
                self.put(_noting(watch, Entry(event.at, "paused"), state="paused"))
            case events.Resumed() if watch.state == "paused":
                entry = Entry(event.at, "resumed")
                self.put(_noting(watch, entry, state="pending", run=watch.run + 1))
            case events.Fired() if watch.active:
                self._fire(watch, event)
            case events.Cleared() if watch.active:
                entry = history.of_clearing(event.notification.fired_at, event.lasted)
                self.put(_noting(watch, entry, incident_since=None))
                self._queue(event.notification)
            case events.Ended() if watch.active:
                entry = _ending(watch, event)
                self._finish(_noting(watch, entry, state=event.state, ended_at=event.at))
            case events.ActionChanged() if watch.action or watch.overtaken:
                self._change_action(watch, event)
            case events.Forgotten() if not watch.active:
                self._put_finished(replace(watch, action=None))
                del self.tracked[watch.key], self.finished[watch.key]
                del (self.watches if isinstance(watch, Watch) else self.jobs)[watch.key]
                if self.key_by_id.get(watch.id) == watch.key:
                    del self.key_by_id[watch.id]

    def _note_check(self, watch: Tracked, progress: Progress) -> None:
        check, since, entries = progress.last_check, progress.result_since, watch.history
        if check and since and since != watch.progress.result_since:
            parts = []
            if isinstance(watch, Watch):
                old, new = watch.progress.parts, progress.parts
                parts = history.changed_parts(watch.spec.condition, old, new)
            entries = history.extended(entries, history.of_check(check, since, parts))
        if progress.late_for not in (None, watch.progress.late_for):
            late = Entry(
                progress.late_for or 0, "late", "still running at its deadline", failed=True
            )
            entries = history.extended(entries, late)
        if check and spells.becomes_lasting(watch.progress, progress):
            entries = history.extended(entries, history.of_spell(check))
        self.put(replace(watch, progress=progress, history=entries))

    def _edit(self, watch: Tracked, event: events.Edited) -> None:
        edited = replace(event.watch, state=watch.state, run=watch.run + 1, history=watch.history)
        self._index(watch, _unlink)
        self._index(edited, _link)
        self._use_environment(edited)
        self._release_environment(watch)
        self.put(_noting(edited, Entry(event.at, "edited", event.changed)))

    def _fire(self, watch: Tracked, event: events.Fired) -> None:
        at, text = event.notification.fired_at, event.notification.text
        action = Action("skipped" if event.failed else "due") if watch.spec.then else None
        is_silent = not event.notification.deliveries  # A success, with --only-failure.
        alert, check = event.notification.alert, watch.progress.last_check
        if check and event.repeat and not check.met:  # The fire had to wait for its turn.
            check = Check(at, True, output=event.repeat.output)
        outcome = "alert" if alert else event.notification.outcome
        entry = history.of_fire(at, outcome, check, failed=event.failed or alert)
        is_acting = watch.action and watch.action.state == "running"
        overtaken = (*watch.overtaken, watch.fires) if is_acting else watch.overtaken
        fired = partial(
            _noting, watch, entry, action=action, dropped=is_silent, overtaken=overtaken
        )
        if event.repeat:
            self.put(fired(last_fire=event.repeat, incident_since=event.incident_since))
            self._tell_followers(watch.key, "met")
        else:
            self._finish(fired(state="done", ended_at=at, failed=event.failed, text=text))
        if not is_silent:
            self._queue(event.notification)

    def _change_action(self, watch: Tracked, event: events.ActionChanged) -> None:
        if event.at is not None:
            watch = _noting(watch, event.action.entry(event.at))
        if event.fire in watch.overtaken:
            self.put(replace(watch, overtaken=tuple(n for n in watch.overtaken if n != event.fire)))
        else:
            self._put_finished(replace(watch, action=event.action))

    def _finish(self, watch: Tracked) -> None:
        self._index(watch, _unlink)
        self._tell_followers(watch.key, watch.outcome)
        self.finished[watch.key] = None
        self._put_finished(watch)

    def _tell_followers(self, key: str, outcome: WatchOutcome | None) -> None:
        for follower in map(self.watches.__getitem__, self.followers(key)):
            self.put(replace(follower, after_outcome=follower.after_outcome or outcome))

    def _put_finished(self, watch: Tracked) -> None:
        """An environment may hold secrets, so it goes as soon as nothing more will run in it."""
        is_needed = watch.active or (watch.action and watch.action.state == "due")
        if watch.environment and not is_needed:
            self._release_environment(watch)
            watch = replace(watch, environment=None)
        self.put(watch)

    def _use_environment(self, watch: Tracked) -> None:
        if watch.environment:
            self._environment_users[watch.environment] += 1

    def _release_environment(self, watch: Tracked) -> None:
        if digest := watch.environment:
            self._environment_users[digest] -= 1
            if not self._environment_users[digest]:
                del self._environment_users[digest]
                self.environments.pop(digest, None)
                self.dropped.add(watch.key)

    def _queue(self, notification: Notification) -> None:
        if notification.id in self.outbox:
            return
        if key := notification.watch_key:
            _link(self._held, key, notification.id)
        if notification.outcome == "expired" and (watch := self.tracked.get(key or "")):
            self.put(replace(watch, text=notification.text))
        self.outbox[notification.id] = notification

    def _change_notification(self, notification: Notification, event: events.OutboxEvent) -> None:
        deliveries, watch = notification.deliveries, self.tracked.get(notification.watch_key or "")
        match event:
            case events.Composed() if notification.composing:
                notification = self._compose(notification, event)
            case events.Attempted(delivery=new):
                deliveries = tuple(new if old.target == new.target else old for old in deliveries)
            case events.Delivered() if notification.delivery(event.target):
                deliveries = tuple(each for each in deliveries if each.target != event.target)
                if watch:
                    self.put(_noting(watch, Entry(event.at, "delivered", event.target)))
            case events.Forwarded() if not notification.forwarded:
                deliveries += tuple(
                    Delivery(t) for t in event.targets if not notification.delivery(t)
                )
                notification = replace(notification, forwarded=True)
            case events.Redirected():
                deliveries = tuple(
                    notification.delivery(target) or Delivery(target) for target in event.targets
                )
            case events.Merged():
                deliveries = ()
            case events.Dropped():
                deliveries = ()
                if watch:
                    dropped = watch.dropped or notification.is_ending
                    self.put(_noting(watch, Entry(event.at, "dropped"), dropped=dropped))
        if deliveries:
            self.outbox[notification.id] = replace(notification, deliveries=deliveries)
        else:
            del self.outbox[notification.id]
            if notification.watch_key:
                _unlink(self._held, notification.watch_key, notification.id)

    def _compose(self, notification: Notification, event: events.Composed) -> Notification:
        text = event.text or notification.text
        if watch := self.tracked.get(notification.watch_key or ""):
            progress = replace(
                watch.progress,
                model_calls=watch.progress.model_calls + event.model_calls,
                tokens=watch.progress.tokens + event.tokens,
            )
            if notification.id == watch.key:
                watch = replace(watch, text=text)
            elif watch.last_fire and watch.last_fire.at == notification.fired_at:
                watch = replace(watch, last_fire=replace(watch.last_fire, text=text))
            self.put(replace(watch, progress=progress))
        return replace(notification, text=text, composing=False)

    def _remember(self, event: events.Remembered) -> None:
        values = self.memory.setdefault(event.topic, {})
        values.pop(event.name, None)  # So that a topic lists its least recently changed first.
        if event.value is not None:
            values[event.name] = event.value
        if not values:
            del self.memory[event.topic]


_Change = Callable[[dict[Any, tuple[str, ...]], Hashable, str], None]


def _ending(watch: Tracked, event: events.Ended) -> Entry:
    """A deadline is missed only by good news that has not come."""
    spec = watch.spec
    is_due = event.state == "expired" and spec.until is not None and event.at >= spec.until
    if is_due and not (spec.alert or watch.fires):
        return Entry(event.at, "expired", "missed its deadline", failed=True)
    return Entry(event.at, event.state)


def _noting(watch: Tracked, entry: Entry, **changes: Any) -> Tracked:
    """Return the watch with one more entry in its history, and these changes."""
    return replace(watch, history=history.extended(watch.history, entry), **changes)


def _link(index: dict[Any, tuple[str, ...]], under: Hashable, name: str) -> None:
    index[under] = (*index.get(under, ()), name)


def _unlink(index: dict[Any, tuple[str, ...]], under: Hashable, name: str) -> None:
    if others := tuple(each for each in index.pop(under) if each != name):
        index[under] = others
