"""Run a command, and gather all that its judgement needs."""

import re
from collections.abc import Awaitable
from dataclasses import dataclass, field
from functools import lru_cache

from pepewatchd.catalog.credentials import MARGIN_BYTES, Source
from pepewatchd.processes.child import Exit
from pepewatchd.processes.diagnosis import shells_complaint
from pepewatchd.processes.runner import Runner
from pepewatchd.processes.script import Place, is_bash
from pepewatchd.triggers.matching.output import Output, compares
from pepewatchd.triggers.matching.values import output_for, stream_rules
from pepewatchd.triggers.probe import source
from pepewatchd.triggers.probe.echoes import Sieve
from pepewatchd.triggers.probe.failures import is_search
from pepewatchd.triggers.probe.trace import Trace, traced
from pepewatchd.watches.condition import Rules

_COMPLAINT_BYTES = 512


@dataclass(slots=True)
class Execution:
    """What ran, how it ended, and its two streams as the rules have read them."""

    command: str  # Without its comments.
    place: Place
    timeout: float
    is_read: bool  # By a rule, or by a model.
    stdout: Output
    stderr: Output
    trace: Trace | None
    exit: Exit = field(init=False)
    complaint: str | None = None  # The shell's own, however much came after it.
    _first_errors: bytes = b""  # An error may quote the start of stderr as well as its end.
    _last_errors: bytes = b""

    def on_stdout(self, data: bytes) -> bool | Awaitable[bool]:
        return _search(data, self.stdout, self.stderr)

    def on_stderr(self, data: bytes) -> bool | Awaitable[bool]:
        if not (data := self.trace.feed(data) if self.trace else data):
            return False
        if len(self._first_errors) < 8 * MARGIN_BYTES:
            self._first_errors += data
        if self.complaint is None:
            self._last_errors = self._last_errors[-_COMPLAINT_BYTES:] + data
            lines = self._last_errors.rpartition(b"\n")[0].decode(errors="replace")
            self.complaint = shells_complaint(lines, self.place.shell)
        return _search(data, self.stderr, self.stdout)

    def sources(self, *shown: Output) -> tuple[Source, ...]:
        """Return what the text of these streams was cut from, and what else an error may quote."""
        if not (self.stdout.size or self.stderr.size):
            return ()
        others = (each.source.data for each in (self.stdout, self.stderr) if each not in shown)
        quotable = (Source(data, end=0) for data in (self._first_errors, *others) if data)
        return (*(each.source for each in shown), *quotable)


async def execute(
    runner: Runner,
    command: str,
    place: Place,
    timeout: float,
    rules: Rules,
    kept_bytes: int,
    *,
    as_evidence: bool = False,
) -> Execution:
    stdout = output_for(rules, kept_bytes, timeout)
    stderr = Output(stream_rules(rules) if stdout.reads_whole else rules, kept_bytes)
    text, is_read = source.uncommented(command), as_evidence or stdout.searches or compares(rules)
    if stdout.searches or rules.fail_matches:
        stdout.sieve, stderr.sieve = Sieve(text, place.shell), Sieve(text, place.shell)
    # The shell's `!` would hide grep's trouble, where the shell cannot report it.
    if is_negated := command.lstrip().startswith("! ") and is_search(text):
        command, text = command.lstrip()[1:], text.lstrip()[1:]
    trace = Trace(text) if is_bash(place.shell) and _needs_trace(text, is_read) else None
    run = Execution(text, place, timeout, is_read, stdout, stderr, trace)
    code = traced(command) if trace else command
    run.exit = await runner.check(code, place, run.on_stdout, timeout, run.on_stderr)
    for stream in (stdout, stderr):
        await stream.finish_patiently(complete=run.exit.exit_code is not None)
    if is_negated and run.exit.status in (0, 1):
        run.exit.status = int(not run.exit.status)
    return run


@lru_cache(maxsize=256)
def _needs_trace(command: str, is_read: bool) -> bool:
    """A trace costs a third of a bare spawn. It is spared where only the last status counts."""
    calls = source.plain_list(command)
    # The shell's complaint about a path is told from others by its status.
    unclear = any(is_read or re.match(r"(?:cd|source|\.) |\S*/", call) for call in calls[:-1])
    return unclear or not calls


def _search(data: bytes, stream: Output, other: Output) -> bool | Awaitable[bool]:
    if stream.is_slow:
        return stream.feed_patiently(data)
    return stream.feed(data) or stream.found_with(other)
