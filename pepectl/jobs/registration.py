"""Put a job on disk before it starts, and leave its ending where the daemon looks."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import click

from pepectl import exits
from pepectl.client import Client, NotRunning, Refusal, Unreachable, Watch, umask
from pepectl.display import output
from pepectl.transport import wire
from pepectl.transport.connecting import connect, may_start
from pepewatchd import paths
from pepewatchd.catalog.credentials import SECRET_VARIABLES, secret_values
from pepewatchd.linux.files import sync_directory
from pepewatchd.linux.process import Identity
from pepewatchd.protocol import frames, jobs
from pepewatchd.protocol.jobs import Ending, JobFile

SHORTAGES = (OSError, MemoryError, ImportError)  # A library that cannot be mapped is the last.

_GREETING_SECONDS = 5  # A daemon that hangs must not hold up the command for long.

T = TypeVar("T")


class Job:
    """Its `watch` is None unless the daemon has it, and its `file` if nothing could be written."""

    def __init__(self, request: dict[str, Any]) -> None:
        """Ask the daemon, or else leave the request for it. Only a usage error is raised."""
        self.request = request  # The arguments of `watch.run`.
        self.watch: Watch | None = None
        self.file: JobFile | None = None
        self.secrets: list[str] | None = None  # The daemon's, which must not reach the file.
        self._process = str(Identity.of(os.getpid()))
        self._state_directory = paths.state_directory()
        try:
            with connect() as client:
                self._ask(client)
            return
        except Refusal as refusal:
            if refusal.code in exits.USAGE_CODES:
                if self.file:
                    os.unlink(self.file.path)
                raise click.UsageError(refusal.message) from None
            reason = refusal.message
        except Unreachable as error:
            reason = str(error)
        except SHORTAGES as error:
            reason = f"Cannot ask the daemon: {_cause(error)}."
        if self._leave():
            outlook = "Its ending is kept, and told when the daemon can"
        else:
            outlook = "Nothing can be written, so no message will follow"
        output.notice(f"pepectl: {reason}\nThe command runs. {outlook}.", "red")

    def write(self, ending: Ending) -> None:
        if self.file:
            try:
                self.file.write_ending(ending._replace(at=time.time()))
            except SHORTAGES as error:
                output.notice(f"pepectl: cannot write {self.file.path}: {_cause(error)}.", "red")

    def end(self, ending: Ending) -> int:
        """Leave the ending for the daemon, and return its status."""
        assert ending.status is not None
        self.write(ending)
        with suppress(*SHORTAGES):
            if self.file:
                self.file.close()
                sync_directory(os.path.dirname(self.file.path))
        try:
            self._remind_daemon()
        except (Unreachable, *SHORTAGES) as error:
            if isinstance(error, NotRunning) and error.crashed and may_start():
                _restart_daemon()
            elif self.watch:
                output.notice("The daemon is down. The message goes out when it is back.", "yellow")
        return ending.status

    def _ask(self, client: Client) -> None:
        try:
            status = client.run("daemon.status", {}, _GREETING_SECONDS)
        except TimeoutError:
            raise wire.no_answer(_GREETING_SECONDS) from None
        if status["uid"] != os.geteuid():
            raise Refusal("forbidden", "The daemon is another user's, and cannot watch this job.")
        self._state_directory = status["state_dir"]
        self._make_file()
        request = client.from_here(self.request | {"process": self._process, "secrets": True})
        answer = client.call("watch.run", **request)
        self.secrets, self.watch = answer.pop("secrets"), answer

    def _leave(self) -> bool:
        request = self.request | {"umask": umask(), "started_at": time.time()}
        request["environment"] = _needed_variables(request)
        is_left = self._anywhere(jobs.REQUEST + self._process, partial(_write_whole, request))
        self._make_file()
        with suppress(Unreachable, *SHORTAGES):
            self._remind_daemon()
        return bool(is_left)

    def _make_file(self) -> None:
        self.file = self.file or self._anywhere(self._process, partial(JobFile, create=True))

    def _anywhere(self, name: str, create: Callable[[str], T]) -> T | None:
        for directory in paths.job_directories(self._state_directory):
            with suppress(*SHORTAGES):
                _make_directory(directory)
                if jobs.is_private(directory):
                    return create(os.path.join(directory, name))
        return None

    def _remind_daemon(self) -> None:
        """No answer is awaited: a daemon that hangs will read this when it goes on."""
        connection = wire.Wire(None, _GREETING_SECONDS)
        with connection.socket:
            if not self.watch:
                connection.send("watch.collect", {})


def _needed_variables(request: dict[str, Any]) -> dict[str, str]:
    """A --then runs with them all. Any other request needs those that it holds, to mask them."""
    if "then" in request:
        return {name: value for name, value in os.environ.items() if name not in SECRET_VARIABLES}
    packed = frames.pack(request)
    secrets = secret_values(os.environ)
    held = {each for each in secrets if each.encode(errors="surrogatepass") in packed}
    return {name: value for name, value in os.environ.items() if value in held}


def _cause(error: BaseException) -> str:
    return str(error.strerror) if isinstance(error, OSError) else "out of memory"


def _make_directory(path: str) -> None:
    if os.path.lexists(path):
        return
    _make_directory(parent := os.path.dirname(path))
    status = os.stat(parent)
    if status.st_uid != os.geteuid() and not status.st_mode & 0o002:
        raise PermissionError  # Root must not take a name that the owner's daemon needs.
    with suppress(FileExistsError):
        os.mkdir(path, 0o700)
        os.chmod(path, 0o700)  # Whatever the umask is.
        sync_directory(parent)


def _write_whole(request: dict[str, Any], path: str) -> str:
    data = frames.pack(request)
    try:
        with open(path, "wb", opener=partial(os.open, mode=0o600)) as file:
            os.fchmod(file.fileno(), 0o600)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        os.unlink(path)
        raise
    with suppress(OSError):
        sync_directory(os.path.dirname(path))
    return path


def _restart_daemon() -> None:
    """One that crashed has nobody else to start it."""
    import signal

    blocked = signal.pthread_sigmask(signal.SIG_SETMASK, [])
    with suppress(*SHORTAGES):
        from pepectl.transport.lifecycle import spawn

        spawn()
    signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
