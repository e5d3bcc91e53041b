"""Find the command that failed although its output is used. Nothing here does I/O."""

import re
import signal
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from pepewatchd.linux.process import describe_status
from pepewatchd.processes.diagnosis import KILLED_STATUSES
from pepewatchd.triggers.probe import source
from pepewatchd.triggers.probe.trace import Pipeline

_GREPS = frozenset(("grep", "egrep", "fgrep", "zgrep"))
_SEARCHES = _GREPS | {"pgrep", "cmp", "diff"}
# Besides 1, the statuses that are an answer if there is nothing on stderr.
_QUIET_ANSWERS = {"ls": 2, "pg_isready": 2, "systemctl": 3, "service": 3, "xargs": 123}
# They print nothing, so nothing uses their output.
_MUTE = "[ [[ test cd chmod cp false kill ln mkdir mv pkill rm rmdir sleep touch umount unset"
_NOT_RUN = (126, 127)
_CURL_CANNOT_WRITE = 23
_QUIET_FLAG = re.compile(r"\s(?:-[a-zA-Z]*q|--quiet|--silent)")
_INVERTS = re.compile(r"\s(?:-[a-zA-Z]*[vL]|--invert|--files-without)")
_DISCARDS_STDOUT = re.compile(r"(?<!2)> ?/dev/null")
_ASSIGNMENT = re.compile(r"(?:(?:export|local|declare) +)?\w+=(?:\S*$|\"?(?:\$\(|`))|\(\(")
_BROKEN_PIPE = re.compile(r"(?i)broken ?pipe|EPIPE")
_ERROR_LINE = re.compile(r"(?im)^(?:\S+: )?(?:error|fatal)\b.*")


class Failure(NamedTuple):
    message: str
    is_fatal: bool = False  # It makes even a no an error.


class Use(NamedTuple):
    """What becomes of the stdout of the whole command."""

    is_read: bool = False
    printed: bool = False
    is_number: bool = False
    is_negated: bool = False  # So a complaint that 2>&1 puts there would pass for a yes.


class Stage(NamedTuple):
    """A command of a pipeline, which ended with a status other than 0."""

    command: str
    status: int
    is_piped: bool
    pipeline: Pipeline

    def is_quiet_answer(self) -> bool:
        """Say whether its status is no more than a no."""
        if self.status == 1:
            return is_search(self.command) or not self.pipeline.stderr
        quiet = map(_QUIET_ANSWERS.get, source.programs(self.command))
        return self.status in quiet and not self.pipeline.stderr

    def hides_complaint(self, *, is_read: bool = False) -> bool:
        """Say whether a complaint would be read as its output, and so never reach us."""
        command = self.command
        if "2>&1" not in command or _DISCARDS_STDOUT.search(command) or is_search(command):
            return False
        # Unlike ls's 2, the other quiet answers are never a complaint's status.
        is_state = self.status in map(_QUIET_ANSWERS.get, source.programs(command) - {"ls"})
        return not is_state and (is_read or self.is_piped or self.pipeline.captured)

    def lost_its_reader(self) -> bool:
        """Programs that ignore SIGPIPE, such as curl and Python's, tell of it in their own way."""
        is_curls = self.status == _CURL_CANNOT_WRITE and "curl" in source.programs(self.command)
        return self.is_piped and (is_curls or bool(_BROKEN_PIPE.search(self.pipeline.stderr)))

    def is_shells_complaint(self) -> bool:
        """Tell it by the status, which unlike the words is the same in every language."""
        name = self.command.partition(" ")[0]
        if name in ("cd", "source", ".") or (name in ("[", "[[", "test") and self.status > 1):
            return bool(self.pipeline.stderr) and source.is_one_call(self.command)
        return self.status in _NOT_RUN

    def describe(self) -> str:
        """Name the program, but not its arguments, which may hold a password."""
        command, status, _, pipeline = self
        lines = [line for line in pipeline.stderr.splitlines() if line[:1].strip()]
        error = _ERROR_LINE.search(pipeline.stderr)
        complaint = (error[0] if error else lines[-1] if lines else pipeline.stderr).strip()[:200]
        if not command:
            return f"a command complained: {complaint.rstrip('.')}. If that is harmless, silence it"
        ending = describe_status(128 - status if status in KILLED_STATUSES else status)
        names = source.programs(command)
        if len(names) == 1 and not (pipeline.is_last and len(pipeline.commands) == 1 and complaint):
            ending = f"{ending} from {min(names)}"
        if not complaint and self.hides_complaint(is_read=True):
            complaint = "2>&1 hides whether it complained; take that out"
        return f"{ending}: {complaint}" if complaint else ending


@lru_cache(maxsize=256)
def is_search(command: str) -> bool:
    """Say whether it is one call of grep or the like, to which 1 is a no and more is trouble."""
    return _calls(command, _SEARCHES)


