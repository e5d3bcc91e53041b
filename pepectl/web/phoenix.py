"""`/socket/websocket`: chat and notifications, in the frames of Phoenix's channels."""

import asyncio
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from aiohttp import WSCloseCode, WSMsgType, web

from pepectl.client import Refusal, Unreachable
from pepectl.web.bodies import parse_json
from pepectl.web.keys import DAEMON, RECEIPTS, SOCKETS
from pepectl.web.relay import Relay
from pepectl.web.sockets import Socket
from pepewatchd.protocol.limits import SESSION_CHARACTERS, TEXT_BYTES, check_size
from pepewatchd.protocol.views import AnswerView

_TOPIC = "agent:default"
_EVENTS = "prompt, reset, ack, permission_reply"
_ANONYMOUS = "~"  # The daemon gives such a session's messages to the log once nobody reads it.
_OPEN_PROMPTS = 8


class _Frame(NamedTuple):
    join_ref: str | int | None
    ref: str | int | None
    topic: str
    event: str
    payload: Any


async def connect(request: web.Request) -> web.WebSocketResponse:
    if not request.query.get("vsn", "2.0.0").startswith("2."):
        raise Refusal("invalid", "Only version 2 of Phoenix's frames is spoken. Use vsn=2.0.0.")
    async with request.app[SOCKETS].accept(request) as socket, asyncio.TaskGroup() as group:
        await _Client(request.app, socket, group).serve()
    return socket.response


