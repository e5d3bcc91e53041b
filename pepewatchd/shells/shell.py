"""The registered shells, each from its registration to its end."""

import asyncio
import os
import stat
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial

from pepewatchd import threads
from pepewatchd.catalog.presenter.moments import lateness
from pepewatchd.catalog.text import visible
from pepewatchd.channels.base import Parcel
from pepewatchd.channels.terminal import TerminalChannel, owner_of
from pepewatchd.engine.delivery.outbox import Outbox
from pepewatchd.linux import pidfd
from pepewatchd.linux.clock import Clock
from pepewatchd.linux.inotify import CLOSE_WRITE, Inotify, Interest
from pepewatchd.linux.process import Identity
from pepewatchd.protocol.errors import Refusal
from pepewatchd.shells.screen import Screen
from pepewatchd.shells.spool import UNFINISHED, Entry, Spool
from pepewatchd.tasks import Tasks

_LABEL = "pepewatch: "
_BELL = "\a"
# What was held for a new shell is left this long to its first prompt.
_FIRST_PROMPT_SECONDS = 1
# A shell that was signalled has this long to print a message that another reader has confirmed.
_LINGER_SECONDS = 5
_POLL_SECONDS = 1


@dataclass(slots=True)
class _Message:
    """A notification, which may have come for the shell's own session and for `terminal`."""

    text: str
    parcels: set[Parcel] = field(default_factory=set)
    due_at: float = 0  # Set for one that is left to the first prompt.
    announced: bool = False
    shown: bool = False
    kept_until: float = 0

    @property
    def is_own(self) -> bool:
        return any(owner_of(parcel.address) for parcel in self.parcels)


