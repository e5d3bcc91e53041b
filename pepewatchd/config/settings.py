"""Every configuration key, with its default and its reader. See pepewatch.toml(5)."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pepewatchd.catalog.credentials import Mask
from pepewatchd.config import values
from pepewatchd.protocol.errors import Refusal

# A shorter "secret", such as the api_key "ollama" of a local server, would blot out plain words.
_SHORTEST_SECRET = 7


def _key(default: object, read: Callable[[object], object]) -> Any:
    return field(default=default, metadata={"read": read})


def _secret() -> Any:
    return field(default=None, repr=False, metadata={"read": values.secret, "secret": True})


@dataclass(frozen=True)
class Defaults:
    deliver: tuple[str, ...] = _key(("log",), values.targets)
    notify_expiry: bool = _key(False, values.flag)
    notify_errors: bool | None = _key(None, values.flag)  # None tells people, and no machines.
    details: bool = _key(True, values.flag)
    away: tuple[str, ...] = _key((), values.texts)
    away_after: float = _key(60, values.duration)


@dataclass(frozen=True)
class Limits:
    max_active: int = _key(50, values.count)
    min_probe_interval: float = _key(30, values.interval)
    min_agent_interval: float = _key(300, values.interval)
    keep_finished: float = _key(30 * 86400, values.duration)
    max_finished: int = _key(10_000, values.count)


@dataclass(frozen=True)
class Telegram:
    token: str | None = _secret()
    allowed_users: tuple[int, ...] = _key((), values.user_ids)
    api_url: str = _key("https://api.telegram.org", values.url)
    proxy: str | None = _key(None, values.proxy)
    timeout: float | None = _key(None, values.interval)  # Its default depends on api_url.


def _parameters(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError('must be a table, such as { reasoning_effort = "none" }')
    if ours := sorted(value.keys() & {"model", "messages", "tools", "stream"}):
        raise ValueError(f"cannot set {ours[0]}, which Pepewatch chooses; take it out")
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError("holds a date, nan or inf, which JSON lacks; put it in quotes") from None
    return value


@dataclass(frozen=True)
class Model:
    base_url: str | None = _key(None, values.url)
    name: str | None = _key(None, values.text)
    api_key: str | None = _secret()
    timeout: float = _key(120, values.interval)
    extra: Mapping[str, Any] | None = _key(None, _parameters)


@dataclass(frozen=True)
class Agent:
    tools: tuple[str, ...] = _key(("watch",), values.tools)
    approval_timeout: float = _key(30 * 60, values.interval)
    compose_timeout: float = _key(60, values.interval)


@dataclass(frozen=True)
class Web:
    token: str | None = _secret()


@dataclass(frozen=True)
class Config:
    defaults: Defaults = field(default_factory=Defaults)
    limits: Limits = field(default_factory=Limits)
    telegram: Telegram = field(default_factory=Telegram)
    model: Model = field(default_factory=Model)
    agent: Agent = field(default_factory=Agent)
    web: Web = field(default_factory=Web)
    targets: dict[str, str] = field(default_factory=dict, repr=False)

    @cached_property
    def secrets(self) -> list[str]:
        """Return what must appear in no log, listing or message."""
        tokens = [self.telegram.token, self.model.api_key, self.web.token]
        targets = (*self.targets.values(), *self.defaults.deliver, *self.defaults.away)
        urls = [url for url in targets if "://" in url]
        return [each for each in (*urls, *tokens) if each and len(each) >= _SHORTEST_SECRET]

    def require_model(self, what: str) -> None:
        if not (self.model.base_url and self.model.name):
            raise Refusal(
                "not_configured",
                f"{what} needs a model. Set base_url and name under [model] in the configuration, "
                "or run: pepectl model setup",
            )

    @cached_property
    def mask(self) -> Mask:
        return Mask(self.secrets)
