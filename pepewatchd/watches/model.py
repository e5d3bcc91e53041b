"""The records that the store keeps. Field names are part of the file format.

A field added later needs a default, so that older files still open.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

WatchState = Literal["pending", "paused", "done", "expired", "cancelled"]
ACTIVE_STATES = ("pending", "paused")


@dataclass(frozen=True, slots=True)
class Match:
    """How a trigger's answer becomes met or not met."""

    contains: str | None = None
    matches: str | None = None
    fail_matches: str | None = None
    negate: bool = False
    after_false: bool = False
    changed: bool = False
    times: int = 1


@dataclass(frozen=True, slots=True)
class Spec:
    """What the user asked for, with every default filled in."""

    description: str
    trigger: dict[str, Any]  # "kind", and what that kind of trigger needs.
    deliver: tuple[str, ...]
    interval: float
    max_checks: int
    check_timeout: float
    match: Match = Match()
    message: str | None = None
    compose: str | None = None
    then: str | None = None
    notify_expiry: bool = False
    notify_errors: bool = False
    shell: str = "/bin/sh"
    cwd: str = "/"
    umask: int = 0o022


@dataclass(frozen=True, slots=True)
class Check:
    """A check's result: met, not met, or an error."""

    at: float
    met: bool = False
    exit_code: int | None = None
    output: str = ""
    error: str | None = None
    note: str | None = None  # Why the answer is what it is, when the output does not say.
    failed: bool = False  # Met by --fail-matches.


@dataclass(frozen=True, slots=True)
class Progress:
    """What a watch has spent and learned so far."""

    checks: int = 0
    spent_at: float | None = None  # When the last check that spent budget began.
    last_check: Check | None = None
    errors_in_a_row: int = 0
    errors_reported: bool = False
    seen_false: bool = False
    baseline: str | None = None
    cursor: dict[str, Any] | None = None  # The trigger's own memory, such as a place in a log.
    model_calls: int = 0
    tokens: int = 0


@dataclass(frozen=True, slots=True)
class Action:
    """How far the `--then` command has come."""

    state: Literal["due", "running", "succeeded", "failed", "unknown", "skipped"]
    exit_code: int | None = None
    output: str = ""
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Watch:
    key: str  # Never reused, unlike the id.
    id: str
    spec: Spec
    created_at: float
    environment: str | None = None  # A digest; dropped once nothing more will run.
    state: WatchState = "pending"
    run: int = 0  # Counts resumes, so that a check from before a pause is told apart.
    progress: Progress = field(default_factory=Progress)
    ended_at: float | None = None
    failed: bool = False  # Fired by --fail-matches.
    text: str | None = None  # The message that it fired with.
    dropped: bool = False  # The user gave up on delivering its last message.
    action: Action | None = None

    @property
    def active(self) -> bool:
        return self.state in ACTIVE_STATES

    def with_progress(self, progress: Progress) -> "Watch":
        """For an active watch. Every check comes here, and `replace` takes three times as long."""
        return Watch(
            self.key, self.id, self.spec, self.created_at, self.environment, self.state, self.run,
            progress,
        )  # fmt: skip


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

    def delivery(self, target: str) -> Delivery | None:
        return next((each for each in self.deliveries if each.target == target), None)


@dataclass(slots=True)
class Observation:
    """What a trigger saw, before `--not`, `--changed`, `--after-false` and `--times` apply."""

    holds: bool = False
    output: str = ""
    exit_code: int | None = None
    error: str | None = None  # Set when the check gave no answer at all.
    failed: bool = False  # --fail-matches matched.
    digest: str | None = None  # Of the whole output, for --changed.
    note: str | None = None
    remark: str | None = None  # Added to the message, such as that a reboot ended the process.
    cursor: dict[str, Any] | None = None  # Replaces the stored cursor.
    cursor_urgent: bool = False  # Commit the cursor now, not with the next commit.
    long_output: str = ""  # For a model, which is shown more than is kept.
    call_spared: bool = False  # The model call that was counted ahead was not made.
    tokens: int = 0
