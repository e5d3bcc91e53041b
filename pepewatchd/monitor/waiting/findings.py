"""What a wait hands its caller: the line, value or name that it found, exactly as it came."""

import os
import re

from pepewatchd.catalog.rules import STATE_RULES
from pepewatchd.catalog.text import format_number
from pepewatchd.triggers.reasons import matching_lines
from pepewatchd.watches.condition import Observation, Part, Rules

_FINDS_BY_ITSELF = ("file", "log", "journald")
_PLAIN_NUMBER = r"(?<![\d.])-?\d+(?:\.\d+)?"


def whole_output(seen: Observation) -> str:
    """Return it unmasked and uncut. Bytes that are not UTF-8 are escaped as in a file's name."""
    streams = [each.data.rstrip(b"\r\n") for each in seen.sources if each.text]
    return os.fsdecode(b"\n".join(filter(None, streams))) if streams else seen.output


def finding(part: Part, seen: Observation) -> str:
    """Return what there is to show of a part that has led to the ending, which may be nothing."""
    rules, output = part.rules, whole_output(seen)
    if seen.failed and rules.fail_matches:
        failures = Rules(matches=rules.fail_matches, ignore_case=rules.ignore_case)
        return next(iter(matching_lines(failures, output)), output)
    if seen.value is not None:
        return _as_written(seen.value, output)
    reads_output = rules.given().keys() - STATE_RULES - {"fail_matches"}
    if rules.negate or rules.stale or not (reads_output or part.kind.name in _FINDS_BY_ITSELF):
        return ""
    lines = list(matching_lines(rules, output))
    return lines[0] if len(lines) == 1 else output


def _as_written(value: float, output: str) -> str:
    """A float has 15 digits, and an id may have more. `5G` and `1,024` are printed as plain."""
    plain = (each[0] for each in re.finditer(_PLAIN_NUMBER, output))
    return next((each for each in plain if float(each) == value), format_number(value))
