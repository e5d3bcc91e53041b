"""The bot's requests: each with a deadline, and each failure with what the user can do about it.

The library's errors do not say whether a request left, so its HTTP layer is ours.
"""

import asyncio
import json
import logging
import re
from collections.abc import Awaitable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx
import telegram
from telegram.request import BaseRequest

from pepewatchd import http
from pepewatchd.catalog.durations import format_duration
from pepewatchd.channels.base import DeliveryError
from pepewatchd.channels.parts import Departure, Leaving
from pepewatchd.channels.statuses import ELSEWHERE, GATEWAY_TIMEOUTS
from pepewatchd.config.settings import Telegram
from pepewatchd.http.bodies import body_pieces
from pepewatchd.protocol.limits import MIB

_REQUEST_SECONDS = 15
# A self-hosted server sits out flood control with the request open, for up to its idle limit of
# 500 s, and sends the message even if we have hung up.
_HELD_SECONDS = 510
_LONGEST_ANSWER_BYTES = 16 * MIB  # A hundred of the longest updates fit.
_DESCRIPTION_CHARACTERS = 200
_LET_IT_POST = "Let the bot post there; in a channel, make it an administrator"
_OF_THE_MESSAGE = ("too long", "too_long", "text is empty", "non-empty", "entities", "utf-8")
_REMEDIES = {
    "blocked by the user": "Unblock the bot in Telegram",
    "can't initiate conversation": "Open the bot in Telegram and press Start",
    "kicked": "Add the bot to the chat again",
    "not a member": "Add the bot to the chat; in a channel, as an administrator",
    "chat not found": "Check the chat id, and that the bot was started or added there",
    "thread not found": "Check the topic's number: /id in the topic gives it",
    "topic_closed": "Reopen the topic",
    "rights": _LET_IT_POST,
    "write_forbidden": _LET_IT_POST,
    "webhook is active": "Another program has a webhook on this bot. Give Pepewatch its own bot",
    "other getupdates": "Another program reads this bot's messages. Give Pepewatch its own bot",
}


class Migrated(DeliveryError):
    """A group gets a new id when it becomes a supergroup."""

    def __init__(self, chat: int) -> None:
        super().__init__(f"the group is now telegram:{chat}")
        self.chat = str(chat)


@dataclass(slots=True)
class _Exchange:
    departure: Departure
    status: int | None = None
    answer: object = None


_exchange: ContextVar[_Exchange] = ContextVar("exchange")


async def perform(request: Awaitable[object], leaving: Leaving | None = None) -> Any:
    """Make one of the bot's requests. Return its result as plain JSON, or raise DeliveryError.

    Only an answer that says "ok" counts, and it does whatever else in it the library cannot read.
    No reason quotes the URL, which holds the token.
    """
    _exchange.set(exchange := _Exchange(Departure(leaving)))
    try:
        await request
    except Exception as error:
        if exchange.status is None:
            cause, has_left = http.explain(error.__cause__ or error), exchange.departure.has_left
            reason = "no answer from Telegram" if has_left else "cannot reach Telegram"
            raise DeliveryError(f"{reason} ({cause})", in_doubt=has_left) from None
    if isinstance(exchange.answer, dict) and exchange.answer.get("ok") is True:
        return exchange.answer.get("result")
    raise _failure(exchange.status or 0, exchange.answer)


def new_bot(token: str, settings: Telegram, client: httpx.AsyncClient) -> telegram.Bot:
    # It logs the token, people's messages, and a traceback for every error page of a proxy.
    logging.getLogger("telegram").setLevel(logging.CRITICAL + 1)
    request = _Request(settings, client)
    url = f"{settings.api_url.removesuffix('/bot')}/bot{quote(token, safe=':')}"
    return telegram.Bot(token, base_url=lambda _: url, request=request, get_updates_request=request)


class _Request(BaseRequest):
    def __init__(self, settings: Telegram, client: httpx.AsyncClient) -> None:
        self._client = client
        self._seconds = settings.timeout or _REQUEST_SECONDS
        self._may_hold = not settings.timeout and settings.api_url != Telegram().api_url

    @property
    def read_timeout(self) -> float:
        """The library adds a long poll's duration to this."""
        return self._seconds

    async def initialize(self) -> None: ...

    async def shutdown(self) -> None: ...

    async def do_request(self, *_: Any, **options: Any) -> tuple[int, bytes]:
        exchange, url, asked = _exchange.get(), options["url"], options["read_timeout"]
        seconds = asked if isinstance(asked, int | float) else self._seconds
        is_held = self._may_hold and url.endswith("/sendMessage")
        deadline = asyncio.timeout(seconds)

        async def trace(event: str, info: dict[str, Any]) -> None:
            had_left = exchange.departure.has_left
            await exchange.departure.trace(event, info)
            if is_held and exchange.departure.has_left and not had_left:
                deadline.reschedule(asyncio.get_running_loop().time() + _HELD_SECONDS)

        request = self._client.stream(
            "POST",
            url,
            data=options["request_data"].json_parameters,
            headers={"Accept-Encoding": "identity"},
            timeout=httpx.Timeout(None, connect=self._seconds),
            extensions={"trace": trace},
        )
        async with deadline, request as response:
            body = b"".join([each async for each in body_pieces(response, _LONGEST_ANSWER_BYTES)])
        exchange.status = response.status_code
        with suppress(ValueError):
            exchange.answer = json.loads(body)
        return response.status_code, body


def _failure(status: int, answer: object) -> DeliveryError:
    """Without a description, the answer is some proxy's or web server's page."""
    match answer:
        case {"parameters": {"migrate_to_chat_id": int(chat)}}:
            return Migrated(chat)
        case {"parameters": {"retry_after": int(seconds)}} if seconds > 0:
            reason = f"Telegram asks for a pause of {format_duration(seconds)}"
            return DeliveryError(reason, retry_after=seconds)
        case {"description": str()} if status in (401, 404):
            reason = "Telegram rejects the bot's token. Run: pepectl telegram setup"
            return DeliveryError(reason, lasting=True)
        case {"description": str(said)} if status in (400, 403, 409):
            said = re.sub("^(Bad Request|Forbidden|Conflict): ", "", said)
            said = said.partition("; ")[0][:_DESCRIPTION_CHARACTERS]
            found = (remedy for words, remedy in _REMEDIES.items() if words in said.lower())
            only_this = status == 400 and any(words in said.lower() for words in _OF_THE_MESSAGE)
            reason = f"{said}. {next(found, ELSEWHERE)}"
            return DeliveryError(reason, lasting=True, only_this=only_this)
    if status >= 500 or status in (408, 429):
        reason = f"Telegram answered HTTP {status}"
        return DeliveryError(reason, in_doubt=status in GATEWAY_TIMEOUTS)
    return not_the_api(status)


def not_the_api(status: int) -> DeliveryError:
    """Return a passing error: a captive portal answers like this too, and goes away by itself."""
    return DeliveryError(
        f"the answer (HTTP {status}) is not the Bot API's. Check api_url and proxy under [telegram]"
    )
