"""Start commands, read their output and reap them.

posix_spawn and one SIGCHLD handler cost about two thirds of what asyncio's subprocesses do, and
do not wait for a grandchild to close the pipe.
"""

import asyncio
import os
import resource
import signal
from contextlib import ExitStack, suppress

from pepewatchd.linux import libc
from pepewatchd.processes import script
from pepewatchd.processes.child import Child, Exit, OutputHandler
from pepewatchd.processes.environment import MARKER_VARIABLE, unpack
from pepewatchd.processes.script import Place
from pepewatchd.processes.spawn import Launch, inheritable_descriptors, spawn
from pepewatchd.processes.sweep import Sweeper

# Most probes are over by now, and never need a timer or a place in the loop's selector, which
# cost about 0.1 ms a check.
_UNATTENDED_SECONDS = 0.05
_ENOUGH_DESCRIPTORS = 65536
_DRAINER = Launch(("/bin/sh", "-c", "read _ <&3; exec cat"), b"", b"PATH=/usr/bin:/bin")


class Runner:
    """The parent of every child of this process. `marker` is unique to the state directory."""

    def __init__(self, marker: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._marker = marker
        self._marking = f"{MARKER_VARIABLE}={marker}\0".encode()
        self._sweeper = Sweeper()
        self._children: dict[int, Child] = {}
        self._unattended: list[Child] = []
        self._null = os.open(os.devnull, os.O_RDWR)
        self._restore_limit = _raise_descriptor_limit()
        self._probe_setup = f"{self._restore_limit}{MARKER_VARIABLE}={marker}:$$;"
        for descriptor in inheritable_descriptors():
            os.set_inheritable(descriptor, False)
        libc.adopt_orphans()
        self._loop.add_signal_handler(signal.SIGCHLD, self._reap)

    def kill_abandoned(self) -> int:
        return self._sweeper.kill_abandoned(self._marker)

    async def check(
        self,
        command: str,
        place: Place,
        reader: OutputHandler,
        timeout: float,
        errors: OutputHandler | None = None,
    ) -> Exit:
        """Run a command for a check. However that ends, nothing is left of its session.

        Stderr goes to `errors` if that is given.
        """
        launch = script.launch(command, place, self._probe_setup, self._marking)
        try:
            child = self._start(launch, os.pipe(), reader, errors, timeout)
        except OSError as error:
            return _not_started(launch, error)
        try:
            return await child.wait()
        finally:
            self._sweeper.kill_session(child.pid, self._loop.time() - child.started)
            child.close()

    async def act(
        self, command: str, place: Place, reader: OutputHandler, variables: dict[str, str]
    ) -> Exit:
        """Run a command that nothing limits or kills, not even the end of the daemon."""
        added = {name.encode(): text.encode() for name, text in variables.items()}
        merged = b"".join(b"%s=%s\0" % each for each in (unpack(place.environment) | added).items())
        launch = script.launch(command, place._replace(environment=merged), self._restore_limit)
        with ExitStack() as cleanup:
            try:
                ends = os.pipe()
                self._leave_drainer(ends[0], cleanup)  # First, as we may be killed at any moment.
                child = self._start(launch, ends, reader)
            except OSError as error:
                return _not_started(launch, error)
            cleanup.callback(child.close)
            return await child.wait()

    def _leave_drainer(self, pipe: int, cleanup: ExitStack) -> None:
        """Start what reads the pipe once we stop, or the writer would die of SIGPIPE."""
        with suppress(OSError):
            awaited, lifeline = os.pipe()
            cleanup.callback(os.close, lifeline)
            with open(awaited, "rb"):
                spawn(_DRAINER, pipe, self._null, self._null, awaited)

    def _start(
        self,
        launch: Launch,
        ends: tuple[int, int],
        reader: OutputHandler,
        errors: OutputHandler | None = None,
        timeout: float | None = None,
    ) -> Child:
        pipe, stdout = ends
        readers, stderr = {pipe: reader}, stdout
        try:
            if errors:
                pipe, stderr = os.pipe()
                readers[pipe] = errors
            pid = spawn(launch, self._null, stdout, stderr)
        except OSError:
            for pipe in readers:
                os.close(pipe)
            raise
        finally:
            for end in {stdout, stderr}:
                os.close(end)
        child = self._children[pid] = Child(pid, readers, timeout)
        if not self._unattended:
            self._loop.call_later(_UNATTENDED_SECONDS, self._attend)
        self._unattended.append(child)
        return child

    def _attend(self) -> None:
        while self._unattended:
            self._unattended.pop().attend()

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if child := self._children.pop(ended[0], None):
                    child.end(Exit(os.waitstatus_to_exitcode(ended[1])))


def _not_started(launch: Launch, error: OSError) -> Exit:
    reason = f"cannot start {launch.arguments[0]}: {error.strerror}"
    return Exit(start_error=reason, errno=error.errno)


def _raise_descriptor_limit() -> str:
    """Make room for 1,024 clients. Return shell code that undoes it, for programs using select."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft >= min(hard, _ENOUGH_DESCRIPTORS):
        return ""
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _ENOUGH_DESCRIPTORS), hard))
    return f"ulimit -S -n {soft};"
