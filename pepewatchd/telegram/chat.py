"""Chat in Telegram: one conversation for each chat and topic.

The bot has already made sure that the user is allowed and, in a group, is talking to it.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

import telegram

from pepewatchd.agent.approvals import Approvals
from pepewatchd.agent.asking import Asking
from pepewatchd.agent.chat import Chat
from pepewatchd.catalog.text import well_formed
from pepewatchd.channels.parts import split
from pepewatchd.config.live import LiveConfig
from pepewatchd.engine.control import Control
from pepewatchd.protocol.chat import QUESTIONS, ChatEvent, PermissionEvent
from pepewatchd.protocol.errors import Refusal
from pepewatchd.tasks import Tasks
from pepewatchd.telegram.client import TEXT_CHARACTERS
from pepewatchd.telegram.room import Room, acknowledge

# Telegram allows about one message a second in a chat, and twenty a minute in a group.
_GAP_SECONDS = 1.5
_GROUP_GAP_SECONDS = 4
_TYPING_SECONDS = 4  # It shows "typing" for five.
_MAX_PARTS = 10
_UNSHOWN = "could not be shown here in full. Ask again, or see: pepectl approvals list"


class _GrowingReply:
    """A model's reply, as a message that is edited every few seconds, and "typing" before that.

    Adding to `text` never waits, so a slow Telegram spends none of the model's time.
    """

    def __init__(self, room: Room, tasks: Tasks) -> None:
        self.text = ""
        self._room = room
        self._shown: list[tuple[int | None, str]] = []  # Each part's message, and its text.
        self._complete = asyncio.Event()
        self._showing = tasks.start(self._show())

    async def finish(self) -> None:
        """Return once all of it has been sent."""
        self._complete.set()
        await self._showing

    async def _show(self) -> None:
        gap = _GROUP_GAP_SECONDS if self._room.is_group else _GAP_SECONDS
        loop, typing_until = asyncio.get_running_loop(), 0.0
        while not self._complete.is_set():
            await self._catch_up()
            if loop.time() + gap > typing_until and not self._shown:
                typing_until = loop.time() + _TYPING_SECONDS
                await self._room.show_typing()
            with suppress(TimeoutError):
                async with asyncio.timeout(gap):
                    await self._complete.wait()
        await self._catch_up()

    async def _catch_up(self) -> None:
        text = self.text.strip()
        if len(text) > _MAX_PARTS * TEXT_CHARACTERS:
            text = text[: _MAX_PARTS * TEXT_CHARACTERS] + "…"
        for index, part in enumerate(map(str.strip, split(text, TEXT_CHARACTERS) if text else ())):
            if index == len(self._shown):
                self._shown.append((None, ""))
            message_id, before = self._shown[index]
            if message_id is None:
                message_id = await self._room.send(part)
            elif part != before:
                await self._room.edit(message_id, part)
            self._shown[index] = message_id, part
            if message_id is None:
                return


@dataclass(slots=True)
class _Shown:
    room: Room
    message_id: int | None  # None if Telegram would not take it.
    follower: asyncio.Task[None] | None = None


@dataclass(repr=False, eq=False)
class Prompts:
    """The permission prompts: the whole watch, and two buttons until it is answered."""

    _config: LiveConfig
    _approvals: Approvals
    _control: Control
    _tasks: Tasks
    _shown: dict[str, _Shown] = field(default_factory=dict)

    async def show(self, room: Room, approval: PermissionEvent) -> None:
        approval_id, question = approval["id"], QUESTIONS[approval.get("action", "create")]
        earlier = self._shown.get(approval_id)  # The model may propose the same watch again.
        shown = self._shown[approval_id] = _Shown(room, None)
        if earlier and earlier.follower:
            earlier.follower.cancel()
            await earlier.room.remove_buttons(earlier.message_id)
        row = [
            telegram.InlineKeyboardButton("✅ Approve", callback_data=f"ask:yes:{approval_id}"),
            telegram.InlineKeyboardButton("❌ Deny", callback_data=f"ask:no:{approval_id}"),
        ]
        shown.message_id = await room.tell(f"{question}\n\n{approval['summary']}", [row])
        if shown.message_id is None:
            await self.tell(room, f"Request {approval_id} {_UNSHOWN}")

    async def conclude(self, approval_id: str, notice: str) -> None:
        """Take the notice that follows each prompt: its outcome, or that it stays open."""
        shown = self._shown[approval_id]
        if approval_id in self._approvals.unresolved:
            shown.follower = self._tasks.start(self._follow(approval_id))
        else:
            await self._close(self._shown.pop(approval_id), notice)

    async def pressed(self, bot: telegram.Bot, query: telegram.CallbackQuery) -> None:
        choice, _, approval_id = (query.data or "").removeprefix("ask:").partition(":")
        if not isinstance(query.message, telegram.Message) or choice not in ("yes", "no"):
            await acknowledge(query, "This button is too old. Ask again.")
            return
        here = _Shown(Room.of(bot, query.message), query.message.message_id)
        # After a restart, no turn is left to tell the outcome.
        orphaned = approval_id not in self._shown
        try:
            outcome = await self._approvals.answer(approval_id, choice == "yes", here.room.target)
        except Refusal as refusal:
            await acknowledge(query, refusal.message)
            if orphaned and approval_id not in self._approvals.unresolved:
                await here.room.remove_buttons(here.message_id)
        else:
            await acknowledge(query, outcome.text)
            if orphaned:
                await self._close(here, outcome.text)

    async def tell(self, room: Room, text: str) -> None:
        """The daemon's word must not be lost, so the outbox takes it when Telegram does not."""
        text = self._config.hide_secrets(text)
        if await room.tell(text) is None:
            with suppress(Refusal):
                await self._control.notify(text, (room.target,))

    async def _follow(self, approval_id: str) -> None:
        text = (await self._approvals.resolution(approval_id)).text
        await self._close(self._shown.pop(approval_id), text)

    async def _close(self, shown: _Shown, text: str) -> None:
        await self.tell(shown.room, text)
        await shown.room.remove_buttons(shown.message_id)


