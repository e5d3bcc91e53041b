"""What comes in: long polling, who wrote a message, and whether it was meant for the bot.

The library's own Updater would delete another program's webhook, and stops for good after a 401.
"""

import asyncio
import logging
import re
from dataclasses import dataclass
from typing import Any

import telegram

from pepewatchd.telegram.request import not_the_api, perform

BATCH = 100  # The most that one poll returns.

_POLL_SECONDS = 50
_SHORTEST_POLL_SECONDS = 1
_KINDS = ("message", "callback_query")
# In a group, any other command that names no bot may be meant for another one.
_OUR_COMMANDS = ("start", "help", "watches", "id", "reset")

log = logging.getLogger(__name__)


class Updates:
    """Every method may raise DeliveryError."""

    def __init__(self, bot: telegram.Bot) -> None:
        self.bot = bot
        self._offset: int | None = None

    @classmethod
    async def open(cls, bot: telegram.Bot) -> "Updates":
        """Check the token. The bot then knows its `id` and `username`."""
        if not isinstance(me := await perform(bot.get_me()), dict) or "username" not in me:
            raise not_the_api(200)
        return cls(bot)

    async def next(self, *, wait: bool = True) -> tuple[telegram.Update, ...]:
        """Acknowledge the last batch, and return the next, which may be empty."""
        seconds = _POLL_SECONDS if wait else 0
        loop = asyncio.get_running_loop()
        began = loop.time()
        batch = await self._poll(self._offset, BATCH, seconds)
        if wait and not batch:  # A server that does not hold polls open must not make us spin.
            await asyncio.sleep(began + _SHORTEST_POLL_SECONDS - loop.time())
        # An offset is used only until it has been taken: ids start anew after an idle week.
        self._offset = batch[-1].update_id + 1 if batch else None
        return batch

    async def acknowledge(self, update: telegram.Update) -> None:
        """Leave only what came after this update for the next reader."""
        await self._poll(update.update_id + 1, 1, 0)

    async def _poll(
        self, offset: int | None, limit: int, seconds: int
    ) -> tuple[telegram.Update, ...]:
        batch = await perform(self.bot.get_updates(offset, limit, seconds, _KINDS))
        if not _is_batch(batch):
            raise not_the_api(200)
        # The library gives up on a whole batch for one update, which would then come for a day.
        return tuple(map(self._read, batch))

    def _read(self, raw: dict[str, Any]) -> telegram.Update:
        try:
            return telegram.Update.de_json(raw, self.bot)
        except Exception:
            log.info("Skipping a Telegram update that python-telegram-bot cannot read.")
            return telegram.Update(raw["update_id"])


def _is_batch(result: object) -> bool:
    return isinstance(result, list) and all(
        isinstance(each, dict) and isinstance(each.get("update_id"), int) for each in result
    )


@dataclass(frozen=True, slots=True)
class Words:
    text: str  # Without the bot's name.
    command: str | None = None  # In lower case, without its slash.


def author(message: telegram.Message) -> telegram.User | None:
    """A channel or an anonymous administrator writes under an id that they all share."""
    user = message.from_user
    return None if user is None or user.is_bot or message.sender_chat else user


def words_for(bot: telegram.Bot, message: telegram.Message) -> Words | None:
    """Return None for what was not said to this bot."""
    text = (message.text or "").strip()
    answered = message.reply_to_message
    addressed = message.chat.type == "private" or bool(
        answered and answered.text and answered.from_user and answered.from_user.id == bot.id
    )
    if found := re.match(r"/(\w+)(?:@(\w+))?(?=\s|$)", text):
        command, named = found[1].lower(), found[2]
        ours = named.lower() == bot.username.lower() if named else addressed
        if ours or (not named and command in _OUR_COMMANDS):
            return Words(f"/{command}{text[found.end() :]}", command)
        return None
    mention = rf"(?i)(?<![\w@])@{re.escape(bot.username)}\b[,:]? ?"
    without, mentions = re.subn(mention, "", text)
    return Words(without.strip()) if addressed or mentions else None
