"""The bot's answers, in plain text. A failure is logged, not raised.

They are not held as notifications are: whoever gets none can ask again.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import telegram

from pepewatchd.catalog.text import shortened, visible
from pepewatchd.channels.base import DeliveryError
from pepewatchd.channels.parts import split
from pepewatchd.telegram.client import TEXT_CHARACTERS
from pepewatchd.telegram.request import perform

Buttons = Sequence[Sequence[telegram.InlineKeyboardButton]]

_ATTEMPTS = 3
_LONGEST_PAUSE_SECONDS = 60
_HARMLESS = ("not modified", "query is too old")
_ANSWER_CHARACTERS = 200
# Telegram trims each message, which would hide whether a command has a space at the cut.
_GOES_ON, _WENT_ON = "⟨continues⟩", "⟨continued⟩"

log = logging.getLogger(__name__)


class Room:
    """A chat, or one topic of it."""

    def __init__(self, bot: telegram.Bot, chat: int, topic: int | None = None) -> None:
        self.target = f"telegram:{chat}/{topic}" if topic else f"telegram:{chat}"
        self.is_group = chat < 0
        self._bot = bot
        self._chat = chat
        self._topic = topic

    @classmethod
    def of(cls, bot: telegram.Bot, message: telegram.Message) -> "Room":
        # Outside a forum, a thread id only names a chain of replies, and cannot be sent to.
        topic = message.message_thread_id if message.is_topic_message else None
        return cls(bot, message.chat_id, topic)

    async def send(self, text: str, buttons: Buttons = (), *, bold: bool = False) -> int | None:
        """Return the message's id. Only the daemon's word is bold, so no model can fake it."""
        units = len(text.encode("utf-16-le")) // 2
        bolded = [telegram.MessageEntity("bold", 0, units)] if bold else None
        options = _options(buttons) | {"message_thread_id": self._topic, "entities": bolded}
        sent = await attempt(self._bot.send_message, self._chat, text, **options)
        return sent.get("message_id") if isinstance(sent, dict) else None

    async def tell(self, text: str, buttons: Buttons = ()) -> int | None:
        """Send the daemon's word. Buttons come last, and only if all that they are about came."""
        parts, sent = split(text, TEXT_CHARACTERS - len(_GOES_ON + _WENT_ON)), None
        for number, part in enumerate(parts, 1):
            last = number == len(parts)
            marked = f"{_WENT_ON * (number > 1)}{part}{_GOES_ON * (not last)}"
            sent = await self.send(marked, buttons if last else (), bold=True)
            if sent is None:
                break
        return sent

    async def edit(self, message_id: int, text: str, buttons: Buttons = ()) -> bool:
        edit = self._bot.edit_message_text
        return bool(await attempt(edit, text, self._chat, message_id, **_options(buttons)))

    async def remove_buttons(self, message_id: int | None) -> None:
        if message_id is not None:
            await attempt(self._bot.edit_message_reply_markup, self._chat, message_id)

    async def show_typing(self) -> None:
        with suppress(DeliveryError):
            await perform(self._bot.send_chat_action(self._chat, "typing", self._topic))


async def acknowledge(query: telegram.CallbackQuery, text: str, *, alert: bool = False) -> None:
    """Answer the press of a button."""
    await attempt(query.answer, clipped(text, _ANSWER_CHARACTERS) or None, alert)


async def attempt(request: Callable[..., Awaitable[object]], *args: Any, **options: Any) -> Any:
    """Make a request, waiting out a rate limit. Return its result, or None if it failed."""
    for _ in range(_ATTEMPTS):
        try:
            return await perform(request(*args, **options))
        except DeliveryError as error:
            reason, pause = error.reason, error.retry_after
        if any(words in reason.lower() for words in _HARMLESS):
            return True
        if not 0 < pause <= _LONGEST_PAUSE_SECONDS:
            break
        await asyncio.sleep(pause)
    log.warning("The Telegram bot could not answer: %s.", reason.partition(". ")[0])
    return None


def clipped(text: str, most: int) -> str:
    return shortened(visible(text[: most + 1]), most)


def _options(buttons: Buttons) -> dict[str, Any]:
    """Return a text's options. For a preview, Telegram would fetch a link of a model's."""
    markup = telegram.InlineKeyboardMarkup(buttons) if buttons else None
    return {"reply_markup": markup, "disable_web_page_preview": True}
