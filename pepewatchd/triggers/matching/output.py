"""Search a stream of output in bounded memory, and keep its tail."""

import re
from collections.abc import Callable
from functools import partial

from pepewatchd import threads
from pepewatchd.catalog.credentials import MARGIN_BYTES, Source
from pepewatchd.protocol.limits import KIB, OUTPUT_KEPT_BYTES
from pepewatchd.triggers.matching.patterns import Search, searches
from pepewatchd.watches.condition import NO_RULES, Rules

BOM = b"\xef\xbb\xbf"

_LONGEST_MATCH = 64 * KIB
_COLOUR = re.compile(rb"\x1b(?:\[[0-9;:]{0,64}[mK]|\(B)")
_UNFINISHED = re.compile(rb"(?:\x1b(?:\[[0-9;:]{0,64}|\()?|\r)\Z")


def without_colour(data: bytes) -> bytes:
    return _COLOUR.sub(b"", data) if b"\x1b" in data else data


def with_newlines(data: bytes) -> bytes:
    """Return it with each CRLF and each bare CR as a newline."""
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def compares(rules: Rules) -> bool:
    """Say whether the rules ask for a digest of the output."""
    return rules.changed or rules.stale is not None


def as_text(tail: bytes, limit: int = OUTPUT_KEPT_BYTES) -> str:
    """Return the end of some output, as at most `limit` bytes of UTF-8."""
    text = tail[-limit - 3 :].decode(errors="replace").rstrip("\r\n")
    return text.encode()[-limit:].decode(errors="ignore")


class Output:
    """Feed it, `finish` it, then read the answer. `values.output_for` makes one for any rules.

    If it `searches`, `found` says whether those rules all hold. `digest` is for --changed and
    --stale, and `failed` for --fail-matches. With an `error`, the rules could give no answer.
    """

    reads_whole = False  # Whether it answers only once it has all of the output.
    value: float | None = None
    error: str | None = None
    not_yet: bool = False  # Neither true nor false, and `note` says why.
    is_null: bool = False  # That is why.
    note: str | None = None
    _is_complete = False
    sieve: Callable[[bytes, bool], bytes] | None = None  # Takes out what is not to be searched.

    def __init__(self, rules: Rules = NO_RULES, keep_bytes: int = OUTPUT_KEPT_BYTES) -> None:
        self._wanted: dict[int, Search] = {}  # Those that are still missing.
        self._failures: list[Search] = []
        self.is_slow = False
        if rules.contains or rules.matches or rules.fail_matches:
            wanted, self._failures = searches(rules)
            self._wanted = dict(enumerate(wanted))
            self.is_slow = any(each.is_slow for each in (*wanted, *self._failures))
        self._hash = None
        if compares(rules):
            from hashlib import blake2b

            self._hash = blake2b(digest_size=16)
        self._keep_bytes = keep_bytes
        self.size = 0
        self._tail = self._held_back = self._searched = b""
        self.searches = bool(self._wanted)
        self.found = self.failed = False

    async def feed_patiently(self, data: bytes) -> bool:
        """`feed`, in a thread if the pattern is large enough to hold up the loop."""
        if self.is_slow:
            return await threads.in_turn(self, partial(self.feed, data))
        return self.feed(data)

    async def finish_patiently(self, *, complete: bool = True) -> None:
        if self.is_slow:
            await threads.in_turn(self, partial(self.finish, complete=complete))
        else:
            self.finish(complete=complete)

    def feed(self, data: bytes) -> bool:
        """Take the next piece, and say whether the answer is now known."""
        data, self._held_back = self._held_back + data, b""
        if unfinished := _UNFINISHED.search(data, max(len(data) - 70, 0)):
            data, self._held_back = data[: unfinished.start()], unfinished[0]
        elif not self.size and data in (BOM[:1], BOM[:2]):
            data, self._held_back = b"", data
        self._take(without_colour(data), last=False)
        return self.found or self.failed

    def finish(self, *, complete: bool = True) -> None:
        """Output that was cut short has no last line for `$` to match the end of."""
        if self._held_back or self._wanted or self._failures:
            self._take(self._held_back, last=complete)
        self._held_back, self._is_complete = b"", complete

    def found_with(self, other: "Output") -> bool:
        """Say whether each wanted text is here or in another stream, under the same rules."""
        is_stream = self.searches and other.searches and not self.reads_whole
        return is_stream and self._wanted.keys().isdisjoint(other._wanted)

    def text_with(self, other: "Output") -> str:
        if not other._tail:
            return self.text
        return as_text("\n".join(filter(None, (self.text, other.text))).encode(), self._keep_bytes)

    def digest_with(self, other: "Output") -> str | None:
        if not (self._hash and other._hash and other.size):
            return self.digest
        both = self._hash.copy()
        both.update(other._hash.digest())
        return both.hexdigest()

    @property
    def text(self) -> str:
        return as_text(self._tail, self._keep_bytes) if self._tail else ""

    @property
    def source(self) -> Source:
        """Return what `text` was cut from."""
        return Source(self._tail, -self._keep_bytes - 8, complete=self._is_complete)

    @property
    def digest(self) -> str | None:
        return self._hash.hexdigest() if self._hash else None

    def _take(self, data: bytes, *, last: bool) -> None:
        is_first = not self.size
        self.size += len(data)
        if self._hash:
            self._hash.update(data)
        if is_first:
            data = data.removeprefix(BOM)
        self._tail = (self._tail + data)[-self._keep_bytes - MARGIN_BYTES :]
        if self._wanted or self._failures:
            self._search(self.sieve(data, last) if self.sieve else data, last=last)

    def _search(self, data: bytes, *, last: bool) -> None:
        # Once the window is cut, its first byte only tells `^` what went before.
        start = int(len(self._searched) > _LONGEST_MATCH)
        window = self._searched + with_newlines(data)
        self._searched = window[-_LONGEST_MATCH - 1 :]
        # `ok$` must not match "ok" when "ay" is still to come, so it sees whole lines only.
        lines_end = len(window) if last and not window.endswith(b"\n") else window.rfind(b"\n")
        if lines_end < start and len(window) > _LONGEST_MATCH:
            lines_end = len(window) - 1  # An endless line: RE2 looks at the byte after the end.

        def finds(search: Search) -> bool:
            return search.find(window, start, lines_end if search.looks_ahead else len(window)) >= 0

        self.failed = self.failed or any(map(finds, self._failures))
        if self._wanted:
            self._wanted = {key: each for key, each in self._wanted.items() if not finds(each)}
            self.found = not self._wanted
