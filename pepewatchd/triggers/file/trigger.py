"""`--file`: a path exists, and with `--settled` has stopped changing."""

import os
import time
from abc import abstractmethod
from collections.abc import Collection
from functools import partial

from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.text import well_formed
from pepewatchd.linux.clock import Clock
from pepewatchd.linux.inotify import Inotify
from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.base import AlreadyGone, Preparation, Setup
from pepewatchd.triggers.file.base import ABSENT, PathTrigger, joined, path_settings
from pepewatchd.triggers.file.events import PathEvents
from pepewatchd.triggers.file.matches import MAX_PATHS, Matches
from pepewatchd.triggers.file.stillness import Stillness
from pepewatchd.triggers.file.writers import find_writer
from pepewatchd.watches.condition import Cursor, Observation, Part, Rules, Settings, Transition

_STUCK_PERIODS, _STUCK_SECONDS = 10, 3600  # A writer that is idle for both may never let go.
_WRITER_GAP_SECONDS = 30  # At most, between two searches for it.
_RETRY_SECONDS = 0.1
_DIGEST_BYTES = 6


def file_trigger(setup: Setup, inotify: Inotify, clock: Clock) -> "FileTrigger":
    if setup.repeats and Part(setup.settings, setup.rules).recurs_as_event:
        return _ArrivalsTrigger(setup, inotify, clock)
    kind = _PatternTrigger if setup.settings.get("pattern") else _NameTrigger
    return kind(setup, inotify, clock)


class FileTrigger(PathTrigger):
    def __init__(self, setup: Setup, clock: Clock) -> None:
        super().__init__(setup)
        self._settled: float | None = self.settings.get("settled")
        self._stillness = Stillness(clock, of_the_newest=bool(self.rules.stale))
        self._has_answered = False
        self._heard: list[Transition] = []  # Until a look has come to its end.
        self._look_again_in: float | None = None  # No event tells that it has settled.

    @classmethod
    def normalize(cls, settings: Settings, rules: Rules, cwd: str) -> Settings:
        if rules.stale and "settled" in settings:
            raise Refusal(
                "invalid",
                "--stale cannot go with --settled. Use --settled for a file that must be there, "
                "and --stale if a missing one counts too.",
            )
        return settings | path_settings(settings["path"], cwd)

    async def prepare(self) -> Preparation:
        try:
            mistakes = await self.in_thread(self.likely_mistakes, self.prepare_timeout)
        except Refusal as refusal:
            if refusal.code == "too_large":
                raise
            # It may be just what the user is waiting out.
            return Preparation(notices=(f"For now the check is an error: {refusal.message}.",))
        if mistakes and self.rules.negate and not self.rules.after_false:
            raise AlreadyGone(
                "invalid",
                f"{mistakes[0]} So --not would be met at once. Check the path, or add "
                "--after-false to wait until it has come and gone.",
                cause=mistakes[0].removesuffix("."),
            )
        return Preparation(None, mistakes)

    async def check(self, cursor: Cursor | None) -> Observation:
        self.listener.begin(listens=self.armed)
        uncounted = self._heard if self.repeats else []
        self._heard = [*uncounted, *self._take_transitions()][-MAX_PATHS:]
        seen = await self.in_thread(partial(self._look, cursor, self._heard), self.timeout)
        self._heard = []
        if self._look_again_in is not None:
            self.wake_within(self._look_again_in)
        return seen

    def _take_transitions(self) -> list[Transition]:
        return self.listener.take_transitions()

    @abstractmethod
    def _find(self) -> tuple[Collection[str], str]:
        """Return the paths that exist, and a note for none."""

    def _look(self, cursor: Cursor | None, heard: list[Transition]) -> Observation:
        """For the thread. Raises OSError."""
        self._look_again_in, mount = None, cursor["mount"] if cursor else "/"
        paths, absence = self._find()
        # At a boot the daemon may be up before the file system is.
        is_early = self.began == "restarted" and not (self._has_answered or paths)
        if is_early and not os.path.ismount(mount):
            return Observation(error=f"{well_formed(mount)} is not mounted yet")
        self._has_answered = True
        seen = self._measure(paths) if paths else Observation(output=self.shown, note=absence)
        seen.note = joined(seen.note, self.listener.trouble)
        absence_counts = self.rules.negate or self.rules.after_false or self.rules.stale
        if paths and absence_counts and (now_on := _mount_point(min(paths))) != mount:
            seen.cursor, seen.cursor_urgent = {"mount": now_on}, True
        heard = [each for each in heard if not each.holds or self._counts(each.output)]
        if not self.rules.stale:
            seen.transitions = (*heard, *seen.transitions)
        elif any(each.holds for each in heard):  # It is news, even if it has gone again.
            seen.digest, seen.age, self._look_again_in = str(time.time_ns()), None, 0
        elif not paths:
            seen.digest = "missing"
        return seen

    def _counts(self, arrived: str) -> bool:
        """Say whether the condition held when a path arrived, as far as can still be told."""
        may_be_other = os.path.islink(arrived) or arrived.endswith("/")
        return not self._settled and (not may_be_other or os.path.exists(arrived))

    def _measure(self, paths: Collection[str]) -> Observation:
        if not (self._settled or self.rules.stale):
            path = min(paths)
            return Observation(True, path, note=f"{'it' if path == self.path else path} exists")
        try:
            survey, still, changed = self._stillness.measure(paths)
            writer = None
            if self._settled and still >= self._settled and not (writer := find_writer(paths)):
                survey, still, since = self._stillness.measure(paths)  # One may just have finished.
                changed |= since
        except ABSENT:
            self._look_again_in, digest = _RETRY_SECONDS, str(time.time_ns())
            return Observation(output=self.shown, note="it is changing", digest=digest)
        seen = Observation(True, survey.path, age=still)
        if not self._settled:
            seen.digest = f"{survey.inode} {survey.entries} {survey.size} {survey.stamps}"
            return seen
        seen.holds = still >= self._settled and not writer
        seen.note = f"unchanged for {format_duration(still)}"
        if changed:  # It may have settled again since.
            seen.transitions = (Transition(time.monotonic() - still, False),)
        if writer:
            seen.note = f"{writer} has it open for writing; --stale would ignore that"
            self._look_again_in = min(1 + still / 20, _WRITER_GAP_SECONDS)
            if still >= max(_STUCK_PERIODS * self._settled, _STUCK_SECONDS):
                return Observation(error=seen.note)
        elif not seen.holds:
            self._look_again_in = self._settled - still
        return seen


