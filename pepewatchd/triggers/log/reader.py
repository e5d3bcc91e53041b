"""Read a log once for all its watches, and wake only those for which there is news.

Watches that are at the same place share a lane. A watch starts in a lane of its own, and joins the
first lane when it has caught up with it. Lanes belong to the path's thread.
"""

import asyncio
import errno
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pepewatchd import threads
from pepewatchd.linux.inotify import Inotify
from pepewatchd.tasks import Tasks
from pepewatchd.triggers.file.events import PathEvents
from pepewatchd.triggers.log.follower import Bookmark, Follower
from pepewatchd.triggers.log.generation import Place
from pepewatchd.triggers.matching.lines import Block, Hit, LineRule, Sieve
from pepewatchd.watches.condition import Cursor

TURN_SECONDS = 0.1  # Then other watches of this path get its thread, and a pause takes effect.

# A storm of writes gets one turn per gap, after a first burst.
_GAP_SECONDS = 0.05
_BURST_SECONDS = 0.25
# Another host has deleted the file, or its FUSE server has gone.
_DEAD_DESCRIPTOR = (errno.ESTALE, errno.EIO, errno.ENOTCONN)


@dataclass(slots=True, eq=False)
class Subscriber:
    """One watch, and what has been found for it."""

    rule: LineRule
    wake: Callable[[], None]
    hit: Hit | None = None  # The line that ends it.
    latest: Hit | None = None  # For --stale: a wanted line, and a token that is new with each.
    token: int = 0
    turnovers: int = 0
    lost_its_place: bool = False

    def take(self, hit: Hit) -> None:
        if self.rule.reads_on and not hit.failed:
            self.latest, self.token = hit, time.time_ns()
        else:
            self.hit = self.hit or hit


@dataclass(frozen=True, slots=True)
class End:
    """How things stand for a subscriber that has had every line so far."""

    cursor: Cursor | None  # None leaves the stored one.
    token: int  # As it was at that cursor.
    note: str | None  # If there is more to say than that no line has come.
    unfinished: Hit | None  # In a line that still lacks its ending.
    trouble: str | None  # Why a line may be noticed late.


class _Lane:
    def __init__(self, follower: Follower, subscriber: Subscriber) -> None:
        self.follower = follower
        self.subscribers = [subscriber]
        self.at_end = False
        self.problem: OSError | None = None
        self.unfinished: dict[Subscriber, Hit] = {}
        self.told: object = None  # The state that its subscribers last heard of.
        self._sieve: Sieve | None = None

    def seat(self, subscribers: list[Subscriber]) -> None:
        if subscribers != self.subscribers:
            self.subscribers, self._sieve = subscribers, None

    def hits(self, block: Block) -> dict[Subscriber, Hit]:
        self._sieve = self._sieve or Sieve([each.rule for each in self.subscribers])
        return {self.subscribers[index]: hit for index, hit in self._sieve.hits(block)}


