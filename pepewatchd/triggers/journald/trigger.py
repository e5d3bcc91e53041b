"""`--journald`: an entry that is logged from now on passes the match rule."""

import asyncio
import re
import time
from contextlib import suppress
from copy import copy
from dataclasses import replace

from pepewatchd import threads
from pepewatchd.catalog.credentials import Source
from pepewatchd.catalog.text import counted, well_formed
from pepewatchd.processes.runner import Runner
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import KIB, OUTPUT_KEPT_BYTES
from pepewatchd.triggers.base import Preparation, Setup
from pepewatchd.triggers.journald import journalctl
from pepewatchd.triggers.journald.journalctl import Entry, NotPermitted, Position
from pepewatchd.triggers.matching.lines import Block, Hit, LineRule, check_line_rules
from pepewatchd.triggers.matching.output import as_text, without_colour
from pepewatchd.triggers.matching.patterns import is_slow
from pepewatchd.triggers.unit.names import read_name
from pepewatchd.triggers.woken import WokenTrigger
from pepewatchd.watches.condition import Cursor, Observation, Rules, Settings

_FIELD = re.compile(r"(?!__)[A-Z_][A-Z0-9_]{0,63}")
_FOLLOW_SECONDS = 86400  # Then another journalctl takes over.
_RETRY_SECONDS = 1
_QUICK_BYTES = 64 * KIB
_COUNT_GAP_SECONDS = 1  # In a storm, since each look starts a journalctl.


class _Reading:
    """A pass over the entries after a place, up to the first that ends the watch."""

    def __init__(self, rules: Rules, cursor: Cursor, *, skips_own: bool, counts: bool) -> None:
        self.place: str = cursor["place"]
        self.matched: str | None = cursor.get("matched")
        self.ending: Observation | None = None
        self.saw_any = False
        self.count = 0  # For --repeat: the wanted entries so far, and the last.
        self.last = Observation()
        self._rule = LineRule(rules, counts=counts)
        self._has_slow_pattern = is_slow(rules)
        self._skips_own = skips_own

    async def take(self, entry: Entry) -> bool:
        self.saw_any = True
        if not Position.of(entry.cursor).follows(Position.of(self.place)):
            return False
        is_skipped = self._skips_own and entry.identifier == b"pepewatchd"
        hit = None if is_skipped else await self._first_hit(entry.message)
        if hit:
            fits = len(entry.message) <= OUTPUT_KEPT_BYTES
            source = Source(without_colour(entry.message)) if fits else hit.whole
            text = as_text(source.text)
            self.last = Observation(not hit.failed, text, failed=hit.failed, sources=(source,))
            if hit.failed or not self._rule.reads_on:
                self.ending = self.last
                return True
            self.matched, self.count = entry.cursor, self.count + self._rule.counts
        self.place = entry.cursor
        return False

    async def _first_hit(self, message: bytes) -> Hit | None:
        def search() -> Hit | None:
            return self._rule.first(Block(message + b"\n"))

        may_take_long = self._has_slow_pattern or len(message) > _QUICK_BYTES
        return await threads.in_turn(self._rule, search) if may_take_long else search()


