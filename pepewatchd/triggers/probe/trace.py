"""Learn from bash how each pipeline of a command ended, without changing what the command does.

Before each simple command, a DEBUG trap writes a record with the statuses of the pipeline before
it. The records go down the pipe of stderr, so that a complaint lies between those of its command.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from pepewatchd.triggers.probe.source import SUBSTITUTION, context

_MARK = b"\0\x1e"
_LONGEST_RECORD = 4096  # A pipe keeps a write of this size in one piece.
_COMPLAINT_BYTES = 2048
_LAST = "builtin exit"
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n"})
_HEADINGS = ("for ", "case ", "select ")  # They are reported, but leave no status.
_HAS_SUBSHELLS = re.compile(r"[(`]|\{\s|\b(?:done|fi)\b")
_OWN_ERR_TRAP = re.compile(r"(?s)\btrap\s.*\sERR\b")
_OWN_DEBUG_TRAP = re.compile(r"trap .* DEBUG\b")
_FUNCTION = re.compile(r"\w *\(\) *[{(\n]|\bfunction +\w+ *\{")

# The trap's last argument puts $_ back, and 2>&- keeps `set -x` quiet about it.
_TRAP = """trap '{ _pw "$?" "${PIPESTATUS[@]}" "$_";} 2>&-' DEBUG;"""
_WRITE = (
    r"""builtin printf '\0\36%s\0' "$BASHPID $p $s ${#FUNCNAME[@]} ${*:1:$#-1} ${c//$'\n'/ }" """
)
_ON_EXIT = r"""trap '{ trap - DEBUG;builtin printf "\0\036$BASHPID\0" >&%d;} 2>&-||:' EXIT;"""
_ON_ENTERING_A_SUBSHELL = (
    '[[ $BASHPID == "${_pw_pid:-$$}" ]]||{ p=${_pw_pid:-$$} _pw_pid=$BASHPID;'
    "[[ -p /dev/fd/0 ]]&&s=i;[[ -p /dev/fd/1 && ! /dev/fd/1 -ef /proc/$$/fd/1 ]]&&s+=o;"
    f"{_ON_EXIT % 62}}};"
)


class Pipeline(NamedTuple):
    """One that has ended. A simple command is a pipeline of one."""

    commands: tuple[str, ...]
    statuses: tuple[int, ...]
    stderr: str = ""  # The end of what came while it ran.
    status: int = 0  # $? after it.
    captured: bool = False  # It is inside a substitution, or inside a stage that is piped on.
    is_last: bool = False  # Of the command, or of what captures it.


@lru_cache(maxsize=256)
def traced(command: str) -> str:
    """Return bash code that runs it. Each part costs time, so it has only those it needs."""
    entering, write, setup = "", f"{_WRITE}>&62", ""
    if _HAS_SUBSHELLS.search(command):
        entering, setup = _ON_ENTERING_A_SUBSHELL, "set -T;"
    if SUBSTITUTION.search(command) and not _OWN_ERR_TRAP.search(command):
        setup += "set -E;trap '#' ERR;"  # Or bash would exec a lone command, and report no more.
    if _FUNCTION.search(command):
        setup += """trap ': "$_"' RETURN;"""  # For a report of its last pipeline.
    if "set " in command:  # `set -e` leaves early, and has put 61 back by then.
        write, setup = f"{write}||{_WRITE}>&61", setup + _ON_EXIT % 61
    report = f"_pw(){{ local IFS=, p= s= c=${{BASH_COMMAND:0:900}};{entering}{write}||:;}};"
    code = f"{report}{setup}{_TRAP}{command}\n\n{_LAST}"
    line = code.translate(_ESCAPES)  # Or the shell's messages would count its lines twice.
    # These redirections make bash save stderr as 62, which as a saved one no program inherits.
    return f"exec 61>&2;eval $'{line}' 2>&61 61>&-"


@dataclass(slots=True)
class _Shell:
    """The shell, or one of its subshells."""

    parent: "_Shell | None" = None
    captured: bool = False
    is_substitution: bool = False
    depth: int = 1  # Of function calls.
    running: list[str] = field(default_factory=list)  # The stages of its present pipeline.
    inner: str = ""  # The latest command of a subshell, which names a stage such as `{ …; }`.
    statuses: tuple[int, ...] = (0,)
    status: int = 0
    began_at: int = 0  # In stderr.
    ended: Pipeline | None = None  # Its latest, until we know whether that is its last.


class Trace:
    """Takes the records out of stderr. Its memory is bounded by the command, not by its loops."""

    def __init__(self, command: str) -> None:
        self._command = command
        self._top: _Shell | None = None
        self._shells: dict[str, _Shell] = {}
        self._ended: dict[object, Pipeline] = {}
        self._is_over = False
        self.is_displaced = False  # The command, or a file that it sourced, set a DEBUG trap.
        self._unfinished = self._stderr = b""
        self._size = 0

    def feed(self, data: bytes) -> bytes:
        """Return what the command itself wrote."""
        data, self._unfinished = self._unfinished + data, b""
        own, *pieces = data.split(_MARK)
        written = [self._note(own)]
        for number, piece in enumerate(pieces, 1):
            record, end, own = piece.partition(b"\0")
            if end:
                self._read(record.decode(errors="replace"))
                written.append(self._note(own))
            elif number == len(pieces) and len(record) < _LONGEST_RECORD:
                self._unfinished = _MARK + record
        return b"".join(written)

    def pipelines(self, status: int) -> list[Pipeline]:
        """Return those in which something was not 0, and then the last, if there are records."""
        if (top := self._top) is None:
            return []
        self.is_displaced |= any(each.startswith((". ", "source ")) for each in top.running[-1:])
        for shell in self._shells.values():
            # Where a status is unreported, assume 1: then anything on stderr is a failure.
            if shell.running and (len(shell.running) > 1 or shell.is_substitution):
                last = status if shell is top else int(shell.is_substitution)
                self._end(shell, (*[1] * (len(shell.running) - 1), last), 0)
            if shell is not top:
                self._keep(shell)
        if top.running or top.ended is None:  # `exit`, `exec` or a signal ended it.
            self._end(top, (status,), status)
        assert top.ended
        return [*self._ended.values(), top.ended._replace(status=status, is_last=True)]

    def _note(self, data: bytes) -> bytes:
        if data:
            self._size += len(data)
            self._stderr = (self._stderr + data)[-_COMPLAINT_BYTES:]
        return data

    def _read(self, record: str) -> None:
        try:
            if " " not in record:
                return self._leave(record)
            pid, parent, streams, depth, numbers, command = record.split(" ", 5)
            status, *rest = map(int, numbers.split(","))
            level, statuses = int(depth), tuple(rest)
        except ValueError:  # Binary output that looks like our mark.
            return None
        shell = self._shells.get(pid) or self._enter(pid, parent, streams, statuses, status)
        if shell is not self._top or not self._is_over:
            self._step(shell, command, level, statuses, status)
        return None

    def _enter(
        self, pid: str, parent_pid: str, streams: str, statuses: tuple[int, ...], status: int
    ) -> _Shell:
        if parent_pid and self._top is None:  # A subshell may report before the shell has.
            self._enter(parent_pid, "", "", (0,), 0)
        parent = self._shells.get(parent_pid)
        shell = _Shell(parent, "o" in streams, statuses=statuses, began_at=self._size)
        if parent:
            shell.captured, shell.depth = shell.captured or parent.captured, parent.depth
        self._shells[pid], self._top = shell, self._top or shell
        if parent and parent.running:
            shell.is_substitution = bool(SUBSTITUTION.search(parent.running[-1]))
            # Before `( … )` the parent reports nothing, but the subshell inherits its statuses.
            if not (streams or shell.is_substitution):
                self._end(parent, statuses, status)
        return shell

    def _step(
        self, shell: _Shell, command: str, depth: int, statuses: tuple[int, ...], status: int
    ) -> None:
        """The statuses stay the same until a pipeline ends, and so do not say that one has."""
        self.is_displaced |= bool(_OWN_DEBUG_TRAP.match(command))
        if depth > shell.depth:  # The call of a function, whose commands are reported too.
            shell.running, shell.depth = [], depth
            return
        if statuses != shell.statuses or (
            shell.running and (command == _LAST or not context(command, self._command).after_pipe)
        ):
            self._end(shell, statuses, status)
        shell.depth, shell.status = depth, status
        if shell is self._top:  # What follows an exit is the user's EXIT trap.
            self._is_over = command == _LAST or command.partition(" ")[0] == "exit"
        if command != _LAST and not command.startswith(_HEADINGS):
            shell.running.append(command)

    def _leave(self, pid: str) -> None:
        """An EXIT trap is reported like a command, under the text of an earlier one."""
        shell = self._shells.pop(pid, None)
        if shell is None or (shell is self._top and self._is_over):
            return
        del shell.running[-1:]
        if shell.running:
            self._end(shell, shell.statuses, shell.status)
        if shell is self._top:
            return
        if (last := shell.ended) and shell.captured:
            shell.ended = last._replace(is_last=True)
        elif last and not any(last.statuses[:-1]):  # Its parent reports all that there is to tell.
            shell.ended = None
        if last and shell.parent:
            shell.parent.inner = last.commands[-1]
        self._keep(shell)

    def _end(self, shell: _Shell, statuses: tuple[int, ...], status: int) -> None:
        self._keep(shell)
        commands = shell.running[-len(statuses) :]
        if missing := len(statuses) - len(commands):
            stages = [each for each in self._shells.values() if each.parent is shell]
            inner = [stages[-1].running[-1] if stages and stages[-1].running else shell.inner]
            first = not commands or context(commands[0], self._command).after_pipe
            commands = inner * missing + commands if first else commands + inner * missing
        # `exit 1` and `|| false` pass on what went wrong before them.
        passes_on = commands[-1].partition(" ")[0] in ("exit", "return", "false")
        size = self._size - shell.began_at * (not passes_on)
        stderr = self._stderr[-size:].decode(errors="replace") if size else ""
        shell.ended = Pipeline(tuple(commands), statuses, stderr, status, shell.captured)
        shell.running, shell.statuses, shell.began_at = [], statuses, self._size

    def _keep(self, shell: _Shell) -> None:
        if (ended := shell.ended) and any(ended.statuses):
            self._ended.setdefault(ended._replace(stderr=ended.stderr and "some"), ended)
        shell.ended = None
