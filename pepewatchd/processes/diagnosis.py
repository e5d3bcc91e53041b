"""Tell a command that answered "no" from one that gave no answer."""

import signal

from pepewatchd.processes.child import Ending
from pepewatchd.processes.script import NO_DIRECTORY, Place
from pepewatchd.protocol.durations import format_duration

USE_BASH = "This needs bash: add --shell bash."
_BASH_ONLY = ("[[", "source", "declare", "shopt", "let", "mapfile", "function")
_SHELL_SIGNAL_STATUS = range(129, 160)


def diagnose(ending: Ending, output: str, place: Place, timeout: float = 0) -> str | None:
    """Return why the command gave no answer, or None if its exit status is one."""
    status = ending.status
    if ending.timed_out:
        return f"timed out after {format_duration(timeout)}"
    if status is None:
        return ending.start_error
    # dash goes on after an unknown `[[`, so `[[ a ]] || echo down` would pass for an answer.
    if ": not found" in output and place.shell.endswith(("/sh", "/dash")):
        for word in _BASH_ONLY:
            if f"eval: {word}: not found" in output:
                return f"{word}: not found. {USE_BASH}"
    if status < 0 or status in _SHELL_SIGNAL_STATUS:
        return f"killed by {_signal_name(-status if status < 0 else status - 128)}"
    if status == 126 and output.endswith(NO_DIRECTORY):
        return f"cannot enter the directory {place.cwd}: it is gone, or not permitted"
    meaning = {126: "cannot execute", 127: "command not found", 255: "exit 255"}.get(status)
    if meaning is None:
        return None
    last_line = output.rpartition("\n")[2].rpartition("eval: ")[2][-200:]
    if not last_line:
        return meaning
    return last_line if status == 127 and "not found" in last_line else f"{meaning}: {last_line}"


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
