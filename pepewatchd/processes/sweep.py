"""Kill what a probe leaves in its session. Linux has no call for that, so we look for it."""

import os
import signal
from collections.abc import Iterable
from contextlib import suppress

from pepewatchd.linux.process import all_pids
from pepewatchd.processes.environment import MARKER_VARIABLE

# In so short a time pids cannot have gone all the way round.
_BRIEF_SECONDS = 0.25
_MOST_PIDS_TRIED = 500
_MOST_PASSES = 20


class Sweeper:
    def __init__(self) -> None:
        self._last_pid_fd: int | None = None
        for path in ("/proc/sys/kernel/ns_last_pid", "/proc/loadavg"):
            with suppress(OSError):
                self._last_pid_fd = os.open(path, os.O_RDONLY)
                break

    def kill_session(self, session: int, age_seconds: float) -> None:
        with suppress(OSError):
            os.killpg(session, signal.SIGKILL)
        # A member may fork while we look, so look until nothing new turns up.
        killed = {session}
        for _ in range(_MOST_PASSES):
            members = _members(session, self._candidates(session, age_seconds)) - killed
            if not members:
                return
            for pid in members:
                with suppress(OSError):  # Gone already, or running under sudo.
                    os.kill(pid, signal.SIGKILL)
            killed |= members

    def _candidates(self, session: int, age_seconds: float) -> Iterable[int]:
        """Members are younger than their leader, which spares most checks a reading of /proc."""
        if self._last_pid_fd is not None and age_seconds < _BRIEF_SECONDS:
            last = int(os.pread(self._last_pid_fd, 128, 0).split()[-1])
            if session <= last < session + _MOST_PIDS_TRIED:
                return range(session + 1, last + 1)
        with suppress(OSError):  # Out of descriptors: the process group, at least, is dead.
            return all_pids()
        return ()

    def kill_abandoned(self, marker: str) -> int:
        """Kill the probes of a daemon that was killed itself, and return how many there were.

        A probe's shell starts with MARKER_VARIABLE=marker, and hands its programs
        marker:session. One that is in another session by now made that session, and is spared.
        """
        sessions = set()
        for pid in all_pids():
            with suppress(OSError):
                if os.stat(f"/proc/{pid}").st_uid != os.geteuid():
                    continue
                session = os.getsid(pid)
                with open(f"/proc/{pid}/environ", "rb") as file:
                    variables = set(file.read().split(b"\0"))
                entry = f"{MARKER_VARIABLE}={marker}"
                if variables & {entry.encode(), f"{entry}:{session}".encode()}:
                    sessions.add(session)
        for session in sessions - {os.getsid(0)}:
            self.kill_session(session, _BRIEF_SECONDS)
        return len(sessions)


def _members(session: int, pids: Iterable[int]) -> set[int]:
    members = set()
    for pid in pids:
        with suppress(OSError):
            if os.getsid(pid) == session:
                members.add(pid)
    return members
