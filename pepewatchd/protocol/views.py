"""What crosses the socket, and what `--json` prints. Keys are only ever added.

Times are RFC 3339 and durations are seconds. pepewatch-json(7) says what each key means.
"""

from typing import Any, Literal, NotRequired, TypedDict, get_args

WatchState = Literal["pending", "paused", "done", "expired", "cancelled"]
ActionState = Literal["due", "running", "succeeded", "failed", "unknown", "skipped"]
Outcome = Literal["met", "failed", "expired", "error", "notice", "cleared"]
WatchOutcome = Literal["met", "failed", "expired", "cancelled"]
HistoryEvent = Literal[
    "added", "started", "checked", "paused", "resumed", "edited", "fired", "expired", "cancelled",
    "cleared", "delivered", "held", "dropped", "then", "broken", "late",
]  # fmt: skip
DeliveryState = Literal["held", "delivered"]
ApprovalAction = Literal["create", "edit", "cancel", "pause", "check", "run"]

STATES: tuple[WatchState, ...] = get_args(WatchState)
STATE_FILTERS = (*STATES, "active", "held")  # What a listing can be limited to.


class CheckView(TypedDict):
    at: str
    met: bool
    failed: bool
    exit_code: int | None
    output: str
    error: str | None
    note: str | None
    value: float | None
    reading: str | None
    id: NotRequired[str]  # This and the next from `watch.check`.
    state: NotRequired[WatchState]
    notices: NotRequired[list[str]]  # This and the next from `watch.dry_run`.
    parts: NotRequired[list["PartView"]]


class PartView(TypedDict):
    """One trigger of a condition, with its rules and its progress."""

    trigger: dict[str, Any]
    match: dict[str, Any]  # A rule that can be repeated is a list here.
    group: int
    unless: bool
    condition: str
    last_check: CheckView | None
    happened: bool
    trend: Literal["rising", "falling"] | None
    expected_at: str | None
    values: list[tuple[str, float]]  # Its latest numbers, each after its time.


class HeldView(TypedDict):
    """One target that has not confirmed a message."""

    target: str
    error: str | None
    lasting: bool
    retry_at: str | None


class ActionView(TypedDict):
    state: ActionState
    exit_code: int | None
    output: str
    error: str | None


class ProblemView(TypedDict):
    """Why an active watch may stay silent when it should not."""

    watch: str
    kind: Literal["broken", "missing_target"]
    text: str
    lasting: bool


class WatchView(TypedDict):
    id: str
    key: str
    description: str
    state: WatchState
    delivery: DeliveryState | None
    trigger: dict[str, Any]  # "kind", and that kind's settings in the catalog.
    match: dict[str, Any]  # The catalog's rules.
    condition: str
    interval: float
    max_checks: int
    check_timeout: float
    deliver: list[str]
    message: str | None
    compose: str | None
    evidence: str | None
    then: str | None
    notify_expiry: bool
    notify_errors: bool
    shell: str
    cwd: str
    checks: int
    created_at: str
    next_check_at: str | None
    fired_at: str | None
    ended_at: str | None
    last_check: CheckView | None
    failed: bool
    text: str | None
    held: list[HeldView]
    then_result: ActionView | None
    model_calls: int
    tokens: int
    parts: list[PartView]
    join: Literal["and", "or"]
    outcome: WatchOutcome | None
    expected_at: str | None
    start_at: str | None
    until: str | None
    after: str | None
    waiting: bool
    duration: float | None
    expiry_text: str | None
    problems: list[ProblemView]
    alert: bool
    repeat: bool
    fires: int
    incident_since: str | None  # None unless an incident is open.
    created: NotRequired[bool]  # These three are from `watch.add`.
    changed: NotRequired[bool]
    notices: NotRequired[list[str]]


class NotificationView(TypedDict):
    id: str
    watch: str | None
    text: str
    fired_at: str
    outcome: Outcome
    host: str
    target: NotRequired[str]  # For a reader, which confirms it for that target.


class OutboxView(NotificationView):
    composing: bool
    held: list[HeldView]
    # These are from `outbox.notify` and `outbox.retry`.
    delivery: NotRequired[DeliveryState]
    delivered: NotRequired[list[str]]  # The targets that confirmed it during the call.
    away: NotRequired[list[str]]  # Where it is forwarded if no session confirms it, and when.
    away_at: NotRequired[str | None]


class HistoryView(TypedDict):
    at: str
    event: HistoryEvent
    detail: str
    value: float | None
    watch: str
    key: str
    failed: bool
    reason: str | None


class OutputView(TypedDict):
    """A piece of what a detached job has printed."""

    offset: int
    data: bytes
    lost: int  # How many bytes have found no room on the disk so far.


class PruneView(TypedDict):
    pruned: int
    kept: int


class StatusView(TypedDict):
    version: str
    protocol: int
    pid: int
    uid: int
    host: str
    started_at: str
    under_systemd: bool
    watches: dict[WatchState, int]
    max_active: int
    held: int
    troubles: list[HeldView]
    problems: list[ProblemView]
    more_problems: int
    config: str
    config_error: str | None
    state_dir: str
    sockets: list[str]
    journal_bytes: int
    snapshot_bytes: int
    disk_full: bool


class ApprovalView(TypedDict):
    """What a model has proposed."""

    id: str
    description: str
    summary: str
    conversation: str | None
    created_at: str
    expires_at: str
    action: ApprovalAction


class AnswerView(TypedDict):
    id: str
    allowed: bool
    watch: WatchView | None
    text: str


class ConversationView(TypedDict):
    conversation: str
    target: str
    model: str | None
    can_ask_before_cancel: NotRequired[bool]


class TurnView(TypedDict):
    content: str
    usage: dict[str, int]


class ModelView(TypedDict):
    configured: bool
    name: str | None
    has_key: bool
    key_from_environment: bool


class ModelListView(TypedDict):
    models: list[str] | None  # None if the server gives no list.


class ModelTrialView(TypedDict):
    tools: bool
    tools_error: str | None
    obeys_evidence: bool | None


class TelegramView(TypedDict):
    configured: bool
    token_from_environment: bool
    allowed_users: list[int]
    polling: bool
    error: str | None
    lasting: bool


class PairingView(TypedDict):
    user_id: int
    name: str
    target: str
