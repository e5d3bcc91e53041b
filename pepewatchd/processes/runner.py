"""Start commands, read their output and reap them.

posix_spawn and one SIGCHLD handler cost about two thirds of what asyncio's subprocesses do, and
do not wait for a grandchild to close the pipe.
"""

import asyncio
import os
import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pepewatchd import libc
from pepewatchd.processes import script
from pepewatchd.processes.environment import MARKER_VARIABLE
from pepewatchd.processes.script import Launch, Place
from pepewatchd.processes.sweep import Sweeper

# Once the wanted output is there, the rest of its line and the exit status are worth this wait.
_GRACE_SECONDS = 0.1
_READ_BYTES = 64 * 1024
_MOST_READS_AFTER_EXIT = 17  # A pipe holds at most 1 MiB; a leftover may go on refilling it.
_ENOUGH_DESCRIPTORS = 65536
_DRAINER = Launch(["/bin/sh", "-c", "read _ <&3; exec cat"], {b"PATH": b"/usr/bin:/bin"})

Reader = Callable[[bytes], bool]  # Takes output, and says whether it has seen enough.


@dataclass(frozen=True, slots=True)
class Ending:
    """With nothing set, the reader had seen enough."""

    status: int | None = None  # Negative for a signal.
    timed_out: bool = False
    start_error: str | None = None


class Runner:
    """The parent of every child of this process. `marker` is unique to the state directory."""

    def __init__(self, marker: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._marker = marker
        self._sweeper = Sweeper()
        self._children: dict[int, _Child] = {}
        self._null = os.open(os.devnull, os.O_RDWR)
        self._restore_limit = _raise_descriptor_limit()
        self._probe_setup = f"{self._restore_limit}{MARKER_VARIABLE}={marker}:$$;"
        self._ignored_signals = _ignored_signals()
        _hide_inherited_descriptors()
        with suppress(OSError):
            libc.adopt_orphans()
        self._loop.add_signal_handler(signal.SIGCHLD, self._reap)

    def kill_abandoned(self) -> int:
        return self._sweeper.kill_abandoned(self._marker)

    async def check(self, command: str, place: Place, reader: Reader, timeout: float) -> Ending:
        """Run a command for a check. However that ends, nothing is left of its session."""
        launch = script.launch(command, place, self._probe_setup)
        launch.variables[MARKER_VARIABLE.encode()] = self._marker.encode()
        try:
            child = self._start(launch, reader)
        except OSError as error:
            return Ending(start_error=f"cannot start {launch.arguments[0]}: {error.strerror}")
        started = self._loop.time()
        child.end_after(timeout, Ending(timed_out=True))
        try:
            return await child.ending
        finally:
            self._sweeper.kill_session(child.pid, self._loop.time() - started)
            child.close()

    async def act(
        self, command: str, place: Place, reader: Reader, variables: dict[str, str]
    ) -> Ending:
        """Run a command that nothing limits or kills, not even the end of the daemon."""
        launch = script.launch(command, place, self._restore_limit)
        launch.variables.update({name.encode(): text.encode() for name, text in variables.items()})
        try:
            child = self._start(launch, reader)
        except OSError as error:
            return Ending(start_error=f"cannot start {launch.arguments[0]}: {error.strerror}")
        lifeline = self._leave_drainer(child.pipe)
        try:
            return await child.ending
        finally:
            child.close()
            if lifeline is not None:
                os.close(lifeline)

    def _leave_drainer(self, pipe: int) -> int | None:
        """Start what reads the pipe once we stop, or the writer would die of SIGPIPE."""
        try:
            awaited, lifeline = os.pipe()
        except OSError:
            return None
        with suppress(OSError):
            self._spawn(_DRAINER, {0: pipe, 1: self._null, 2: self._null, 3: awaited})
        os.close(awaited)
        return lifeline

    def _start(self, launch: Launch, reader: Reader) -> "_Child":
        pipe, output = os.pipe()
        try:
            pid = self._spawn(launch, {0: self._null, 1: output, 2: output})
        except OSError:
            os.close(pipe)
            raise
        finally:
            os.close(output)
        child = self._children[pid] = _Child(self._loop, pid, pipe, reader)
        return child

    def _spawn(self, launch: Launch, descriptors: dict[int, int]) -> int:
        actions: list[Any] = [
            (os.POSIX_SPAWN_DUP2, ours, theirs) for theirs, ours in descriptors.items()
        ]
        return os.posix_spawn(
            launch.arguments[0],
            launch.arguments,
            launch.variables,
            file_actions=actions,
            setsid=True,
            setsigdef=self._ignored_signals,
            setsigmask=(),
        )

    def _reap(self) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if pid == 0:
                return
            if child := self._children.pop(pid, None):
                child.exited(os.waitstatus_to_exitcode(status))


class _Child:
    __slots__ = ("_loop", "_reader", "_reading", "_satisfied", "_timer", "ending", "pid", "pipe")

    def __init__(self, loop: asyncio.AbstractEventLoop, pid: int, pipe: int, reader: Reader):
        self.pid = pid
        self.pipe = pipe
        self.ending: asyncio.Future[Ending] = loop.create_future()
        self._loop = loop
        self._reader = reader
        self._timer: asyncio.TimerHandle | None = None
        self._satisfied = False
        self._reading = True
        loop.add_reader(pipe, self._read)

    def end_after(self, seconds: float, ending: Ending) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(seconds, self._end, ending)

    def exited(self, status: int) -> None:
        if self._reading and not self.ending.done():
            # Blocking otherwise, because a drainer shares the flag.
            os.set_blocking(self.pipe, False)
            with suppress(BlockingIOError):
                for _ in range(_MOST_READS_AFTER_EXIT):
                    if self._reading:
                        self._read()
            os.set_blocking(self.pipe, True)
        self._end(Ending(status))

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._stop_reading()
        os.close(self.pipe)

    def _read(self) -> None:
        data = os.read(self.pipe, _READ_BYTES)
        if not data:
            self._stop_reading()
        elif self._reader(data) and not self._satisfied:
            self._satisfied = True
            self.end_after(_GRACE_SECONDS, Ending())

    def _stop_reading(self) -> None:
        if self._reading:
            self._reading = False
            self._loop.remove_reader(self.pipe)

    def _end(self, ending: Ending) -> None:
        self._stop_reading()
        if not self.ending.done():
            self.ending.set_result(ending)


def _raise_descriptor_limit() -> str:
    """Make room for 1,024 clients. Return shell code that undoes it, for programs using select."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft >= min(hard, _ENOUGH_DESCRIPTORS):
        return ""
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _ENOUGH_DESCRIPTORS), hard))
    return f"ulimit -S -n {soft};"


def _ignored_signals() -> list[int]:
    """Ignoring survives an exec. Python ignores SIGPIPE, and `nohup` or `&` ignore more."""
    return [each for each in signal.valid_signals() if signal.getsignal(each) == signal.SIG_IGN]


def _hide_inherited_descriptors() -> None:
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor > 2:
            with suppress(OSError):
                os.set_inheritable(descriptor, False)