class JournaldTrigger(WokenTrigger):
    """The cursor has the journal's own: our `place`, and for --stale the last that `matched`.

    One journalctl follows, to wake the watch. It never says that it has caught up, so each check
    also reads from the follower's place to the end.

    journalctl orders boots by the wall clock, which may have gone back. So this boot is read by
    itself, after what is left of the earlier ones.
    """

    def __init__(self, setup: Setup, runner: Runner) -> None:
        super().__init__(setup)
        self._runner = runner
        self._match: str = self.settings["match"]
        self._followed: _Reading | None = None
        self._told = 0  # Of its count.
        self._next_count_at = 0.0

    @classmethod
    def normalize(cls, settings: Settings, rules: Rules, cwd: str) -> Settings:
        check_line_rules(rules, "--journald")
        match = settings["match"]
        field, is_field, value = match.partition("=")
        if not is_field:
            return {"match": match if match == "kernel" else read_name(match)}
        if not (_FIELD.fullmatch(field) and value):
            raise Refusal(
                "invalid",
                f"'{well_formed(match[:80])}' is not FIELD=VALUE. A field is in capitals and has "
                "a value, as in SYSLOG_IDENTIFIER=sshd. See: journalctl --fields",
            )
        return {"match": match}

    @property
    def _filter(self) -> list[str]:
        if "=" in self._match:
            return [self._match]
        if self._match == "kernel":  # --dmesg would leave out earlier boots.
            return ["_TRANSPORT=kernel"]
        return [f"--unit={self._match}", f"--user-unit={self._match}"]

    async def prepare(self) -> Preparation:
        notices = []
        try:
            end = await self._last("--boot") or await self._last()
            latest = await self._last("--boot", *self._filter)
            is_known = latest or await self._last(*self._filter)
            try:
                await self._last("--system")
            except NotPermitted as refusal:
                if self._match == "kernel":
                    raise
                notices.append(f"Only your own entries count: {refusal.message}.")
        except Refusal as refusal:
            raise Refusal("invalid", f"Cannot read the journal: {refusal.message}.") from None
        if not (place := latest or end):
            raise Refusal(
                "invalid",
                "The journal has no entries at all, so systemd-journald does not seem to run "
                "here. Use --log on a file.",
            )
        if not is_known:
            notices.append(f"The journal has no entry of {well_formed(self._match)} so far.")
        return Preparation({"place": place}, tuple(notices))

    async def check(self, cursor: Cursor | None) -> Observation:
        assert cursor is not None
        if self._followed is None:
            # Our log repeats what watches wait for, so it counts only if it is asked for by name.
            skips_own = "pepewatch" not in self._match and not self._match.startswith("WATCH_ID=")
            reading = _Reading(self.rules, cursor, skips_own=skips_own, counts=self.repeats)
            await self._read_earlier_boots(reading)
            self._followed = reading
            if self.armed:
                self.start(self._follow(self._followed))
        reading = copy(self._followed)
        reading.saw_any = False
        if not reading.ending:
            await self._read(reading, self.timeout)
        events = max(reading.count - self._told, 0)
        if reading.ending:
            also = f"also {counted(events, 'matching entry', 'matching entries')}"
            return replace(reading.ending, remark=also if events else None)
        # Not even the entry at our place: that is silence only if we would have heard.
        if not (reading.saw_any or await self._would_hear()):
            return Observation(error="the journal has no entries at all")
        place = {"place": reading.place, "matched": reading.matched}
        if events:
            self._told, self._next_count_at = reading.count, time.monotonic() + _COUNT_GAP_SECONDS
            return replace(reading.last, events=events, cursor=place)
        return Observation(
            note=None if reading.matched else "no matching entry yet",
            digest=repr(Position.of(reading.matched)) if reading.matched else "none",
            age=Position.of(reading.matched).age() if reading.matched else None,
            cursor=place,
        )

    async def _would_hear(self) -> bool:
        try:
            return await self._last("--system") is not None
        except NotPermitted:
            if await self._last(*self._filter):  # The user's own, from an earlier boot.
                return True
            raise

    async def _read_earlier_boots(self, reading: _Reading) -> None:
        async def take(entry: Entry) -> bool:
            return not Position.of(entry.cursor).is_of_this_boot and await reading.take(entry)

        if not Position.of(reading.place).is_of_this_boot:
            arguments = [f"--cursor={reading.place}", *self._filter]
            await journalctl.read(self._runner, arguments, take, self.timeout)

    async def _follow(self, reading: _Reading) -> None:
        delay = _RETRY_SECONDS
        while not reading.ending:
            with suppress(Refusal):  # A check meets the same trouble, and reports it.
                await self._read(reading, _FOLLOW_SECONDS, "--follow", "--no-tail")
            await asyncio.sleep(delay)
            delay = min(delay * 2, 60)

    async def _read(self, reading: _Reading, timeout: float, *options: str) -> None:
        async def take(entry: Entry) -> bool:
            ends = await reading.take(entry)
            if reading is self._followed and (ends or reading.count > self._told):
                self.wake_within(0 if ends else max(self._next_count_at - time.monotonic(), 0))
            return ends

        # --after-cursor would skip a new entry if the one at the cursor is gone or is filtered out.
        start = [f"--cursor={reading.place}"] if Position.of(reading.place).is_of_this_boot else []
        arguments = [*options, "--boot", *start, *self._filter]
        await journalctl.read(self._runner, arguments, take, timeout)

    async def _last(self, *arguments: str) -> str | None:
        """Return the cursor of the last entry that journalctl lists with these arguments."""
        cursors = []

        async def take(entry: Entry) -> bool:
            cursors.append(entry.cursor)
            return False

        await journalctl.read(self._runner, ["--lines=1", *arguments], take, self.prepare_timeout)
        return cursors[-1] if cursors else None
