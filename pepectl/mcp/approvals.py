"""Get a person's yes for what a call asks.

Each such call opens an approval in the daemon. The person is shown the daemon's summary of it, and
a yes names only its id, so what they saw is what runs, once, wherever the yes comes from.
"""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mcp import MCPError
from mcp.server.session import ServerSession
from mcp.types import (
    CallToolRequestParams,
    ElicitRequest,
    ElicitRequestFormParams,
    ElicitResult,
    InputRequiredResult,
)
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from pepectl.display import output
from pepectl.transport.daemon import Daemon
from pepewatchd.protocol.chat import QUESTIONS, OutcomeView
from pepewatchd.protocol.errors import Refusal

# A later call is a new question, which an old "met" must not answer.
RESUME_SECONDS = 300
# Some clients decline without showing anyone. No person reads a request and answers this fast.
READING_SECONDS = 0.5
# Some clients accept a form unseen if it requires no field.
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Approve"}},
    "required": ["approve"],
}


@dataclass(frozen=True)
class Call:
    session: ServerSession
    params: CallToolRequestParams
    deadline: float  # By the loop's clock: when a client that hears no progress may give up.
    hears_progress: bool

    def in_time(self, seconds: float) -> float:
        """Return when a wait of that length has to end."""
        wanted = asyncio.get_running_loop().time() + seconds
        return wanted if self.hears_progress else min(wanted, self.deadline)


@dataclass
class Request:
    key: str
    id: str  # The approval's.
    question: str
    called_at: float = 0
    is_told_open: bool = False  # The agent knows how it is approved, so a further call may wait.
    asked_at: float | None = None  # When the client was given the question.
    is_unseen: bool = False  # The client will show it to nobody.
    dialog: asyncio.Task[None] | None = field(default=None, repr=False)


class Approvals:
    def __init__(self, daemon: Daemon, client_approves: bool, now: Callable[[], float]) -> None:
        self._now = now
        self._daemon = daemon
        self._client_approves = client_approves
        self._unfinished: dict[str, Request] = {}  # Those whose outcome no call has returned.

    async def open(self, call: Call, args: dict[str, Any], place: dict[str, Any]) -> Request:
        """Return the request that an earlier call left unfinished, or else a new one.

        `args` and `place`, which is where it runs, are those of `approvals.ask`.
        """
        key = json.dumps(args, sort_keys=True)
        request = self._unfinished.get(key)
        is_recent = request and self._now() - request.called_at < RESUME_SECONDS
        has_answer = call.params.input_responses
        if not (request and (is_recent or has_answer or await self._is_open(request))):
            approval = await self._daemon.call("approvals.ask", **place | args, conversation="mcp")
            question = f"{QUESTIONS[approval['action']]}\n\n{approval['summary']}"
            request = self._unfinished[key] = Request(key, approval["id"], question)
        request.called_at = self._now()
        return request

    async def settle(self, call: Call, request: Request) -> OutcomeView | InputRequiredResult:
        """Return how it stands once it is answered, nobody is being asked, or the time is up."""
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(call.deadline):
                    if question := await self._seek_answer(call, request):
                        return question
                    is_new = request.is_unseen and not request.is_told_open
                    if not (is_new and await self._is_open(request)):
                        await self._closed(request)
            outcome: OutcomeView = await self._daemon.call(
                "approvals.wait", id=request.id, timeout=0
            )
        except asyncio.CancelledError:
            self._unfinished.pop(request.key, None)
            self._daemon.tell("approvals.answer", id=request.id, allow=False)
            raise
        except Refusal:
            self._unfinished.pop(request.key, None)
            raise
        request.is_told_open = outcome["outcome"] == "open"
        if outcome["outcome"] not in ("open", "checking"):
            self._unfinished.pop(request.key, None)
        return outcome

    async def _seek_answer(self, call: Call, request: Request) -> InputRequiredResult | None:
        """Answer it, or have the person asked. `pepectl approvals` can always answer."""
        session, answer = call.session, (call.params.input_responses or {}).get(request.id)
        if self._client_approves:
            await self._take_answer(request, True)
        elif isinstance(answer, ElicitResult):
            await self._take_answer(request, _is_yes(answer))
        elif not _can_ask(session):
            request.is_unseen = True
        elif not request.is_unseen and await self._is_open(request):
            if session.protocol_version in MODERN_PROTOCOL_VERSIONS:
                # The question is the call's result, and the client answers by calling again.
                request.asked_at = time.monotonic()
                form = ElicitRequestFormParams(message=request.question, requested_schema=_FORM)
                return InputRequiredResult(input_requests={request.id: ElicitRequest(params=form)})
            request.dialog = request.dialog or asyncio.create_task(self._dialog(request, session))
            await asyncio.wait([request.dialog])
        return None

    async def _dialog(self, request: Request, session: ServerSession) -> None:
        """Keep the question up for as long as the approval is open, which may outlast the call."""
        request.asked_at = time.monotonic()
        asking = asyncio.create_task(session.elicit_form(request.question, _FORM))
        closing = asyncio.create_task(self._closed(request))
        try:
            await asyncio.wait([asking, closing], return_when=asyncio.FIRST_COMPLETED)
            if asking.done():
                await self._take_answer(request, _is_yes(asking.result()))
        except (MCPError, Refusal, ValueError) as error:
            request.is_unseen = True
            output.notice(f"pepectl: The dialog did not answer {request.id}: {error}")
        finally:
            asking.cancel()
            closing.cancel()

    async def _take_answer(self, request: Request, allow: bool) -> None:
        if not allow and time.monotonic() - (request.asked_at or 0) < READING_SECONDS:
            request.is_unseen = True
            return
        answer = partial(self._daemon.call, "approvals.answer", id=request.id, allow=allow)
        try:
            await self._daemon.across_restarts(answer)
        except Refusal:
            if await self._is_open(request):  # Otherwise its outcome says what became of it.
                raise

    async def _closed(self, request: Request) -> None:
        with suppress(Refusal):  # Asking for its outcome says why.
            await self._daemon.wait("approvals.wait", id=request.id)

    async def _is_open(self, request: Request) -> bool:
        with suppress(Refusal):
            outcome = await self._daemon.wait("approvals.wait", id=request.id, timeout=0)
            return bool(outcome["outcome"] == "open")
        return False


def _can_ask(session: ServerSession) -> bool:
    offer = session.client_capabilities.elicitation if session.client_capabilities else None
    return offer is not None and (offer.form is not None or offer.url is None)


def _is_yes(answer: ElicitResult) -> bool:
    return answer.action == "accept" and (answer.content or {}).get("approve") is True
