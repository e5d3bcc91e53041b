"""`chat.*`"""

import os
from collections.abc import Callable
from dataclasses import dataclass

from pepewatchd.agent import history
from pepewatchd.agent.asking import Asking
from pepewatchd.agent.chat import Chat
from pepewatchd.api.call import Call
from pepewatchd.catalog.text import well_formed
from pepewatchd.channels.targets import Channels
from pepewatchd.channels.terminal import EVERY_TERMINAL, owned_session
from pepewatchd.config.live import LiveConfig
from pepewatchd.fields import Fields
from pepewatchd.linux.process import Identity
from pepewatchd.llm.replies import Message
from pepewatchd.processes import environment
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import SESSION_CHARACTERS
from pepewatchd.protocol.views import ConversationView, TurnView
from pepewatchd.store.ledger import Ledger

_LONGEST_NAME = SESSION_CHARACTERS + len("terminal:")


@dataclass(repr=False, eq=False)
class ChatApi:
    _ledger: Ledger
    _config: LiveConfig
    _channels: Channels
    _chat: Chat
    _new_key: Callable[[], str]

    async def prompt(self, call: Call) -> TurnView:
        args = call.args
        asking = Asking(
            text=args.text("text", "The message") or "",
            emit=call.emit,
            conversation=read_conversation(args),
            target=args.text("target"),
            history=_given_history(args.raw("history")),
            wait_for_approval=args.flag("wait_for_approval", True),
            cwd=args.os_text("cwd", "The directory"),
            environment=args.raw("environment"),
            umask=args.integer("umask", 0, 0o777),
        )
        args.flag("ask_before_cancel")  # Every chat asks.
        args.finish()
        if asking.history and asking.conversation is not None:
            raise Refusal("invalid", "A 'conversation' has its own 'history'. Give one of them.")
        # These are the client's mistakes, so the model must not be the one to hear of them.
        if asking.cwd and not os.path.isabs(asking.cwd):
            raise Refusal("invalid", "'cwd' must be an absolute path.")
        if asking.environment is not None:
            environment.pack(asking.environment, ())
        turn = await self._chat.prompt(asking)
        return {"content": turn.content, "usage": turn.usage}

    async def begin(self, call: Call) -> ConversationView:
        """Name a terminal's conversation. Without a session, it ends with the calling process."""
        session = call.args.text("session")
        call.args.finish()
        config = self._config.current
        config.require_model("Chat")
        if session is not None:
            conversation = target = self._channels.accept([f"terminal:{session}"])[0]
        elif owner := Identity.of(call.peer_pid):
            conversation = target = f"terminal:{owned_session('chat', owner)}"
        else:
            conversation, target = f"chat:{self._new_key()}", EVERY_TERMINAL
        return {
            "conversation": conversation,
            "target": target,
            "model": config.model.name,
            "can_ask_before_cancel": True,
        }

    async def history(self, call: Call) -> None:
        for message in history.spoken(history.recall(self._ledger.durable, _named(call))):
            await call.emit(message)

    async def reset(self, call: Call) -> None:
        await self._chat.reset(_named(call))


def read_conversation(args: Fields) -> str | None:
    name = args.text("conversation")
    if name is not None and not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise Refusal(
            "invalid", f"A conversation's name is 1 to {_LONGEST_NAME} printable characters."
        )
    return name


def _named(call: Call) -> str:
    name = read_conversation(call.args)
    call.args.finish()
    if name is None:
        raise Refusal("invalid", "Name the 'conversation'. See pepewatch-protocol(7).")
    return name


def _given_history(given: object) -> list[Message]:
    """Other roles are left out: the agent has its own system prompt and its own tool."""
    messages = [] if given is None else given
    if not isinstance(messages, list) or not all(
        isinstance(each, dict) and isinstance(each.get("content"), str) for each in messages
    ):
        raise Refusal("invalid", "'history' must be a list of maps with 'role' and 'content'.")
    return [
        {"role": each["role"], "content": well_formed(each["content"])}
        for each in messages
        if each.get("role") in ("user", "assistant") and each["content"]
    ]
