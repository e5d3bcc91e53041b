"""`--log`: a line that is written from now on passes the match rule.

A check reads to the end of the log, in turns of its thread, and judges the lines as it goes.
"""

import os
import time
from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from pepewatchd.catalog.text import counted, well_formed
from pepewatchd.linux.inotify import Inotify
from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.base import Preparation, Setup
from pepewatchd.triggers.file.base import PathTrigger, joined, path_settings
from pepewatchd.triggers.file.events import PathEvents
from pepewatchd.triggers.file.matches import Matches
from pepewatchd.triggers.log.archives import Archives
from pepewatchd.triggers.log.follower import Bookmark, Follower, starting_bookmark
from pepewatchd.triggers.log.logfile import LogFile
from pepewatchd.triggers.log.logset import LogSet, starting_cursor
from pepewatchd.triggers.matching.lines import Block, Hit, LineRule, check_line_rules
from pepewatchd.watches.condition import Cursor, Observation, Rules, Settings

NEWLINE_PATIENCE_SECONDS = 5  # A prompt, or a program's last words, may never get one.

_TURN_SECONDS = 0.1  # Then other watches of this path get its thread, and a pause takes effect.
_HINT_SECONDS = 0.1  # Of the thread's CPU, to look for an old match: someone waits for the add.
_COPY_PATIENCE_SECONDS = 0.25
_SAVE_SECONDS = 10
_LOST = "it was replaced while nobody was watching, so lines may have been missed"

# Yields wherever it may be put aside, and returns how things stand at the end of the log.
_Pass = Generator[None, None, Observation]


def log_trigger(setup: Setup, inotify: Inotify) -> "LogTrigger":
    kind = _PatternTrigger if setup.settings.get("pattern") else _NameTrigger
    return kind(setup, inotify)


