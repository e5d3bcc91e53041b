"""`daemon.*`"""

import os
from collections import Counter
from dataclasses import dataclass
from typing import Protocol

from pepewatchd import __version__
from pepewatchd.api.call import Call
from pepewatchd.config.live import LiveConfig
from pepewatchd.engine.delivery.outbox import Outbox
from pepewatchd.engine.views import Views
from pepewatchd.protocol import frames
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.views import STATES, StatusView
from pepewatchd.store.ledger import Ledger
from pepewatchd.watches.messages import timestamp

_PROBLEMS_NAMED = 100


class Process(Protocol):
    """The daemon as a process."""

    started_at: float
    config_error: str | None  # Why the last reload was refused.
    config_path: str
    state_directory: str
    socket_paths: list[str]

    def reload(self) -> None: ...
    def stop(self) -> None: ...


@dataclass(repr=False, eq=False)
class DaemonApi:
    _process: Process
    _ledger: Ledger
    _config: LiveConfig
    _host: str
    _outbox: Outbox
    _views: Views

    async def status(self, call: Call) -> StatusView:
        call.args.finish()
        process = self._process
        state, journal = self._ledger.durable, self._ledger.journal
        counts: Counter[str] = Counter(watch.state for watch in state.listed())
        problems = [each for watch in state.listed() for each in self._views.problems(watch)]
        return {
            "version": __version__,
            "protocol": frames.VERSION,
            "pid": os.getpid(),
            "uid": os.geteuid(),
            "host": self._host,
            "started_at": timestamp(process.started_at),
            "under_systemd": "NOTIFY_SOCKET" in os.environ,
            "watches": {name: counts[name] for name in STATES},
            "max_active": self._config.current.limits.max_active,
            "held": len(state.outbox),
            "troubles": [self._views.held(target) for target in self._outbox.troubles()],
            "problems": problems[:_PROBLEMS_NAMED],
            "more_problems": max(len(problems) - _PROBLEMS_NAMED, 0),
            "config": process.config_path,
            "config_error": process.config_error,
            "state_dir": process.state_directory,
            "sockets": process.socket_paths,
            "journal_bytes": journal.size,
            "snapshot_bytes": journal.snapshot_size,
            "disk_full": journal.full,
        }

    async def reload(self, call: Call) -> None:
        call.args.finish()
        self._process.reload()
        if self._process.config_error:
            raise Refusal(
                "invalid", f"{self._process.config_error} The old settings stay in force."
            )

    async def stop(self, call: Call) -> dict[str, int]:
        call.args.finish()
        self._process.stop()
        return {"pid": os.getpid()}
