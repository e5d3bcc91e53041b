"""The daemon's life: lock, recover, listen, reload, stop."""

import asyncio
import logging
import os
import signal
import socket
from contextlib import suppress
from functools import lru_cache

from pepewatchd import __version__, logs, paths, systemd, threads
from pepewatchd.api.call import operations_of
from pepewatchd.api.listeners import Listeners
from pepewatchd.api.server import Server
from pepewatchd.channels.targets import read_config
from pepewatchd.config.live import LiveConfig
from pepewatchd.config.loading import BadConfig
from pepewatchd.config.settings import Config
from pepewatchd.linux.clock import SystemClock
from pepewatchd.processes.runner import Runner
from pepewatchd.protocol.errors import Refusal
from pepewatchd.store.disk import RealDisk, make_directory
from pepewatchd.store.errors import DiskFailed, StoreError, Unreadable
from pepewatchd.store.journal import Journal
from pepewatchd.store.ledger import Ledger
from pepewatchd.tasks import Tasks
from pepewatchd.wiring import Wiring

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, log_handler: logs.Handler) -> None:
        self.config_path = paths.config_file()
        self.state_directory = paths.state_directory()
        self.socket_paths: list[str] = []
        self.config_error: str | None = None
        self._clock = SystemClock()
        self.started_at = self._clock.now()
        self._log_handler = log_handler
        self._stop = asyncio.Event()
        self._config: LiveConfig | None = None

    async def run(self) -> None:
        """Return after a clean stop. Raise BadConfig, CannotListen or a StoreError."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self.stop)
        loop.add_signal_handler(signal.SIGHUP, self.reload)
        passed = systemd.passed_sockets()
        listeners = Listeners(passed)
        try:
            try:
                config = read_config(self.config_path)
                disk = self._lock()
                # Before recovery, so that a client that comes meanwhile waits in the backlog.
                listeners.open(paths.sockets())
                self.socket_paths = list(listeners.by_path)
                parts = self._recover(disk, config)
            except (BadConfig, StoreError) as error:
                systemd.refuse_to_start(passed, str(error))
                raise
            await self._serve(parts, disk, listeners)
        finally:
            listeners.remove_files()

    def stop(self) -> None:
        self._stop.set()

    def reload(self) -> None:
        if self._config is None:
            return
        try:
            config = read_config(self.config_path)
        except BadConfig as error:
            self.config_error = str(error)
            log.error("%s The old settings stay in force.", error)
            return
        self.config_error = None
        self._config.replace(config)
        log.info("Reloaded %s.", self.config_path)

    def _lock(self) -> RealDisk:
        try:
            make_directory(self.state_directory)
            disk = RealDisk(self.state_directory)
            disk.lock()
            status = os.stat(self.state_directory)
            if status.st_uid != os.geteuid():
                raise Unreadable(
                    f"{self.state_directory} belongs to another user, and whoever can write there "
                    "can run commands. Run the daemon as its owner, or change the owner."
                )
            if status.st_mode & 0o077:
                os.chmod(self.state_directory, 0o700)
        except OSError as error:
            raise Unreadable(
                f"Cannot use the state directory {self.state_directory}: {error.strerror}. "
                "Mend that, or set PEPEWATCH_STATE_DIR."
            ) from None
        return disk

    def _recover(self, disk: RealDisk, config: Config) -> Wiring:
        journal = Journal(disk)
        ledger = Ledger(journal, journal.recover(), threads.Worker().run)
        directory = os.stat(self.state_directory)
        runner = Runner(f"{directory.st_dev:x}.{directory.st_ino:x}")
        if abandoned := runner.kill_abandoned():
            log.info("Killed what was left of %d probes of the last run.", abandoned)
        self._config = LiveConfig(config)
        self._log_handler.hide_secrets = self._config.hide_secrets
        host, job_files = socket.gethostname(), paths.job_directories(self.state_directory)
        return Wiring(ledger, self._config, self._clock, runner, host, job_directories=job_files)

    def _resume_shells(self, parts: Wiring) -> None:
        """Shells outlive a daemon, and register while there is none."""
        for place in map(paths.shell_directory, {*paths.sockets(), *self.socket_paths}):
            with suppress(OSError):
                for name in os.listdir(place):
                    with suppress(Refusal):
                        parts.shells.register(os.path.join(place, name))

    async def _serve(self, parts: Wiring, disk: RealDisk, listeners: Listeners) -> None:
        await parts.ledger.purge()
        server = Server(lru_cache(lambda group: operations_of(parts.api(self, group))))
        reporter = systemd.Reporter(parts.ledger)
        state = parts.ledger.durable
        log.info(
            "pepewatchd %s is ready on %s, with %d active watches and %d held messages.",
            __version__, self.socket_paths[0], state.active_count, len(state.outbox),
        )  # fmt: skip
        parts.start()
        self._resume_shells(parts)

        async def keep_listening(path: str) -> None:
            try:
                await listeners.keep(path, parts.inotify, disk.check_in_place, server.serve)
            except DiskFailed as error:  # The socket went with the state directory.
                parts.ledger.give_up(error)

        keepers = Tasks()
        for path, listener in listeners.by_path.items():
            server.serve(path, listener)
            if os.path.isabs(path):
                keepers.start(keep_listening(path))
        reporter.ready()
        parts.ledger.broken.add_done_callback(lambda _: self.stop())
        await self._stop.wait()
        reporter.stopping()
        await keepers.close()
        await server.close()
        await parts.close()
        if parts.ledger.broken.done():
            raise parts.ledger.broken.result()
        log.info("Stopped.")
