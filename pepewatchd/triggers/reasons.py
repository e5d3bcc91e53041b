"""Pick out of the deciding checks what met the condition: the matching line, or the value."""

from collections.abc import Sequence

from pepewatchd.catalog.text import format_number, well_formed
from pepewatchd.triggers.matching.patterns import compile_pattern
from pepewatchd.watches.condition import Check, Condition, Part, PartProgress, Rules

_LINE_BYTES = 300
_SHOWN_ANYWAY = ("file", "log", "journald", "pid")  # Their output is a name, or the wanted line.
_READ_OUTPUT = ("probe", "url", "port")


def reason(
    condition: Condition, progress: Sequence[PartProgress], deciding: list[int]
) -> str | None:
    """Return a line for each part that decided, for a person's chat.

    That may be someone else's server. So of an output it gets only what a rule has picked out, and
    of a command only the program's name. After --fail-matches the message has the output.
    """
    lines, is_joined = [], len(condition.parts) > 1
    for index in deciding:
        part, check = condition.parts[index], progress[index].last_check
        if check is None or (check.failed and part.rules.fail_matches):
            continue
        if not part.kind.calls_model and (why := _why(part, check)):  # The message has a model's.
            lines.append(f"{_name(part)}: {why}" if is_joined or part.commands else why)
    return "\n".join(lines) or None


def _name(part: Part) -> str:
    return Part(part.trigger).describe_briefly()


def _why(part: Part, check: Check) -> str | None:
    kind, rules = part.kind.name, part.rules
    if rules.stale:
        return check.note
    matching = "\n".join(_excerpt(*each) for each in matching_lines(rules, check.output).items())
    if kind in _SHOWN_ANYWAY:
        return ": ".join(filter(None, (matching or _excerpt(check.output), check.note)))
    if kind not in _READ_OUTPUT:
        return check.note
    status = f"exit {check.exit_code}" if kind == "probe" else check.note
    if check.value is not None:
        return f"the value is {format_number(check.value)}"
    if rules.field and check.output:
        return f"{rules.field} is {_excerpt(check.output)}"
    searches = rules.contains or rules.matches or rules.equals is not None
    if searches and rules.negate:
        return check.note or "the output does not match"
    if rules.equals is not None:
        return _excerpt(check.output.strip()) or "the output is empty"
    if searches:  # The line may be too far from the end to have been kept.
        return matching or "the output matches"
    return "the output has changed" if rules.changed else status


def matching_lines(rules: Rules, output: str) -> dict[str, int]:
    """Return the first line that has all that is wanted, or else the first line that has each.

    Each comes with the byte at which its match starts.
    """
    patterns = [
        compile_pattern(well_formed(text), ignore_case=rules.ignore_case, literal=is_literal)
        for texts, is_literal in ((rules.contains, True), (rules.matches, False))
        for text in texts
    ]
    first: dict[int, tuple[str, int]] = {}
    for line in output.split("\n") if patterns else ():
        line = line.removesuffix("\r")
        found = (pattern.search(line.encode(errors="surrogateescape")) for pattern in patterns)
        matches = {index: (line, each.start()) for index, each in enumerate(found) if each}
        if len(matches) == len(patterns):
            return dict([matches[0]])
        first = matches | first
    return dict(first[index] for index in sorted(first))


def _excerpt(text: str, position: int = 0) -> str:
    """Return the first line, or of a long one the part around `position`."""
    line = text.partition("\n")[0].rstrip().encode()
    left = max(min(position - _LINE_BYTES // 4, len(line) - _LINE_BYTES), 0)
    text = line[left : left + _LINE_BYTES].decode(errors="ignore").strip()
    return f"{'…' * (left > 0)}{text}{'…' * (left + _LINE_BYTES < len(line))}"
