"""Parts of which there is one, made when first asked for."""

import logging
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Owner = TypeVar("Owner")
T = TypeVar("T")

log = logging.getLogger(__name__)


class Singletons(Generic[Owner]):
    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._made: dict[object, Any] = {}

    def get(self, make: Callable[[Owner], T]) -> T:
        if make not in self._made:
            self._made[make] = make(self._owner)
        instance: T = self._made[make]
        return instance

    def having(self, method: str) -> list[Any]:
        return [each for each in self._made.values() if hasattr(each, method)]

    async def close(self) -> None:
        """Await each one's `aclose`, if it has one, newest first."""
        for instance in reversed(self.having("aclose")):
            try:
                await instance.aclose()
            except Exception:
                log.exception("Closing %s failed.", type(instance).__name__)
