"""Users' texts and regular expressions. RE2 takes linear time, so none can hang the daemon."""

import os
import re
from functools import lru_cache, partial
from typing import Any

from pepewatchd.protocol.errors import Refusal
from pepewatchd.watches.condition import Rules

# RE2's worst case is text times pattern size. Up to this size a search takes some milliseconds.
_LARGEST_QUICK_PATTERN = 64
_LOOKS_AHEAD = re.compile(r"\$|\\[bBz]")
_LETTER = re.compile(
    r"""(?sx) \\Q .*? (?: \\E | \Z ) | \\. | \(\?P?<\w+>  # Left alone, as is a class:
    | \[ \^?+ \]?+ (?: \[:\^?\w+:\] | \\. | [^\]] )*+ \]?
    | ( \w [\u0300-\u036f\u1160-\u11ff\u3099\u309a]{0,8} )  # With the marks that compose with it.
    """
)


class Search:
    """For one text or pattern, in bytes."""

    def __init__(
        self, text: str, *, ignore_case: bool, within_a_line: bool, literal: bool = False
    ) -> None:
        self._needle, self._regex = os.fsencode(text), None
        if not literal or ignore_case or _however_composed(re.escape(text)) != re.escape(text):
            self._regex = compile_pattern(
                text, within_a_line=within_a_line, ignore_case=ignore_case, literal=literal
            )
        self.is_slow = bool(self._regex and self._regex.programsize > _LARGEST_QUICK_PATTERN)
        self.looks_ahead = not literal and bool(_LOOKS_AHEAD.search(text))

    def find(self, data: bytes, start: int, end: int) -> int:
        """Return the position of the first match in that range, or -1."""
        if self._regex is None:
            return data.find(self._needle, start, end)
        found = self._regex.search(data, start, end) if start <= end else None
        return int(found.start()) if found else -1


def searches(rules: Rules, *, within_a_line: bool = False) -> tuple[list[Search], list[Search]]:
    """Return those for what is wanted, and those for --fail-matches. Raises a Refusal."""
    search = partial(Search, ignore_case=rules.ignore_case, within_a_line=within_a_line)
    texts = (re.sub(r"\r\n?", "\n", each) for each in rules.contains)  # As in the output.
    wanted = [*(search(each, literal=True) for each in texts), *map(search, rules.matches)]
    return wanted, [*map(search, rules.fail_matches)]


def is_slow(rules: Rules) -> bool:
    """Say whether a search is large enough to hold up the loop."""
    return any(each.is_slow for group in searches(rules) for each in group)


@lru_cache(maxsize=64)
def compile_pattern(
    pattern: str,
    *,
    within_a_line: bool = False,
    ignore_case: bool = False,
    literal: bool = False,
    capture: bool = False,
) -> Any:
    """Return an RE2 pattern for bytes, in which ^ and $ work per line."""
    import re2

    options = re2.Options()
    options.log_errors = False
    options.never_capture = not capture
    options.case_sensitive = not ignore_case
    options.never_nl = within_a_line
    pattern = _however_composed(re.escape(pattern) if literal else pattern)
    try:
        return re2.compile(b"(?m)" + os.fsencode(pattern), options)
    except re2.error as error:
        reason = error.args[0]
        reason = reason.decode(errors="replace") if isinstance(reason, bytes) else str(reason)
        raise Refusal(
            "invalid",
            f"The regular expression is not valid: {reason.replace('(?m)', '')[:200]}. "
            "The syntax is RE2's, without look-around or back-references; "
            "for plain text use --contains.",
        ) from None


def _however_composed(pattern: str) -> str:
    """Let each accented letter match as one character, and as a letter with its marks."""
    if pattern.isascii():
        return pattern
    from unicodedata import normalize

    def spellings(found: re.Match[str]) -> str:
        letter = found[1] or ""
        forms = sorted({letter, normalize("NFC", letter), normalize("NFD", letter)})
        return f"(?:{'|'.join(forms)})" if len(forms) > 1 else found[0]

    return _LETTER.sub(spellings, pattern)
