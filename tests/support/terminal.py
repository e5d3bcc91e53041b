"""Run pepectl on a real pseudo-terminal."""

from types import SimpleNamespace

import pexpect
import pyte

from tests.support.installation import BIN
from tests.support.polling import DEADLINE_SECONDS


def on_terminal(pepe, *args, columns=80, env=None):
    """Return the `raw` output, and the `lines` that a terminal would show."""
    child = pexpect.spawn(
        str(BIN / "pepectl"),
        list(args),
        cwd=pepe.work,
        env=pepe.env | {"TERM": "xterm"} | (env or {}),
        dimensions=(50, columns),
        encoding="utf-8",
        timeout=DEADLINE_SECONDS,
    )
    child.ptyproc.delayafterclose = 0.01
    try:
        raw = child.read()
    finally:
        child.close(force=True)
    screen = pyte.Screen(columns, 50)
    pyte.Stream(screen).feed(raw)
    return SimpleNamespace(
        raw=raw, lines=[line.rstrip() for line in screen.display if line.strip()]
    )
