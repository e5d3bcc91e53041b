"""Long polling. The library's own Updater would delete another program's webhook, and stops for
good after a 401."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

import telegram

from pepewatchd.channels.telegram_api import followed
from pepewatchd.channels.telegram_errors import failure

BATCH = 100  # The most that one poll returns.

_POLL_SECONDS = 50
_SHORTEST_POLL_SECONDS = 1
_KINDS = ("message", "callback_query")

T = TypeVar("T")


class Updates:
    """Every method may raise DeliveryError."""

    def __init__(self, bot: telegram.Bot) -> None:
        self.bot = bot
        self._offset: int | None = None

    @classmethod
    async def open(cls, bot: telegram.Bot) -> "Updates":
        """Check the token. The bot then knows its `id` and `username`."""
        await _asked(bot.get_me())
        return cls(bot)

    async def next(self, *, wait: bool = True) -> tuple[telegram.Update, ...]:
        """Acknowledge the last batch, and return the next, which may be empty."""
        seconds = _POLL_SECONDS if wait else 0
        loop = asyncio.get_running_loop()
        began = loop.time()
        batch = await _asked(self.bot.get_updates(self._offset, BATCH, seconds, _KINDS))
        if wait and not batch:  # A server that does not hold polls open must not make us spin.
            await asyncio.sleep(began + _SHORTEST_POLL_SECONDS - loop.time())
        # An offset is used only until it has been taken: ids start anew after an idle week.
        self._offset = batch[-1].update_id + 1 if batch else None
        return batch

    async def acknowledge(self, update: telegram.Update) -> None:
        """Leave only what came after this update for the next reader."""
        await _asked(self.bot.get_updates(update.update_id + 1, 1, 0, _KINDS))


async def _asked(request: Awaitable[T]) -> T:
    with followed() as exchange:
        try:
            return await request
        except Exception as error:
            raise failure(error, exchange) from None
