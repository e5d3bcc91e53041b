"""The paths that match a pattern. Events keep them current, so that a new one costs no listing.

Whatever may change where a directory or a link leads puts all in doubt. Then no event is believed
until everything has been listed again.
"""

import os
import stat
import time
from collections.abc import Callable
from functools import cache
from itertools import islice
from typing import NamedTuple

from pepewatchd.catalog.text import well_formed
from pepewatchd.linux import inotify
from pepewatchd.linux.inotify import Inotify, Interest
from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.file.base import ABSENT
from pepewatchd.triggers.file.events import ARRIVAL, CONTENTS, NAMES, REMOVAL, Listener
from pepewatchd.triggers.file.pattern import Pattern, Steps
from pepewatchd.watches.condition import Transition

MAX_PATHS = 10_000
_BATCH_ENTRIES = 1000
_TRUSTED_SECONDS = 20  # Then events alone will not do: another host's changes cause none.


class News(NamedTuple):
    touched: set[str]  # The paths that may have come, gone or changed.
    deleted: set[str]  # Those that are known to have been deleted, whatever has their name now.
    is_complete: bool  # Every directory was listed.


class Matches(Listener):
    """`refresh` is for the pattern's thread."""

    def __init__(
        self, text: str, inotify: Inotify, wake: Callable[[], None], *, hears_writes: bool
    ) -> None:
        super().__init__(inotify, wake)
        self.pattern = Pattern(text)
        self.paths: set[str] = set()
        self.problem: OSError | None = None  # There may be more matches, out of our sight.
        self._sieve = cache(self.pattern.sieve)
        self._mask = CONTENTS if hears_writes else NAMES
        self._directories: dict[str, Steps] = {}
        # What each interest is in: a directory, to which links can give several paths, or a link's
        # target. Any other is in a name on the way to the base or to such a target.
        self._heard_in: dict[Interest, dict[str, Steps]] = {}
        self._links: dict[Interest, set[str]] = {}
        self._wanted: set[Interest] = set()  # Since the last full listing began.
        self._events: list[dict[str, int]] = []  # Masks by path, handed over to the thread.
        self._newer_events: dict[str, int] = {}
        self._is_due = False
        self._listed_at = 0.0

    def begin(self, *, listens: bool) -> None:
        super().begin(listens=listens)
        if self._newer_events:
            self._events.append(self._newer_events)
            self._newer_events = {}

    def refresh(self, *, thoroughly: bool = False) -> News:
        """Bring `paths` up to date. Raises a Refusal if there are too many."""
        events = [self._events.pop() for _ in range(len(self._events))]
        touched = {path for each in events for path in each}
        deleted = {path for each in events for path in each if each[path] & inotify.DELETE}
        is_complete = thoroughly or self._in_doubt or self._is_due or not touched
        is_complete |= self.problem is not None
        before = self.paths
        try:
            if is_complete:
                self._list_everything()
            else:
                self.paths = before - touched
                self._descend([each for path in touched for each in self._visit(path)])
        except Refusal:
            self._in_doubt = True
            raise
        # The listing comes in a check of its own, so that the event is told first.
        self._is_due = not is_complete and time.monotonic() - self._listed_at > _TRUSTED_SECONDS
        if self._is_due and self._loop:
            self._loop.call_soon_threadsafe(self._wake)
        touched |= self.paths | before if is_complete else self.paths - before
        return News(touched, deleted, is_complete)

    def _list_everything(self) -> None:
        if self._in_doubt:
            self._heard_in, self._links, self._in_doubt = {}, {}, False
        self._listed_at, self.problem = time.monotonic(), None
        self.paths, self._wanted = set(), set()
        self._directories = {self.pattern.base: self.pattern.start}
        try:
            if self._loop:
                self._wanted |= self.add_way(b"/", os.fsencode(self.pattern.base))[0]
            self._descend([self.pattern.base])
        finally:
            self.keep_only(self._wanted)

    def _descend(self, directories: list[str]) -> None:
        while directories:
            directory = directories.pop()
            steps, mask = self._directories[directory], self._mask | inotify.ONLY_DIRECTORY
            path, sieve = os.fsencode(directory), self._sieve(steps)
            if self._loop and (interest := self.add(path, mask, sieve)):
                self._wanted.add(interest)
                self._heard_in[interest] = self._heard_in.get(interest, {}) | {directory: steps}
            if names := self.pattern.plain_names(steps):
                for name in names:
                    directories += self._visit(os.path.join(directory, name))
                continue
            try:
                with os.scandir(directory) as listing:
                    # Each entry lets go of the GIL for an instant: too short for the loop to take
                    # it, yet it restarts the wait after which the loop could demand it.
                    while entries := list(islice(listing, _BATCH_ENTRIES)):
                        for entry in entries:
                            directories += self._visit(entry.path, entry)
            except ABSENT:
                pass
            except OSError as error:
                self.problem = error

    def _visit(self, path: str, entry: os.DirEntry[str] | None = None) -> list[str]:
        """Note a path if it matches. Return it if it is a directory to descend into."""
        directory, _, name = path.rpartition("/")
        fit = self.pattern.fit(self._directories.get(directory or "/", frozenset()), name)
        if not (fit.matches or fit.inside):
            return []
        try:
            is_link = entry.is_symlink() if entry else stat.S_ISLNK(os.lstat(path).st_mode)
            inside = fit.inside_link if is_link else fit.inside
            if not (fit.matches or inside):
                return []
            if is_link and self._loop:
                self._listen_through(path, is_match=fit.matches)
            is_directory = (
                entry.is_dir() if entry and not is_link else stat.S_ISDIR(os.stat(path).st_mode)
            )
        except ABSENT:
            return []
        except OSError as error:
            self.problem = error
            return []
        if fit.matches and (is_directory or not self.pattern.wants_directory):
            self.paths.add(path)
        if is_directory and inside:
            self._directories[path] = inside
        if max(len(self.paths), len(self._directories)) > MAX_PATHS:
            raise Refusal(
                "too_large",
                f"The pattern covers more than {MAX_PATHS:,} paths under "
                f"{well_formed(self.pattern.base)}. Make it narrower.",
            )
        return [path] if is_directory and inside else []

    def _listen_through(self, link: str, *, is_match: bool) -> None:
        path = os.fsencode(link)
        self._wanted |= self.add_way(*os.path.split(path))[0]
        if is_match and (interest := self.add(path, self._mask)):
            self._wanted.add(interest)
            self._links[interest] = {*self._links.get(interest, ()), link}

    def heard(self, interest: Interest | None, mask: int, name: bytes) -> bool:
        if interest is None or len(self._newer_events) > MAX_PATHS:
            self._in_doubt = True
        elif isinstance(interest[1], bytes):
            if not mask & NAMES:
                return False
            self._doubt(mask)
        elif interest[1] is None:
            for link in self._links.get(interest, ()):
                self._note(link, 0)
        elif name:
            # One that a listing under way has not recorded yet is still to be listed.
            for directory, steps in self._heard_in.get(interest, {}).items():
                self._heard_of(directory, steps, os.fsdecode(name), mask)
        return self._in_doubt or bool(self._newer_events)

    def _heard_of(self, directory: str, steps: Steps, name: str, mask: int) -> None:
        path, fit = os.path.join(directory, name), self.pattern.fit(steps, name)
        is_directory = mask & inotify.IS_DIRECTORY
        if not (fit.matches or (fit.inside if is_directory else fit.inside_link)):
            return
        is_match = fit.matches and (is_directory or not self.pattern.wants_directory)
        if is_match and mask & (ARRIVAL | REMOVAL) and not self._in_doubt:
            self.transitions.append(Transition(time.monotonic(), bool(mask & ARRIVAL), path))
        if is_directory and fit.inside and (mask & REMOVAL or path in self._directories):
            self._doubt(mask)
        self._note(path, mask)

    def _doubt(self, mask: int) -> None:
        if mask & REMOVAL:  # Any match may have gone with it. Such a transition has no path.
            self.transitions.append(Transition(time.monotonic(), False))
        self._in_doubt = True

    def _note(self, path: str, mask: int) -> None:
        self._newer_events[path] = self._newer_events.get(path, 0) | mask
