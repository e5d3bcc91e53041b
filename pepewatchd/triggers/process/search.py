"""Find the running processes of a name in /proc. These calls block."""

import os
from collections.abc import Iterable
from contextlib import suppress

from pepewatchd.processes.environment import MARKER_VARIABLE
from pepewatchd.protocol.limits import ENVIRONMENT_BYTES, KIB
from pepewatchd.protocol.process import Identity, all_pids
from pepewatchd.triggers.process.scripts import is_interpreter, script_name

OWN_PROGRAMS = ("pepectl", "pepewatchd")

_COMM_BYTES = 15
_SIZES = {"comm": 128, "cmdline": 256 * KIB, "environ": ENVIRONMENT_BYTES + KIB}
_NODE_THREAD = "MainThread"  # What recent versions of node call themselves, or end their name with.


def find(name: str, among: Iterable[int] | None = None) -> list[int]:
    """Return their pids. Raises OSError if it could not look."""
    short = os.fsdecode(os.fsencode(name)[:_COMM_BYTES])
    found = []
    for pid in sorted(all_pids() if among is None else among):
        with suppress(FileNotFoundError, ProcessLookupError, PermissionError):  # Gone, or hidden.
            # One small read rules most out. That of a command line can hang on a stuck process.
            comm = _read(pid, "comm").removesuffix("\n")
            may_be = comm in (name, short) or is_interpreter(comm) or comm.endswith(_NODE_THREAD)
            if may_be and _counts(pid, name, comm, short):
                found.append(pid)
    return found


def some_are_hidden() -> bool:
    """Say whether /proc's hidepid option keeps others' processes from us, as it would init."""
    try:
        _read(1, "comm")
    except (FileNotFoundError, PermissionError):
        return True
    return False


def _counts(pid: int, name: str, comm: str, short: str) -> bool:
    arguments = _read(pid, "cmdline").split("\0")
    script = script_name(arguments)
    if comm == name:
        is_named = True
    elif comm == short:  # The rest of a long name is in its arguments, unless it rewrote them.
        is_named = name in map(os.path.basename, arguments) or name == _executable(pid)
    else:
        is_named = name in (script, os.path.basename(arguments[0]))
    is_own = pid == os.getpid() or (script or "").partition(".")[0] in OWN_PROGRAMS
    return is_named and not is_own and Identity.of(pid) is not None and not _is_probe(pid)


def _executable(pid: int) -> str:
    return os.path.basename(os.readlink(f"/proc/{pid}/exe")).removesuffix(" (deleted)")


def _is_probe(pid: int) -> bool:
    """A probe's shell has the marker, and its programs have marker:session."""
    session = os.getsid(pid)
    for member in {pid, session}:
        with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
            for entry in _read(member, "environ").split("\0"):
                if entry.startswith(f"{MARKER_VARIABLE}="):
                    return entry.partition(":")[2] in ("", str(session))
    return False


def _read(pid: int, file: str) -> str:
    descriptor = os.open(f"/proc/{pid}/{file}", os.O_RDONLY)  # A file object doubles the cost.
    try:
        return os.fsdecode(os.read(descriptor, _SIZES[file]))
    finally:
        os.close(descriptor)