class Reader:
    def __init__(self, path: str, inotify: Inotify, *, listens: bool) -> None:
        self.events = PathEvents(path, inotify, self._heard)
        self.subscribers: set[Subscriber] = set()  # This belongs to the loop.
        self._path = path
        self._listens = listens
        self._loop = asyncio.get_running_loop()
        self._lanes: list[_Lane] = []
        self._lane_of: dict[Subscriber, _Lane] = {}
        self._asker: Subscriber | None = None  # Whose check this turn is.
        self._tasks = Tasks()
        self._is_reading = self._is_wanted = False
        self._rested_at = 0.0

    def begin(self) -> None:
        """For the loop, before a turn."""
        if self._listens:
            self.events.listening.open()

    def read(self, subscriber: Subscriber, cursor: Cursor) -> End | None:
        """Take a turn. Return None if there is more to read, or a hit. Raises OSError."""
        if subscriber not in self._lane_of:
            self._lanes.append(_Lane(Follower(self._path, Bookmark.of(cursor)), subscriber))
            self._lane_of[subscriber] = self._lanes[-1]
        lane = self._lane_of[subscriber]
        self._turn(subscriber)
        lane = self._lane_of.get(subscriber, lane)
        if subscriber.hit or not lane.at_end:
            return None
        if lane.problem:
            raise lane.problem
        note = None if lane.follower.current else "it does not exist"
        unfinished, trouble = lane.unfinished.get(subscriber), self.events.listening.trouble
        return End(lane.follower.bookmark.cursor, subscriber.token, note, unfinished, trouble)

    def forget(self, subscriber: Subscriber) -> None:
        if lane := self._lane_of.pop(subscriber, None):
            lane.seat([each for each in lane.subscribers if each is not subscriber])
            if not lane.subscribers:
                self._drop(lane)
        if not self._lanes:
            self.events.close()

    def _heard(self) -> None:
        if len(self.subscribers) == 1:  # Its own check does the reading, which is quickest.
            next(iter(self.subscribers)).wake()
            return
        self._is_wanted = True
        if not self._is_reading:
            self._is_reading = True
            self._tasks.start(self._read_while_wanted())

    async def _read_while_wanted(self) -> None:
        try:
            while self._is_wanted and self.subscribers:
                now = self._loop.time()
                self._rested_at = max(self._rested_at, now - _BURST_SECONDS) + _GAP_SECONDS
                if self._rested_at > now:
                    await asyncio.sleep(self._rested_at - now)
                self._is_wanted = False
                self.begin()
                while await threads.in_turn(self._path, partial(self._turn, None)):
                    pass
        finally:
            self._is_reading = False

    def _turn(self, asker: Subscriber | None) -> bool:
        """Read for a while in every lane. Say whether there is more."""
        self._asker, deadline = asker, time.monotonic() + TURN_SECONDS
        if not self._lanes:
            return False
        first = self._lanes[0]
        self._attempt(first, lambda: self._judge(first, first.follower.glance()))
        if not (asker and asker.hit):
            self._locate()
            for lane in list(self._lanes):
                self._attempt(lane, partial(self._follow, lane, deadline))
        elif len(self._lane_of) == 1:
            return False
        else:
            first.at_end = False
        has_more = not all(lane.at_end for lane in self._lanes)
        if has_more and asker and len(self._lane_of) > 1:
            self._loop.call_soon_threadsafe(self._heard)
        return has_more

    def _locate(self) -> None:
        was_removed = "left" in self.events.changes()
        if self._listens:
            self.events.walk()
        for lane in self._lanes:
            follower, turnovers, lane.problem = lane.follower, lane.follower.turnovers, None
            try:
                # A lane that is new to the file may have begun after the removal.
                follower.locate(was_removed=was_removed and lane.told is not None)
            except OSError as error:  # The last lines of a rotated file may still have the answer.
                lane.problem = error
            for subscriber in lane.subscribers if follower.turnovers != turnovers else ():
                subscriber.turnovers += 1
                subscriber.lost_its_place = follower.lost_its_place
        if self._listens:
            files = (file for lane in self._lanes for file in lane.follower.files)
            self.events.listen_to([file.handle for file in files])

    def _follow(self, lane: _Lane, deadline: float) -> None:
        first, follower, lane.at_end = self._lanes[0], lane.follower, False
        if lane is not first and first.at_end and not (first.problem or lane.problem):
            current = first.follower.current
            if not self._read_to(lane, current.place if current else None, deadline):
                return
            if first.follower.absorb(follower):
                first.seat(first.subscribers + lane.subscribers)
                self._drop(lane)
                self._lane_of |= dict.fromkeys(lane.subscribers, first)
                self._judge_unfinished(first)
                return
        if not self._read_to(lane, None, deadline):
            return
        # Truncated between `locate` and `listen_to`, it would have woken nobody.
        if lane.problem or not (follower.current and follower.current.was_rewritten()):
            lane.at_end = True
            self._judge_unfinished(lane)

    def _read_to(self, lane: _Lane, until: Place | None, deadline: float) -> bool:
        """Say whether it got there."""
        while block := lane.follower.advance(until):
            self._judge(lane, block)
            if time.monotonic() > deadline or (self._asker and self._asker.hit):
                return False
        return True

    def _judge(self, lane: _Lane, block: Block | None) -> None:
        for subscriber, hit in lane.hits(block).items() if block else ():
            if not subscriber.hit:
                subscriber.take(hit)
                self._tell(subscriber)

    def _judge_unfinished(self, lane: _Lane) -> None:
        before, blocks = lane.unfinished, lane.follower.unfinished()
        lane.unfinished = {each: hit for block in blocks for each, hit in lane.hits(block).items()}
        for subscriber in before.keys() ^ lane.unfinished.keys():
            self._tell(subscriber)

    def _attempt(self, lane: _Lane, work: Callable[[], None]) -> None:
        """Do some of a lane's reading, and tell its subscribers if how it stands has changed."""
        try:
            work()
        except OSError as error:
            lane.problem, lane.at_end = error, True
        problem = lane.problem and lane.problem.errno
        if problem in _DEAD_DESCRIPTOR and lane in self._lanes:
            self._drop(lane)  # Their next checks start from the stored places.
        state = problem, lane.follower.turnovers, lane.follower.current is None
        if state != lane.told and lane.told is not None:
            for subscriber in lane.subscribers:
                self._tell(subscriber)
        if lane.at_end:
            lane.told = state

    def _drop(self, lane: _Lane) -> None:
        lane.follower.close()
        self._lanes.remove(lane)
        for subscriber in lane.subscribers:
            del self._lane_of[subscriber]

    def _tell(self, subscriber: Subscriber) -> None:
        if subscriber is not self._asker:
            self._loop.call_soon_threadsafe(subscriber.wake)


class Readers:
    """The one reader of each path that is being watched."""

    def __init__(self, inotify: Inotify) -> None:
        self.inotify = inotify
        self._readers: dict[str, Reader] = {}

    def join(self, path: str, subscriber: Subscriber) -> Reader:
        if path not in self._readers:
            self._readers[path] = Reader(path, self.inotify, listens=True)
        self._readers[path].subscribers.add(subscriber)
        return self._readers[path]

    def leave(self, path: str, subscriber: Subscriber) -> None:
        if (reader := self._readers.get(path)) and subscriber in reader.subscribers:
            reader.subscribers.remove(subscriber)
            if not reader.subscribers:
                del self._readers[path]
