"""Follow a log by its name, through rotations and restarts. Everything here can block."""

import os
from contextlib import closing, suppress
from dataclasses import asdict, replace
from typing import NamedTuple

from pepewatchd.triggers.file.base import ABSENT
from pepewatchd.triggers.log import archives
from pepewatchd.triggers.log.generation import LogFile, Place
from pepewatchd.triggers.matching.lines import Block
from pepewatchd.watches.condition import Cursor


class Bookmark(NamedTuple):
    """All that is needed to go on with a log."""

    place: Place | None
    earlier: Place | None  # In the generation before.
    archived_ns: int  # Archives up to this age are not news.

    @classmethod
    def of(cls, cursor: Cursor) -> "Bookmark":
        place, earlier = (each and Place(**each) for each in (cursor["place"], cursor["earlier"]))
        return cls(place, earlier, cursor["archived_ns"])

    @property
    def cursor(self) -> Cursor:
        place, earlier = (each and asdict(each) for each in (self.place, self.earlier))
        return {"place": place, "earlier": earlier, "archived_ns": self.archived_ns}


def starting_bookmark(path: str, *, from_start: bool = False) -> Bookmark:
    """Return the bookmark from which only later lines are read, or those of the file too."""
    earlier_files = archives.archives_of(path)
    place, earlier = starting_place(path, from_start=from_start), None
    generations = [each.path for each in earlier_files if each.is_generation]
    if place and not place.offset and generations:
        with suppress(OSError):
            earlier = starting_place(generations[-1])  # Its writer may not have moved on yet.
    return Bookmark(place, earlier, archives.newest(earlier_files))