class Shell:
    """An `Attachment` of the terminal channel."""

    def __init__(
        self, clock: Clock, outbox: Outbox, inotify: Inotify, identity: Identity, directory: str
    ) -> None:
        self.spooled = asyncio.Event()  # What was held at the registration is in the directory.
        self._clock = clock
        self._outbox = outbox
        self._inotify = inotify
        self._interests: set[Interest] = set()
        self._identity = identity
        self._spool = Spool(directory)
        self._messages: dict[str, _Message] = {}
        self._unwritten = False  # The directory lacks something, perhaps for want of room.
        self._loop = asyncio.get_running_loop()
        self._wake = asyncio.Event()

    def offer(self, parcel: Parcel) -> None:
        notification = parcel.notification
        if notification.id not in self._messages:
            late = lateness(notification.fired_at, self._clock.now())
            text = visible(notification.text, keep_lines=True) + (f" ({late})" if late else "")
            # Indented, so that a line of output cannot pass for a prompt or another message.
            self._messages[notification.id] = _Message(_LABEL + text.replace("\n", "\n  "))
        self._messages[notification.id].parcels.add(parcel)
        self._wake.set()

    def withdraw(self, parcel: Parcel) -> None:
        if message := self._messages.get(parcel.notification.id):
            message.parcels.discard(parcel)
            self._wake.set()

    def expect_prompt(self) -> None:
        self.spooled.clear()
        for message in self._messages.values():
            message.due_at = self._loop.time() + _FIRST_PROMPT_SECONDS
        self._wake.set()

    async def serve(self) -> None:
        """Return once the shell has ended and what it confirmed is recorded."""
        ended = asyncio.ensure_future(pidfd.ended(self._identity))
        ended.add_done_callback(lambda _: self._wake.set())
        try:
            while self._identity.is_running():
                self._wake.clear()
                # Before the directory is read, or a confirmation could slip in between.
                watched = self._listen()
                await self._take_confirmations()
                if due := self._due():
                    await self._announce(due)
                await self._update_spool()
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(self._next_look(watched)):
                        await self._wake.wait()
            await self._take_confirmations()
            await threads.in_turn(self, self._spool.remove)
        finally:
            ended.cancel()
            self.spooled.set()
            self._inotify.remove(self._interests, self._heard)

    def _listen(self) -> bool:
        """Learn at once when the shell empties a file. Return False if we have to poll."""
        if not self._interests:
            with suppress(OSError):
                self._inotify.open()
                directory = os.fsencode(self._spool.directory)
                self._interests.add(self._inotify.add(directory, CLOSE_WRITE, None, self._heard))
        return bool(self._interests)

    def _heard(self, interest: Interest | None, mask: int, name: bytes) -> None:
        # Not for our own writes: on a full disk, each failure would wake us to fail again.
        if name != UNFINISHED.encode():
            self._wake.set()

    async def _take_confirmations(self) -> None:
        if not self._messages:
            return
        confirmed, shown = await threads.in_turn(self, self._spool.read)
        parcels: list[Parcel] = []
        for name, message in list(self._messages.items()):
            if name in confirmed or name in shown:
                message.announced = message.shown = True
            if name in confirmed:
                parcels += message.parcels
            lingered = message.announced and self._loop.time() >= message.kept_until
            if not message.parcels and (message.shown or lingered):
                del self._messages[name]
        confirm = self._outbox.confirm
        await asyncio.gather(*(confirm(p.notification.id, p.delivery.target) for p in parcels))

    async def _update_spool(self) -> set[str]:
        # One that we may yet write to the terminal stays out, or a prompt could print it too.
        entries = {
            name: Entry(message.text, message.shown)
            for name, message in self._messages.items()
            if message.announced or message.due_at
        }
        complete = len(entries) == len(self._messages)
        written = await threads.in_turn(self, partial(self._spool.update, entries))
        self._unwritten = written != entries.keys()
        if complete:
            self.spooled.set()
        return written

    def _due(self) -> dict[str, _Message]:
        return {
            name: message
            for name, message in self._messages.items()
            if not message.announced and message.due_at <= self._loop.time()
        }

    async def _announce(self, due: dict[str, _Message]) -> None:
        screen = await threads.in_turn(self, partial(Screen.of, self._identity))
        try:
            writable = await screen.write(_BELL)
            for message in due.values():
                message.announced = True
            left_to_shell = await self._update_spool() if screen.nudge else set()
            for name, message in due.items():
                message.kept_until = self._loop.time() + _LINGER_SECONDS
                # A program that has taken the screen is disturbed only for the shell's own watch,
                # and since it may wipe the message, the next prompt prints it again.
                if writable and name not in left_to_shell and (message.is_own or not screen.taken):
                    writable = await screen.show(message.text)
                    message.shown = writable and not screen.taken
            screen.signal()
        finally:
            screen.close()

    def _next_look(self, watched: bool) -> float | None:
        times = [self._loop.time() + _POLL_SECONDS] if self._unwritten else []
        for message in self._messages.values():
            if not message.announced:
                times.append(message.due_at)
            elif not message.parcels:
                times.append(message.kept_until)
            elif not watched:
                times.append(self._loop.time() + _POLL_SECONDS)
        return min(times, default=None)


@dataclass(repr=False, eq=False)
class Shells:
    _clock: Clock
    _channel: TerminalChannel
    _outbox: Outbox
    _inotify: Inotify
    _tasks: Tasks
    _shells: dict[str, Shell] = field(default_factory=dict)

    def register(self, directory: str) -> Shell:
        """Take up a shell's directory. If the shell has ended, settle what it left there."""
        session = os.path.basename(directory)
        identity = owner_of(session) if session.startswith("shell.") else None
        if not (identity and _is_private(directory) and _is_private(os.path.dirname(directory))):
            raise Refusal(
                "invalid", f"{directory[:200]} is not a shell's directory. Use: pepectl shell-init"
            )
        if session in self._shells:
            return self._shells[session]
        shell = Shell(self._clock, self._outbox, self._inotify, identity, directory)
        self._shells[session] = shell
        registration = ExitStack()
        registration.callback(self._shells.pop, session)
        for name in ("", session):
            registration.enter_context(self._channel.attached(name, shell))
        serving = self._tasks.start(shell.serve())
        serving.add_done_callback(lambda _: registration.close())
        self._channel.wait_for_reader(session, serving)
        return shell


def _is_private(directory: str) -> bool:
    try:
        status = os.lstat(directory)
    except OSError:
        return False
    ours = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid()
    return ours and not status.st_mode & 0o077
