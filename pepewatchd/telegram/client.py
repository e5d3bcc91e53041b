"""Make a `telegram.Bot`. The library loads at its first use."""

from typing import TYPE_CHECKING

from pepewatchd import http, threads
from pepewatchd.config.settings import Telegram
from pepewatchd.protocol.errors import Refusal

if TYPE_CHECKING:
    import telegram

TEXT_CHARACTERS = 4096  # Code points, in one message.


def require_token(settings: Telegram) -> str:
    if not settings.token:
        raise Refusal("not_configured", "Telegram has no token yet. Run: pepectl telegram setup")
    return settings.token


async def make_bot(settings: Telegram, clients: http.Http) -> "telegram.Bot":
    """Return a bot, or raise a Refusal. It keeps no connection, so it needs no closing."""
    token = require_token(settings)
    route = http.Route(settings.proxy) if settings.proxy else http.route_to(settings.api_url)
    client = await clients.client_on(route)
    await threads.preload("telegram")
    from pepewatchd.telegram.request import new_bot

    return new_bot(token, settings, client)
