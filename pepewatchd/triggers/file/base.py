"""What `--file` and `--log` have in common: a path, whose file system may hang."""

import asyncio
import os
import re
from collections.abc import Callable
from typing import TypeVar

from pepewatchd import threads
from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.text import well_formed
from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.base import Setup
from pepewatchd.triggers.file.events import Listener
from pepewatchd.triggers.file.pattern import Pattern, escape
from pepewatchd.triggers.woken import WokenTrigger
from pepewatchd.watches.condition import Settings

T = TypeVar("T")

ABSENT = (FileNotFoundError, NotADirectoryError)  # Any other error is no answer.
_OTHER_WILDCARDS = re.compile(r"\[[^/]+\]|\{[^/]*(?:,|\.\.)[^/]*\}")  # A shell would expand these.

_LONGEST_PATH_BYTES = 4095
_LONGEST_NAME_BYTES = 255
_LET_GO_SECONDS = 0.01  # After a fire, the message goes first.


def path_settings(path: str, cwd: str) -> Settings:
    """Return the stored form of a path as it was typed. Only what was typed can be a pattern."""
    if "*" not in path and "?" not in path:
        return {"path": _absolute(path, cwd)}
    text = _absolute(path, escape(cwd))
    Pattern(text)
    return {"path": text, "pattern": True}


def _absolute(path: str, cwd: str) -> str:
    """Return the path, absolute. `..` stays, since after a symbolic link it leads elsewhere."""
    given = os.path.join(cwd, path)
    names = [name for name in given.split("/") if name not in ("", ".")]
    path = "/" + "/".join(names) + ("/" if names and given.endswith("/") else "")
    longest_name = max((len(os.fsencode(name)) for name in names), default=0)
    if len(os.fsencode(path)) > _LONGEST_PATH_BYTES or longest_name > _LONGEST_NAME_BYTES:
        raise Refusal(
            "too_large",
            f"No file can have this path: the limits are {_LONGEST_PATH_BYTES:,} bytes, and "
            f"{_LONGEST_NAME_BYTES} for each name in it. Check it.",
        )
    return path


class PathTrigger(WokenTrigger):
    listener: Listener

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.path: str = self.settings["path"]
        self.shown = well_formed(self.path)
        self.quiet_seconds = self.rules.stale

    def wake_for_news(self) -> None:
        """While it waits for quiet, news only puts the end off, so it need not cost many checks."""
        if self.quiet_seconds:
            self.wake_within(min(self.quiet_seconds / 10, 1))
        else:
            self.wake()

    def disarm(self) -> None:
        super().disarm()
        asyncio.get_running_loop().call_later(
            _LET_GO_SECONDS, threads.afterwards, self.path, self.let_go
        )

    def let_go(self) -> None:
        """Runs in the path's thread: even a close can hang."""
        self.listener.close()

    async def in_thread(self, work: Callable[[], T], seconds: float) -> T:
        """Raise a Refusal if the file system fails or does not answer in time."""
        try:
            async with asyncio.timeout(seconds) as deadline:
                return await threads.in_turn(self.path, work)
        except OSError as error:
            reason = (
                f"the file system did not answer within {format_duration(seconds)}"
                if deadline.expired()
                else (error.strerror or str(error)).lower()
            )
            # A descriptor's number would mean nothing to the user.
            name = error.filename if isinstance(error.filename, str) else self.path
            raise Refusal("failed", f"{well_formed(name)}: {reason}") from None

    def likely_mistakes(self) -> tuple[str, ...]:
        """For the path's thread. Point out why a path that is missing might never come."""
        if os.path.lexists(self.path):
            return ()
        if found := _OTHER_WILDCARDS.search(self.shown):
            return (f"{found[0]} in {self.shown} is plain text. Only *, ? and ** are wildcards.",)
        parent = os.path.dirname(self.path.rstrip("/"))
        if self.settings.get("pattern"):
            parent = Pattern(self.path).base
        try:
            os.stat(parent)
        except ABSENT:
            yet = "" if self.rules.negate else " yet"
            return (f"The directory {well_formed(parent)} does not exist{yet}.",)
        return ()


def joined(*notes: str | None) -> str | None:
    return "; ".join(filter(None, notes)) or None
