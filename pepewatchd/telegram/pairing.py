"""Find out who is running `pepectl telegram setup`: the one who sends its one-time code."""

import asyncio
import hmac
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count

import telegram

from pepewatchd.channels.base import DeliveryError
from pepewatchd.config.settings import Telegram
from pepewatchd.engine.delivery.retries import backoff
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.views import PairingView
from pepewatchd.telegram.client import require_token
from pepewatchd.telegram.dispatch import Dispatcher, offer_commands
from pepewatchd.telegram.polling import Bot
from pepewatchd.telegram.room import Room
from pepewatchd.telegram.updates import Updates, author, words_for

_ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"  # Without look-alikes.
_CODE_CHARACTERS = 8


async def pair(
    bot: Bot, settings: Telegram, announce: Callable[[dict[str, str]], Awaitable[None]]
) -> PairingView:
    """Check the token, announce a code, and wait for it. Nothing is saved or allowed here."""
    code = "".join(secrets.choice(_ALPHABET) for _ in range(_CODE_CHARACTERS))
    async with bot.standing_aside(require_token(settings)) as ours:
        try:
            updates = await bot.connect(settings)
            await announce({"bot": updates.bot.username, "code": code})
            message, user = await _wait_for(code, updates, bot.dispatcher() if ours else None)
        except DeliveryError as error:
            reason = error.reason.removesuffix(". Run: pepectl telegram setup")
            raise Refusal("failed", f"{reason[0].upper()}{reason[1:]}.") from None
    bot.tasks.start(offer_commands(updates.bot, user))
    target = Room.of(updates.bot, message).target
    return {"user_id": user.id, "name": user.full_name, "target": target}


async def _wait_for(
    code: str, updates: Updates, dispatcher: Dispatcher | None
) -> tuple[telegram.Message, telegram.User]:
    """With a `dispatcher`, the bot goes on serving its users meanwhile."""
    while True:
        for update in await _patiently(updates):
            message = update.message
            if message and (user := author(message)) and _says(code, updates.bot, message):
                with suppress(DeliveryError):  # At worst the bot answers the code as well.
                    await updates.acknowledge(update)
                return message, user
            if dispatcher:
                await dispatcher.handle(updates.bot, update)


async def _patiently(updates: Updates) -> tuple[telegram.Update, ...]:
    failures = count(1)
    while True:
        try:
            return await updates.next()
        except DeliveryError as error:
            if error.lasting:
                raise
            await asyncio.sleep(max(backoff(next(failures)), error.retry_after))


def _says(code: str, bot: telegram.Bot, message: telegram.Message) -> bool:
    words = words_for(bot, message)
    said = words.text.removeprefix("/start").strip().upper() if words else ""
    return hmac.compare_digest(said.encode(errors="replace"), code.encode())
