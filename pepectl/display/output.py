"""Data to stdout, notices to stderr, and no control character of anyone else's to either."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from pepewatchd.catalog.presenter import moments, results
from pepewatchd.catalog.text import visible
from pepewatchd.protocol.views import CheckView

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}

_quiet = False


def wants_colour() -> bool:
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def paint(text: str, style: str | None, stream: TextIO | None = None) -> str:
    """Colour text that is already visible."""
    if not (style and (stream or sys.stdout).isatty() and wants_colour()):
        return text
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m"


def write(text: str) -> None:
    """Print lines that are already visible, and return once they have left this process."""
    sys.stdout.write(text + "\n")
    sys.stdout.flush()


def say(text: str) -> None:
    write(visible(text, keep_lines=True))


@contextmanager
def quietly() -> Iterator[None]:
    """Leave out every notice but errors, which are red."""
    global _quiet
    _quiet = True
    try:
        yield
    finally:
        _quiet = False


def notice(text: str, style: str | None = None) -> None:
    """Print to stderr. A failure to do so must not turn what was done into a failure."""
    if _quiet and style != "red":
        return
    try:
        sys.stderr.write(paint(visible(text, keep_lines=True), style, sys.stderr) + "\n")
        sys.stderr.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Python flushes once more at exit.


def print_json(value: Any, *, one_line: bool = False) -> None:
    import json

    indent = 2 if sys.stdout.isatty() and not one_line else None
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    # JSON leaves DEL, C1 controls and direction marks raw, and a terminal obeys some of them.
    is_safe = "utf" in sys.stdout.encoding.lower() and text.replace("\n", "").isprintable()
    write(text if is_safe else json.dumps(value, indent=indent))


def print_fields(fields: list[tuple[str, str | None]]) -> None:
    """Print `Name: value` lines as systemctl does, leaving out those without a value."""
    present = [(name, value) for name, value in fields if value]
    width = max(len(name) for name, _ in present)
    for name, value in present:
        lines = visible(value, keep_lines=True).replace("\n", "\n" + " " * (width + 2))
        write(f"{paint(name.rjust(width) + ':', 'dim')} {lines}")


def print_check(check: CheckView) -> None:
    text, style = results.of_check(check)
    write(paint(visible(text), style))
    if len(parts := check.get("parts", [])) > 1:
        say("\n".join(results.of_parts(parts, time.time())))
    if check["output"]:
        say(check["output"])


def moment(timestamp: str | None) -> str | None:
    """Return the local time, and how far off it is."""
    return timestamp and moments.in_full(timestamp, time.time())
