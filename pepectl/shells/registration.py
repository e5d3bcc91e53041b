"""Make the calling shell's directory, and tell the daemon if it can be told quickly."""

import os
import re
import stat
from contextlib import suppress

from pepectl.client import Client, NotRunning, Refusal, Unreachable
from pepectl.display import output
from pepectl.transport.connecting import may_start
from pepewatchd import paths
from pepewatchd.linux.process import Identity, Stat, read_stat

# A daemon that takes longer still gets the request, and then shows what it holds by itself.
_ANSWER_SECONDS = 0.1
_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, which marks a subshell.
_MAX_ANCESTORS = 8


def calling_shell(kind: str) -> int | None:
    """Return the shell's pid, past subshells and wrappers. An interactive one leads its group."""
    found, pid = [], os.getppid()
    for _ in range(_MAX_ANCESTORS):
        if (process := _visible_stat(pid)) is None:
            break
        if kind.encode() in process.name and not process.flags & _FORKED_WITHOUT_EXEC:
            found.append(pid)
            if process.group == pid:
                return pid
        pid = process.parent
    return found[0] if found else None


def register(pid: int) -> str | None:
    """Return the shell's directory, named for its session, or None if it has no terminal."""
    process = _visible_stat(pid)
    if not (process and process.terminal and (shell := Identity.of(pid))):
        return None
    session = f"shell.{shell}"
    socket = paths.sockets()[0]
    place = paths.shell_directory(socket)
    directory = os.path.join(place, session)
    umask = os.umask(0o077)
    try:
        os.makedirs(place, exist_ok=True)
        status = os.lstat(place)
        if status.st_uid != os.geteuid() or stat.S_IMODE(status.st_mode) & 0o077:
            raise Refusal("forbidden", f"{place} is not yours alone. Remove it.")
        os.makedirs(directory, exist_ok=True)
    finally:
        os.umask(umask)
    try:
        with Client(timeout=_ANSWER_SECONDS) as client:
            client.call("shell.register", directory=directory)
    except NotRunning:
        _sweep(place)
        _start_daemon_if_awaited()
    except Unreachable:
        pass
    except Refusal as refusal:
        output.notice(f"pepectl: {refusal.message}", "yellow")
    return directory


def is_foreign(session: str) -> bool:
    """Say whether this is a live shell that registered with another daemon, as before an `su`.

    Ours would hold its messages unseen. Those of a shell that has ended, it hands to `terminal`.
    """
    if not (named := re.fullmatch(r"shell\.(\d{1,10})\.(\d{1,20})\.\w+", session)):
        return False
    places = map(paths.shell_directory, paths.sockets())
    if any(os.path.isdir(os.path.join(place, session)) for place in places):
        return False
    shell = _visible_stat(int(named[1]))
    return shell is not None and shell.started == int(named[2]) and not shell.has_ended


def _visible_stat(pid: int) -> Stat | None:
    try:
        return read_stat(pid)
    except PermissionError:
        return None


def _sweep(place: str) -> None:
    """Remove what ended shells left, as no daemon is there to. rmdir spares confirmations."""
    for name in os.listdir(place):
        with suppress(OSError, IndexError):
            if not os.path.exists(f"/proc/{name.split('.')[1]}"):
                os.rmdir(os.path.join(place, name))


def _start_daemon_if_awaited() -> None:
    """Start the daemon if it has state, so that the first login after a reboot resumes watches."""
    if may_start() and os.path.exists(os.path.join(paths.state_directory(), "journal")):
        from pepectl.transport.lifecycle import spawn

        spawn()
