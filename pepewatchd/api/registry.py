"""The operations. `GROUP.NAME` is the entry NAME of OPERATIONS in that group's module."""

from pepewatchd.api.call import Operation
from pepewatchd.protocol.errors import Refusal
from pepewatchd.resources import load

GROUPS = {
    "watch": "pepewatchd.api.watches:OPERATIONS",
    "outbox": "pepewatchd.api.outbox:OPERATIONS",
    "session": "pepewatchd.api.sessions:OPERATIONS",
    "daemon": "pepewatchd.api.daemon:OPERATIONS",
    "shell": "pepewatchd.api.shells:OPERATIONS",
    "telegram": "pepewatchd.api.telegram:OPERATIONS",
    "chat": "pepewatchd.api.chat:OPERATIONS",
    "approvals": "pepewatchd.api.approvals:OPERATIONS",
}


def operation(name: str) -> Operation:
    group, _, verb = name.partition(".")
    found: Operation | None = load(GROUPS[group]).get(verb) if group in GROUPS else None
    if found is None:
        raise Refusal(
            "unknown_operation",
            f"There is no operation '{name[:80]}'. After an upgrade, restart the daemon.",
        )
    return found
