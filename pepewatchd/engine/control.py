"""What a user can do besides adding a watch. Each returns once the change is on disk."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from pepewatchd.config.live import LiveConfig
from pepewatchd.linux.clock import Clock
from pepewatchd.protocol.errors import Refusal
from pepewatchd.store.ledger import Ledger
from pepewatchd.watches import commands, events
from pepewatchd.watches.model import Delivery, Notification

Verb = Literal["pause", "resume", "cancel"]

DONE: dict[Verb, str] = {"pause": "Paused", "resume": "Resumed", "cancel": "Cancelled"}
_DECISIONS = {"pause": commands.pause, "resume": commands.resume, "cancel": commands.cancel}


@dataclass(repr=False, eq=False)
class Control:
    _ledger: Ledger
    _config: LiveConfig
    _clock: Clock
    _new_key: Callable[[], str]

    async def change(self, verb: Verb, key: str) -> None:
        decide = partial(_DECISIONS[verb], key=key, now=self._clock.now())
        await self._ledger.commit(decide, essential=True)

    async def notify(self, text: str, targets: tuple[str, ...]) -> Notification:
        """Queue a message that belongs to no watch. `targets` are already accepted."""
        if not text.strip():
            raise Refusal("invalid", "The message is empty. Is a shell variable unset?")
        text = self._config.hide_secrets(text)
        deliveries = tuple(Delivery(target) for target in targets)
        notification = Notification(
            self._new_key(), text, self._clock.now(), deliveries, outcome="notice"
        )
        # Essential, since "the disk is full" is just what a script might have to say.
        await self._ledger.commit(lambda _: [events.Queued(notification)], essential=True)
        return notification
