"""`telegram.*`"""

import os
from dataclasses import dataclass, replace

from pepewatchd import threads
from pepewatchd.api.call import Call
from pepewatchd.config import values
from pepewatchd.config.live import LiveConfig
from pepewatchd.protocol.views import PairingView, TelegramView
from pepewatchd.telegram.polling import Bot

_SETTINGS = {"token": values.secret, "api_url": values.url, "proxy": values.proxy}


@dataclass(repr=False, eq=False)
class BotApi:
    _config: LiveConfig
    _bot: Bot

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
        settings = replace(self._config.current.telegram, **call.settings(_SETTINGS))
        await threads.preload("telegram")
        from pepewatchd.telegram import pairing

        return await pairing.pair(self._bot, settings, call.emit)