class _Client:
    def __init__(self, app: web.Application, socket: Socket, group: asyncio.TaskGroup) -> None:
        self._daemon = app[DAEMON]
        self._receipts = app[RECEIPTS]
        self._socket = socket
        self._group = group
        self._anonymous = _ANONYMOUS + secrets.token_hex(12)
        # The rest belongs to its latest join.
        self._join_ref: str | int | None = None
        self._session = ""  # `ws:NAME`: the conversation, and where its watches answer.
        self._relay: Relay | None = None  # None unless it is in the topic.
        self._tasks: list[asyncio.Task[None]] = []
        self._turns: list[asyncio.Task[None]] = []

    async def serve(self) -> None:
        try:
            async for message in self._socket.messages():
                if message.type is WSMsgType.PONG:
                    if self._relay:
                        self._relay.pong(bytes(message.data))
                elif frame := _parse(message.data):
                    try:
                        await self._take(frame)
                    except (Refusal, Unreachable) as error:
                        await self._reply(frame, {"reason": str(error)}, "error")
                else:
                    reason = "A frame is a JSON array: [join_ref, ref, topic, event, payload]."
                    await self._socket.close(WSCloseCode.INVALID_TEXT, reason)
        finally:
            self._leave()
            # Nobody can return to this conversation, and it must not crowd out those with a name.
            self._daemon.tell("chat.reset", conversation=f"ws:{self._anonymous}")

    async def _take(self, frame: _Frame) -> None:
        """Reply, or raise a Refusal. It never waits for a model."""
        event, payload = frame.event, frame.payload
        if (frame.topic, event) == ("phoenix", "heartbeat"):
            return await self._reply(frame)
        if frame.topic != _TOPIC:
            raise Refusal("not_found", f"unmatched topic: the only one is {_TOPIC}")
        if not isinstance(payload, dict):
            raise Refusal("invalid", "The payload must be a JSON object.")
        match event:
            case "phx_join":
                return await self._join(frame)
            case "phx_leave" if self._relay and frame.join_ref in (None, self._join_ref):
                self._leave()
                await self._reply(frame)
                ref = self._join_ref
                return await self._socket.send([ref, ref, _TOPIC, "phx_close", {}])
            case "phx_leave":
                pass
            case _ if self._relay is None:
                raise Refusal("wrong_state", f"unmatched topic: join {_TOPIC} first")
            case "prompt":
                await self._prompt(payload)
            case "reset":
                await self._daemon.call("chat.reset", conversation=self._session)
            case "ack":
                if not (self._relay and self._relay.acknowledge(_text(payload, "id"))):
                    raise Refusal("not_found", "No message with that id was sent since the join.")
            case "permission_reply":
                return await self._reply(frame, await self._permit(payload))
            case _:
                raise Refusal("invalid", f"There is no event '{event[:80]}'. Use {_EVENTS}.")
        return await self._reply(frame)

    async def _join(self, frame: _Frame) -> None:
        session, acks = _session_name(frame.payload) or self._anonymous, frame.payload.get("ack")
        if not isinstance(acks, bool | None):
            raise Refusal("invalid", "'ack' must be true or false.")
        self._leave()
        self._session, self._join_ref = f"ws:{session}", frame.join_ref
        history = await self._daemon.collect("chat.history", conversation=self._session)
        await self._reply(frame, {"history": history})
        self._relay = Relay(self._receipts, self._socket, self._push, self._session, bool(acks))
        jobs = self._ask_again(), self._relay.run(self._daemon)
        self._tasks = [self._group.create_task(job) for job in jobs]

    def _leave(self) -> None:
        """Its pings are forgotten too: a client drops the frames of a topic that it has left."""
        for task in (*self._tasks, *self._turns):
            task.cancel()
        self._relay, self._tasks, self._turns = None, [], []

    async def _prompt(self, payload: dict[str, Any]) -> None:
        earlier = [turn for turn in self._turns if not turn.done()]
        try:
            text = _text(payload, "text")
            if len(earlier) >= _OPEN_PROMPTS:
                raise Refusal("busy", f"{len(earlier)} prompts await their reply. Wait for 'done'.")
        except Refusal as refusal:  # Clients wait for `done` or `error`, not for the reply.
            await self._push("error", {"reason": refusal.message})
            raise
        self._turns = [*earlier, self._group.create_task(self._turn(text, earlier))]

    async def _turn(self, text: str, earlier: list[asyncio.Task[None]]) -> None:
        """End in one `done` or one `error`, and keep the events of two turns apart.

        The daemon is asked at once, because that releases a turn that waits for approval.
        """
        notices = []
        try:
            async with self._daemon.stream(
                "chat.prompt", conversation=self._session, target=self._session, text=text
            ) as turn:
                if earlier:
                    await asyncio.wait(earlier)
                async for item in turn:
                    if item["event"] == "notice":
                        notices.append(item["text"])
                    await self._push(item.pop("event"), item)
            # A client that knows no `notice` must not be left with an empty answer.
            await self._push("done", {"content": turn.result["content"] or "\n\n".join(notices)})
        except (Refusal, Unreachable) as error:
            await self._push("error", {"reason": str(error)})

    async def _permit(self, payload: dict[str, Any]) -> AnswerView:
        request_id, allow = _text(payload, "id"), payload.get("allow")
        if not isinstance(allow, bool):
            raise Refusal("invalid", "'allow' must be true or false.")
        answer: AnswerView = await self._daemon.call(
            "approvals.answer", id=request_id, allow=allow, conversation=self._session
        )
        return answer

    async def _ask_again(self) -> None:
        """Repeat the open permission requests, which outlive the socket that they were made on."""
        with suppress(Refusal, Unreachable):
            for each in await self._daemon.collect("approvals.list"):
                if each["conversation"] == self._session:
                    await self._push("permission", {"id": each["id"], "summary": each["summary"]})

    async def _push(self, event: str, payload: dict[str, Any]) -> None:
        await self._socket.send([self._join_ref, None, _TOPIC, event, payload])

    async def _reply(
        self, frame: _Frame, response: Mapping[str, object] = {}, status: str = "ok"
    ) -> None:
        payload = {"status": status, "response": response}
        await self._socket.send([frame.join_ref, frame.ref, frame.topic, "phx_reply", payload])


def _parse(text: str) -> _Frame | None:
    with suppress(ValueError):
        match parse_json(text):
            case [str() | int() | None, str() | int() | None, str(), str(), _] as parts:
                return _Frame(*parts)
    return None


def _session_name(payload: dict[str, Any]) -> str | None:
    """Take only a name that can be used as it is. The daemon would make 'a' and 'a ' one."""
    name = payload.get("session")
    name = str(name) if type(name) is int else name
    is_plain = isinstance(name, str) and name.isprintable() and name == name.strip()
    if name is None or (is_plain and len(name) <= SESSION_CHARACTERS and name[:1] != _ANONYMOUS):
        return name
    raise Refusal(
        "invalid",
        f"'session' is at most {SESSION_CHARACTERS} printable characters, with no "
        f"{_ANONYMOUS} in front and no space at either end.",
    )


def _text(payload: dict[str, Any], name: str) -> str:
    value = payload.get(name)
    if not isinstance(value, str) or not value.strip():
        raise Refusal("invalid", f"The payload needs '{name}': text that is not empty.")
    check_size(f"'{name}'", len(value.encode(errors="replace")), TEXT_BYTES)
    return value
