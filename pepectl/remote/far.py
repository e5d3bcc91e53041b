"""The end of `pepectl -H` that ssh starts."""

import errno
import io
import os
import select
import signal
import sys
import threading
from typing import Any

from pepectl.remote.request import ON_STDIN, PING, START, Invocation

_takes_pings = False


def take_request(words: list[str]) -> list[str]:
    """Make the standard streams act like the near end's, and return the arguments to run."""
    global _takes_pings
    relayed = words == [ON_STDIN]  # Otherwise stdin is the user's, and nothing is acknowledged.
    if relayed:
        os.write(1, START)
    request = Invocation.decode(sys.stdin.readline() if relayed else "".join(words))
    terminals, _takes_pings = request.terminals, request.takes_pings
    if not _keeps_environment(request.args):
        os.environ.update({"COLUMNS": str(request.columns)} if any(terminals) else {})
        os.environ.update({} if request.colour else {"NO_COLOR": "1"})
    elif not request.colour:  # The watch would keep such variables.
        terminals = (False, False)
    if relayed:
        sys.stdout = _text(1, terminals[0], request.acknowledged)
        sys.stderr = _text(2, terminals[1], False)
        sys.stdin = io.TextIOWrapper(io.BytesIO(request.stdin.encode("latin-1")))
    if relayed or request.args[:1] == ["wait"]:
        threading.Thread(target=_end_with_connection, daemon=True).start()
    return request.args


def await_receipt() -> None:
    """Return once the near end has answered something that was sent after all our stderr."""
    if _takes_pings:
        sys.stdout.buffer.write(PING)
        sys.stdout.flush()


def _end_with_connection() -> None:
    """Without a terminal, sshd sends no hang-up, and an attach or a wait would stay for ever."""
    hang_up = select.poll()
    hang_up.register(1, 0)
    hang_up.poll()
    os.kill(os.getpid(), signal.SIGTERM)


def _keeps_environment(args: list[str]) -> bool:
    command = args[1:2] if args[:1] == ["watch"] else args[:1]
    return command in (["add"], ["edit"], ["again"], ["run"])


class _Stream(io.FileIO):
    def __init__(self, descriptor: int, is_terminal: bool, acknowledged: bool) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._is_terminal = is_terminal
        self._receipts = io.FileIO(0, closefd=False) if acknowledged else None
        self._sent = self._printed = 0

    def isatty(self) -> bool:
        return self._is_terminal

    def write(self, data: Any) -> int:
        """Return once the near end has counted these bytes among those that it has printed."""
        count = super().write(data)
        self._sent += count
        while self._receipts and self._printed < self._sent:
            if not (line := self._receipts.readline()):
                raise BrokenPipeError(errno.EPIPE, "The connection was lost")
            self._printed = int(line)
        return count


def _text(descriptor: int, is_terminal: bool, acknowledged: bool) -> io.TextIOWrapper:
    buffered = io.BufferedWriter(_Stream(descriptor, is_terminal, acknowledged))
    return io.TextIOWrapper(buffered, "utf-8", "backslashreplace", line_buffering=descriptor == 2)