class LogTrigger(PathTrigger):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._from_start = bool(self.settings.get("from_start"))
        self._rule = LineRule(self.rules, counts=self.repeats)
        self._pass: _Pass | None = None  # While one is under way.
        self._ending: Hit | None = None
        self._latest = Hit("", False)  # For --stale: the last wanted line, and a token for it.
        self._token = 0
        self._has_begun = False
        self._count = 0  # For --repeat: the wanted lines that no check has told of, and the last.
        self._last: Hit | None = None
        self._counted_early: set[str] = set()  # Logs whose unfinished line is among them.
        self._unfinished: dict[str, Hit] = {}  # By log: a line that matches, but has no ending yet.
        self._unfinished_since: float | None = None

    @classmethod
    def normalize(cls, settings: Settings, rules: Rules, cwd: str) -> Settings:
        if not (rules.contains or rules.matches or rules.fail_matches or rules.stale):
            raise Refusal(
                "invalid",
                "--log needs to know which line to wait for. Give --contains or --matches; "
                "for any new line, --matches ^",
            )
        check_line_rules(rules, "--log")
        return settings | path_settings(settings["path"], cwd)

    async def prepare(self) -> Preparation:
        try:
            return await self.in_thread(self._prepare, self.prepare_timeout)
        except Refusal as refusal:
            if refusal.code == "too_large":
                raise
            raise Refusal(
                "invalid",
                f"Cannot find the end of the log: {refusal.message}. Name a regular file that you "
                "may read; for the journal use --journald, and for a pipe --probe.",
            ) from None

    async def check(self, cursor: Cursor | None) -> Observation:
        assert cursor is not None
        deadline = time.monotonic() + self.timeout - _TURN_SECONDS
        self._token = self._token or cursor.get("token", 0)
        if not self._has_begun:
            self._counted_early = set(map(os.fsdecode, cursor.get("counted", ())))
            self._has_begun = True
        self.listener.begin(listens=self.armed)
        this = self._read(cursor)
        while not self._ending:
            if seen := await self.in_thread(partial(self._take_turn, this), self.timeout):
                return self._at_the_end(seen)
            if not self._ending and time.monotonic() >= deadline:
                self.wake()
                if self._count:  # A flood that is never read to its end must still be told.
                    return self._counted(Observation())
                # What is still unread may be news, so for --stale this counts as some.
                note, digest = "still reading what was written earlier", str(time.time_ns())
                return Observation(behind=True, note=note, digest=digest)
        return _met_by(self._ending, self._count)

    def let_go(self) -> None:
        if self._pass:
            self._pass.close()
        super().let_go()

    @abstractmethod
    def _prepare(self) -> Preparation:
        """For the thread."""

    @abstractmethod
    def _read(self, cursor: Cursor) -> _Pass:
        """For the thread. Raises OSError."""

    def _take_turn(self, this: _Pass) -> Observation | None:
        """Read for a while. An earlier check's pass is finished first, but says nothing of now."""
        deadline = time.monotonic() + _TURN_SECONDS
        while not self._ending and time.monotonic() < deadline:
            current, self._pass = self._pass or this, None
            try:
                next(current)
                self._pass = current
            except StopIteration as end:
                if current is this:
                    return end.value  # type: ignore[no-any-return]
        return None

    def _judge(self, follower: Follower, was_removed: bool) -> Iterator[None]:
        source = well_formed(follower.path) if self.settings.get("pattern") else None
        for block in follower.read(was_removed=was_removed):
            count, hit = self._hits(follower.path, block)
            if hit and (hit.failed or not self._rule.reads_on):
                self._count, self._ending = self._count + count, replace(hit, source=source)
            elif hit and count:
                self._count, self._last = self._count + count, replace(hit, source=source)
            elif hit:
                self._latest, self._token = hit, time.time_ns()
            yield
        self._unfinished.pop(follower.path, None)
        for hit in map(self._rule.first, follower.unfinished()):
            is_new = not self.rules.stale and follower.path not in self._counted_early
            if hit and (hit.failed or is_new):
                self._unfinished[follower.path] = replace(hit, source=source)

    def _hits(self, path: str, block: Block) -> tuple[int, Hit | None]:
        if not self._rule.counts:
            return 0, self._rule.first(block)
        count, hit = self._rule.count(block)
        was_counted = path in self._counted_early
        self._counted_early.discard(path)
        return max(count - was_counted, 0), hit

    def _at_the_end(self, seen: Observation) -> Observation:
        if hit := next(iter(self._unfinished.values()), None):
            now = time.monotonic()
            self._unfinished_since = self._unfinished_since or now
            if (patience := self._unfinished_since + NEWLINE_PATIENCE_SECONDS - now) > 0:
                self.wake_within(patience)
                seen.behind = True
            elif hit.failed or not self._rule.counts:
                return _met_by(hit, self._count)
            else:
                self._count, self._last = self._count + len(self._unfinished), hit
                self._counted_early.update(self._unfinished)
                self._unfinished.clear()
        if not self._unfinished:
            self._unfinished_since = None
        if seen.cursor and self._counted_early:
            seen.cursor["counted"] = sorted(map(os.fsencode, self._counted_early))
        if self._count:
            return self._counted(seen)
        if self.rules.stale:
            seen.output, seen.sources = self._latest.line, (self._latest.whole,)
            seen.digest = str(self._token)
            seen.cursor = seen.cursor and seen.cursor | {"token": self._token}
        return seen

    def _counted(self, seen: Observation) -> Observation:
        assert self._last is not None
        met, events, self._count = _met_by(self._last), self._count, 0
        return replace(met, events=events, cursor=seen.cursor, cursor_urgent=seen.cursor_urgent)

    def _note(self, absence: str | None, *, lost: bool) -> str | None:
        nothing = "no new matching line" if self.repeats else "no matching line yet"
        note = absence or (None if self.rules.stale else nothing)
        if self._unfinished:
            note = "a line matches so far; waiting for its end"
        return joined(note, _LOST if lost else None, self.listener.trouble)

    def _earlier_match(self, paths: Iterable[str]) -> tuple[str, ...]:
        """For the thread. What the user waits for may have happened already."""
        deadline = time.thread_time() + _HINT_SECONDS
        for path in () if self._from_start or self.rules.stale else sorted(paths):
            with suppress(OSError), closing(LogFile(path)) as file:  # The checks tell of that.
                for block in file.backwards():
                    if self._rule.first(block):
                        return (
                            f"{well_formed(path)} already has a matching line. Only new lines "
                            "count; for the old ones too, use --from-start.",
                        )
                    if time.thread_time() > deadline:
                        return ()
        return ()


