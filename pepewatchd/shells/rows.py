"""Put text above the cursor's row, and leave that row and the cursor as they were.

Whatever is drawing there, a line editor or a progress bar, need not know that it happened.
"""

from collections.abc import Iterator
from unicodedata import category, east_asian_width

_DOWN_SCROLLING = "\x1bD"
_SAVE_CURSOR, _RESTORE_CURSOR = "\x1b7", "\x1b8"
_PLAIN = "\x1b[m"
_EMOJI_STYLE = "\ufe0f"


def insertion(text: str, columns: int, lines: int) -> str:
    """`text` has no control characters but newlines and tabs."""
    pieces = []
    for line in text.expandtabs().split("\n"):
        rows = list(_wrapped(line, columns))
        # The terminal wraps each batch itself, so that a long URL can still be copied whole.
        most = max(lines // 2, 1)
        for first in range(0, len(rows), most):
            batch = rows[first : first + most]
            count = len(batch)
            pieces.append(
                f"{_DOWN_SCROLLING * count}\x1b[{count}A{_SAVE_CURSOR}{_PLAIN}\x1b[{count}L\r"
                f"{''.join(batch)}{_RESTORE_CURSOR}\x1b[{count}B"
            )
    return "".join(pieces)


def _wrapped(line: str, columns: int) -> Iterator[str]:
    start = used = 0
    for index, character in enumerate(line):
        width = _width(character)
        if used + width > columns:
            yield line[start:index]
            start, used = index, 0
        used += width
    yield line[start:]


def _width(character: str) -> int:
    """Where terminals differ this errs on the wide side, which costs at most a blank row."""
    if character.isascii() or character == _EMOJI_STYLE:
        return 1
    if category(character) in ("Mn", "Me"):
        return 0
    return 2 if east_asian_width(character) in "WF" else 1
