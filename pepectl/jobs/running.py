"""Run a job from its start to its end, in the foreground or detached.

Whatever this process lacks, the command still runs, and it is the message that says less.
"""

import errno
import os
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from pepectl import exits
from pepectl.client import Watch
from pepectl.display import output
from pepectl.jobs import command
from pepectl.jobs.keeping import mask_for, with_output
from pepectl.jobs.registration import SHORTAGES, Job
from pepectl.jobs.relay import Relay
from pepectl.jobs.room import Room
from pepectl.jobs.supervisor import Supervisor
from pepewatchd.catalog.credentials import MaskedStream
from pepewatchd.protocol.jobs import Ending
from pepewatchd.protocol.limits import MIB

Announce = Callable[[Watch], None]

_WORKING_BYTES = 2 * MIB  # What passing output on and saving an ending may need.


def in_foreground(words: list[str], request: dict[str, Any], announce: Announce) -> int:
    """Return the command's status, negative for a signal."""
    job = Job(request)
    if job.watch:
        announce(job.watch)
    # Two streams that go to one place share a relay, which keeps their order.
    streams = [(1, 2)] if os.path.sameopenfile(1, 2) else [(1,), (2,)]
    relays = _opened([partial(_relay, each, request.get("fail_matches", ())) for each in streams])
    supervisor = Supervisor(relays, request, sees_all=len(relays) == len(streams))
    try:
        bytes(_WORKING_BYTES)
        supervisor.start(words)
    except (OSError, MemoryError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.EAGAIN, errno.ENOMEM):
            return job.end(command.complain(words, error))
        job.write(Ending(None, 0, [], "no process or memory was left to supervise it"))
        return job.end(command.complain(words, command.become(words)))
    status = job.end(with_output(supervisor.wait(), relays, job))
    if lost := next((relay.error for relay in relays if relay.error), None):
        output.notice(f"pepectl: cannot write the command's output: {lost.strerror}.", "red")
        return status or exits.FAILED
    return status


def detached(words: list[str], request: dict[str, Any], announce: Announce) -> int:
    """Return in the caller's process once the command has started, and in a new one at its end."""
    try:
        ours, theirs = socket.socketpair()
        child = os.fork()
    except OSError as error:
        return Job(request).end(command.complain(words, error))
    if child:
        theirs.close()
        return _await_start(child, ours)
    ours.close()
    os.setsid()
    return _in_background(words, request, announce, theirs)


def _await_start(child: int, link: socket.socket) -> int:
    """The command starts only on our word, so a Ctrl-C either stops it or comes too late."""
    with suppress(ConnectionError):
        if link.recv(1):
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            link.send(b"\n")
            if link.recv(1):
                return 0
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def _in_background(
    words: list[str], request: dict[str, Any], announce: Announce, caller: socket.socket
) -> int:
    os.close(0)
    os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    job = Job(request)
    with suppress(*SHORTAGES):
        from pepectl.jobs.systemd import leave_login

        if warning := leave_login(f"Pepewatch job {job.watch['id'] if job.watch else ''}"):
            output.notice(warning, "yellow")
    if not _may_start(caller):
        return job.end(Ending(-signal.SIGINT, 0, [], "it was interrupted before it started"))
    room = Room(os.path.dirname(job.file.path) if job.file else "")

    def save(piece: bytes) -> None:
        with suppress(OSError):
            if job.file:
                job.file.append(piece, room.make)

    def mask_and_save(piece: bytes) -> None:
        with suppress(OSError, ImportError):
            save(masked.feed(piece))

    masked = MaskedStream(mask_for(job))
    relays = _opened([partial(Relay, (1, 2), request.get("fail_matches", ()), mask_and_save)])
    supervisor = Supervisor(relays, request, sees_all=bool(relays))
    try:
        supervisor.start(words, {1: 0, 2: 0})
    except OSError as error:
        return job.end(command.complain(words, error))
    with suppress(OSError):  # The caller may be gone, and the job goes on.
        if job.watch:
            announce(job.watch)
    os.dup2(0, 1)
    os.dup2(0, 2)
    with suppress(OSError), caller:
        caller.send(b"\n")
    ending = supervisor.wait()
    with suppress(*SHORTAGES):
        save(masked.finish())
    return job.end(with_output(ending, relays, job))


def _may_start(caller: socket.socket) -> bool:
    try:
        caller.send(b"\n")
        return bool(caller.recv(1))
    except ConnectionError:
        return False


def _opened(openers: Sequence[Callable[[], Relay]]) -> list[Relay]:
    """A stream that gets no relay goes its way without us."""
    relays = []
    for open_relay in openers:
        with suppress(*SHORTAGES):
            relays.append(open_relay())
    return relays


def _relay(descriptors: tuple[int, ...], fail_matches: tuple[str, ...]) -> Relay:
    if os.isatty(descriptors[0]):
        import termios

        from pepectl.jobs.terminal import TerminalRelay

        with suppress(OSError, termios.error):  # A container may have no /dev/ptmx.
            return TerminalRelay(descriptors, fail_matches)
    return Relay(descriptors, fail_matches)
