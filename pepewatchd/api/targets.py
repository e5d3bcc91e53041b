"""`target.*`. The client writes the configuration, which a daemon may not be allowed to."""

from dataclasses import dataclass

from pepewatchd.api.call import Call
from pepewatchd.channels.targets import CHANNELS, Channels, shown
from pepewatchd.config import values
from pepewatchd.config.live import LiveConfig
from pepewatchd.protocol.errors import Refusal
from pepewatchd.store.ledger import Ledger


@dataclass(repr=False, eq=False)
class TargetApi:
    _ledger: Ledger
    _config: LiveConfig
    _channels: Channels

    async def list_(self, call: Call) -> None:
        call.args.finish()
        config, state = self._config.current, self._ledger.durable
        active = [watch for watch in state.listed() if watch.active]
        for name, url in config.targets.items():
            await call.emit(
                {
                    "name": name,
                    "url": shown(url),
                    "default": name in (*config.defaults.deliver, *config.defaults.away),
                    "watches": [watch.id for watch in active if name in watch.spec.deliver],
                }
            )

    async def check(self, call: Call) -> None:
        """Refuse what could not stand under [targets]. Nothing is sent."""
        given = call.settings({"name": values.target_name, "url": values.text})
        name, url = given.get("name"), given.get("url", "")
        if name in CHANNELS:
            raise Refusal("invalid", f"The target '{name}' is built in. Use another name.")
        if url in self._config.current.targets and url not in CHANNELS:
            raise Refusal("invalid", f"'{url}' is a name itself. Give its URL.")
        await self._channels.verify(self._channels.accept([url]))
