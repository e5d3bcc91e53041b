"""Hear of whatever changes what a path leads to.

That is each name that the kernel passes on its way there, through symbolic links, up to the first
that is missing. A check walks the way again, so there is no picture of the tree to go stale.
"""

import asyncio
import errno
import os
import stat
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable

from pepewatchd.linux import inotify
from pepewatchd.linux.inotify import Inotify, Interest, Names
from pepewatchd.watches.condition import Transition

_MAX_TRANSITIONS = 256  # Between two checks.
_MAX_LINKS = 40  # The kernel's limit.
ARRIVAL = inotify.CREATE | inotify.MOVED_TO
REMOVAL = inotify.DELETE | inotify.MOVED_FROM
NAMES = ARRIVAL | REMOVAL | inotify.ATTRIB
CONTENTS = NAMES | inotify.MODIFY | inotify.DELETE_SELF | inotify.MOVE_SELF
_LIMITS = {errno.ENOSPC: "max_user_watches", errno.EMFILE: "max_user_instances"}
_DROPPED = (
    "the kernel dropped events, so a file that was there only briefly may have been missed: "
    "raise fs.inotify.max_queued_events"
)


class Listener(ABC):
    """Interests in inotify that are dropped together, and what has gone wrong with them.

    `begin` and `heard` are for the loop. Whatever adds an interest is for the path's thread.
    """

    def __init__(self, inotify: Inotify, wake: Callable[[], None]) -> None:
        self.transitions: deque[Transition] = deque(maxlen=_MAX_TRANSITIONS)  # Each with its path.
        self._inotify = inotify
        self._wake = wake
        self._loop: asyncio.AbstractEventLoop | None = None  # Set if it listens.
        self._interests: set[Interest] = set()
        self._in_doubt = True  # Events may be about names that are no longer on the way.
        self._is_beginning = False
        self._limit: str | None = None
        self._dropped = False  # No later check makes up for that.

    @property
    def trouble(self) -> str | None:
        """Return why a change may be noticed late, or not at all."""
        if self._limit:
            return f"checked only at the interval: raise fs.inotify.{self._limit}"
        return _DROPPED if self._dropped else None

    def begin(self, *, listens: bool) -> None:
        """Start a check: hear of all that has happened so far."""
        if not listens:
            return
        self._loop, self._is_beginning = asyncio.get_running_loop(), True
        self._inotify.flush()
        self._in_doubt |= self._limit is not None
        self._is_beginning, self._limit = False, None
        try:
            self._inotify.open()
        except OSError as error:
            self._limit = _LIMITS.get(error.errno or 0)

    def take_transitions(self) -> list[Transition]:
        """Return the times at which a path certainly came or went since the last call."""
        return [self.transitions.popleft() for _ in range(len(self.transitions))]

    @abstractmethod
    def heard(self, interest: Interest | None, mask: int, name: bytes) -> bool:
        """Take note of an event, and say whether it is worth a check."""

    def add(self, path: bytes, mask: int, name: Names = None) -> Interest | None:
        if not self._inotify.is_open:
            return None
        try:
            interest = self._inotify.add(path, mask, name, self._hear)
        except OSError as error:
            self._limit = _LIMITS.get(error.errno or 0, self._limit)
            return None
        self._interests.add(interest)
        return interest

    def add_way(self, directory: bytes, path: bytes) -> tuple[set[Interest], Interest | None]:
        """Listen to each name on the way from a directory. Return also the path's last name's."""
        way: set[Interest] = set()
        last, ahead, links = None, _steps(path), 0
        while ahead and links <= _MAX_LINKS:
            step = os.path.join(directory, name := ahead.pop())
            if name != b"..":
                interest = self.add(directory, NAMES | inotify.ONLY_DIRECTORY, name)
                way.update([interest] if interest else [])
                last = None if ahead else interest
            try:
                target = os.readlink(step) if stat.S_ISLNK(os.lstat(step).st_mode) else None
            except OSError:
                break
            if target is None:
                directory = step
            else:
                ahead += _steps(target)
                directory = b"/" if target.startswith(b"/") else directory
                links += 1
        return way, last

    def keep_only(self, interests: set[Interest]) -> None:
        self._inotify.remove(self._interests - interests, self._hear)
        self._interests &= interests

    def close(self) -> None:
        self.keep_only(set())

    def _hear(self, interest: Interest | None, mask: int, name: bytes) -> None:
        self._dropped |= bool(mask & inotify.OVERFLOW)
        if self.heard(interest, mask, name) and not self._is_beginning:
            self._wake()


class PathEvents(Listener):
    def __init__(self, path: str, inotify: Inotify, wake: Callable[[], None]) -> None:
        super().__init__(inotify, wake)
        self._path = path
        self._way: set[Interest] = set()
        self._last: Interest | None = None
        self._is_about_the_end: bool | None = None  # Of all the events since `listen`, if any.

    def listen(self, writes_to: list[str]) -> None:
        """Listen along the path as it is now, and to those files, and to nothing else."""
        if not self._loop:
            return
        # News of the last name alone leaves the way as it was, and should be told quickly.
        if self._in_doubt or not self._is_about_the_end or os.path.islink(self._path):
            if self._in_doubt:
                self._way, self._last, self._in_doubt = set(), None, False
            self._way, self._last = self.add_way(b"/", os.fsencode(self._path))
        self._is_about_the_end = None
        inodes = {self.add(os.fsencode(path), CONTENTS) for path in writes_to}
        self.keep_only(self._way | {each for each in inodes if each})

    def heard(self, interest: Interest | None, mask: int, name: bytes) -> bool:
        if interest is None:
            self._in_doubt = True
        elif interest[1] and mask & (ARRIVAL | REMOVAL) and not self._in_doubt:
            if interest == self._last or (interest in self._way and mask & REMOVAL):
                arrived = bool(mask & ARRIVAL)
                self.transitions.append(Transition(time.monotonic(), arrived, self._path))
            self._in_doubt = interest != self._last
        is_near = interest is not None and (interest == self._last or interest[1] is None)
        self._is_about_the_end = is_near and self._is_about_the_end is not False
        return True


def _steps(path: bytes) -> list[bytes]:
    """Return the names, last first."""
    return [name for name in reversed(path.split(b"/")) if name not in (b"", b".")]
