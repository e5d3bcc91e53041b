"""The bot's life: it polls while there is a token and an allow-list, and steps aside for setup."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from pepewatchd.channels.base import DeliveryError
from pepewatchd.config.live import LiveConfig
from pepewatchd.config.settings import Telegram
from pepewatchd.engine.delivery.retries import backoff
from pepewatchd.http import Http
from pepewatchd.linux.clock import Clock
from pepewatchd.protocol.errors import Refusal
from pepewatchd.tasks import Tasks
from pepewatchd.telegram.client import make_bot

if TYPE_CHECKING:
    from pepewatchd.telegram.dispatch import Dispatcher
    from pepewatchd.telegram.updates import Updates

_QUIET_SECONDS = 86400  # Between two mentions of one fault, which may come and go all day.
_FAILURES_WORTH_A_WORD = 3  # A long poll that breaks now and then is normal.

log = logging.getLogger(__name__)


class Bot:
    def __init__(
        self,
        config: LiveConfig,
        clock: Clock,
        clients: Http,
        dispatcher: Callable[[], "Dispatcher"],
        tasks: Tasks,
    ) -> None:
        self._config = config
        self._clock = clock
        self._clients = clients
        self.dispatcher = dispatcher
        self.tasks = tasks
        self.trouble: DeliveryError | None = None  # Why the last poll failed.
        self._settings: Telegram | None = None  # Those that it polls with.
        self._task: asyncio.Task[None] | None = None
        self._pairing_token: str | None = None
        self._told: dict[str, float] = {}
        config.subscribe(self.follow_config)

    @property
    def polling(self) -> bool:
        return self._task is not None

    def follow_config(self) -> None:
        settings = self._config.current.telegram
        wanted = settings.allowed_users and settings.token not in (None, self._pairing_token)
        polled = replace(settings, allowed_users=()) if wanted else None
        if polled == self._settings and self.trouble is None:
            return
        if self._task:
            self._task.cancel()
        self._settings, self.trouble = polled, None
        self._task = self.tasks.start(self._poll(polled)) if polled else None

    @asynccontextmanager
    async def standing_aside(self, token: str) -> AsyncIterator[bool]:
        """Leave this token's updates to the caller, as Telegram admits one reader. Yields whether
        they are this bot's, so that the caller has to pass them on."""
        if self._pairing_token:
            raise Refusal("busy", "Another 'pepectl telegram setup' is waiting. End it first.")
        ours = self._settings is not None and self._settings.token == token
        self._pairing_token = token
        try:
            self.follow_config()
            yield ours
        finally:
            self._pairing_token = None
            self.follow_config()

    async def _poll(self, settings: Telegram) -> None:
        failures, updates = 0, None
        while True:
            try:
                updates = updates or await self.connect(settings)
                for update in await updates.next(wait=self.trouble is None):
                    await self.dispatcher().handle(updates.bot, update)
            except Refusal as refusal:
                self.trouble = DeliveryError(refusal.message, lasting=True)
            except DeliveryError as error:
                self.trouble = error
            else:
                # The short poll after a fault succeeds even while another program is polling.
                failures = failures if self.trouble else 0
                self.trouble = None
                continue
            failures += 1
            self._tell(self.trouble, failures)
            # Each of our polls would cut off the other program's, so a conflict backs off further.
            pause = min(15 << min(failures, 5), 300) if self.trouble.lasting else backoff(failures)
            await asyncio.sleep(max(pause, self.trouble.retry_after))

    async def connect(self, settings: Telegram) -> "Updates":
        bot = await make_bot(settings, self._clients)
        from pepewatchd.telegram.updates import Updates

        return await Updates.open(bot)

    def _tell(self, error: DeliveryError, failures: int) -> None:
        now = self._clock.uptime()
        self._told = {reason: at for reason, at in self._told.items() if now - at < _QUIET_SECONDS}
        if error.reason not in self._told and (error.lasting or failures >= _FAILURES_WORTH_A_WORD):
            self._told[error.reason] = now
            log.warning("The Telegram bot cannot read its messages: %s.", error.reason.rstrip("."))
