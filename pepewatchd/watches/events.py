"""Everything that can happen to the state. Class and field names are part of the file format."""

from dataclasses import dataclass
from typing import Any, Literal

from pepewatchd.watches.condition import PartProgress
from pepewatchd.watches.model import Action, Delivery, Fire, Notification, Progress, Tracked
from pepewatchd.watches.proposals import Approval


@dataclass(frozen=True, slots=True)
class EnvironmentStored:
    digest: str  # Its key, which need not be made from the variables.
    variables: bytes  # NAME=value entries, each ended by NUL.


@dataclass(frozen=True, slots=True)
class Added:
    watch: Tracked


@dataclass(frozen=True, slots=True)
class Started:
    """Its --start and --after have come, and these are the places that it begins from."""

    key: str
    parts: tuple[PartProgress, ...]
    at: float


@dataclass(frozen=True, slots=True)
class Edited:
    key: str
    watch: Tracked  # As it is now, but for its history.
    at: float
    changed: str  # In words.
    afresh: bool = False


@dataclass(frozen=True, slots=True)
class Paused:
    key: str
    at: float


@dataclass(frozen=True, slots=True)
class Resumed:
    key: str
    at: float


@dataclass(frozen=True, slots=True)
class Checked:
    key: str
    progress: Progress
    run: int  # It is void in any other.


@dataclass(frozen=True, slots=True)
class Fired:
    key: str
    notification: Notification
    failed: bool = False
    repeat: Fire | None = None  # Set if the watch goes on.
    incident_since: float | None = None  # Set if it opens an incident.


@dataclass(frozen=True, slots=True)
class Cleared:
    """An alert's incident is over."""

    key: str
    notification: Notification
    lasted: float


@dataclass(frozen=True, slots=True)
class Ended:
    key: str
    state: Literal["expired", "cancelled"]
    at: float


@dataclass(frozen=True, slots=True)
class ActionChanged:
    key: str
    action: Action
    at: float | None = None  # When the command ended, which the history then has.
    fire: int = 0  # Whose command it is, where a watch has several.


@dataclass(frozen=True, slots=True)
class Forgotten:
    key: str


@dataclass(frozen=True, slots=True)
class Queued:
    """A notification that is not a fire: `pepectl notify`, an expiry, a failed `--then`."""

    notification: Notification


@dataclass(frozen=True, slots=True)
class Composed:
    """The model's call is over. Without a text, the fallback stands."""

    notification_id: str
    text: str | None = None
    model_calls: int = 0
    tokens: int = 0


@dataclass(frozen=True, slots=True)
class Attempted:
    notification_id: str
    delivery: Delivery


@dataclass(frozen=True, slots=True)
class Delivered:
    notification_id: str
    target: str
    at: float


@dataclass(frozen=True, slots=True)
class Redirected:
    notification_id: str
    targets: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Forwarded:
    """Nobody has confirmed it at a terminal, so it also goes to these."""

    notification_id: str
    targets: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Dropped:
    notification_id: str
    at: float


@dataclass(frozen=True, slots=True)
class Merged:
    """A message that is queued in the same commit stands for this one."""

    notification_id: str


@dataclass(frozen=True, slots=True)
class Proposed:
    approval: Approval


@dataclass(frozen=True, slots=True)
class Answered:
    """The approval is closed: allowed, denied or expired."""

    approval_id: str


@dataclass(frozen=True, slots=True)
class Remembered:
    """Keep a plain value for a part that has no rules here, such as a chat. None forgets it."""

    topic: str
    name: str
    value: Any = None


WatchEvent = (
    Started | Edited | Paused | Resumed | Checked | Fired | Cleared | Ended | ActionChanged
    | Forgotten
)  # fmt: skip
OutboxEvent = Composed | Attempted | Delivered | Redirected | Forwarded | Dropped | Merged
ApprovalEvent = Proposed | Answered
Event = EnvironmentStored | Added | Queued | Remembered | WatchEvent | OutboxEvent | ApprovalEvent
