"""`telegram:CHAT[/TOPIC]`: a private chat, a group or a channel, in plain text."""

import logging
import re
from functools import partial
from typing import TYPE_CHECKING

from pepewatchd.channels.base import Channel, DeliveryError, Parcel
from pepewatchd.channels.parts import NOTE_ROOM, Leaving, send_parts, split
from pepewatchd.config.live import LiveConfig
from pepewatchd.http import Http
from pepewatchd.linux.clock import Clock
from pepewatchd.protocol.errors import Refusal
from pepewatchd.telegram.client import TEXT_CHARACTERS, make_bot, require_token

if TYPE_CHECKING:
    import telegram

_ADDRESS = r"(-?[1-9][0-9]{0,18}|@[A-Za-z][A-Za-z0-9_]{3,31})(?:/([1-9][0-9]{0,9}))?"
_GENERAL_TOPIC = 1  # Links name it so, but the Bot API wants it left out.
_INVISIBLE = "(nothing but invisible characters)"

log = logging.getLogger(__name__)


class TelegramChannel(Channel):
    def __init__(self, config: LiveConfig, clock: Clock, clients: Http) -> None:
        self._config = config
        self._clock = clock
        self._clients = clients
        self._upgraded: dict[str, str] = {}  # The new ids of groups that became supergroups.

    def accept(self, address: str) -> str:
        chat, topic = _parse(address)
        require_token(self._config.current.telegram)
        return f"{chat}/{topic}" if topic else chat

    async def send(self, parcel: Parcel) -> None:
        chat, topic = _parse(parcel.address)
        bot = await make_bot(self._config.current.telegram, self._clients)
        parts = split(parcel.chat_text, TEXT_CHARACTERS - NOTE_ROOM)
        await send_parts(parcel, parts, self._clock, partial(self._post, bot, chat, topic))

    async def _post(
        self, bot: "telegram.Bot", chat: str, topic: int | None, text: str, leaving: Leaving
    ) -> None:
        from pepewatchd.telegram.request import Migrated, perform

        request = bot.send_message(
            self._upgraded.get(chat, chat),
            text,
            message_thread_id=topic,
            disable_web_page_preview=True,  # Telegram would fetch a link that may work only once.
        )
        try:
            await perform(request, leaving)
            return
        except DeliveryError as error:
            if isinstance(error, Migrated) and chat not in self._upgraded:
                self._upgraded[chat] = error.chat
                log.warning(
                    "The group telegram:%s is now telegram:%s, and its messages go there.",
                    chat, error.chat,
                )  # fmt: skip
            elif error.only_this and "empty" in error.reason and text != _INVISIBLE:
                text = _INVISIBLE  # Or it would be held for ever.
            else:
                raise
        await self._post(bot, chat, topic, text, leaving)


def _parse(address: str) -> tuple[str, int | None]:
    found = re.fullmatch(_ADDRESS, address.strip())
    if found is None:
        raise Refusal(
            "invalid",
            "A Telegram target is telegram:CHAT or telegram:CHAT/TOPIC, where CHAT is a number "
            "(negative for a group) or a channel's @name. 'pepectl telegram setup' finds yours.",
        )
    topic = int(found[2] or _GENERAL_TOPIC)
    return found[1].lower(), None if topic == _GENERAL_TOPIC else topic
