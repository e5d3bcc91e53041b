"""One running command: its output as it comes, and how it ended."""

import asyncio
import fcntl
import os
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from termios import FIONREAD

# Once the wanted output is there, the rest of its line and the exit status are worth this wait.
_GRACE_SECONDS = 0.1
_READ_BYTES = 64 * 1024

# Takes output, and says whether it has seen enough. The pipe rests until it has said so.
OutputHandler = Callable[[bytes], bool | Awaitable[bool]]


@dataclass(slots=True)
class Exit:
    """With nothing set, the reader had seen enough."""

    status: int | None = None  # Negative for a signal.
    timed_out: bool = False
    start_error: str | None = None
    errno: int | None = None  # Of a failed start.

    @property
    def exit_code(self) -> int | None:
        """Return the status, if the command came to its own end."""
        return None if self.status is None or self.status < 0 else self.status


class Child:
    """`readers` has one for each of its pipes. Without a timeout, only its exit ends it."""

    def __init__(self, pid: int, readers: dict[int, OutputHandler], timeout: float | None) -> None:
        self._loop = asyncio.get_running_loop()
        self.pid, self.started = pid, self._loop.time()
        self._readers = readers
        self._timeout = timeout
        self._ending: asyncio.Future[Exit] = self._loop.create_future()
        self._timer: asyncio.TimerHandle | None = None
        self._busy: dict[int, asyncio.Future[bool]] = {}  # By pipe, its reader's latest work.
        self._is_attended = self._is_satisfied = False

    def attend(self) -> None:
        """Begin to read the output and to count the time."""
        if not self._ending.done():
            self._is_attended = True
            for pipe in self._readers:
                self._loop.add_reader(pipe, self._read, pipe)
            if self._timeout is not None:
                self._end_at(self.started + self._timeout, Exit(timed_out=True))

    def end(self, ending: Exit) -> None:
        for pipe in self._readers if self._is_attended else ():
            self._loop.remove_reader(pipe)
        self._is_attended = False
        if not self._ending.done():
            self._ending.set_result(ending)

    async def wait(self) -> Exit:
        """After an exit, read what the pipes hold but no more: a leftover may keep them open."""
        ending = await self._ending
        for pipe, reader in self._readers.items() if ending.status is not None else ():
            if pipe in self._busy:
                await self._busy[pipe]
            size = int.from_bytes(fcntl.ioctl(pipe, FIONREAD, bytes(4)), sys.byteorder)
            if size and not isinstance(enough := reader(os.read(pipe, size)), bool):
                await enough
        return ending

    def close(self) -> None:
        self.end(Exit())
        if self._timer:
            self._timer.cancel()
        for work in self._busy.values():
            work.cancel()
        for pipe in self._readers:
            os.close(pipe)

    def _read(self, pipe: int) -> None:
        if not (data := os.read(pipe, _READ_BYTES)):
            self._loop.remove_reader(pipe)
        elif isinstance(enough := self._readers[pipe](data), bool):
            self._note(enough)
        else:
            self._loop.remove_reader(pipe)
            self._busy[pipe] = asyncio.ensure_future(enough)
            self._busy[pipe].add_done_callback(partial(self._read_on, pipe))

    def _read_on(self, pipe: int, enough: asyncio.Future[bool]) -> None:
        """If the reader has failed the pipe stays unread, so that no answer rests on a part."""
        if self._is_attended:
            self._note(enough.result())
            self._loop.add_reader(pipe, self._read, pipe)

    def _note(self, enough: bool) -> None:
        if enough and not self._is_satisfied and self._timeout is not None:
            self._is_satisfied = True
            self._end_at(self._loop.time() + _GRACE_SECONDS, Exit())

    def _end_at(self, when: float, ending: Exit) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_at(when, self.end, ending)
