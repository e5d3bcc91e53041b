"""Start a detached daemon, where no unit is installed, and stop any."""

import fcntl
import os
import subprocess
import sys
import time
from contextlib import suppress

from pepectl.client import Client, NotRunning, Refusal, Unreachable
from pepectl.display import output
from pepectl.transport.connecting import advise_on_service
from pepewatchd import paths
from pepewatchd.linux.process import Identity

_START_SECONDS = 60
_STOP_SECONDS = 30
_SOCKET_PATIENCE_SECONDS = 3  # For a daemon that is starting, stopping or replacing its socket.
_POLL_SECONDS = 0.02
_LOCKED_RETRY_SECONDS = 0.3
# Those of a service that happens to run pepectl are not meant for the daemon.
_WITHHELD = ("JOURNAL_STREAM", "NOTIFY_SOCKET", "PEPEWATCH_PROBE", "PEPEWATCH_SESSION")


def start_daemon() -> Client:
    log_file = paths.log_file()
    try:
        os.makedirs(os.path.dirname(log_file), 0o700, exist_ok=True)
        logged = os.path.getsize(log_file) if os.path.exists(log_file) else 0
    except OSError as error:
        raise Unreachable(
            f"Cannot start the daemon: {error.filename}: {error.strerror}. "
            "Mend that, or set PEPEWATCH_STATE_DIR."
        ) from None
    deadline = time.monotonic() + _START_SECONDS
    daemon, retries = spawn(), 5
    while time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        status = daemon.poll()
        with suppress(Unreachable):
            client = Client()
            if client.status()["pid"] == daemon.pid:
                output.notice("Started the daemon.", "dim")
                advise_on_service()
            return client
        # The lock is with a daemon that another pepectl has just started, or one that is stopping.
        if status == os.EX_TEMPFAIL and retries:
            time.sleep(_LOCKED_RETRY_SECONDS)
            daemon, retries = spawn(), retries - 1
        elif status is not None:
            raise Unreachable(f"The daemon did not start. {_last_words(log_file, logged)}")
    raise Unreachable(f"The daemon did not start within {_START_SECONDS} s. See {log_file}")


def spawn() -> subprocess.Popen[bytes]:
    """Start the daemon, and do not wait for it."""
    environment = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "pepewatchd", "--log-file", paths.log_file()],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env=environment | paths.absolute_variables(),
        start_new_session=True,
    )


def _last_words(log_file: str, offset: int) -> str:
    with suppress(OSError), open(log_file, "rb") as file:
        file.seek(offset if offset <= os.path.getsize(log_file) else 0)
        if lines := file.read().decode(errors="replace").splitlines():
            return lines[-1].partition(" error: ")[2] or lines[-1]
    return f"Run pepewatchd to see why; {log_file} does not say."


def stop_daemon(client: Client) -> None:
    """Stop the daemon, and return once its process has ended, and so let go of its lock."""
    with client:
        pid = client.call("daemon.stop")["pid"]
    deadline = time.monotonic() + _STOP_SECONDS
    with suppress(PermissionError):  # /proc may hide it.
        while Identity.of(pid):
            if time.monotonic() > deadline:
                stuck = f"The daemon (pid {pid}) has not stopped. Is its disk stuck?"
                raise Refusal("timeout", stuck)
            time.sleep(_POLL_SECONDS)


def connect_if_running() -> Client | None:
    """Return None only if no daemon runs, which a missing socket does not prove."""
    directory, deadline = paths.state_directory(), time.monotonic() + _SOCKET_PATIENCE_SECONDS
    while True:
        with suppress(NotRunning):
            return Client()
        if not _is_locked(directory):
            return None
        if time.monotonic() > deadline:
            raise Unreachable(
                f"A daemon runs on {directory}, but does not listen on {paths.sockets()[0]}. Set "
                "PEPEWATCH_SOCKET as it has it, or kill it; 'pgrep -af pepewatchd' gives its pid."
            )
        time.sleep(_POLL_SECONDS)


def _is_locked(directory: str) -> bool:
    try:
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        finally:
            os.close(descriptor)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
