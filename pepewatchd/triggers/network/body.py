"""Apply the rules to a body as it comes."""

import codecs

from pepewatchd.catalog.rules import STATE_RULES
from pepewatchd.catalog.wording import denies_a_page
from pepewatchd.triggers.base import Setup
from pepewatchd.triggers.matching.output import Output, compares
from pepewatchd.triggers.matching.values import output_for
from pepewatchd.watches.condition import Rules


def body_rules(rules: Rules) -> list[str]:
    return [name for name in rules.given() if name not in STATE_RULES]


def needs_the_page(setup: Setup) -> bool:
    """No outage can show that a page lacks something. To an alert, it is bad news all the same."""
    return denies_a_page(setup.settings, setup.rules.given()) and not setup.alert


class Body:
    """Applies the rules to a body as it is. Feed it, `finish` it, then read the answer."""

    def __init__(
        self, rules: Rules, kept_bytes: int, timeout: float, charset: str | None = None
    ) -> None:
        self.output = output_for(rules, kept_bytes, timeout)
        self._rules = rules
        self._codec = _codec(charset or "utf-8")
        self._decoder = self._codec.incrementaldecoder("replace")
        self._is_garbled = False
        # A whole body is compared before its charset is applied, as the stored digests were made.
        compares_whole = compares(rules) and not self.output.reads_whole
        self._as_sent = Output(Rules(changed=True), 0) if compares_whole else None

    @property
    def digest(self) -> str | None:
        return (self._as_sent or self.output).digest

    @property
    def error(self) -> str | None:
        rules = self._rules
        sought = "".join((*rules.contains, *rules.matches, *rules.fail_matches, rules.equals or ""))
        if self._is_garbled and not (sought.isascii() or self.output.found):
            return "the reply does not name its true charset; look for ASCII text"
        return self.output.error

    @property
    def note(self) -> str | None:
        return self.output.note

    async def feed(self, piece: bytes) -> bool:
        """Take the next piece, and say whether the answer is now known."""
        if self._as_sent:
            self._as_sent.feed(piece)
        text = self._decoder.decode(piece)
        self._is_garbled |= "\ufffd" in text
        if self._codec.name != "utf-8":  # In which the rules are written.
            piece = text.encode(errors="replace")
        return await self.output.feed_patiently(piece)

    async def finish(self, *, complete: bool) -> None:
        await self.output.finish_patiently(complete=complete)
        if self._as_sent:
            self._as_sent.finish()


def _codec(charset: str) -> codecs.CodecInfo:
    try:
        "text".encode(charset)  # Unlike a lookup, this refuses "zlib".
    except (LookupError, ValueError):
        charset = "utf-8"
    return codecs.lookup(charset)
