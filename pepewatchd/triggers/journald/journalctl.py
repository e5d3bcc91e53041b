"""Read the journal through journalctl.

libsystemd maps the files, and dies of SIGBUS when one is cut short: in here, so would the daemon.
"""

import json
import os
import re
import shlex
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from pepewatchd.linux.process import boot_id
from pepewatchd.paths import PLAIN_PATH
from pepewatchd.processes.diagnosis import diagnose, last_line_of
from pepewatchd.processes.runner import Runner
from pepewatchd.processes.script import Place
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import KIB, MIB
from pepewatchd.triggers.matching.output import Output

_COMMAND = "exec journalctl --quiet --all --output=json --output-fields=MESSAGE,SYSLOG_IDENTIFIER"
_PLACE = Place(environment=os.fsencode(f"PATH={os.environ.get('PATH', '')}:{PLAIN_PATH}\0"))
_LONGEST_ENTRY_BYTES, _OTHER_FIELDS_BYTES = 4 * MIB, 4 * KIB  # Of its JSON.
# A text, a list of bytes or a list of such, less what a cut may have torn.
_FIELD = re.compile(r'"(\w+)" ?: ?(?:\[ ?(\d[\d, ]*),|\[? ?"((?:[^"\\]++|\\u\w{4}|\\[^u])*+))')
_DENIED = "insufficient permissions"


class NotPermitted(Refusal):
    def __init__(self) -> None:
        super().__init__(
            "failed",
            "this user may not read the system's journal; add it to the group systemd-journal, "
            "log in again and restart the daemon",
        )


class Position(NamedTuple):
    """What a cursor says of its entry, wherever that is kept. A flush changes the rest of it."""

    boot: str
    monotonic: float
    realtime: float
    checksum: str

    @classmethod
    def of(cls, cursor: str) -> "Position":
        parts = dict(part.split("=") for part in cursor.split(";"))
        return cls(parts["b"], int(parts["m"], 16) / 1e6, int(parts["t"], 16) / 1e6, parts["x"])

    def follows(self, other: "Position") -> bool:
        """For an entry that journalctl lists from `other` on. Several can share one instant."""
        return self != other and (self.boot != other.boot or self.monotonic >= other.monotonic)

    @property
    def is_of_this_boot(self) -> bool:
        return self.boot.startswith(boot_id())

    def age(self) -> float:
        if self.is_of_this_boot:  # A step of the clock is no silence.
            return time.monotonic() - self.monotonic
        return time.time() - self.realtime


class Entry(NamedTuple):
    cursor: str
    message: bytes
    identifier: bytes


async def read(
    runner: Runner, arguments: list[str], take: Callable[[Entry], Awaitable[bool]], timeout: float
) -> None:
    """Hand each entry to `take` until that returns True. Raises a Refusal if journalctl fails.

    It runs as a probe does, so it ends with this call. If we are killed, it sees its pipe close.
    """
    unfinished, errors, enough = bytearray(), Output(), False

    async def consume(data: bytes) -> bool:
        nonlocal enough
        *lines, rest = data.split(b"\n")
        for line in lines:
            whole = bytes(unfinished) + line
            unfinished.clear()
            if whole.startswith(b"{") and not enough:
                enough = await take(_entry(whole))
        unfinished.extend(rest)
        del unfinished[_LONGEST_ENTRY_BYTES:-_OTHER_FIELDS_BYTES]
        return enough

    command = f"{_COMMAND} {shlex.join(arguments)}"
    ending = await runner.check(command, _PLACE, consume, timeout, errors.feed)
    complaint = last_line_of(errors.text)
    if enough or ending.status == 0:
        return
    if _DENIED in complaint:
        raise NotPermitted
    cause = diagnose(ending, complaint, _PLACE, timeout) or complaint or f"exit {ending.status}"
    raise Refusal("failed", f"journalctl: {cause.rstrip('.')}")


def _entry(line: bytes) -> Entry:
    if len(line) > _LONGEST_ENTRY_BYTES:  # Its middle may be gone, and its fields are in any order.
        fields = _torn_fields(line[-_OTHER_FIELDS_BYTES:]) | _torn_fields(
            line[:_LONGEST_ENTRY_BYTES]
        )
    else:
        fields = json.loads(line.decode(errors="replace"))
    message, identifier = fields.get("MESSAGE"), fields.get("SYSLOG_IDENTIFIER")
    return Entry(fields["__CURSOR"], _value(message), _value(identifier))


def _torn_fields(part: bytes) -> dict[str, Any]:
    return {
        name: json.loads(f"[{numbers}]" if numbers else f'"{text}"')
        for name, numbers, text in _FIELD.findall(part.decode(errors="replace"))
    }


def _value(field: Any) -> bytes:
    """A field is a text, a list of bytes if it is not printable, or a list of several such."""
    if isinstance(field, str):
        return field.encode()
    if field and not isinstance(field[0], int):
        return b"\n".join(map(_value, field))
    return bytes(field or ())