def untraced(command: str, status: int, stderr: str) -> Pipeline:
    """Return what to assume of a shell that reports only its own status."""
    if not (stderr and source.hides_a_status(command)):
        calls = source.plain_list(command)[-1:] or (command,)
        return Pipeline(calls, (status,), stderr, status, is_last=True)
    found = status == 0 and not command.lstrip().startswith("!")
    last = source.last_stage(command) if found else ""
    return Pipeline(("", last), (1, status), stderr, status, is_last=True)


def find_failure(command: str, pipelines: Sequence[Pipeline], use: Use) -> Failure | None:
    """`pipelines` ends with the last of `command`. Of several failures, return the weightiest."""
    last = pipelines[-1]
    if len(pipelines) == 1 and not any(last.statuses):
        return None
    # After `echo title; cat missing`, what was printed is not the last command's answer.
    if last.stderr and not last.commands[-1].startswith("exit") and _others_print(command, last):
        use = use._replace(printed=False)
    if source.merges_stderr(command):
        pipelines = [
            each._replace(commands=tuple(f"{stage} 2>&1" for stage in each.commands))
            for each in pipelines
        ]
    failures = [each for pipeline in pipelines for each in _failures(command, pipeline, use)]
    if fatal := next((each for each in failures if each.is_fatal), None):
        return fatal
    # With an empty pattern, as from a failed `grep "$(…)"`, any line is found.
    has_pattern = not source.SUBSTITUTION.search(last.commands[-1].partition("<")[0])
    if not use.is_read and _found(last, pipelines) and has_pattern:
        return None
    return failures[0] if failures else None


def last_stage_failed(pipeline: Pipeline) -> bool:
    return any(not (each.is_piped or each.is_quiet_answer()) for each in _stages(pipeline))


def _stages(pipeline: Pipeline) -> Iterator[Stage]:
    for at, (command, status) in enumerate(zip(pipeline.commands, pipeline.statuses, strict=True)):
        if status:
            yield Stage(command, status, at < len(pipeline.commands) - 1, pipeline)


def _failures(command: str, pipeline: Pipeline, use: Use) -> Iterator[Failure]:
    last, found = pipeline.commands[-1], _found(pipeline, [pipeline])
    context = source.context(last, command)
    # `||` guards the status that it sees: the last stage's, or under pipefail any stage's.
    guards_all = context.guarded and pipeline.status and not pipeline.statuses[-1]
    is_shown = use.is_read or pipeline.captured
    is_excused = guards_all or (found and (not is_shown or _QUIET_FLAG.search(last)))
    failed = [
        each
        for each in _stages(pipeline)
        if each.status != 128 + signal.SIGPIPE
        if not each.is_quiet_answer()
        or (each.hides_complaint(is_read=use.is_negated) and not found)
    ]
    # Only the first: a later one may be the reader that failed, and so broke the pipe.
    for stage in failed[1:] if failed and failed[0].lost_its_reader() else failed:
        if not stage.is_piped and context.guarded and not pipeline.is_last:
            continue
        if stage.is_shells_complaint():
            yield Failure(stage.describe(), is_fatal=True)
        elif not is_excused if stage.is_piped else _counts(stage, context, use):
            yield Failure(stage.describe())


def _counts(stage: Stage, context: source.Context, use: Use) -> bool:
    """Say whether anything depends on a last stage that has failed."""
    pipeline = stage.pipeline
    if is_search(stage.command) or stage.status in KILLED_STATUSES:
        return not context.guarded
    if not (use.is_read or pipeline.captured):
        return False
    if not (pipeline.is_last and pipeline.status):
        return not context.tested and _prints(stage.command)
    if pipeline.captured:
        return not context.guarded
    has_answered = use.printed and not stage.hides_complaint(is_read=use.is_negated)
    return not has_answered or (use.is_number and stage.status >= 5)


def _prints(stage: str) -> bool:
    is_mute = not source.programs(stage).isdisjoint(_MUTE.split()) or _ASSIGNMENT.match(stage)
    return not (is_mute or _DISCARDS_STDOUT.search(stage))


def _others_print(command: str, last: Pipeline) -> bool:
    own = {name for stage in last.commands for name in source.programs(stage)}
    return bool(source.programs(command) - own - {*_MUTE.split(), "set", "export", "source", "."})


def _found(pipeline: Pipeline, suppliers: Sequence[Pipeline]) -> bool:
    """Say whether a last grep has found text that no failure could have supplied.

    What `grep -v` finds is an absence, and a complaint repeats the words of its command.
    """
    last = pipeline.commands[-1]
    if pipeline.statuses[-1] or not _calls(last, _GREPS) or _INVERTS.search(last):
        return False
    wanted = source.operand_words(last)
    complaining = (each for one in suppliers for each in _stages(one) if each.hides_complaint())
    return not any(wanted <= source.operand_words(each.command) for each in complaining)


def _calls(command: str, names: frozenset[str]) -> bool:
    return source.is_one_call(command) and not names.isdisjoint(source.programs(command))
