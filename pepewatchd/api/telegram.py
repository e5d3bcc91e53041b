"""`telegram.*`"""

import os
from dataclasses import replace

from pepewatchd import threads
from pepewatchd.api.call import Call, Operations
from pepewatchd.config import values
from pepewatchd.config.live import LiveConfig
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.views import PairingView, TelegramView
from pepewatchd.telegram.bot.polling import Bot

_SETTINGS = {"token": values.secret, "api_url": values.url, "proxy": values.proxy}


class BotApi:
    def __init__(self, config: LiveConfig, bot: Bot) -> None:
        self._config = config
        self._bot = bot

    def operations(self) -> Operations:
        return {"status": self.status, "pair": self.pair}

    async def status(self, call: Call) -> TelegramView:
        call.args.finish()
        settings, bot = self._config.current.telegram, self._bot
        return {
            "configured": settings.token is not None,
            "token_from_environment": bool(os.environ.get("PEPEWATCH_TELEGRAM_TOKEN")),
            "allowed_users": list(settings.allowed_users),
            "polling": bot.polling,
            "error": self._config.hide_secrets(bot.trouble.reason) if bot.trouble else None,
            "lasting": bool(bot.trouble and bot.trouble.lasting),
        }

    async def pair(self, call: Call) -> PairingView:
        """The one item has the bot's name and a code; the result says who sent that code.

        `token`, `api_url` and `proxy` stand in for the configuration's.
        """
        settings = self._config.current.telegram
        for name, read in _SETTINGS.items():
            if (value := call.args.text(name)) is not None:
                try:
                    settings = replace(settings, **{name: read(value)})  # type: ignore[arg-type]
                except ValueError as error:
                    raise Refusal("invalid", f"The {name} {error}.") from None
        call.args.finish()
        await threads.preload("telegram")
        from pepewatchd.telegram.bot import pairing

        return await pairing.pair(self._bot, settings, call.emit)
