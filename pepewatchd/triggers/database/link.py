"""A conversation with a database. It runs in a thread, since the client libraries block."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple

from pepewatchd import http, threads
from pepewatchd.catalog.durations import format_duration
from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.database.target import Target
from pepewatchd.triggers.network import addresses

State = Literal["ready", "no password", "not ready", "hung up", "other protocol", "error"]


class Answer(NamedTuple):
    state: State
    text: str = ""
    instead: Target | None = None  # Ask this on a new connection, and take that answer.
    is_penalised: bool = False  # The server counts such a look against this host.


class OtherProtocol(Exception):
    pass


class Link:
    def __init__(self, connected: socket.socket, target: Target) -> None:
        self.socket = connected
        self.target = target
        self.awaits = "an answer"  # For when the time runs out.
        self.has_heard = False

    @property
    def host(self) -> str:
        address = self.target.address
        return "localhost" if addresses.is_path(address) else addresses.split(address)[0]

    def send(self, data: bytes) -> None:
        with suppress(ConnectionError, ssl.SSLEOFError):  # It may have said why it hung up.
            self.socket.sendall(data)

    def read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (piece := self.socket.recv(size - len(data))):
                raise EOFError
            data, self.has_heard = data + piece, True
        return data

    def tls_context(self) -> ssl.SSLContext:
        context = http.tls_context(self.target.trust)
        context.check_hostname &= self.target.sslmode == "verify-full"
        if certificate := self.target.certificate:
            try:
                context.load_cert_chain(*certificate, password="")
            except OSError as error:
                reason = f"cannot load {certificate[0]} with its key: {http.explain(error)}"
                raise Refusal("failed", reason) from None
        return context

    def start_tls(self, context: ssl.SSLContext) -> None:
        self.socket = context.wrap_socket(self.socket, server_hostname=self.host.rstrip("."))


async def converse(link: Link, talk: Callable[[Link], Answer], timeout: float) -> Answer:
    """Talk, and hang up."""

    def work() -> Answer:
        try:
            link.socket.setblocking(True)
            return talk(link)
        except Exception as error:  # A library raises anything at a reply that it does not expect.
            return failure(link, error)
        finally:
            link.socket.close()

    with link.socket.dup() as handle:  # TLS takes the socket itself over.
        try:
            async with asyncio.timeout(timeout):
                return await threads.in_turn(link, work)
        except TimeoutError:
            waited = format_duration(timeout)
            return Answer("not ready", f"it is silent: {link.awaits} did not come within {waited}")
        finally:
            with suppress(OSError):
                handle.shutdown(socket.SHUT_RDWR)  # This frees a thread that still waits.


def is_hang_up(error: BaseException) -> bool:
    kinds = EOFError, ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError
    return any(isinstance(each, kinds) for each in http.causes(error))


def failure(link: Link, error: Exception) -> Answer:
    if isinstance(error, OtherProtocol):
        return Answer("other protocol")
    if isinstance(error, Refusal):
        return Answer("error", error.message)
    if is_hang_up(error):
        return Answer("not ready", "it hung up") if link.has_heard else Answer("hung up")
    return Answer("error", http.explain(error))
