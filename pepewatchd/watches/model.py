"""The records that the store keeps. Field names are part of the file format.

A field at its default is left out on disk, so a default is part of the format too.
"""

from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

from pepewatchd.catalog.durations import format_duration
from pepewatchd.protocol.views import ActionState, Outcome, WatchOutcome, WatchState
from pepewatchd.watches.condition import Check, Condition, PartProgress
from pepewatchd.watches.history import Entry, History

ACTIVE_STATES = ("pending", "paused")

Options = dict[str, Any]  # Plain values, each under the name of the Spec's field that it sets.


@dataclass(frozen=True, slots=True)
class Request:
    """What was asked for. It may hold secrets, so no view is made from it."""

    description: str | None = None
    condition: Condition | None = None
    options: Options = field(default_factory=dict)  # Only those that were named.
    # What was looked up for it then, and must not change later: the configured defaults, the
    # umask, its targets, and the watch that it follows.
    context: Options = field(default_factory=dict)
    # For --replace: its times in the user's words, and which variables were named.
    typed: Options = field(default_factory=dict)

    @property
    def values(self) -> Options:
        return self.options | self.context


@dataclass(frozen=True, slots=True)
class BaseSpec:
    """What is asked of a watch and a job alike, with every default filled in."""

    description: str
    _: KW_ONLY
    # The values of its secret variables that the other fields hold. A dump must meet them first.
    secrets: tuple[str, ...] = ()
    deliver: tuple[str, ...]
    message: str | None = None
    compose: str | None = None
    then: str | None = None
    until: float | None = None
    shell: str = "/bin/sh"
    cwd: str = "/"
    umask: int = 0o022


@dataclass(frozen=True, slots=True)
class JobSpec(BaseSpec):
    """What `pepectl run` asked for. The command's arguments may hold secrets, and are not kept."""

    program: str
    process: str  # The identity of the supervisor, which names the job's file too.
    detached: bool = False
    only_failure: bool = False
    ok_status: tuple[str, ...] = ()
    fail_matches: tuple[str, ...] = ()  # Only to be shown: the supervisor does the searching.
    min_duration: float | None = None
    expect_every: float | None = None
    warnings: tuple[str, ...] = ()  # What could not be done as asked. Its message repeats them.
    renews: str | None = None  # The key of the alert that expects runs of its name.
    approval: str | None = None  # The id of the request, if a model asked for it.

    @property
    def is_expected(self) -> bool:
        """Say whether this is the alert of --expect-every: a run that is due by `until`.

        Its `program` is the name of the runs, and its last check is the last one's ending.
        """
        return not self.process

    alert = repeat = is_expected  # What they are for a watch.

    def keeps_quiet(self, seconds: float | None) -> bool:
        """Say whether a success that took this long is no news."""
        return self.only_failure or (seconds or 0) < (self.min_duration or 0)

    def describe(self) -> str:
        if self.is_expected:
            return f"no run of {self.program} for {format_duration(self.expect_every or 0)}"
        successes = f" (a success is {' or '.join(self.ok_status)})" if self.ok_status else ""
        return f"job {self.program} has ended{successes}"


@dataclass(frozen=True, slots=True)
class Spec(BaseSpec):
    """What was made of a request."""

    condition: Condition
    interval: float
    max_checks: int | None  # None is no budget.
    check_timeout: float
    notify_expiry: bool = False
    notify_errors: bool | None = False  # None tells people, and no machines.
    duration: float | None = None  # --for, which `max_checks` was made from.
    quick_looks: bool = False
    start_at: float | None = None
    after: str | None = None  # The id of the watch that it follows, and its key.
    after_key: str | None = None
    evidence: str | None = None  # A command whose output --compose is shown.
    alert: bool = False
    repeat: bool = False
    options: Options = field(default_factory=dict)  # These three are its request's.
    context: Options = field(default_factory=dict)
    typed: Options = field(default_factory=dict)

    @property
    def request(self) -> Request:
        """Return what was asked for. Resolving leaves a condition as it is, so it is kept once."""
        return Request(self.description, self.condition, self.options, self.context, self.typed)

    @property
    def identity(self) -> Hashable:
        """Return what it shares with a duplicate. A command means another thing elsewhere."""
        return self.condition.identity, self.condition.runs_commands and self.cwd

    def tells_errors(self, *, to_machine: bool) -> bool:
        """A machine might take any message for the fire, so it is told only if that was asked."""
        return not to_machine if self.notify_errors is None else self.notify_errors

    @property
    def commands(self) -> list[str]:
        """Return all that its shell runs."""
        checked = (command for part in self.condition.parts for command in part.commands)
        return [*checked, *filter(None, [self.evidence, self.then])]

    def describe(self) -> str:
        return self.condition.describe()


@dataclass(frozen=True, slots=True)
class Untold:
    """What has happened since a fire and waits for the next: how often, and the last of it."""

    count: int
    at: float
    output: str = ""
    exit_code: int | None = None
    remark: str | None = None
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Recurrence:
    """How things stand between the fires of a watch that repeats."""

    holds: bool = False  # Its state has been counted, and must end before it counts again.
    calm_checks: int = 0  # In a row, at which an alert's state did not hold.
    calm_since: float | None = None
    untold: Untold | None = None


