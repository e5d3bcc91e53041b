"""One asyncio connection to the daemon, shared by many requests.

The daemon stalls a whole connection that is not read, so this one is always read. What a request's
consumer has not taken yet waits here, up to a limit that ends that request alone.
"""

import asyncio
from typing import Any, Generic, Self, TypeVar, cast

from pepectl.transport.wire import Unreachable, encode_request, read_refusal
from pepewatchd.protocol import frames
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.frames import Message
from pepewatchd.protocol.limits import FRAME_BYTES, REQUESTS_PER_CLIENT

Item = TypeVar("Item")
Result = TypeVar("Result")


class Overrun(Refusal):
    def __init__(self) -> None:
        super().__init__("busy", "The answer was read too slowly, and was cut off. Ask again.")


class Request(Generic[Item, Result]):
    """An open request. Iterate for its items; `result` is set once they end."""

    result: Result

    def __init__(self) -> None:
        self.backlog_bytes = 0
        self._waiting: asyncio.Queue[tuple[Message | Exception, int]] = asyncio.Queue()

    def put(self, message: Message | Exception, size: int = 0) -> None:
        self._waiting.put_nowait((message, size))
        self.backlog_bytes += size

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Item:
        message, size = await self._waiting.get()
        self.backlog_bytes -= size
        if isinstance(message, Exception):
            raise message
        if error := message.get("error"):
            raise read_refusal(error)
        if "item" in message:
            return cast(Item, message["item"])
        self.result = message["ok"]
        raise StopAsyncIteration


class Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self.requests: dict[int, Request[Any, Any]] = {}
        self.closed = asyncio.Event()
        self._decoder = frames.Decoder()
        self._last_id = 0

    @property
    def is_open(self) -> bool:
        return not self._transport.is_closing()

    @property
    def has_room(self) -> bool:
        return self.is_open and len(self.requests) < REQUESTS_PER_CLIENT

    def start(self, op: str, args: dict[str, Any]) -> tuple[int, Request[Any, Any]]:
        self._last_id += 1
        self._write({"id": self._last_id, "op": op, "args": args})
        request = self.requests[self._last_id] = Request()
        return self._last_id, request

    def abandon(self, request_id: int) -> None:
        if self.requests.pop(request_id, None) and self.is_open:
            self._write({"id": request_id, "op": "cancel"})

    def close(self, why: str = "The daemon went away before it answered.") -> None:
        self._transport.abort()
        self.closed.set()
        while self.requests:
            self.requests.popitem()[1].put(Unreachable(why))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.close()

    def data_received(self, data: bytes) -> None:
        try:
            for message, size in self._decoder.feed(data):
                self._route(message, size)
        except Refusal as refusal:
            self.close(refusal.message)

    def _route(self, message: Message, size: int) -> None:
        request_id = message.get("id")
        if request_id is None:  # It is about the whole connection.
            raise read_refusal(message["error"])
        if request := self.requests.get(request_id):
            request.put(message, size)
            if "item" not in message:
                del self.requests[request_id]
            elif request.backlog_bytes > FRAME_BYTES:
                request.put(Overrun())
                self.abandon(request_id)

    def _write(self, message: Message) -> None:
        self._transport.write(encode_request(message))
