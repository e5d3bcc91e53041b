"""The processes that supervise jobs, and the files that they write."""

import asyncio
import errno
import os
import signal
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any

from pepewatchd import threads
from pepewatchd.jobs import endings
from pepewatchd.linux import pidfd, shortage
from pepewatchd.linux.process import Identity, Stat, all_pids, boot_id, read_stat
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.frames import unpack
from pepewatchd.protocol.jobs import REQUEST, TAIL_BYTES, JobFile, is_private
from pepewatchd.protocol.views import OutputView
from pepewatchd.watches.model import JobSpec

_GRACE_SECONDS = 5  # From SIGTERM to SIGKILL.
_KILL_SECONDS = 3
_POLL_SECONDS = 0.1
_SHORTAGE_SECONDS = 1


class Supervisors:
    def __init__(self, directories: Sequence[str]) -> None:
        self._directories = directories

    def is_running(self, spec: JobSpec) -> bool:
        try:
            return _process(spec).is_running()
        except OSError:  # Not being able to look is no ending.
            return True

    async def result(self, spec: JobSpec) -> endings.Result:
        """Wait for a job's supervisor to end, and return what its file tells."""
        if self.is_running(spec):
            await pidfd.ended(_process(spec))
        path = await self._path(spec.process)
        while True:
            try:
                return await threads.in_turn(path, partial(_read_result, path, spec))
            except OSError as error:
                if error.errno not in shortage.ANY:
                    return endings.unknown(f"cannot read {path}: {error.strerror}")
            await asyncio.sleep(_SHORTAGE_SECONDS)

    async def output(
        self, spec: JobSpec, offset: int, *, tail: int | None, follow: bool
    ) -> AsyncIterator[OutputView]:
        """Yield what is kept from `offset` on: up to now, or with `follow` until the job is over.

        It starts at most `tail` bytes before the present end.
        """
        path, stop_at = await self._path(spec.process), None
        while stop_at is None or offset < stop_at:
            goes_on = follow and self.is_running(spec)
            try:
                piece, saved = await threads.in_turn(path, partial(_read, path, offset, tail))
            except OSError as error:
                raise Refusal(
                    "failed", f"Cannot read the output in {path}: {error.strerror}."
                ) from None
            if stop_at is None and not goes_on:
                stop_at = saved
            offset, tail = piece["offset"] + len(piece["data"]), None
            if piece["data"] or not goes_on:
                yield piece
            if not piece["data"]:
                if not goes_on:
                    return
                await asyncio.sleep(_POLL_SECONDS)

    async def kill(self, spec: JobSpec) -> None:
        """End a job's command and what that has started. The supervisor then ends by itself."""
        if spec.is_expected:
            return
        process, loop = _process(spec), asyncio.get_running_loop()
        patience = loop.time() + _GRACE_SECONDS
        told: set[Identity] = set()
        while left := await threads.in_turn(process, partial(_family, {process, *told})):
            if loop.time() > patience + _KILL_SECONDS:
                pids = " ".join(str(each.pid) for each in sorted(left))
                raise Refusal(
                    "failed",
                    f"The watch is cancelled, but processes are left: {pids}. "
                    "They are another user's, or stuck in the kernel.",
                )
            is_late = loop.time() > patience
            for each in left if is_late else left - told:
                with suppress(OSError):
                    if each != process:
                        os.kill(each.pid, signal.SIGKILL if is_late else signal.SIGTERM)
                    os.kill(each.pid, signal.SIGCONT)
            told |= left
            await asyncio.sleep(_POLL_SECONDS / 4)

    async def requests(self) -> dict[str, dict[str, Any]]:
        """Return, by process, what supervisors could not ask the daemon at their start."""
        return await threads.in_turn(self, self._requests)

    async def remove(self, *names: str) -> None:
        await threads.in_turn(self, partial(self._remove, names))

    async def remove_files(self, kept: Callable[[], set[str]]) -> None:
        """A file stays while its job is kept, or may yet be added."""
        await self.remove(*await threads.in_turn(self, self._ended) - kept())

    async def _path(self, name: str) -> str:
        return await threads.in_turn(name, partial(self._find, name))

    def _find(self, name: str) -> str:
        paths = (os.path.join(each, name) for each in self._directories if is_private(each))
        return next(filter(os.path.lexists, paths), os.path.join(self._directories[0], name))

    def _names(self) -> set[str]:
        names: set[str] = set()
        for directory in filter(is_private, self._directories):
            names.update(os.listdir(directory))
        return names

    def _requests(self) -> dict[str, dict[str, Any]]:
        found = {}
        for name in self._names():
            if name.startswith(REQUEST) and (process := Identity.parse(name[len(REQUEST) :])):
                is_running = process.is_running()
                if not is_running and self._is_in_use(process):  # It runs in a container.
                    continue
                with suppress(FileNotFoundError):
                    request = _read_request(self._find(name))
                    if request or not is_running:  # Or else it is just being written.
                        found[str(process)] = request
        return found

    def _ended(self) -> set[str]:
        with suppress(OSError):
            processes = filter(None, map(Identity.parse, self._names()))
            ended = {str(each) for each in processes if not each.is_running()}
            return ended - {name.removeprefix(REQUEST) for name in self._names() if REQUEST in name}
        return set()

    def _is_in_use(self, process: Identity) -> bool:
        with suppress(OSError), closing(JobFile(self._find(str(process)))) as file:
            return file.is_in_use()
        return False

    def _remove(self, names: Sequence[str]) -> None:
        for name in names:
            with suppress(OSError):
                os.unlink(self._find(name))


def _read_request(path: str) -> dict[str, Any]:
    """One that is damaged, or another user's, asks for nothing. The ending is told all the same."""
    try:
        if os.lstat(path).st_uid == os.geteuid():
            with suppress(ValueError), open(path, "rb") as file:
                if isinstance(request := unpack(file.read()), dict):
                    return request
    except OSError as error:
        if error.errno in (errno.ENOENT, *shortage.ANY):
            raise
    return {}


def _process(spec: JobSpec) -> Identity:
    process = Identity.parse(spec.process)
    assert process is not None
    return process


def _read_result(path: str, spec: JobSpec) -> endings.Result:
    tail = None
    with suppress(FileNotFoundError), closing(JobFile(path)) as file:
        if ending := file.read_ending():
            return endings.known(ending, spec.ok_status)
        tail = file.read(file.counts()[0] - TAIL_BYTES)[1]
    if tail is None:
        return endings.unknown("pepectl run left no record")
    if _process(spec).boot == boot_id():
        return endings.unknown("pepectl run was killed", tail)
    return endings.unknown("the machine has rebooted", tail)


def _read(path: str, offset: int, tail: int | None) -> tuple[OutputView, int]:
    with closing(JobFile(path)) as file:
        saved, lost = file.counts()
        offset, data = file.read(offset if tail is None else max(offset, saved - tail))
        return {"offset": offset, "data": data, "lost": lost}, saved


def _family(known: set[Identity]) -> set[Identity]:
    """Return those of `known` that still run, and their descendants. Orphans are a supervisor's."""
    stats: dict[int, Stat] = {}
    for pid in all_pids():
        with suppress(PermissionError):
            if (stat := read_stat(pid)) and not stat.has_ended:
                stats[pid] = stat
    stats.pop(os.getpid(), None)  # The job may have started this daemon.
    running = {Identity(pid, stat.started, boot_id()) for pid, stat in stats.items()}
    pids = {each.pid for each in known & running}
    while children := {pid for pid, stat in stats.items() if stat.parent in pids} - pids:
        pids |= children
    return {each for each in running if each.pid in pids}
