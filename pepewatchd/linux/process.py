"""Name a process so that neither a reused pid nor a reboot can be mistaken for it.

Both ends do: a session that ends with a process has that process in its name.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from pepewatchd.protocol.errors import Refusal


class Stat(NamedTuple):
    """The fields of /proc/PID/stat that we use."""

    name: bytes  # At most 15 characters of it.
    state: str
    parent: int
    group: int
    terminal: int  # A device number, or 0.
    foreground_group: int  # Of that terminal.
    flags: int
    threads: int
    started: int  # Clock ticks after boot.
    caught_signals: int  # A bit for each.
    arguments: range  # Their addresses in the process's memory.
    wait_status: int  # Of a zombie. It is 0 to one who may not trace the process.

    @property
    def has_ended(self) -> bool:
        # A process whose first thread has exited shows as a zombie while the others run.
        return self.state in "ZX" and self.threads <= 1


def directory_is_gone() -> bool:
    """Say whether our working directory has been deleted."""
    try:
        os.getcwd()
    except FileNotFoundError:
        return True
    return False


def read_stat(pid: int) -> Stat | None:
    """Return None if there is no such process. Raises PermissionError for a hidden one."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            head, _, rest = file.read().rpartition(b")")
    except (FileNotFoundError, ProcessLookupError):
        return None
    if not (fields := rest.split()):
        return None
    return Stat(
        name=head.partition(b"(")[2],
        state=fields[0].decode(),
        parent=int(fields[1]),
        group=int(fields[2]),
        terminal=int(fields[4]),
        foreground_group=int(fields[5]),
        flags=int(fields[6]),
        threads=int(fields[17]),
        started=int(fields[19]),
        caught_signals=int(fields[31]),
        arguments=range(int(fields[45]), int(fields[46])),
        wait_status=int(fields[49]),
    )


def all_pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def ancestors(pid: int) -> Iterator[int]:
    """Yield its parent, that one's parent and so on, as far as they can be seen."""
    with suppress(PermissionError):
        while (stat := read_stat(pid)) and (pid := stat.parent):
            yield pid


@cache
def boot_id() -> str:
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read(8)


class Identity(NamedTuple):
    pid: int
    started: int
    boot: str

    @classmethod
    def of(cls, pid: int) -> "Identity | None":
        """Return None when no such process runs. A zombie has ended."""
        stat = read_stat(pid)
        return cls(pid, stat.started, boot_id()) if stat and not stat.has_ended else None

    @classmethod
    def parse(cls, text: str) -> "Identity | None":
        try:
            pid, started, boot = text.split(".")
            return cls(int(pid), int(started), boot)
        except ValueError:
            return None

    def __str__(self) -> str:
        return f"{self.pid}.{self.started}.{self.boot}"

    def is_running(self) -> bool:
        return Identity.of(self.pid) == self

    def is_replaced(self) -> bool:
        """Say whether its pid is another process's by now."""
        stat = read_stat(self.pid)
        return self.boot != boot_id() or (stat is not None and stat.started != self.started)

    def zombie_status(self) -> int | None:
        """Return its exit status, negative for a signal, if it awaits reaping and we may know."""
        try:
            os.readlink(f"/proc/{self.pid}/cwd")  # It takes the same right as the status does.
        except FileNotFoundError:
            with suppress(OSError):
                if (stat := read_stat(self.pid)) and stat.has_ended and not self.is_replaced():
                    return os.waitstatus_to_exitcode(stat.wait_status)
        except OSError:
            pass
        return None


def look_up(pid: int) -> Identity | None:
    """As `Identity.of`, but a process that hidepid leaves out of /proc raises PermissionError."""
    process = Identity.of(pid)
    if process is None and pid > 0 and not os.path.exists(f"/proc/{pid}"):
        with suppress(ProcessLookupError, OverflowError):
            os.kill(pid, 0)
            raise PermissionError  # Even one's own, once it may not be traced.
    return process


def signal_name(number: int) -> str:
    from signal import Signals

    return next((each.name for each in Signals if each == number), f"signal {number}")


def describe_status(status: int) -> str:
    """Word an exit status, which is negative for a signal."""
    return f"killed by {signal_name(-status)}" if status < 0 else f"exit {status}"


def shell_status(status: int) -> int:
    """Return an exit status as a shell reports it."""
    return 128 - status if status < 0 else status


def read_ok_status(words: Sequence[str]) -> list[str]:
    """Return the values of --ok-status in their one stored spelling, or raise a Refusal."""
    given = {word.strip().lower() for word in words}
    if given == {"any"}:
        return ["any"]
    if not all(word.isdecimal() and len(word) <= 3 and int(word) <= 255 for word in given):
        raise Refusal(
            "invalid",
            f"--ok-status takes exit statuses from 0 to 255, as in 0,24, or else 'any'; not "
            f"'{','.join(words)[:80]}'. A signal is 128 plus its number: 143 for SIGTERM.",
        )
    return [str(number) for number in sorted({*map(int, given)})]


def is_ok(status: int | None, ok_status: Sequence[str] | None) -> bool:
    """Say whether an ending is a success. `status` is None if the kernel does not tell it."""
    if not ok_status:
        return not status
    return "any" in ok_status or (status is not None and str(shell_status(status)) in ok_status)


def first_environment() -> dict[bytes, bytes]:
    """Return this process's as it was given. Python sets LC_CTYPE in the C locale."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    except OSError:
        return dict(os.environb)
    return {name: value for name, equals, value in entries if name and equals}


def hide_command_line() -> None:
    """Blank pepectl's arguments, where `ps` would show a secret and `pgrep -f` find a probe."""
    stat = read_stat(os.getpid())
    with suppress(OSError, ValueError), open("/proc/self/mem", "r+b", buffering=0) as memory:
        if stat and (room := len(stat.arguments)):
            memory.seek(stat.arguments.start)
            memory.write(b"pepectl"[: room - 1].ljust(room, b"\0"))
