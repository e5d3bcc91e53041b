"""One message and its reply, with the permission prompts in between."""

import asyncio
import re
from typing import Any
from unicodedata import normalize

from pepectl.chat.screen import Screen
from pepectl.client import Refusal
from pepectl.transport.daemon import Daemon, Request
from pepewatchd.protocol.chat import QUESTIONS, ChatEvent, PermissionEvent
from pepewatchd.protocol.views import AnswerView, TurnView

_YES = (
    "y", "yes", "yeah", "yep", "ok", "okay", "sure", "go ahead", "do it", "approve",
    "s", "si", "sí", "sim", "vale", "dale", "claro", "adelante", "de acuerdo",
)  # fmt: skip
_NO = ("n", "no", "não", "nope", "nah", "deny", "never mind")
_COURTESY = re.compile(r"[.,!¡]|\b(?:please|thanks|thank you|por favor|gracias)\b")
_PROPOSALS = {"edit": "a change", "cancel": "to cancel a watch", "pause": "to pause a watch"}


def read_answer(typed: str) -> bool | None:
    """Return a clear yes or no. None means that it is a message for the model."""
    words = " ".join(_COURTESY.sub(" ", normalize("NFC", typed).lower()).split())
    if words in _NO or not typed.strip():
        return False
    return True if re.fullmatch(f"(?:(?:{'|'.join(_YES)}) )+", f"{words} ") else None


async def exchange(daemon: Daemon, screen: Screen, args: dict[str, Any]) -> str | None:
    """Return the user's next message, if they typed one in place of an answer."""
    try:
        async with daemon.stream("chat.prompt", **args) as events:
            event: ChatEvent | None = await anext(events, None)
            while event is not None:
                if event["event"] == "permission":
                    event = await _ask_permission(daemon, screen, event, events)
                    continue
                if event["event"] == "delta":
                    screen.stream(event["text"])
                elif event["event"] == "notice":
                    await screen.tell(event["text"], "yellow")
                event = await anext(events, None)
    except _Reworded as reworded:
        request_id, text = reworded.args
        # Denied only now that the turn is over, or the model would reply to a bare no.
        await screen.tell(await _answer(daemon, request_id, False), "yellow")
        return str(text)
    screen.end_line()
    return None


class _Reworded(Exception):
    """Holds the id of a request, and the message that was typed in place of an answer."""


async def _ask_permission(
    daemon: Daemon, screen: Screen, request: PermissionEvent, events: Request[ChatEvent, TurnView]
) -> ChatEvent | None:
    """Return the next event. It comes before an answer if the request is closed elsewhere."""
    action = request.get("action", "create")
    proposal = _PROPOSALS.get(action, "a watch")
    await screen.tell(f"The model proposes {proposal} (request {request['id']}):", "bold")
    await screen.tell("\n".join(f"│ {line}" for line in request["summary"].split("\n")))
    asking = asyncio.ensure_future(screen.ask(f"{QUESTIONS[action]} [y/N] "))
    following = asyncio.ensure_future(anext(events, None))
    try:
        await asyncio.wait((asking, following), return_when=asyncio.FIRST_COMPLETED)
        if not following.done():
            if (typed := asking.result()) is None:
                await screen.tell(
                    "The input has ended, so nothing is done until you approve it: "
                    f"pepectl approvals approve {request['id']}",
                    "yellow",
                )
                return None
            if (allow := read_answer(typed)) is None:
                raise _Reworded(request["id"], typed.strip())
            await _answer(daemon, request["id"], allow)
        else:
            asking.cancel()
        await asyncio.wait((asking,))  # The prompt gives the terminal back.
        return await following
    finally:
        for task in (asking, following):
            task.cancel()
        await asyncio.gather(asking, following, return_exceptions=True)


async def _answer(daemon: Daemon, request_id: str, allow: bool) -> str:
    """Return the daemon's word on it."""
    try:
        answered: AnswerView = await daemon.call("approvals.answer", id=request_id, allow=allow)
    except Refusal as refusal:
        # Any other refusal means that the request is closed, and a notice is on its way.
        if refusal.code in ("disk_full", "internal"):
            raise Refusal(
                refusal.code, f"{refusal.message} Then: pepectl approvals approve {request_id}"
            ) from None
        return refusal.message
    return answered["text"]
