"""`model.*`"""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace

from pepewatchd.api.call import Call
from pepewatchd.config import values
from pepewatchd.config.live import LiveConfig
from pepewatchd.http import Http
from pepewatchd.linux.clock import Clock
from pepewatchd.llm import prompts, trial
from pepewatchd.llm.client import Model
from pepewatchd.protocol.views import ModelListView, ModelTrialView, ModelView

_SETTINGS: dict[str, Callable[[str], object]] = {
    "base_url": values.url,
    "name": values.text,
    "api_key": lambda key: values.secret(key) if key else None,
}


@dataclass(repr=False, eq=False)
class ModelApi:
    _config: LiveConfig
    _clock: Clock
    _clients: Http

    async def status(self, call: Call) -> ModelView:
        call.args.finish()
        settings = self._config.current.model
        return {
            "configured": bool(settings.base_url and settings.name),
            "name": settings.name,
            "has_key": settings.api_key is not None,
            "key_from_environment": _key_is_from_environment(),
        }

    async def list_(self, call: Call) -> ModelListView:
        return {"models": await Model(self._candidate(call), self._clients).names()}

    async def try_(self, call: Call) -> ModelTrialView:
        model = Model(self._candidate(call), self._clients)
        return await trial.try_model(model, prompts.local_time(self._clock.now()))

    def _candidate(self, call: Call) -> LiveConfig:
        """Return the configuration with the call's settings in place of its own."""
        given = call.settings(_SETTINGS)
        config = self._config.current
        settings = config.model
        # One server's key must not go to another, and its parameters would not suit it.
        if settings.base_url not in (None, given.get("base_url", settings.base_url)):
            key = settings.api_key if _key_is_from_environment() else None
            settings = replace(settings, api_key=key, extra=None)
        config = replace(config, model=replace(settings, **given))
        if config.model.base_url is None:
            config.require_model("This")
        return LiveConfig(config)


def _key_is_from_environment() -> bool:
    return bool(os.environ.get("PEPEWATCH_MODEL_API_KEY"))
