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


def is_quiet_answer(pipeline: Pipeline, stage: int = -1) -> bool:
    """Say whether a stage's status, which is not 0, is no more than a no."""
    status, names = pipeline.statuses[stage], source.programs(pipeline.commands[stage])
    if status == 1 and is_search(pipeline.commands[stage]):
        return True
    return not pipeline.stderr and (status == 1 or status in map(_QUIET_ANSWERS.get, names))


def _failures(command: str, pipeline: Pipeline, use: Use) -> Iterator[Failure]:
    *_, last = pipeline.commands
    context = source.context(last, command)
    # `||` guards the status that it sees: the last stage's, or under pipefail any stage's.
    guards_all = context.guarded and pipeline.status and not pipeline.statuses[-1]
    is_shown = use.is_read or pipeline.captured
    found = _found(pipeline, [pipeline])
    is_excused = guards_all or (found and (not is_shown or _QUIET_FLAG.search(last)))
    failed = [
        stage
        for stage, status in enumerate(pipeline.statuses)
        if status not in (0, 128 + signal.SIGPIPE)
        and not (is_quiet_answer(pipeline, stage) and (found or not _pipes_stderr(pipeline, stage)))
    ]
    for stage in failed:
        is_piped = stage < len(pipeline.statuses) - 1
        # Only the first: a later one may be the reader that failed, and so broke the pipe.
        if is_piped and stage == failed[0] and _lost_its_reader(pipeline, stage):
            continue
        if not is_piped and context.guarded and not pipeline.is_last:
            continue
        counts = not is_excused if is_piped else _counts(pipeline, context, use)
        if _is_shells_complaint(pipeline, stage):
            yield Failure(_describe(pipeline, stage), is_fatal=True)
        elif counts:
            yield Failure(_describe(pipeline, stage))


def _counts(pipeline: Pipeline, context: source.Context, use: Use) -> bool:
    """Say whether anything depends on the last stage, which has failed."""
    stage, status = pipeline.commands[-1], pipeline.statuses[-1]
    if is_search(stage) or status in KILLED_STATUSES:
        return not context.guarded
    if not (use.is_read or pipeline.captured):
        return False
    if not (pipeline.is_last and pipeline.status):
        return not context.tested and _prints(stage)
    if pipeline.captured:
        return not context.guarded
    return not use.printed or (use.is_number and status >= 5)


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
    return not any(
        status and _pipes_stderr(each, stage) and wanted <= source.operand_words(text)
        for each in suppliers
        for stage, (text, status) in enumerate(zip(each.commands, each.statuses, strict=True))
    )


def _pipes_stderr(pipeline: Pipeline, stage: int) -> bool:
    """Say whether its complaint would be read as its output, and so never reach us."""
    text, status = pipeline.commands[stage], pipeline.statuses[stage]
    if "2>&1" not in text or _DISCARDS_STDOUT.search(text) or is_search(text):
        return False
    # Unlike ls's 2, the other quiet answers are never a complaint's status.
    is_state = status in map(_QUIET_ANSWERS.get, source.programs(text) - {"ls"})
    return not is_state and (pipeline.captured or stage < len(pipeline.commands) - 1)


def _calls(command: str, names: frozenset[str]) -> bool:
    return source.is_one_call(command) and not names.isdisjoint(source.programs(command))


def _lost_its_reader(pipeline: Pipeline, stage: int) -> bool:
    """Programs that ignore SIGPIPE, such as curl and Python's, tell of it in their own way."""
    status, is_curl = pipeline.statuses[stage], "curl" in source.programs(pipeline.commands[stage])
    return (is_curl and status == _CURL_CANNOT_WRITE) or bool(_BROKEN_PIPE.search(pipeline.stderr))


def _is_shells_complaint(pipeline: Pipeline, stage: int) -> bool:
    """Tell it by the status, which unlike the words is the same in every language."""
    name, status = pipeline.commands[stage].partition(" ")[0], pipeline.statuses[stage]
    has_bad_operands = name in ("[", "[[", "test") and status > 1
    if name in ("cd", "source", ".") or has_bad_operands:
        return bool(pipeline.stderr) and source.is_one_call(pipeline.commands[stage])
    return status in _NOT_RUN


def _describe(pipeline: Pipeline, stage: int) -> str:
    """Name the program, but not its arguments, which may hold a password."""
    status, command = pipeline.statuses[stage], pipeline.commands[stage]
    lines = [line for line in pipeline.stderr.splitlines() if line[:1].strip()]
    error = _ERROR_LINE.search(pipeline.stderr)
    complaint = (error[0] if error else lines[-1] if lines else pipeline.stderr).strip()[:200]
    if not command:
        return f"a command complained: {complaint.rstrip('.')}. If that is harmless, silence it"
    ending = describe_status(128 - status if status in KILLED_STATUSES else status)
    names = source.programs(command)
    if len(names) == 1 and not (pipeline.is_last and len(pipeline.commands) == 1 and complaint):
        ending = f"{ending} from {min(names)}"
    if not complaint and _pipes_stderr(pipeline, stage):
        complaint = "2>&1 hides whether it complained; take that out"
    return f"{ending}: {complaint}" if complaint else ending
