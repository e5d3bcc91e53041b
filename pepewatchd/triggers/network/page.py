"""Apply the rules to an HTML page, and notice when its text cannot answer them."""

import codecs
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from w3lib.encoding import html_encoding, http_content_type_encoding

from pepewatchd import threads
from pepewatchd.http.bodies import UnreadableBody
from pepewatchd.protocol.limits import KIB
from pepewatchd.triggers.matching.output import Output
from pepewatchd.triggers.matching.values import output_for
from pepewatchd.triggers.network.body import Body
from pepewatchd.triggers.network.visible import VisibleText, plainly
from pepewatchd.watches.condition import Rules

_HEAD_BYTES = 64 * KIB  # These tell the charset, and whether there are tags.
_TAG = re.compile(r"<!|</?[A-Za-z][^<>]*>")
_UNDECODED = re.compile(r"\\x[89a-f][0-9a-f]")
_USE_RAW = "--raw reads the source"


class Page(Body):
    """A `text/html` reply. The rules read its source if that is asked for, or if it has no tags."""

    def __init__(
        self, rules: Rules, kept_bytes: int, timeout: float, content_type: str, *, raw: bool
    ) -> None:
        super().__init__(rules, kept_bytes, timeout)
        self._kept_bytes, self._timeout = kept_bytes, timeout
        self._content_type, self._raw = content_type, raw
        self._head = b""
        self._decode: Callable[[bytes, bool], str] | None = None  # Set once the head is read.
        self._parser: VisibleText | None = None
        self._in_source, self._in_text = _search_for(rules), _search_for(_plain(rules))
        self._problem: str | None = None

    @property
    def digest(self) -> str | None:
        return self.output.digest

    @property
    def error(self) -> str | None:
        if self._problem or self.output.failed:
            return self._problem
        if self._parser and not self.output.size:
            return f"the page shows no text, unless by a script; {_USE_RAW}"
        if self._only_in_source and (self._rules.negate or self.output.error):
            return self.note
        return super().error

    @property
    def note(self) -> str | None:
        if self._only_in_source:
            return f"the text is only in the page's source; {_USE_RAW}"
        return self.output.note

    async def feed(self, piece: bytes) -> bool:
        if self._decode:
            return await self._take(self._decode(piece, False))
        self._head += piece
        if len(self._head) < _HEAD_BYTES and not await self._head_is_enough(piece):
            return False
        return await self._take(self._read_head())

    async def finish(self, *, complete: bool) -> None:
        try:
            rest = "" if self._decode else self._read_head()
            if complete and self._decode:
                rest += self._decode(b"", True)
            await self._take(rest, last=complete)
        except UnreadableBody as error:
            self._problem = str(error)
        for each in (self.output, self._in_source, self._in_text):
            await each.finish_patiently(complete=complete)

    @property
    def _only_in_source(self) -> bool:
        return bool(self._parser) and self._in_source.found and not self._in_text.found

    async def _head_is_enough(self, piece: bytes) -> bool:
        """A reply that trickles, such as a job's progress, should not have to fill the head."""
        if b"<" not in self._head:
            return not self.output.reads_whole and await self._in_source.feed_patiently(piece)
        is_declared = bool(http_content_type_encoding(self._content_type))
        return is_declared and bool(_TAG.search(piece.decode("latin-1")))

    def _read_head(self) -> str:
        try:
            charset = html_encoding(self._content_type, self._head)
            # Unlike U+FFFD, an escape lets --changed tell one bad byte from another.
            self._decode = codecs.getincrementaldecoder(charset)("backslashreplace").decode
        except LookupError:
            raise UnreadableBody("the page is in a charset that browsers do not read") from None
        source = self._decode(self._head, False)
        if not self._raw and _TAG.search(source, 0, _HEAD_BYTES):
            self._parser = VisibleText()
            self._in_source = _search_for(self._rules)
            self.output = output_for(_plain(self._rules), self._kept_bytes, self._timeout)
        return source

    async def _take(self, source: str, *, last: bool = False) -> bool:
        text = await self._parse(self._parser, source, last) if self._parser else source
        self._is_garbled = self._is_garbled or bool(_UNDECODED.search(text))
        if self._parser and self._in_source.searches:
            await self._in_source.feed_patiently(source.encode())
            await self._in_text.feed_patiently(text.encode())
        return await self.output.feed_patiently(text.encode())

    async def _parse(self, parser: VisibleText, source: str, last: bool) -> str:
        """All pages take turns in one thread: more would only crowd out the loop."""
        try:
            return await threads.in_turn(Page, partial(parser.take, source, last=last))
        except ValueError as error:
            raise UnreadableBody(f"the page cannot be read: {error}; {_USE_RAW}") from None


def _plain(rules: Rules) -> Rules:
    """Text that was copied from a browser may have a no-break space, or a tab between cells."""
    return replace(
        rules,
        contains=tuple(plainly(each) or each for each in rules.contains),
        matches=tuple(map(plainly, rules.matches)),
        fail_matches=tuple(map(plainly, rules.fail_matches)),
        equals=rules.equals and plainly(rules.equals),
    )


def _search_for(rules: Rules) -> Output:
    """Return a search for the wanted text alone, whatever the other rules then make of it."""
    markup = (rules.equals,) if rules.equals and "<" in rules.equals else ()
    return Output(Rules((*rules.contains, *markup), rules.matches, ignore_case=rules.ignore_case))
