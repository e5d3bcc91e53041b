"""The values of `chat.*` and `approvals.*`. pepewatch-protocol(7) says what each key means."""

from typing import Literal, NotRequired, TypedDict

from pepewatchd.protocol.views import ApprovalAction, CheckView, WatchView

OutcomeKind = Literal[
    "created", "edited", "cancelled", "paused", "approved", "checking", "checked", "denied",
    "expired", "failed",
]  # fmt: skip
QUESTIONS: dict[ApprovalAction, str] = {
    "create": "Create this watch?",
    "edit": "Change this watch?",
    "cancel": "Cancel this watch?",
    "pause": "Pause this watch?",
    "check": "Run this check once?",
    "run": "Run this command?",
}


class DeltaEvent(TypedDict):
    """A piece of the model's reply."""

    event: Literal["delta"]
    text: str


class ToolCallEvent(TypedDict):
    event: Literal["tool_call"]
    name: str
    arguments: object


class ToolResultEvent(TypedDict):
    event: Literal["tool_result"]
    name: str
    output: str


class PermissionEvent(TypedDict):
    """A request, which awaits `approvals.answer`."""

    event: Literal["permission"]
    id: str
    summary: str
    action: NotRequired[ApprovalAction]


class NoticeEvent(TypedDict):
    """The daemon's own word."""

    event: Literal["notice"]
    text: str


ChatEvent = DeltaEvent | ToolCallEvent | ToolResultEvent | PermissionEvent | NoticeEvent


class SpokenView(TypedDict):
    """An item of `chat.history`."""

    role: str
    content: str


class ApprovedJob(TypedDict):
    """What the process that asked may now start."""

    command: str
    description: str | None
    program: str
    shell: str
    cwd: str


class OutcomeView(TypedDict):
    """The result of `approvals.wait`."""

    id: str
    outcome: OutcomeKind | Literal["open"]
    text: str
    watch: WatchView | None
    check: CheckView | None
    job: ApprovedJob | None
    notices: list[str]
