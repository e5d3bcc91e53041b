"""`/watches`: the list, a watch's details, and their buttons, which name a watch by its key."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import telegram
from telegram import InlineKeyboardButton as Button

from pepewatchd.catalog.presenter import delivery, moments, results, states
from pepewatchd.catalog.presenter.facts import facts
from pepewatchd.engine.control import DONE, Control, Verb
from pepewatchd.engine.views import Views
from pepewatchd.linux.clock import Clock
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.views import PartView, WatchView
from pepewatchd.store.ledger import Ledger
from pepewatchd.telegram.room import Buttons, Room, acknowledge, clipped
from pepewatchd.watches import commands
from pepewatchd.watches.model import Job, Tracked

Screen = tuple[str, Buttons]

_PAGE = 8

# Buttons outlive releases in people's chats, so "cancel" only asks, and a new verb cancels.
_DATA = r"watch:(pause|resume|cancel|end|details|page):(\w*):([0-9]{1,6})"
_CHANGES: dict[str, Verb] = {"pause": "pause", "resume": "resume", "end": "cancel"}
_BRIEF_CHARACTERS = 120  # Of a line in the list, so that a page stays within one message.
_FULL_CHARACTERS = 300
_MESSAGE_CHARACTERS = 2000  # Each may count as two of Telegram's 4,096.
_OUTPUT_LINES = 5
_SIGNS = {"pending": "👀", "paused": "⏸"}
_DETAILS = (
    "State", "Problems", "Checks", "After", "Start", "Started", "Deadline", "Late from", "Gives up",
    "Next check", "Last check", "Incident since", "Last fired", "Fired", "Ended", "Delivery",
)  # fmt: skip


class Reply(NamedTuple):
    screen: Screen | None  # What takes the place of the pressed message.
    text: str = ""
    refused: bool = False


@dataclass(repr=False, eq=False)
class WatchList:
    _ledger: Ledger
    _clock: Clock
    _host: str
    _control: Control
    _views: Views

    async def show(self, bot: telegram.Bot, asked_in: Room, user: telegram.User) -> None:
        """Send the list to the asker alone, since anyone may be reading a group."""
        sent = await Room(bot, user.id).send(*self._page(0))
        if asked_in.is_group:
            ask_there = f"The list is private. Open @{bot.username} and send /watches there."
            await asked_in.send("I sent you the list in private." if sent else ask_there)

    async def press(self, data: str) -> Reply:
        """Return once the change is on disk."""
        found = re.fullmatch(_DATA, data)
        if found is None:
            return Reply(None, "That button no longer works. Send /watches again.", refused=True)
        verb, key, page = found[1], found[2], int(found[3])
        if verb == "page":
            return Reply(self._page(page))
        try:
            watch = commands.get(self._ledger.durable, key)
            if verb == "details":
                return Reply(self._details(watch, page))
            if verb == "cancel":
                return Reply(self._ask_to_cancel(watch, page))
            await self._control.change(_CHANGES[verb], key)
        except Refusal as refusal:
            return Reply(self._page(page), refusal.message, refused=True)
        return Reply(self._page(page), f"{DONE[_CHANGES[verb]]} {watch.id}.")

    def _page(self, wanted: int) -> Screen:
        state, now = self._ledger.durable, self._clock.now()
        listed = state.listed()
        watches = [watch for watch in listed if watch.active or state.is_held(watch.key)]
        pages = max(-(-len(watches) // _PAGE), 1)
        page = min(wanted, pages - 1)
        shown = list(enumerate(watches, 1))[page * _PAGE : (page + 1) * _PAGE]
        title = f"{self._host}: {state.active_count or 'no'} active"
        title += " watch" if state.active_count == 1 else " watches"
        if finished := len(listed) - state.active_count:
            title += f", {finished} finished"
        if pages > 1:
            title += f" (page {page + 1} of {pages})"
        entries = [f"{number}. {entry(self._views.watch(each), now)}" for number, each in shown]
        rows = [
            [_button(f"{verb.capitalize()} {number}", verb, page, watch) for verb in _verbs(watch)]
            for number, watch in shown
        ]
        turns = [("‹ Back", page - 1), ("Refresh", page), ("Next ›", page + 1)]
        rows.append([_button(label, "page", to) for label, to in turns if 0 <= to < pages])
        return "\n\n".join([title, *entries]), rows

    def _details(self, watch: Tracked, page: int) -> Screen:
        text = details(self._views.watch(watch), self._clock.now())
        row = [_button("‹ Back", "page", page), _button("Refresh", "details", page, watch)]
        return text, [row]

    def _ask_to_cancel(self, watch: Tracked, page: int) -> Screen:
        if not watch.active:
            raise Refusal("wrong_state", "That watch has already ended.")
        shown = entry(self._views.watch(watch), self._clock.now())
        has_command = isinstance(watch, Job) and not watch.spec.is_expected
        goes_on = " Its command goes on running." * has_command
        text = f"Cancel this watch? You will not be told when it happens.{goes_on}\n\n{shown}"
        # Cancel is on the right of the list, so a double tap keeps the watch.
        row = [_button("Yes, cancel it", "end", page, watch), _button("Keep it", "page", page)]
        return text, [row]


async def answer_press(bot: telegram.Bot, query: telegram.CallbackQuery, reply: Reply) -> None:
    await acknowledge(query, reply.text, alert=reply.refused)
    user, message, screen = query.from_user.id, query.message, reply.screen
    room = Room(bot, user)
    if screen and not (
        message and message.chat.id == user and await room.edit(message.message_id, *screen)
    ):
        await room.send(*screen)  # Or Cancel on a message past editing would do nothing.


def _verbs(watch: Tracked) -> tuple[str, ...]:
    if not watch.active:
        return ("details",)
    return "details", "pause" if watch.state == "pending" else "resume", "cancel"


def _button(label: str, verb: str, page: int, watch: Tracked | None = None) -> Button:
    return Button(label, callback_data=f"watch:{verb}:{watch.key if watch else ''}:{page}")


def entry(watch: WatchView, now: float) -> str:
    """Return its lines in the list."""
    state = states.state(watch).text.capitalize()
    if due := watch["next_check_at"]:
        state += f"; next check {moments.due(due, now)}"
    held = [delivery.held(each) for each in watch["held"]]
    news = [*states.troubles(watch), *held, results.of_watch(watch, now).text][0]
    lines = [_title(watch), f"{_waiting_on(watch)} {states.subject(watch)}", state, news]
    return "\n".join(clipped(line, _BRIEF_CHARACTERS) for line in lines)


def details(watch: WatchView, now: float) -> str:
    """Return how it stands, when it gives up, and what each of its parts last saw."""
    shown = (fact for fact in facts(watch, now) if fact.name in _DETAILS)
    blocks = [[_title(watch), *(f"{fact.name}: {fact.in_words(now)}" for fact in shown)]]
    parts = watch["parts"]
    for before, part in zip([None, *parts], parts, strict=False):
        name, result = part["condition"], results.of_part(part, now)
        if len(parts) == 1:
            name, result = states.subject(watch), results.of_watch(watch, now)
        output = part["last_check"]["output"].strip().splitlines() if part["last_check"] else []
        quoted = (f"│ {line}" for line in output[-_OUTPUT_LINES:])  # It cannot pass for our words.
        blocks.append(
            [f"{_lead_in(watch, before, part)} {name}", f"Result: {result.text}", *quoted]
        )
    text = "\n\n".join(
        "\n".join(clipped(line, _FULL_CHARACTERS) for line in block) for block in blocks
    )
    if len(text) > _MESSAGE_CHARACTERS:
        return f"{text[:_MESSAGE_CHARACTERS]}…\n\nThe rest is in: pepectl watch show"
    return text


def _title(watch: WatchView) -> str:
    sign = _SIGNS.get(watch["state"], "📬" if watch["held"] else "🏁")
    return f"{'🚨' if watch['incident_since'] else sign} {watch['description']}"


def _waiting_on(watch: WatchView) -> str:
    """Return the words before a condition, which alone would read as if it were true."""
    return "Waited on:" if watch["outcome"] else "Waiting on:"


def _lead_in(watch: WatchView, before: PartView | None, part: PartView) -> str:
    if before and (before["group"], before["unless"]) == (part["group"], part["unless"]):
        return "And:"
    if part["unless"]:
        return "Fails if:"
    return "Or:" if before and watch["join"] == "or" else "And:" if before else _waiting_on(watch)
