"""Conversations: the one way in for the terminal, Telegram and the web."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from pepewatchd.agent import history
from pepewatchd.agent.asking import Asking
from pepewatchd.agent.turn import Turn
from pepewatchd.channels.targets import Channels
from pepewatchd.config.live import LiveConfig
from pepewatchd.llm.replies import Message
from pepewatchd.protocol.errors import Refusal
from pepewatchd.store.ledger import Ledger

MAX_IN_LINE = 8


@dataclass(slots=True)
class _Line:
    """The messages of one conversation that are not answered yet. They take turns, in order."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    length: int = 0
    turn: Turn | None = None  # The one under way, unless a reset has disowned it.


@dataclass(repr=False, eq=False)
class Chat:
    _ledger: Ledger
    _config: LiveConfig
    _channels: Channels
    _new_turn: Callable[[Asking, list[Message]], Turn]
    _lines: dict[str, _Line] = field(default_factory=dict)

    async def prompt(self, asking: Asking) -> Turn:
        """Return the turn once it is over, or raise a Refusal."""
        self._config.current.require_model("Chat")
        if not asking.text.strip():
            raise Refusal("invalid", "The message is empty. Say what to watch.")
        if asking.target:
            self._channels.accept([asking.target])  # Before a call is paid for.
        if asking.conversation is None:
            turn = self._new_turn(asking, list(asking.history))
            await turn.run()
            return turn
        line = self._lines.setdefault(asking.conversation, _Line())
        if line.length >= MAX_IN_LINE:
            raise Refusal("busy", f"{MAX_IN_LINE} messages await their reply. Wait for those.")
        if line.turn:
            line.turn.tool.stop_waiting()
        line.length += 1
        try:
            async with line.lock:
                return await self._take_turn(asking, asking.conversation, line)
        finally:
            line.length -= 1
            if not line.length:
                del self._lines[asking.conversation]

    async def reset(self, conversation: str) -> None:
        """Forget what was said. Watches and open requests stay."""
        if (line := self._lines.get(conversation)) and line.turn:
            line.turn.tool.stop_waiting()
            line.turn = None
        await history.forget(self._ledger, conversation)

    async def _take_turn(self, asking: Asking, conversation: str, line: _Line) -> Turn:
        ledger = self._ledger
        turn = line.turn = self._new_turn(asking, history.recall(ledger.head, conversation))
        if line.length > 1:
            turn.tool.stop_waiting()
        saved = None
        try:
            await turn.run()
        finally:
            # Also after a failure, for the model must know what its tool has done.
            if line.turn is turn and (messages := turn.messages):
                saved = history.remember(ledger, conversation, messages)
            line.turn = None
        if saved:
            await saved
        return turn
