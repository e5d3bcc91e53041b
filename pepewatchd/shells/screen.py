"""A shell's terminal: what is going on in it, and how to get a message onto it now."""

import asyncio
import os
import signal
import stat
import termios
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from unicodedata import category, east_asian_width

from pepewatchd.linux.process import Identity, read_stat

_SHELLS = (b"bash", b"zsh", b"fish")
_TERMINAL_DESCRIPTORS = (0, 2, 1, 10, 255)  # zsh and bash keep copies at the last two.
_STALL_SECONDS = 2
_STALL_POLL_SECONDS = 0.02
_LOCAL_MODES = 3  # Their place in what tcgetattr returns.
_DOWN_SCROLLING = "\x1bD"
_SAVE_CURSOR, _RESTORE_CURSOR = "\x1b7", "\x1b8"
_PLAIN = "\x1b[m"
_EMOJI_STYLE = "\ufe0f"


@dataclass(slots=True)
class Screen:
    shell: Identity
    descriptor: int | None = None  # None after `su`, which leaves the terminal with its owner.
    dumb: bool = False
    # Makes the shell print the message itself. Both signals are ignored by default, so they do
    # no harm to a program that the shell has just become with `exec`.
    nudge: signal.Signals | None = None
    taken: bool = False  # By a program that draws for itself, such as an editor, tmux or ssh.

    @classmethod
    def of(cls, shell: Identity) -> "Screen":
        """Look at the process as it is now. This may block."""
        screen = cls(shell)
        try:
            screen._look()
        except (OSError, termios.error, IndexError):
            screen.close()
        return screen

    def signal(self) -> None:
        if self.nudge and self.shell.is_running():
            with suppress(OSError):
                os.kill(self.shell.pid, self.nudge)

    async def show(self, text: str) -> bool:
        if self.descriptor is None:
            return False
        if self.dumb:
            return await self.write("\r\n{}\r\n".format(text.replace("\n", "\r\n")))
        try:
            columns, lines = os.get_terminal_size(self.descriptor)
        except OSError:
            return False
        return await self.write(_insertion(text, columns or 80, lines or 24))

    async def write(self, text: str) -> bool:
        """Give up on a terminal that is hung up, or stalled by Ctrl-S or a dead connection."""
        data, loop = text.encode(), asyncio.get_running_loop()
        deadline = loop.time() + _STALL_SECONDS
        while data and self.descriptor is not None and loop.time() < deadline:
            try:
                data = data[os.write(self.descriptor, data) :]
            except BlockingIOError:
                await asyncio.sleep(_STALL_POLL_SECONDS)
            except OSError:
                break
        return not data

    def close(self) -> None:
        if self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None

    def _look(self) -> None:
        status = read_stat(self.shell.pid)
        if not (status and status.terminal):
            return
        self._open(status.terminal)
        # Checked after the open: a hang-up takes the terminal from the shell before anyone else
        # can be given its number, and from then on our descriptor refuses to write.
        later = read_stat(self.shell.pid)
        if not (later and later.terminal == status.terminal and self.shell.is_running()):
            self.close()
            return
        is_shell = any(shell in status.name for shell in _SHELLS)
        in_front = is_shell and status.group == status.foreground_group
        # Unlike readline, the line editors of zsh and fish can be asked to draw themselves again.
        redraws = b"bash" not in status.name and bool(
            status.caught_signals >> (signal.SIGURG - 1) & 1
        )
        if self.descriptor is None:
            if in_front:
                self.nudge = signal.SIGURG if redraws else signal.SIGWINCH
            return
        raw = not termios.tcgetattr(self.descriptor)[_LOCAL_MODES] & termios.ICANON
        self.taken = raw and not in_front
        self.nudge = signal.SIGURG if raw and in_front and redraws else None
        with suppress(OSError), open(f"/proc/{self.shell.pid}/environ", "rb") as file:
            self.dumb = b"TERM=dumb" in file.read().split(b"\0")

    def _open(self, terminal: int) -> None:
        """Go through the shell's own descriptors: a device's name may be someone else's by now."""
        for number in _TERMINAL_DESCRIPTORS:
            path = f"/proc/{self.shell.pid}/fd/{number}"
            with suppress(OSError):
                if _is_device(os.stat(path), terminal):
                    self.descriptor = os.open(path, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
                    if _is_device(os.fstat(self.descriptor), terminal):
                        return
                    self.close()


def _is_device(status: os.stat_result, device: int) -> bool:
    return stat.S_ISCHR(status.st_mode) and status.st_rdev == device


def _insertion(text: str, columns: int, lines: int) -> str:
    """Return what puts text above the cursor's row, and leaves that row and the cursor alone.

    Whatever is drawing there, a line editor or a progress bar, need not know that it happened.
    `text` has no control characters but newlines and tabs.
    """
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
