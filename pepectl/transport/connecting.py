"""Reach the daemon, start it where that is our job, wait for it to come back, and stop it."""

import os
import time
from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeVar

from pepectl.client import Client, NotRunning, Unreachable
from pepectl.display import output
from pepewatchd import paths

_MAX_IDS = 10_000
_RETRY_SECONDS = 0.1
_SLOWEST_RETRY_SECONDS = 1
_CRASH_PATIENCE_SECONDS = 5  # Whoever killed the daemon may be about to start it.

T = TypeVar("T")


def connect(*, start: bool = True) -> Client:
    """Return a client, after starting the daemon if there is none and that is our job."""
    try:
        return Client()
    except NotRunning as error:
        if not (start and may_start()):
            raise Unreachable(f"{error} {how_to_start()}") from None
    from pepectl.transport.lifecycle import start_daemon

    return start_daemon()


class Reconnection:
    """The attempts to reach a daemon that went away. The caller sleeps for `pause` before each.

    A daemon that was stopped stays so. One that crashed has nobody else to start it.
    """

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._may_start = may_start()

    @property
    def pause(self) -> float:
        return min(_RETRY_SECONDS + (time.monotonic() - self._began) / 20, _SLOWEST_RETRY_SECONDS)

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() - self._began > _CRASH_PATIENCE_SECONDS

    def attempt(self, open_connection: Callable[[], T]) -> T | None:
        """Return a connection, or None for now. Raise Unreachable, once, if a start fails."""
        try:
            return open_connection()
        except NotRunning as error:
            if not (error.crashed and self._may_start and self.is_overdue):
                return None
        except Unreachable:
            return None
        self._may_start = False
        connect().close()
        return self.attempt(open_connection)


class RecentIds:
    """The messages that were shown last, since a restart repeats those not confirmed."""

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self._ids = dict.fromkeys(ids)

    def __contains__(self, notification_id: str) -> bool:
        return notification_id in self._ids

    def add(self, notification_id: str) -> None:
        self._ids[notification_id] = None
        if len(self._ids) > _MAX_IDS:
            del self._ids[next(iter(self._ids))]


def reconnect(deadline: float | None = None) -> Client:
    """Wait for the daemon to come back, or raise TimeoutError."""
    reconnection, told = Reconnection(), False
    while deadline is None or time.monotonic() < deadline:
        time.sleep(reconnection.pause)
        if client := reconnection.attempt(Client):
            return client
        if reconnection.is_overdue and not told:
            output.notice("The daemon is away; waiting for it.", "dim")
            told = True
    raise TimeoutError


@cache  # Once is enough, for an add that also starts the daemon.
def advise_on_service() -> None:
    """Say so if a reboot or a logout would stop the checking."""
    if not paths.unit_installed():
        text = "No service is installed, so a reboot stops the checking."
        output.notice(f"{text} Run: pepectl service install", "yellow")
    elif not paths.outlives_logout():
        text = "Without linger the service stops when you log out."
        output.notice(f"{text} Run: sudo loginctl enable-linger {paths.user_name()}", "yellow")


def how_to_start() -> str:
    if paths.unit_installed():
        scope = "" if os.geteuid() == 0 else " --user"
        return f"Start it: systemctl{scope} start pepewatchd"
    return "Run pepewatchd, or install the service: pepectl service install"


def may_start() -> bool:
    forbidden = os.environ.get("PEPEWATCH_AUTOSTART", "").lower() in ("0", "no", "false", "off")
    return not forbidden and not paths.unit_installed()
