"""Run programs on a real pseudo-terminal, and see the screen that their output makes."""

from contextlib import suppress
from types import SimpleNamespace

import pexpect
import pyte

from tests.support.installation import BIN
from tests.support.polling import DEADLINE_SECONDS, eventually


class Terminal:
    def __init__(self, pepe, program, *args, env=None, lines=50, columns=80):
        self.child = pexpect.spawn(
            str(program), list(args), cwd=pepe.work, dimensions=(lines, columns),
            env=pepe.env | {"TERM": "xterm"} | (env or {}),
        )  # fmt: skip
        self.screen = pyte.Screen(columns, lines)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        self._rows = []

    @property
    def rows(self):
        """Read what has come, and return the screen."""
        with suppress(pexpect.TIMEOUT, pexpect.EOF):
            while True:
                data = self.child.read_nonblocking(65536, 0)
                self.raw += data
                self._stream.feed(data)
        if self.screen.dirty:  # Drawing it costs more than all else in a poll.
            self._rows = [row.rstrip() for row in self.screen.display]
            self.screen.dirty.clear()
        return self._rows

    @property
    def text(self):
        return "\n".join(self.rows).rstrip()

    def type(self, keys):
        self.child.send(keys)

    def until(self, test, what):
        try:
            return eventually(test, what)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.text}\n{self.raw[-1500:]}") from None

    def close(self):
        self.child.kill(9)
        self.child.ptyproc.delayafterclose = 0.01
        self.child.close(force=True)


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
