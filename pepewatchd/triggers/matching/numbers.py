"""Read a number as programs print it and people type it. What is ambiguous is not guessed."""

import math
import re
from itertools import islice

from pepewatchd.protocol.limits import KIB
from pepewatchd.watches.condition import Rules

PICK_ONE = "Pick one with a group, as in --matches 'free: (\\S+)'."

_LONGEST_TEXT = 64 * KIB
_LONGEST_NUMBER = 64
_PREFIXES = "KMGTPE"
# A name is matched too, so that the digits of sda1, web-2 and v1.2 are not taken for numbers.
_NAME_OR_NUMBER = re.compile(
    r"""
    [^\W0-9] (?: \w | [-.](?=\w) )*+
    | (?P<sign> [-+−] )? [$€£]?
      (?P<digits> \.? [0-9]++ (?: [.,][0-9]++ )*+ )
      (?P<exponent> [eE][-+]?[0-9]++ )?
      (?P<unit> [ \xa0]? (?: % | (?: [KMGTPE]i?B? | (?i: [kmgtpe]i?b ) | B )\b ) | \w*+ )
    """,
    re.VERBOSE,
)
_SIZE = re.compile(r"(?ai)([kmgtpe])(i?)(b?)")
_LONG_TIME = re.compile(r"min|h|d|w")
_THOUSANDS = r"[1-9][0-9]{0,2}(?:%s[0-9]{3})+"
_AMBIGUOUS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")
# Each way to write the digits, with its separator of thousands.
_FORMS = (
    (re.compile(r"[0-9]*[.,]?[0-9]+"), " "),
    (re.compile(_THOUSANDS % "," + r"(?:\.[0-9]+)?"), ","),
    (re.compile(_THOUSANDS % r"\." + ",[0-9]+"), "."),
)


def is_numeric(rules: Rules) -> bool:
    return rules.above is not None or rules.below is not None


def is_within(value: float, rules: Rules) -> bool:
    above, below = rules.above, rules.below
    return (above is None or value > above) and (below is None or value < below)


def find_number(text: str) -> float:
    """Return the one number in some output, or raise a ValueError that says why there is none."""
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"over {_LONGEST_TEXT // KIB} KiB is too much for one number. {PICK_ONE}")
    found = list(islice((each for each in _NAME_OR_NUMBER.finditer(text) if each["digits"]), 2))
    if not found:
        raise ValueError(f"no number in '{text.strip()[:60]}'" if text.strip() else "no output")
    if len(found) > 1:
        raise ValueError(f"several numbers ({found[0][0][:20]}, {found[1][0][:20]}). {PICK_ONE}")
    return _value(found[0])


def parse_number(text: str) -> float:
    """Return a number that stands alone, or raise a ValueError that says why it is none."""
    found = _NAME_OR_NUMBER.fullmatch(text.strip())
    if not (found and found["digits"]):
        raise ValueError(f"'{text[:60]}' is not a number")
    value, unit = _value(found), found["unit"].strip()
    if unit not in ("", "%", "B") and not _SIZE.fullmatch(unit):
        raise ValueError(f"'{unit}' is not converted: give the bare number, in the output's unit")
    return value


def _value(found: re.Match[str]) -> float:
    written, digits, unit = found[0], found["digits"], found["unit"].strip()
    if len(written) > _LONGEST_NUMBER or len(found["exponent"] or "") > len("e+308"):
        raise ValueError(f"'{written[:20]}…' is too long for a number")
    if _AMBIGUOUS.fullmatch(digits):
        either, other = digits.replace(",", ""), digits.replace(",", ".")
        raise ValueError(f"'{digits}' is ambiguous: it may be {either} or {other}")
    separator = next((each for form, each in _FORMS if form.fullmatch(digits)), None)
    if separator is None or not (unit in ("", "%") or unit.isalpha()):
        raise ValueError(f"'{written}' is not one number")
    if unit == "m":
        raise ValueError(f"'{written}' is ambiguous: m may be minutes, milli or mega")
    if _LONG_TIME.fullmatch(unit):  # The next may be "1d", and would count as less than "23h".
        raise ValueError(f"'{written}' is a time in a unit that may change. Print it in seconds")
    plain = digits.replace(separator, "").replace(",", ".")
    value = _scaled(plain, int((found["exponent"] or "e0")[1:]), unit)
    if not math.isfinite(value):
        raise ValueError(f"'{written}' is too large")
    return -value if value and found["sign"] in ("-", "−") else value


def _scaled(digits: str, exponent: int, unit: str) -> float:
    """Apply a size's unit, as coreutils does: K and KiB are 1024, k and KB 1000."""
    size = _SIZE.fullmatch(unit)
    power = _PREFIXES.index(size[1].upper()) + 1 if size else 0
    if unit == "k" or (size and size[3] and not size[2]):
        return float(f"{digits}e{exponent + 3 * power}")  # As floats, 2.01 * 1000 is not 2010.
    return float(f"{digits}e{exponent}") * 1024.0**power
