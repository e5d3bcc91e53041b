"""Find the lines that a watch wants, a block at a time: a loop over lines is too slow."""

import codecs
import re
from dataclasses import dataclass, field, replace

from pepewatchd.catalog.credentials import Source
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import OUTPUT_KEPT_BYTES
from pepewatchd.triggers.matching.output import as_text, with_newlines, without_colour
from pepewatchd.triggers.matching.patterns import Search, searches
from pepewatchd.watches.condition import Rules

# Stands beside a part of a line, where RE2 sees it and so lets neither ^ nor $ match.
_MORE = b"x"
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE)


@dataclass(frozen=True, slots=True)
class Hit:
    line: str
    failed: bool
    source: str | None = None  # Which log it is in, where there are several.
    whole: Source = field(default=Source(b""), compare=False)  # What `line` was cut from.


class Block:
    """Lines as the rules see them. Without a line ending at its end, its last is unfinished."""

    def __init__(self, data: bytes, *, starts_line: bool = True, old_bytes: int = 0) -> None:
        # Its halves, if it is a line that was half written when the watch was added.
        self.halves: tuple[Block, Block] | None = None
        if old_bytes:
            old = Block(data[:old_bytes] + b"\n", starts_line=starts_line)
            self.halves = old, Block(data[old_bytes:], starts_line=False)
        for mark in _BYTE_ORDER_MARKS:
            data = data.removeprefix(mark)
        if b"\0" in data:  # Left by a writer that kept its offset through a truncation.
            data = data.replace(b"\0", b"")
        data = with_newlines(without_colour(data))
        whole = data.endswith(b"\n")
        if data and not (starts_line and whole):
            data = (b"" if starts_line else _MORE) + data + (b"" if whole else _MORE)
        self.text, self.start = data, int(not starts_line)


class LineRule:
    def __init__(self, rules: Rules, *, counts: bool = False) -> None:
        """Raises a Refusal."""
        self.counts = counts and not rules.stale
        self.reads_on = bool(rules.stale) or counts  # Then a wanted line ends nothing.
        if not (rules.contains or rules.matches) and (rules.stale or not rules.fail_matches):
            rules = replace(rules, matches=("^",))  # Any line.
        self._wanted, self._failures = searches(rules, within_a_line=True)

    def first(self, block: Block) -> Hit | None:
        hit = self._first(block)
        # A line that was half written at the add counts, unless it owes its match to that half.
        if hit and block.halves and self._first(block.halves[0]):
            return self._first(block.halves[1])
        return hit

    def count(self, block: Block) -> tuple[int, Hit | None]:
        """Return the number of wanted lines, and the first failure or else the last of them."""
        if not (hit := self.first(block)) or block.halves:
            return int(bool(hit and not hit.failed)), hit
        text, start, end = block.text, block.start, len(block.text) - 1
        count = last = 0
        while start <= end and (at := _first_passing(self._wanted, text, start, end)) is not None:
            count, last = count + 1, start
            start = _line_at(text, at, start, end)[1] + 1
        return count, hit if hit.failed else self._first(block, last)

    def _first(self, block: Block, start: int = 0) -> Hit | None:
        text, start, end = block.text, start or block.start, len(block.text) - 1
        if not text:
            return None
        wanted = _first_passing(self._wanted, text, start, end)
        if wanted is not None and not self.reads_on:  # A failure counts up to this line, and in it.
            end = _line_at(text, wanted, start, end)[1]
        found = (each.find(text, start, end) for each in self._failures)
        failure = min((each for each in found if each >= 0), default=None)
        position = wanted if failure is None else failure
        if position is None:
            return None
        left, right = _line_at(text, position, start, end)
        line, begins, is_ended = text[left:right], left, text[right : right + 1] == b"\n"
        if right - left > OUTPUT_KEPT_BYTES:
            left = max(left, min(position - OUTPUT_KEPT_BYTES // 2, right - OUTPUT_KEPT_BYTES))
            right = left + OUTPUT_KEPT_BYTES
        whole = Source(line, left - begins, right - begins, is_ended)
        return Hit(as_text(whole.text), failure is not None, whole=whole)


def check_line_rules(rules: Rules, flag: str) -> None:
    """Refuse rules that no line of that trigger could pass."""
    if re.search(r"[\n\r]", "".join((*rules.contains, *rules.matches, *rules.fail_matches))):
        raise Refusal(
            "invalid",
            f"{flag} looks at one line at a time, so a newline never matches. Take it out.",
        )
    LineRule(rules)


def _first_passing(wanted: list[Search], block: bytes, start: int, end: int) -> int | None:
    """Return a position in the first line that every search finds something in."""
    agreed = turn = 0
    while wanted:
        position = wanted[turn % len(wanted)].find(block, start, end)
        if position < 0:
            break
        line_start = _line_at(block, position, start, end)[0]
        agreed = agreed + 1 if line_start == start else 1
        if agreed == len(wanted):
            return position
        start, turn = line_start, turn + 1
    return None


def _line_at(block: bytes, position: int, start: int, end: int) -> tuple[int, int]:
    right = block.find(b"\n", position, end)
    return max(block.rfind(b"\n", start, position) + 1, start), end if right < 0 else right