class _NameTrigger(FileTrigger):
    listener: PathEvents

    def __init__(self, setup: Setup, inotify: Inotify, clock: Clock) -> None:
        super().__init__(setup, clock)
        self.listener = PathEvents(self.path, inotify, self.wake_for_news)
        self._hears_writes = bool(self.rules.stale)

    async def check(self, cursor: Cursor | None) -> Observation:
        seen = await super().check(cursor)
        # While it is unsettled the timer is enough, and its writes cost us nothing.
        if self._settled and seen.holds != self._hears_writes:
            self._hears_writes = seen.holds
            self.wake()
        return seen

    def _find(self) -> tuple[Collection[str], str]:
        self.listener.listen(writes_to=[self.path] if self._hears_writes else [])
        try:
            os.stat(self.path)
        except ABSENT:
            return [], "it is a link to nothing" if os.path.islink(
                self.path
            ) else "it does not exist"
        return [self.path], ""


class _PatternTrigger(FileTrigger):
    listener: Matches

    def __init__(self, setup: Setup, inotify: Inotify, clock: Clock) -> None:
        super().__init__(setup, clock)
        self._inotify = inotify
        self.quiet_seconds = quiet = self._settled or self.rules.stale
        self.listener = Matches(self.path, inotify, self.wake_for_news, hears_writes=bool(quiet))

    def likely_mistakes(self) -> tuple[str, ...]:
        self.listener.refresh()
        return () if self.listener.paths else super().likely_mistakes()

    async def check(self, cursor: Cursor | None) -> Observation:
        seen = await super().check(cursor)
        if self.armed and not (seen.holds or seen.error or self.quiet_seconds):
            # A match that moves about can slip through a listing. Its arrival wakes the next look.
            self._inotify.flush()
            seen.behind = seen.not_yet = any(each.holds for each in self.listener.transitions)
        return seen

    def _take_transitions(self) -> list[Transition]:
        heard, taken = super()._take_transitions(), []
        present = set(self.listener.paths) if heard else set()
        # A match that is renamed leaves a gap in the events, where there never was one.
        counts_gaps = not (self.rules.negate or self.rules.after_false)
        for each in heard:
            (present.add if each.holds else present.discard)(each.output)
            if each.holds or (counts_gaps and not (present and each.output)):
                taken.append(each)
        return taken

    def _find(self) -> tuple[Collection[str], str]:
        matches, existed = self.listener, bool(self.listener.paths)
        matches.refresh()
        if not matches.paths and (existed or not self.armed):
            matches.refresh(thoroughly=True)
        # What cannot be read may hold a match, or one that is still being written.
        if matches.problem and (self.quiet_seconds or not matches.paths):
            raise matches.problem
        return matches.paths, "nothing matches"


class _ArrivalsTrigger(_PatternTrigger):
    """Under --repeat each new match is an event. The cursor has a digest of each known path."""

    async def check(self, cursor: Cursor | None) -> Observation:
        return await FileTrigger.check(self, cursor)

    def _take_transitions(self) -> list[Transition]:
        return self.listener.take_transitions()

    def _look(self, cursor: Cursor | None, heard: list[Transition]) -> Observation:
        self._look_again_in, cursor = None, cursor or {"mount": "/"}
        paths, _ = self._find()
        if not (paths or os.path.ismount(cursor["mount"])):  # They would all come back as new.
            return Observation(error=f"{well_formed(cursor['mount'])} is not mounted")
        stored = cursor.get("known", b"")
        known = {stored[at : at + _DIGEST_BYTES] for at in range(0, len(stored), _DIGEST_BYTES)}
        new = []
        for _, arrived, path in heard:
            if not arrived:
                known.discard(_digest(path))
            elif _digest(path) not in known and self._counts(path):
                known.add(_digest(path))
                new.append(path)
        present = {_digest(path): path for path in paths}
        unknown = sorted(present[each] for each in present.keys() - known)
        seen = self._measure(unknown) if unknown else Observation(note="no new match")
        if seen.holds:
            new += unknown
            known |= present.keys()
        if new:
            seen = Observation(True, new[-1], events=len(new))
        if not self.listener.problem:
            known &= present.keys()
        mount = _mount_point(min(paths)) if paths else cursor["mount"]
        seen.cursor = {"mount": mount, "known": b"".join(sorted(known))}
        seen.note, seen.transitions = joined(seen.note, self.listener.trouble), ()
        return seen


def _digest(path: str) -> bytes:
    from hashlib import blake2b

    return blake2b(os.fsencode(path), digest_size=_DIGEST_BYTES).digest()


def _mount_point(path: str) -> str:
    directory = os.path.dirname(os.path.realpath(path))
    while not os.path.ismount(directory):
        directory = os.path.dirname(directory)
    return directory