class Follower:
    """Each check calls `locate`, and then `advance` until there is no more."""

    def __init__(self, path: str, bookmark: Bookmark) -> None:
        self.current: LogFile | None = None  # The file that has the name.
        self.files: list[LogFile] = []  # All that are open, oldest first.
        self.turnovers = 0  # Rotations and truncations.
        self.lost_its_place = False
        self._path = path
        self._stored, self._earlier, self._archived_ns = bookmark
        # The generation before: a writer goes on with it until it is told to reopen the log.
        self._previous: LogFile | None = None
        self._restored = False

    @property
    def bookmark(self) -> Bookmark:
        """Right only when `advance` has found no more."""
        place = self.current.place if self.current else self._stored
        return Bookmark(place, self._earlier, self._archived_ns)

    def locate(self, *, was_removed: bool) -> None:
        """Find out what the name stands for now. After an OSError, `advance` still works."""
        current, restoring = self.current, not self._restored
        if restoring and self._earlier and not self._previous:
            self._previous, _ = archives.find(archives.archives_of(self._path), self._earlier)
            self.files += [self._previous] if self._previous else []
        try:
            same = current and os.path.samestat(os.stat(self._path), current.status())
            named = current if current and same and not current.was_rewritten() else None
            named = named or LogFile(self._path)
        except ABSENT:
            named = None
        place, self._stored, self._restored = current.place if current else self._stored, None, True
        if place is None:
            self._start(named, restoring=restoring)
        elif named and (named is current or (not current and _resumes(named, place))):
            # From the very start, no bytes are missing to show a copy and truncation.
            if not place.offset and named.status().st_mtime_ns != place.modified_ns:
                self._gather(archives.archives_of(self._path))
            self._make_current(named)
        else:
            self._turn_over(named, place, was_removed)

    def advance(self, until: Place | None = None) -> Block | None:
        """Pass the next lines and return them, if there are any. Stop at `until` on the way."""
        for file in list(self.files):
            deleted = file.status().st_nlink == 0
            if block := file.advance(until):
                return block
            if file is self._previous:
                # Once it is deleted, its inode number may be another file's.
                self._earlier = replace(file.place, inode=0) if deleted else file.place
            if file is not self.current and (file is not self._previous or deleted):
                self._close(file)
                if block := file.unfinished:
                    return block
        return None

    def glance(self) -> Block | None:
        """A short cut before `locate`: mostly the line is in a file that is open already."""
        # At the very start, reading on would hide a copy and truncation from `locate`.
        return self.advance() if self.current and self.current.place.offset else None

    def unfinished(self) -> list[Block]:
        """Return the lines that still lack their ending."""
        return [block for file in self.files if (block := file.unfinished)]

    def absorb(self, other: "Follower") -> bool:
        """Take the place of `other`, if the same lines are ahead of both. Say whether it did."""
        if not (self.current and other.current):
            return not (self.current or other.current) and self.bookmark == other.bookmark
        theirs = {file.position for file in other.files}
        if not theirs <= {file.position for file in self.files}:
            return False
        if any(file.unfinished for file in self.files if file.position not in theirs):
            return False
        # What is old to the other must stay old through the next rotation.
        self.current.head = self.current.head or other.current.head
        self._archived_ns = max(self._archived_ns, other._archived_ns)
        return True

    def close(self) -> None:
        for file in list(self.files):
            self._close(file)

    def _start(self, named: LogFile | None, *, restoring: bool) -> None:
        """The log was missing the last time."""
        if named and self._earlier and _resumes(named, self._earlier):  # Moved or mounted back.
            if self._previous:
                self._close(self._previous)
            self._earlier = None
        elif restoring:
            self._gather(archives.archives_of(self._path))
        self.turnovers += named is not None
        self._make_current(named)

    def _turn_over(self, named: LogFile | None, place: Place, was_removed: bool) -> None:
        held = self.current
        archived, later = archives.find(archives.archives_of(self._path), place)
        found = archived is not None
        truncated = bool(held and named and os.path.samestat(held.status(), named.status()))
        vanished = not found and (held is None or held.status().st_nlink == 0)
        # An editor or rsync puts a new file in its place that has the old lines, or some of them.
        may_continue = vanished and not was_removed
        continues = may_continue and named and (named.go_to(place) or named.go_to_moved(place))
        self.lost_its_place = not (held or archived or continues) and place.offset > 0
        if held and not truncated:
            if archived:
                archived.close()
            archived = held
        elif archived:
            self.files.append(archived)
        self.current, self._previous = None, archived
        self._earlier = replace(place, inode=0) if truncated else place
        self._gather(later, copied_from=None if found else place)
        self._make_current(named)
        self.turnovers += 1

    def _gather(self, found: list[archives.Archive], copied_from: Place | None = None) -> None:
        """Queue the generations that came and went without our seeing them.

        A busy log grows between its copy and its truncation, so we may have read past the copy.
        """
        statuses = [file.status() for file in self.files]
        if self._previous:
            self._archived_ns = max(self._archived_ns, self._previous.status().st_mtime_ns)
        for file in archives.open_generations(found, self._archived_ns):
            is_open = any(os.path.samestat(file.status(), status) for status in statuses)
            if is_open or (copied_from and file.is_early_copy(copied_from)):
                file.close()
                continue
            if self._earlier and self._earlier.offset:
                file.go_to(self._earlier)  # Some compressors give old lines a new date.
            self.files.append(file)
        self._archived_ns = max(self._archived_ns, archives.newest(found))

    def _make_current(self, file: LogFile | None) -> None:
        self.current = file
        self.files = [each for each in self.files if each is not file] + ([file] if file else [])

    def _close(self, file: LogFile) -> None:
        file.close()
        self.files.remove(file)
        if file is self._previous:
            self._previous = None


def _resumes(file: LogFile, place: Place) -> bool:
    return file.inode == place.inode and file.go_to(place)


def starting_place(path: str, *, from_start: bool = False) -> Place | None:
    try:
        with closing(LogFile(path)) as file:
            if from_start:
                file.go_to_start()
            else:
                file.go_to_end()
            return file.place
    except ABSENT:
        return None
