"""Tell a command that answered "no" from one that gave no answer."""

import errno
import os
import re
import shlex
import signal
from functools import lru_cache

from pepewatchd.processes.child import Ending
from pepewatchd.processes.script import NO_DIRECTORY, QUOTED, Place
from pepewatchd.protocol.durations import format_duration
from pepewatchd.protocol.process import signal_name

USE_BASH = "This needs bash: add --shell bash."
_BASH_ONLY = ("[[:", "source:", "declare:", "shopt:", "let:", "mapfile:", "function:")
_SHELL_SIGNAL_STATUS = frozenset(range(129, 160)) - {
    128 + signal.Signals[f"SIG{name}"]  # These kill nothing.
    for name in ("CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "WINCH")
}
# They say no with 1, and mean trouble by more.
_ANSWER_WITH_ONE = frozenset(("grep", "egrep", "fgrep", "zgrep", "pgrep", "cmp", "diff"))
_PRINT_FILES = frozenset(("cat", "head", "tail", "zcat"))
# They run another program, and pass its status on.
_WRAPPERS = frozenset(("command", "doas", "env", "nice", "ssh", "sudo", "timeout"))
_JOINS = re.compile(r"[;|(`]|(?<![<>])&")
_FILE_ERRORS = tuple(map(os.strerror, (errno.ENOENT, errno.EACCES, errno.EISDIR, errno.ENOTDIR)))
_PREFIX = re.compile(r"!|\w+=.*")
# It exits 1, as a no does. At the prompt it may have worked, with a password that it remembered.
_SUDO_REFUSAL = re.compile(r"sudo: (?:a password is required|.*: command not found)")


def diagnose(ending: Ending, output: str, place: Place, timeout: float = 0) -> str | None:
    """Return why the command gave no answer, or None if its exit status is one."""
    status = ending.status
    if ending.timed_out:
        return f"timed out after {format_duration(timeout)}"
    if status is None:
        return ending.start_error
    # A shell goes on after these, so `! missing` or `[[ a ]] || echo down` would look like answers.
    if output and (complaint := _complaint(place.shell).search(output)):
        needs_bash = complaint[1].endswith("operator") or complaint[1].startswith(_BASH_ONLY)
        return f"{complaint[1][:200]}. {USE_BASH}" if needs_bash else complaint[1][:200]
    if status < 0 or status in _SHELL_SIGNAL_STATUS:
        return f"killed by {signal_name(-status if status < 0 else status - 128)}"
    if status == 126 and output.endswith(NO_DIRECTORY):
        return f"cannot enter the directory {place.cwd}: it is gone, or not permitted"
    last_line = last_line_of(output).rpartition("eval: ")[2]
    meaning = {126: "cannot execute", 127: "command not found", 255: "exit 255"}.get(status)
    if meaning is None:
        return last_line if _SUDO_REFUSAL.fullmatch(last_line) else None
    if not last_line:
        return meaning
    return last_line if status == 127 and "not found" in last_line else f"{meaning}: {last_line}"


def last_line_of(output: str) -> str:
    return output.rpartition("\n")[2][-200:]


@lru_cache(maxsize=256)
def plain_answerer(command: str) -> tuple[str, bool] | None:
    """If it is one call of grep or the like, return it without a leading `!`, and if it had one."""
    if not _is_one_call(command, _ANSWER_WITH_ONE):
        return None
    is_negated = command.split()[0] == "!"
    return (command.lstrip()[1:] if is_negated else command), is_negated


def prints_files(command: str) -> bool:
    """Say whether it is one call of cat or the like, whose failure says nothing of a text."""
    return _is_one_call(command, _PRINT_FILES)


def _is_one_call(command: str, programs: frozenset[str]) -> bool:
    if "\n" in command.strip() or _JOINS.search(QUOTED.sub("_", command)):
        return False
    names = [os.path.basename(word) for word in _words(command) if not _PREFIX.fullmatch(word)]
    return not programs.isdisjoint(names if _WRAPPERS.intersection(names[:1]) else names[:1])


def without_echoes(output: str, command: str, *, failed: bool) -> str:
    """Take the command's own words out of its programs' complaints, such as `cat: ready: …`.

    A pipeline hides a failure, so a line that ends like a complaint about a file is one anyway.
    """
    endings = "" if failed else _FILE_ERRORS
    words = _words(command)
    names = tuple(f"{name}: " for word in words for name in (word, os.path.basename(word)) if name)
    longest_first = "|".join(map(re.escape, sorted(filter(None, words), key=len, reverse=True)))
    echo = re.compile(rf"(?<!\w)(?:{longest_first})(?!\w)")
    return "\n".join(
        echo.sub("", line) if line.startswith(names) and line.endswith(endings) else line
        for line in output.split("\n")
    )


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return []


def without_complaints(output: str, place: Place) -> str:
    """Return the output but for what the shell said of a broken command: that was not asked for."""
    return _complaint(place.shell).sub("", output).removesuffix(NO_DIRECTORY)


def _complaint(shell: str) -> re.Pattern[str]:
    """Match a line from this very shell, as dash, bash and zsh word it, and not a program's."""
    source = rf"(?:{re.escape(shell)}: (?:line )?\d+: |\(eval\):(?:\[:|test:)?\d+: )(?:eval: )?"
    trouble = (
        r"command not found: .*|.{1,300}: (?:command not found|not found|unexpected operator)"
        r"|.{0,300}(?:Illegal number:|(?:expression|integer|operator) expected).*"
    )
    return re.compile(rf"(?m){source}({trouble})$\n?")
