"""Tables that fit the terminal. Into a pipe they go whole."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from unicodedata import category, east_asian_width

from pepectl.display import output
from pepewatchd.catalog.text import visible

Cell = str | tuple[str, str | None] | None  # Text, text with a style, or a blank.

_GAP = 2
_NARROWEST = 10


def print_table(
    headings: Sequence[str],
    rows: Sequence[Sequence[Cell]],
    *,
    shrink: Sequence[str],
    omit: str | None = None,
) -> None:
    """Print rows. When room is short, columns in `shrink` are cut, and then `omit` goes."""
    cells = [[_cell((heading, "bold")) for heading in headings]]
    cells += ([_cell(cell) for cell in row] for row in rows)
    widths = {
        heading: max(_width(row[index][0]) for row in cells)
        for index, heading in enumerate(headings)
    }
    if sys.stdout.isatty():
        if omit and not _fit(dict(widths), shrink, 2 * _NARROWEST):
            del widths[omit]
        _fit(widths, shrink, _NARROWEST)
    shown = [(index, widths[name]) for index, name in enumerate(headings) if name in widths]
    lines = ("".join(_padded(*row[index], width) for index, width in shown) for row in cells)
    output.write("\n".join(line.rstrip() for line in lines))


def _padded(text: str, style: str | None, width: int) -> str:
    text = cut(text, width)
    return output.paint(text, style) + " " * (width - _width(text) + _GAP)


def _cell(cell: Cell) -> tuple[str, str | None]:
    text, style = cell if isinstance(cell, tuple) else (cell, None)
    return visible(text) if text else "-", style


def terminal_columns(descriptor: int) -> int:
    columns = os.environ.get("COLUMNS", "")
    with suppress(OSError):
        return int(columns if columns.isdecimal() else os.get_terminal_size(descriptor)[0]) or 80
    return 80


def _fit(widths: dict[str, int], shrink: Sequence[str], narrowest: int) -> bool:
    """Narrow the widest of `shrink` until the table fits the terminal, and say whether it does."""
    room = terminal_columns(1)
    flexible = [name for name in shrink if name in widths]
    widths.update({name: min(widths[name], room) for name in flexible})
    while sum(widths.values()) + _GAP * (len(widths) - 1) > room:
        widest = max(flexible, key=widths.__getitem__)
        if widths[widest] <= narrowest:
            return False
        widths[widest] -= 1
    return True


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if category(each) in ("Mn", "Me", "Cf") else 2 if east_asian_width(each) in "WF" else 1
        for each in text
    )


def cut(text: str, width: int) -> str:
    if _width(text) <= width:
        return text
    text = text[: width - 1]
    while _width(text) > width - 1:
        text = text[:-1]
    return text + "…"