@dataclass(repr=False, eq=False)
class Answer:
    """The events of one turn, as messages in their order."""

    _config: LiveConfig
    _chat: Chat
    _prompts: Prompts
    _tasks: Tasks
    _room: Room
    _reply: _GrowingReply | None = None
    _approval_id: str | None = None

    async def give(self, text: str) -> None:
        chat, target = self._chat, self._room.target
        text, word = well_formed(text).strip(), None
        try:
            if text.split()[:1] == ["/reset"]:
                await chat.reset(target)
                word = "The conversation is forgotten. Watches go on."
            else:
                self._growing_reply()
                public = self._room.is_group
                await chat.prompt(Asking(text, self._emit, target, target, public=public))
        except Refusal as refusal:
            word = self._config.hide_secrets(refusal.message)
        finally:
            await self._end_reply()
        if word:
            await self._room.tell(word)

    async def _emit(self, event: ChatEvent) -> None:
        match event["event"]:
            case "delta":
                self._growing_reply().text += event["text"]
            case "tool_result":
                self._growing_reply()
            case "permission":
                await self._end_reply()
                self._approval_id = event["id"]
                await self._prompts.show(self._room, event)
            case "notice" if self._approval_id:
                approval_id, self._approval_id = self._approval_id, None
                await self._prompts.conclude(approval_id, event["text"])
            case "notice":
                await self._end_reply()
                await self._prompts.tell(self._room, event["text"])

    def _growing_reply(self) -> _GrowingReply:
        self._reply = self._reply or _GrowingReply(self._room, self._tasks)
        return self._reply

    async def _end_reply(self) -> None:
        reply, self._reply = self._reply, None
        if reply:
            await reply.finish()
