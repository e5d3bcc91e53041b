"""The daemon, as an asyncio program sees it: connected to on demand, and waited for when away.

The daemon stalls a whole connection that is not read, so ours are always read. What a request's
consumer has not taken yet waits here, up to a limit that ends that request alone.
"""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Generic, NoReturn, Self, TypeVar, cast

from pepectl.transport import connecting, wire
from pepectl.transport.wire import Unreachable, encode_request, read_refusal
from pepewatchd.protocol import frames
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.frames import Message
from pepewatchd.protocol.limits import FRAME_BYTES, REQUESTS_PER_CLIENT
from pepewatchd.protocol.views import NotificationView

ANSWER_SECONDS = 30
_connect = partial(wire.connect, None, timeout=2)

T = TypeVar("T")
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
    """One connection, shared by many requests."""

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


class Daemon:
    """The asyncio client. A request raises the daemon's `Refusal`, or `Unreachable`."""

    def __init__(self) -> None:
        self._connections: list[Connection] = []
        self._connecting = asyncio.Lock()
        self._waiting: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def stream(self, op: str, /, **args: Any) -> AsyncIterator[Request[Any, Any]]:
        """Open a request. Leaving the block cancels it."""
        connection = await self._connection()
        request_id, request = connection.start(op, args)
        try:
            yield request
        finally:
            connection.abandon(request_id)

    async def call(self, op: str, /, **args: Any) -> Any:
        """Return the result of an operation that answers promptly."""
        return (await self._promptly(op, args))[1]

    async def collect(self, op: str, /, **args: Any) -> list[Any]:
        """Return the items of an operation that answers promptly."""
        return (await self._promptly(op, args))[0]

    async def wait(self, op: str, /, **args: Any) -> Any:
        """Return the result of an operation that is safe to repeat, whenever that comes."""

        async def attempt() -> Any:
            async with self.stream(op, **args) as request:
                async for _ in request:
                    pass
            return request.result

        return await self.across_restarts(attempt)

    async def answers(self, seconds: float) -> bool:
        """Say whether the daemon's loop is turning."""
        try:
            async with asyncio.timeout(seconds):
                await self.call("daemon.status")
        except (Refusal, Unreachable, TimeoutError):
            return False
        return True

    def tell(self, op: str, /, **args: Any) -> None:
        """Ask for something that may as well be lost, and wait for nothing."""
        for connection in self._connections:
            if connection.has_room:
                connection.start(op, args)
                return

    async def across_restarts(self, action: Callable[[], Awaitable[T]]) -> T:
        """Run `action`, and run it again whenever the daemon comes back after cutting it short."""
        while True:
            try:
                return await action()
            except Unreachable:
                await self.returned()

    async def read_session(
        self, target: str, take: Callable[[NotificationView], Awaitable[None]]
    ) -> NoReturn:
        """Pass on a session's messages. Each may come again until it is confirmed."""

        async def attach() -> None:
            async with self.stream("session.attach", target=target) as items:
                async for item in items:
                    if "id" in item:
                        await take(item)

        while True:
            with suppress(Overrun):  # The daemon still holds the rest.
                await self.across_restarts(attach)

    async def gone(self) -> None:
        """Wait until the daemon goes away, if it is there."""
        with suppress(Refusal, Unreachable):
            await (await self._connection()).closed.wait()

    async def returned(self) -> None:
        """Wait until the daemon listens again. However many wait, only one task tries."""
        if self._waiting is None or self._waiting.done():
            self._waiting = asyncio.create_task(self._reconnect())
        await asyncio.shield(self._waiting)

    def close(self) -> None:
        if self._waiting:
            self._waiting.cancel()
        for connection in self._connections:
            connection.close()

    async def _promptly(self, op: str, args: dict[str, Any]) -> tuple[list[Any], Any]:
        items = []
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(ANSWER_SECONDS) as limit, self.stream(op, **args) as request:
                async for item in request:
                    items.append(item)
                    limit.reschedule(loop.time() + ANSWER_SECONDS)
        except TimeoutError:
            raise wire.no_answer(ANSWER_SECONDS) from None
        return items, request.result

    async def _connection(self) -> Connection:
        async with self._connecting:
            self._connections = [each for each in self._connections if each.is_open]
            for connection in self._connections:
                if connection.has_room:
                    return connection
            return await self._adopt(await asyncio.to_thread(_connect))

    async def _adopt(self, connected: socket.socket) -> Connection:
        loop = asyncio.get_running_loop()
        _, connection = await loop.create_unix_connection(Connection, sock=connected)
        self._connections.append(connection)
        return connection

    async def _reconnect(self) -> None:
        reconnection = connecting.Reconnection()
        while True:
            await asyncio.sleep(reconnection.pause)
            if any(connection.is_open for connection in self._connections):
                return
            with suppress(Unreachable):
                if connected := await asyncio.to_thread(reconnection.attempt, _connect):
                    await self._adopt(connected)
                    return
