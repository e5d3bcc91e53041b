"""What a command's run means: yes, no, or an error. Nothing here does I/O."""

import re

from pepewatchd.processes.diagnosis import diagnose, last_line_of, unreadable_input
from pepewatchd.triggers.matching.numbers import is_numeric
from pepewatchd.triggers.matching.output import Output, as_text, compares
from pepewatchd.triggers.probe import source
from pepewatchd.triggers.probe.failures import (
    Use,
    find_failure,
    is_search,
    last_stage_failed,
    untraced,
)
from pepewatchd.triggers.probe.running import Execution
from pepewatchd.triggers.probe.trace import Pipeline
from pepewatchd.watches.condition import Observation, Rules

_EMPTY = re.compile(r'\A\W*\Z|\bitems"?: ?\[\]')


def judge(
    run: Execution, rules: Rules, *, unless: bool = False, alert: bool = False
) -> Observation:
    """The no of an --unless or of an alert needs evidence too, since it is relied on."""
    stdout, stderr, status = run.stdout, run.stderr, run.exit.exit_code
    error, failure = trouble(run, rules)
    shown = [stdout if stdout.text else stderr] if stdout.reads_whole else [stdout, stderr]
    text = (stdout.text or stderr.text) if stdout.reads_whole else stdout.text_with(stderr)
    seen = Observation(
        holds=stdout.found if stdout.searches else status == 0,
        output=text and as_text(text.encode()),
        long_output=text,
        sources=run.sources(*shown),
        exit_code=status,
        error=error,
        not_yet=stdout.not_yet,
        is_null=stdout.is_null,
        failed=stdout.failed or stderr.failed,
        digest=stdout.digest if stdout.reads_whole else stdout.digest_with(stderr),
        value=None if error or failure else stdout.value,
        note=stdout.note,
    )
    if stdout.reads_whole or compares(rules):
        seen.error = error or failure or stdout.error
    elif not stdout.found_with(stderr):
        if failure and (unless or seen.holds != rules.negate):
            seen.error = failure
        elif failure:
            seen.note = failure
    elif (
        stdout.found or unless or run.exit.status is None or not (error or failure or _failed(run))
    ):
        seen.holds = True
        # Text counts for nothing if it was found in the wrong directory, or by a grep in trouble.
        if not (_search_broke(run) or (run.complaint or "").startswith("cd:")):
            seen.error, seen.note = None, failure
    elif not error:
        failure = failure or f"exit {status}: {last_line_of(stderr.text)}"
        if _has_wanted_text(run.command, rules):  # The program repeats what it was to look for.
            seen.holds, seen.note = rules.negate, failure
        else:
            remedy = "The text is only on stderr; add 2>&1 if that counts."
            seen.error = f"{failure.rstrip('.')}. {remedy}"
    if alert and seen.holds == rules.negate:
        seen.error = seen.error or failure
    return seen


def trouble(run: Execution, rules: Rules) -> tuple[str | None, str | None]:
    """Return what is an error whatever the answer, or else what makes a yes one."""
    said, status = run.stdout.text_with(run.stderr), run.exit.exit_code
    if error := diagnose(run.exit, said, run.place, run.timeout) or run.complaint:
        inner = [each for each in _pipelines(run) if each.captured]
        cause = find_failure(run.command, inner, Use(is_read=True)) if inner else None
        # "integer expression expected" alone would not say why there was none.
        return f"{error}, after {cause.message}" if cause and not cause.is_fatal else error, None
    if status is None or not (status > 1 or run.trace or said):
        return None, None
    if _search_broke(run):
        return f"exit {status}: {last_line_of(said) or 'no output'}", None
    # Beside their complaint, docker and kubectl print an empty line, list or document.
    is_hollow = run.stderr.size and (rules.field or _EMPTY.search(run.stdout.text))
    printed = run.stdout.size > 0 and not is_hollow
    use = Use(run.is_read, printed, is_numeric(rules), printed and rules.negate)
    if failure := find_failure(run.command, _pipelines(run), use):
        return (failure.message, None) if failure.is_fatal else (None, failure.message)
    return None, _unreported_failure(run)


def _pipelines(run: Execution) -> list[Pipeline]:
    """Return what the shell reported, and what to assume where it or an inner one could not."""
    if (status := run.exit.exit_code) is None:
        return []
    stderr = run.stderr.text
    inner = source.nested_scripts(run.command) if stderr else ()
    own = (run.trace and run.trace.pipelines(status)) or [untraced(run.command, status, stderr)]
    return [*(untraced(script, status, stderr) for script in inner), *own]


def _unreported_failure(run: Execution) -> str | None:
    """Return a failure that left no status to be traced."""
    if run.trace and run.trace.is_displaced and source.hides_a_status(run.command):
        return "a DEBUG trap hides how the commands ended; take it out"
    if source.backgrounds_a_pipeline(run.command):
        return "& hides how a pipeline ended; take it out"
    is_unguarded = "<" in run.command and "||" not in run.command
    return unreadable_input(run.stderr.text, run.place.shell) if is_unguarded else None


def _search_broke(run: Execution) -> bool:
    return (run.exit.exit_code or 0) > 1 and is_search(run.command)


def _failed(run: Execution) -> bool:
    """A last command that has printed its answer may still have complained."""
    last = _pipelines(run)[-1]
    return bool(last.status) and last_stage_failed(last)


def _has_wanted_text(command: str, rules: Rules) -> bool:
    search = Output(rules)
    search.feed(command.encode(errors="surrogateescape"))
    search.finish()
    return search.found
