"""Tell a command that answered "no" from one that gave no answer."""

import re
import signal
from functools import lru_cache

from pepewatchd.catalog.durations import format_duration
from pepewatchd.linux.process import signal_name
from pepewatchd.processes.child import Exit
from pepewatchd.processes.script import NO_DIRECTORY, Place

USE_BASH = "This needs bash: add --shell bash."
_BASH_ONLY = ("[[:", "source:", "declare:", "shopt:", "let:", "mapfile:", "function:")
KILLED_STATUSES = frozenset(range(129, 160)) - {
    128 + signal.Signals[f"SIG{name}"]  # These kill nothing.
    for name in ("CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "WINCH")
}
# It exits 1, as a no does. At the prompt it may have worked, with a password that it remembered.
_SUDO_REFUSAL = re.compile(r"sudo: (?:a password is required|.*: command not found)")


def diagnose(ending: Exit, output: str, place: Place, timeout: float = 0) -> str | None:
    """Return why the command gave no answer, or None if its exit status is one."""
    status = ending.status
    if ending.timed_out:
        return f"timed out after {format_duration(timeout)}"
    if status is None:
        return ending.start_error
    # A shell goes on after these, so `! missing` or `[[ a ]] || echo down` would look like answers.
    if output and (complaint := shells_complaint(output, place.shell)):
        return complaint
    if status < 0 or status in KILLED_STATUSES:
        return f"killed by {signal_name(-status if status < 0 else status - 128)}"
    if status == 126 and output.endswith(NO_DIRECTORY):
        return f"cannot enter the directory {place.cwd}: it is gone, or not permitted"
    last_line = output and re.sub(
        rf"^{shell_prefix(place.shell)}(?:eval: )?", "", last_line_of(output)
    )
    meaning = {126: "cannot execute", 127: "command not found", 255: "exit 255"}.get(status)
    if meaning is None:
        return last_line if _SUDO_REFUSAL.fullmatch(last_line) else None
    if not last_line:
        return meaning
    return last_line if status == 127 and "not found" in last_line else f"{meaning}: {last_line}"


def shells_complaint(output: str, shell: str) -> str | None:
    """Return what the shell said of a command that is missing, a failed cd, or bad operands."""
    if not (complaint := _complaint(shell).search(output)):
        return None
    text = complaint[1].replace(": command not found", ": not found")
    needs_bash = text.endswith("operator") or text.startswith(_BASH_ONLY)
    return f"{text[:200]}. {USE_BASH}" if needs_bash else text[:200]


def unreadable_input(output: str, shell: str) -> str | None:
    """Return what the shell said of a file after `<`, for which it reports a plain 1, if that."""
    trouble = r"cannot open .*|.*(?i:no such file or directory|permission denied).*"
    found = re.search(rf"(?m)^{shell_prefix(shell)}(?:eval: )?({trouble})$", output)
    return found[1][:200] if found else None


def last_line_of(output: str) -> str:
    return output.rpartition("\n")[2][-200:]


def shell_prefix(shell: str) -> str:
    """Return a pattern for how dash, bash and zsh begin a line of their own."""
    return rf"(?:{re.escape(shell)}: (?:line )?\d+: |\(eval\):(?=\S*\d+: )(?:\[:|test:)?)"


@lru_cache(maxsize=16)
def _complaint(shell: str) -> re.Pattern[str]:
    """Match a line from this very shell, and not a program's."""
    trouble = (
        r"command not found: .*|.{1,300}: (?:command not found|not found|unexpected operator)"
        r"|cd:.*|.{0,300}(?:Illegal number:|(?:expression|integer|operator) expected"
        r"|syntax error|[Bb]ad substitution|unbound variable|parameter not set|division by"
        r"|too many arguments|missing .?\]).*"
    )
    return re.compile(rf"(?m){shell_prefix(shell)}(?:\d+: )?(?:eval: )?({trouble})$")