class _NameTrigger(LogTrigger):
    listener: PathEvents

    def __init__(self, setup: Setup, inotify: Inotify) -> None:
        super().__init__(setup)
        self.listener = PathEvents(self.path, inotify, self.wake_for_news)
        self._follower: Follower | None = None

    def let_go(self) -> None:
        super().let_go()
        if self._follower:
            self._follower.close()

    def _prepare(self) -> Preparation:
        bookmark = starting_bookmark(self.path, from_start=self._from_start)
        notices = self.likely_mistakes()
        if not (bookmark.place or notices):
            notices = (f"{self.shown} does not exist yet; it will be read from its first line.",)
        return Preparation(bookmark.cursor, notices + self._earlier_match([self.path]))

    def _read(self, cursor: Cursor) -> _Pass:
        stored, files = Bookmark.of(cursor), None
        follower = self._follower = self._follower or Follower(self.path, stored, Archives())
        was_removed = not all(each.holds for each in self.listener.take_transitions())
        turnovers = follower.turnovers
        try:
            while files != follower.files:  # Each file is listened to before its last reading.
                files = list(follower.files)
                self.listener.listen(writes_to=[self.path, *(each.handle for each in files)])
                yield from self._judge(follower, was_removed)
        except OSError:  # A descriptor may be dead for good, as on NFS.
            follower.close()
            self._follower, self._count = None, 0  # It will read those lines again.
            raise
        absence = None if follower.bookmark.place else "it does not exist"
        return Observation(
            note=self._note(absence, lost=follower.lost_its_place),
            cursor=follower.bookmark.cursor,
            # A later rotation may take away what the stored place would have to be found in.
            cursor_urgent=follower.turnovers != turnovers,
        )


class _PatternTrigger(LogTrigger):
    listener: Matches

    def __init__(self, setup: Setup, inotify: Inotify) -> None:
        super().__init__(setup)
        self._inotify = inotify
        self.listener = Matches(self.path, inotify, self.wake_for_news, hears_writes=True)
        self._logs: LogSet | None = None
        self._saved_at = 0.0

    def _prepare(self) -> Preparation:
        matches = Matches(self.path, self._inotify, self.wake, hears_writes=False)
        matches.refresh()
        if matches.problem:  # Its old lines would pass for new ones, once it could be read.
            raise matches.problem
        cursor = starting_cursor(matches.paths, from_start=self._from_start)
        notices = self.likely_mistakes()
        if not (matches.paths or notices):
            notices = (f"Nothing matches {self.shown} yet; a new log is read from its first line.",)
        return Preparation(cursor, notices + self._earlier_match(matches.paths))

    def _read(self, cursor: Cursor) -> _Pass:
        matches = self.listener
        logs = self._logs = self._logs or LogSet(matches, cursor)
        rotations = logs.rotations
        yield from logs.read(self._judge)
        problem = matches.problem or next(iter(logs.problems.values()), None)
        if problem and not self._count:
            raise problem
        absence = None if matches.paths else "nothing matches"
        note = self._note(absence, lost=logs.lost_a_place)
        rotated = logs.rotations != rotations
        seen = Observation(behind=bool(logs.undecided), note=note, cursor_urgent=rotated)
        # A large cursor is costly to store, and an older one only means reading lines again.
        is_counted = self._rule.counts and (self._count or self._unfinished)
        if rotated or is_counted or time.monotonic() > self._saved_at + _SAVE_SECONDS:
            seen.cursor, self._saved_at = logs.cursor(), time.monotonic()
        return seen

    def _at_the_end(self, seen: Observation) -> Observation:
        if seen.behind:
            self.wake_within(_COPY_PATIENCE_SECONDS)
        return super()._at_the_end(seen)


def _met_by(hit: Hit, untold: int = 0) -> Observation:
    earlier = f"also {counted(untold, 'matching line')}" if untold else None
    remark = joined(hit.source and f"in {hit.source}", earlier)
    return Observation(
        not hit.failed, hit.line, failed=hit.failed, remark=remark, sources=(hit.whole,)
    )
