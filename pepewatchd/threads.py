"""Calls that may never return: a name lookup, or anything on a network file system.

In a pool they would use up the workers that everything else needs. Here each subject (a name, a
path) has at most one thread, however often it is asked about, and only while a call lasts.
"""

import asyncio
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from queue import SimpleQueue
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

_Queue = SimpleQueue["_Call[Any]"]  # Of one thread.

_MAX_SPARES = 2  # Waking a thread is quicker than starting one, and an event is waiting.
# The loop waits this long for a busy thread after each system call, and a request makes many.
_SWITCH_SECONDS = 0.001
_LOOPBACK = (b"127.0.0.1", b"::1")

_spares: list[_Queue] = []
_queues: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()
_loaded: set[str] = set()
_calls: dict[Hashable, "_Call[Any]"] = {}
_lookup_seconds: ContextVar[list[float] | None] = ContextVar("lookup_seconds", default=None)


def turn(subject: Hashable) -> asyncio.Lock:
    """Return its lock, which keeps the order: a caller with much to do cannot starve the others."""
    return _queues.setdefault((asyncio.get_running_loop(), subject), asyncio.Lock())


async def in_turn(subject: Hashable, work: Callable[[], T]) -> T:
    """Run `work` once the subject's earlier call is over. Cancelling leaves a started one going."""
    key = (asyncio.get_running_loop(), subject)
    async with turn(subject):
        while earlier := _calls.get(key):
            await earlier.done.wait()
        return await _start(key, work).result()


async def shared(function: Callable[..., T], *arguments: Hashable) -> T:
    """Call `function`, or take the result of the same call if that is under way.

    The call is its own subject, so that nobody is handed the answer to another question.
    """
    key = (asyncio.get_running_loop(), function, arguments)
    call: _Call[T] = _calls.get(key) or _start(key, partial(function, *arguments))
    return await call.result()


def afterwards(subject: Hashable, work: Callable[[], object]) -> None:
    """Run `work` once the subject's earlier call is over, with nobody waiting for it."""
    key = (asyncio.get_running_loop(), subject)
    if earlier := _calls.get(key):
        earlier.then.append(partial(afterwards, subject, work))
    else:
        _start(key, work)


class Worker:
    """A thread for work that must go on when no more threads can be started."""

    def __init__(self) -> None:
        self._queue = _new_thread(is_spare=False)

    async def run(self, work: Callable[[], T]) -> T:
        self._queue.put(call := _Call(work))
        return await call.result()


class _Call(Generic[T]):
    _value: T

    def __init__(self, work: Callable[[], T]) -> None:
        self.done = asyncio.Event()  # A waiter that is cancelled leaves no trace in it.
        self.then: list[Callable[[], object]] = []
        self._work = work
        self._error: BaseException | None = None
        self._loop = asyncio.get_running_loop()

    async def result(self) -> T:
        await self.done.wait()
        if self._error:
            raise self._error
        return self._value

    def run(self) -> None:
        try:
            self._value = self._work()
        except BaseException as error:
            self._error = error

    def report(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._finish)

    def _finish(self) -> None:
        self.done.set()
        for each in self.then:
            each()


def _start(key: Hashable, work: Callable[[], T]) -> _Call[T]:
    try:
        queue = _spares.pop()
    except IndexError:
        queue = _new_thread(is_spare=True)
    call = _calls[key] = _Call(work)
    call.then.append(partial(_calls.pop, key))
    queue.put(call)
    return call


def _new_thread(*, is_spare: bool) -> _Queue:
    queue: _Queue = SimpleQueue()
    threading.Thread(target=_serve, args=(queue, is_spare), daemon=True).start()
    return queue


def _serve(queue: _Queue, is_spare: bool) -> None:
    stays = True
    while stays:
        call = queue.get()
        call.run()
        if is_spare and (stays := len(_spares) < _MAX_SPARES):
            _spares.append(queue)
        call.report()
        del call


async def preload(library: str) -> None:
    """Import a heavy library in a thread, so that the loop goes on. Then import it as usual."""
    if library not in _loaded:
        await shared(import_module, library)
        _loaded.add(library)


@contextmanager
def timing_lookups() -> Iterator[list[float]]:
    """Collect how long this task waits for names, to tell a slow resolver from a silent host."""
    seconds: list[float] = []
    token = _lookup_seconds.set(seconds)
    try:
        yield seconds
    finally:
        _lookup_seconds.reset(token)


def _is_localhost(host: bytes | str | None) -> bool:
    return os.fsdecode(host or "").lower().rpartition(".")[2] == "localhost"


class EventLoop(asyncio.SelectorEventLoop):
    """Every library looks names up through the loop, so a slow one holds up only who needs it."""

    def __init__(self) -> None:
        super().__init__()
        sys.setswitchinterval(_SWITCH_SECONDS)

    async def getaddrinfo(
        self,
        host: bytes | str | None,
        port: bytes | str | int | None,
        *,
        family: int = 0,
        type: int = 0,
        proto: int = 0,
        flags: int = 0,
    ) -> list[Any]:
        if _is_localhost(host):  # As in curl and RFC 6761: /etc/hosts often has only one of them.
            both = (socket.getaddrinfo(each, port, 0, type, proto) for each in _LOOPBACK)
            return [each for found in both for each in found if family in (0, each[0])]
        started = time.monotonic()
        try:
            return list(await shared(socket.getaddrinfo, host, port, family, type, proto, flags))
        finally:
            if (seconds := _lookup_seconds.get()) is not None:
                seconds.append(time.monotonic() - started)
