"""A blocking connection to the daemon's socket: requests out, items and answers back."""

import os
import socket
import time
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from typing import Any

from pepewatchd import __version__, paths
from pepewatchd.linux import sockets
from pepewatchd.protocol import frames
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.frames import Message

_BACKLOG_RETRY_SECONDS = 0.02
_OF_EVERY_VERSION = ("daemon.status", "daemon.stop")  # So that any daemon can be replaced.


class Unreachable(Exception):
    """The daemon cannot be reached, or went away. A request that was open may have been done."""


class NotRunning(Unreachable):
    """Nothing listens on the socket."""

    def __init__(self, path: str, *, crashed: bool) -> None:
        super().__init__(f"The daemon is not running: nothing listens on {path}.")
        self.crashed = crashed  # It left its socket behind, which a clean stop does not.


def no_answer(seconds: float) -> Unreachable:
    return Unreachable(f"The daemon did not answer within {seconds:g} s. Try: pepectl doctor")


def how_to_restart() -> str:
    return "pepectl service install" if paths.unit_installed() else "pepectl stop && pepectl list"


def encode_request(message: Message) -> bytes:
    version = 1 if message["op"] in _OF_EVERY_VERSION else frames.VERSION
    return frames.encode({"v": version, **message})


def read_refusal(error: Message) -> Refusal:
    if error["code"] == "unsupported_version":
        text = f"The daemon is older than this client, {__version__}. Restart it:"
        return Refusal(error["code"], f"{text} {how_to_restart()}")
    return Refusal(error["code"], error["message"])


def connect(socket_path: str | None, timeout: float) -> socket.socket:
    """Connect to the first socket that answers, and make sure that it is our own daemon's."""
    candidates = [socket_path] if socket_path else paths.sockets()
    crashed = False
    for path in candidates:
        try:
            connection = _connect_patiently(path, timeout)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except ConnectionRefusedError:
            crashed = True
            continue
        except OSError as error:
            raise Unreachable(f"Cannot connect to {path}: {error.strerror or error}.") from None
        uid = sockets.peer(connection)[1]
        # Requests carry our environment. Root may talk to a user's daemon by naming its socket.
        named = socket_path or os.environ.get("PEPEWATCH_SOCKET")
        if uid not in (0, os.geteuid()) and not (named and os.geteuid() == 0):
            connection.close()
            raise Unreachable(
                f"The daemon on {path} belongs to uid {uid}, so nothing was sent. Use your own."
            )
        return connection
    raise NotRunning(candidates[0], crashed=crashed)


def _connect_patiently(path: str, timeout: float) -> socket.socket:
    deadline = time.monotonic() + timeout
    while True:
        try:
            return sockets.connect(path, timeout)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise OSError("it accepts no connections") from None
            time.sleep(_BACKLOG_RETRY_SECONDS)


class Wire:
    """A connection with several open requests, whose messages wait until they are asked for."""

    def __init__(self, socket_path: str | None, timeout: float) -> None:
        self.socket = connect(socket_path, timeout)
        self.timeout = timeout
        self._decoder = frames.Decoder()
        self._open: dict[int, deque[Message]] = {}
        self._last_id = 0

    def send(self, op: str, args: dict[str, Any]) -> int:
        self._last_id += 1
        self._write({"id": self._last_id, "op": op, "args": args}, self.timeout)
        return self._last_id

    def request(
        self, op: str, args: dict[str, Any], timeout: float | None, *, per_item: bool = False
    ) -> Generator[Any, None, Any]:
        """Yield the items and return the result, or raise its Refusal, or TimeoutError."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        request_id = self.send(op, args)
        waiting = self._open[request_id] = deque()
        message: Message = {"item": None}
        try:
            while "item" in (message := self._receive(waiting, deadline)):
                yield message["item"]
                if per_item and timeout:
                    deadline = time.monotonic() + timeout
        finally:
            del self._open[request_id]
            if "item" in message and self.socket.fileno() >= 0:  # It has not ended.
                with suppress(Unreachable):
                    self._write({"id": request_id, "op": "cancel"}, 1)
        if error := message.get("error"):
            raise read_refusal(error)
        return message.get("ok")

    def _receive(self, waiting: deque[Message], deadline: float) -> Message:
        while not waiting:
            for message, _ in self._decoder.feed(self._read(deadline)):
                if message.get("id") is None:
                    waiting.append(message)  # It is about the whole connection.
                elif message["id"] in self._open:
                    self._open[message["id"]].append(message)
        return waiting.popleft()

    def _write(self, message: Message, timeout: float) -> None:
        data = encode_request(message)
        try:
            self.socket.settimeout(timeout)
            self.socket.sendall(data, socket.MSG_NOSIGNAL)
        except TimeoutError:
            raise Unreachable("The daemon does not read its socket. Is it stopped?") from None
        except OSError:
            pass  # It hung up. What it said first, if anything, is there to be read.

    def _read(self, deadline: float) -> bytes:
        while True:
            try:
                self.socket.settimeout(min(max(deadline - time.monotonic(), 0.001), 1e6))
                data = self.socket.recv(256 * 1024)
            except TimeoutError:
                if time.monotonic() < deadline:
                    continue
                raise
            except OSError:
                data = b""
            if not data:
                raise Unreachable("The daemon went away before it answered.")
            return data