@dataclass(frozen=True, slots=True)
class Progress:
    """What a watch has spent and learned so far."""

    parts: tuple[PartProgress, ...]
    checks: int = 0
    spent_at: float | None = None  # When the last check that spent budget began.
    last_check: Check | None = None
    result_since: float | None = None  # When a check first gave the last one's result.
    errors_in_a_row: int = 0
    errors_since: float | None = None  # When the first of them came.
    errors_reported: bool = False  # This spell of errors has been told.
    errors_told_at: float | None = None  # When a spell was last told.
    model_calls: int = 0
    tokens: int = 0
    late_for: float | None = None  # The --until that a job was said to have missed.
    recurrence: Recurrence = Recurrence()


@dataclass(frozen=True, slots=True)
class Action:
    """How far the `--then` command has come."""

    state: ActionState
    exit_code: int | None = None
    output: str = ""
    error: str | None = None

    def entry(self, at: float) -> Entry:
        return Entry(at, "then", self.error or self.state, failed=self.error is not None)


@dataclass(frozen=True, slots=True)
class Fire:
    """A fire that its watch outlives."""

    number: int  # From 1.
    at: float
    text: str
    output: str = ""
    count: int = 1  # Of the events that it tells.


@dataclass(frozen=True, slots=True)
class BaseWatch:
    """The life that a watch and a job share, from the add to the delivery and --then."""

    key: str  # Never reused, unlike the id.
    id: str
    spec: BaseSpec
    created_at: float
    environment: str | None = None  # Its key; dropped once nothing more will run.
    state: WatchState = "pending"
    run: int = 0  # Counts resumes and edits, so that a check from before one is told apart.
    progress: Progress = Progress((PartProgress(),))
    ended_at: float | None = None
    failed: bool = False  # Fired by a failed ending.
    text: str | None = None  # The message that it ended with.
    dropped: bool = False  # The user gave up on delivering its last message, or wanted none.
    action: Action | None = None
    history: History = ()
    fires_from: float | None = None  # Set if a --then added it, so that a chain cannot spin.
    last_fire: Fire | None = None  # Under --repeat.
    incident_since: float | None = None  # Set from an alert's fire until it has cleared.
    overtaken: tuple[int, ...] = ()  # Earlier fires whose --then still runs.

    @property
    def fires(self) -> int:
        return (self.last_fire.number if self.last_fire else 0) + (self.state == "done")

    @property
    def fired_at(self) -> float | None:
        """Return the time of its latest fire."""
        if self.state == "done":
            return self.ended_at
        return self.last_fire.at if self.last_fire else None

    @property
    def fired_text(self) -> str | None:
        """Return the message of its latest fire."""
        if self.state == "done":
            return self.text
        return self.last_fire.text if self.last_fire else None

    @property
    def active(self) -> bool:
        return self.state in ACTIVE_STATES

    @property
    def is_running(self) -> bool:
        return self.state == "pending"

    @property
    def outcome(self) -> WatchOutcome | None:
        if self.state == "done":
            return "failed" if self.failed else "met"
        return self.state if self.state == "expired" or self.state == "cancelled" else None


@dataclass(frozen=True, slots=True)
class Watch(BaseWatch):
    spec: Spec
    waiting: bool = False  # For its --start or --after.
    after_outcome: WatchOutcome | None = None  # Of the watch that it follows, which may be gone.

    @property
    def is_running(self) -> bool:
        return self.state == "pending" and not self.waiting

    def too_early_by(self, now: float) -> float:
        """Return how long `fires_from` is still away. A clock that was set back adds nothing."""
        start = self.fires_from or 0
        return start - now if self.created_at <= now < start else 0

    @property
    def budget_is_spent(self) -> bool:
        return self.spec.max_checks is not None and self.progress.checks >= self.spec.max_checks


@dataclass(frozen=True, slots=True)
class Job(BaseWatch):
    """A command that `pepectl run` supervises. Its ending is its one `last_check`."""

    RUNNING: ClassVar[str] = "it is running"

    spec: JobSpec


Tracked = Watch | Job  # Users list, pause and cancel both as watches.


@dataclass(frozen=True, slots=True)
class Delivery:
    """One target's share of a notification, until that target confirms it."""

    target: str
    parts_sent: int = 0
    in_doubt: bool = False  # The next part may have arrived already.


@dataclass(frozen=True, slots=True)
class Notification:
    id: str
    text: str
    fired_at: float
    deliveries: tuple[Delivery, ...]
    watch_key: str | None = None
    watch_id: str | None = None
    composing: bool = False  # A model may still replace the text, so nothing is sent yet.
    outcome: Outcome = field(kw_only=True)
    details: str | None = None  # Shown under the text in a person's chat.
    forwarded: bool = False  # To the targets for when nobody is at the terminal.
    alert: bool = False  # Its outcome is "met", and that is bad news.
    stands_for: int = 1  # More, once held messages have been merged into it.

    @property
    def is_ending(self) -> bool:
        """Say whether it tells how its watch ended."""
        return self.outcome in ("met", "failed", "expired")

    def delivery(self, target: str) -> Delivery | None:
        return next((each for each in self.deliveries if each.target == target), None)
