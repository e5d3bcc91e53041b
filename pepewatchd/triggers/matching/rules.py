"""Check the rules of a new watch, and put their values in the form in which they are stored."""

import math
from typing import Any

from pepewatchd.catalog.text import format_number
from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.matching.numbers import has_size_suffix, parse_number
from pepewatchd.triggers.matching.patterns import searches
from pepewatchd.watches.condition import NO_RULES, Rules


def read_rules(given: dict[str, Any]) -> Rules:
    """`given` has the catalog's rules, by name. Raises a Refusal."""
    bounds = {name: given[name] for name in given.keys() & {"above", "below"}}
    given = given | {name: _bound(name, each) for name, each in bounds.items()}
    if any(isinstance(each, str) and has_size_suffix(each) for each in bounds.values()):
        given["sized"] = True
    if "equals" in given:
        given["equals"] = given["equals"].strip()
    rules = Rules(**given)
    searches(rules)
    if rules.field:
        from pepewatchd.triggers.matching.field import compile_field

        compile_field(rules.field)
    if rules.ignore_case and not given.keys() & {"contains", "matches", "fail_matches", "equals"}:
        raise Refusal("invalid", "-i needs a rule with text, as in: -i --contains ready.")
    if rules.above is not None and rules.below is not None and rules.above >= rules.below:
        low, high = format_number(rules.below), format_number(rules.above)
        raise Refusal(
            "invalid",
            f"No number is above {high} and below {low}. Together they mean between, as in "
            "--above 10 --below 20; for outside a range, add --not to that.",
        )
    return NO_RULES if rules == NO_RULES else rules


def _bound(name: str, given: str | float) -> float:
    try:
        value = parse_number(given) if isinstance(given, str) else float(given)
        if not math.isfinite(value):
            raise ValueError(f"{given} is not a number")
    except ValueError as error:
        raise Refusal("invalid", f"--{name}: {error}. Examples: 90, 0.5, 1e6, 1.5G.") from None
    return value
