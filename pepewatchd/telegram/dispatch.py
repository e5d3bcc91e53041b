"""Hand each update of an allowed user to what deals with it, once. A stranger gets nothing."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

import telegram

from pepewatchd.config.live import LiveConfig
from pepewatchd.store.ledger import Ledger
from pepewatchd.tasks import Tasks
from pepewatchd.telegram.chat import Answer, Prompts
from pepewatchd.telegram.room import Room, acknowledge, attempt
from pepewatchd.telegram.updates import BATCH, author, words_for
from pepewatchd.telegram.watch_list import WatchList, answer_press
from pepewatchd.watches import events

_TOPIC, _LAST_UPDATE = "telegram", "last_update"
_MAX_STRANGERS_LOGGED = 100
_COMMANDS = {
    "watches": "see how your watches are doing, and pause or cancel one",
    "id": "the --deliver value of this chat",
    "reset": "forget our conversation",
    "help": "what I can do",
}

log = logging.getLogger(__name__)


@dataclass(repr=False, eq=False)
class Dispatcher:
    _ledger: Ledger
    _config: LiveConfig
    _watches: WatchList
    _prompts: Prompts
    _answer_in: Callable[[Room], Answer]
    _tasks: Tasks
    _strangers: set[int] = field(default_factory=set)

    async def handle(self, bot: telegram.Bot, update: telegram.Update) -> None:
        """Return quickly: whatever needs the network goes on in a task."""
        try:
            if update.callback_query:
                await self._button(bot, update, update.callback_query)
            elif update.message:
                await self._message(bot, update, update.message)
        except Exception:
            log.exception("The Telegram bot failed on an update.")

    async def _message(
        self, bot: telegram.Bot, update: telegram.Update, message: telegram.Message
    ) -> None:
        user, words, start = author(message), words_for(bot, message), self._tasks.start
        if not (user and words and self._allows(user) and await self._claim(bot, update)):
            return
        room = Room.of(bot, message)
        if words.command == "watches":
            start(self._watches.show(bot, room, user))
        elif words.command == "id":
            start(room.send(f"--deliver {room.target}"))
        elif words.command in ("start", "help") or (message.text and not words.text):
            start(room.send(self._help(room)))
            start(offer_commands(bot, user))
        elif words.text:
            start(self._answer_in(room).give(words.text))
        elif message.effective_attachment:
            start(room.send("I can only read text. See /help"))

    async def _button(
        self, bot: telegram.Bot, update: telegram.Update, query: telegram.CallbackQuery
    ) -> None:
        data, start = query.data or "", self._tasks.start
        if not self._allows(query.from_user):
            start(acknowledge(query, "You are not allowed."))
        elif not await self._claim(bot, update):
            return
        elif data.startswith("ask:"):
            start(self._prompts.pressed(bot, query))
        else:
            start(answer_press(bot, query, await self._watches.press(data)))

    def _allows(self, user: telegram.User) -> bool:
        if user.id in self._config.current.telegram.allowed_users:
            return True
        if user.id not in self._strangers and len(self._strangers) < _MAX_STRANGERS_LOGGED:
            self._strangers.add(user.id)
            log.info("Ignoring Telegram user %d, who is not in allowed_users.", user.id)
        return False

    async def _claim(self, bot: telegram.Bot, update: telegram.Update) -> bool:
        """Telegram sends an update again if we die before the next poll. An old "resume" must
        not then undo a later "pause", so each is recorded before it is acted on."""
        ledger = self._ledger
        bot_id, last = ledger.head.memory.get(_TOPIC, {}).get(_LAST_UPDATE, (None, 0))
        # Not every lower id: they start anew, at random, after an idle week.
        if bot_id == bot.id and last - BATCH < update.update_id <= last:
            return False
        seen = events.Remembered(_TOPIC, _LAST_UPDATE, [bot.id, update.update_id])
        await ledger.commit_when_room(lambda _: [seen])
        return True

    def _help(self, room: Room) -> str:
        lines = ["This is Pepewatch. I tell you the moment a watch fires.", ""]
        lines += [f"/{command}: {purpose}" for command, purpose in _COMMANDS.items()]
        lines += ["", f"To be told here: pepectl watch add … --deliver {room.target}"]
        if self._config.current.model.name:
            lines.append("Or just tell me what to watch.")
        return "\n".join(lines)


async def offer_commands(bot: telegram.Bot, user: telegram.User) -> None:
    """Fill this user's command menu, and nobody else's."""
    commands, scope = list(_COMMANDS.items()), telegram.BotCommandScopeChat(user.id)
    await attempt(bot.set_my_commands, commands, scope)
