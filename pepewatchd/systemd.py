"""What the daemon and systemd say to each other: sockets, readiness, status and the watchdog."""

import asyncio
import faulthandler
import os
import socket
from collections import Counter
from contextlib import suppress

import sdnotify

from pepewatchd.api.connection import error_frame
from pepewatchd.linux import sockets
from pepewatchd.protocol.errors import Refusal
from pepewatchd.store.ledger import Ledger
from pepewatchd.watches.events import Checked, Event

_FIRST_PASSED_DESCRIPTOR = 3
_STATUS_GAP_SECONDS = 0.5
_STATUS_CHARACTERS = 1000


def passed_sockets() -> list[socket.socket]:
    if os.environ.get("LISTEN_PID") != str(os.getpid()):
        return []
    count = int(os.environ.get("LISTEN_FDS", "0"))
    return [socket.socket(fileno=_FIRST_PASSED_DESCRIPTOR + index) for index in range(count)]


def refuse_to_start(passed: list[socket.socket], cause: str) -> None:
    """Tell systemd and the waiting clients why.

    A client that was left in the backlog would make systemd start us again, for ever.
    """
    sdnotify.SystemdNotifier().notify(f"STATUS={ascii(cause)[1:-1][:_STATUS_CHARACTERS]}")
    answer = error_frame(None, Refusal("unavailable", f"The daemon cannot start. {cause}"))
    for listener in passed:
        with suppress(OSError):
            listener.setblocking(False)
            while True:
                with listener.accept()[0] as client, suppress(OSError):
                    if sockets.peer(client)[1] in (0, os.geteuid()):
                        client.send(answer, socket.MSG_DONTWAIT)


class Reporter:
    """Does nothing outside systemd."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._loop = asyncio.get_running_loop()
        self._notifier = sdnotify.SystemdNotifier()
        self._status_timer: asyncio.TimerHandle | None = None
        if self._notifier.socket:
            self._notifier.socket.setblocking(False)  # Its queue may be full.

    def ready(self) -> None:
        if not self._notifier.socket:
            return
        self._notifier.notify(f"READY=1\n{self._status()}")
        self._ledger.subscribe(self._follow)
        ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        if ours and (microseconds := int(os.environ.get("WATCHDOG_USEC", "0"))):
            faulthandler.enable()  # The watchdog's SIGABRT then logs where the loop was stuck.
            self._feed_watchdog(microseconds / 2e6)

    def stopping(self) -> None:
        self._notifier.notify("STOPPING=1")

    def _feed_watchdog(self, period: float) -> None:
        self._notifier.notify("WATCHDOG=1")
        self._loop.call_later(period, self._feed_watchdog, period)

    def _follow(self, committed: list[Event]) -> None:
        if self._status_timer is None and not all(isinstance(e, Checked) for e in committed):
            self._status_timer = self._loop.call_later(_STATUS_GAP_SECONDS, self._send_status)

    def _send_status(self) -> None:
        self._status_timer = None
        self._notifier.notify(self._status())

    def _status(self) -> str:
        """ASCII only: sdnotify drops a message that is not Latin-1."""
        state = self._ledger.durable
        counts = Counter(watch.state for watch in state.tracked.values())
        return (
            f"STATUS={counts['pending']} pending, {counts['paused']} paused, "
            f"{len(state.outbox)} held"
        )
