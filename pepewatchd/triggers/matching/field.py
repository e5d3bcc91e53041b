"""`--field`: pick a value out of JSON, with JMESPath."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from pepewatchd.protocol.errors import Refusal

_MOST_LEVELS = 200
_LONGEST_EXPRESSION = 1000
_EXAMPLES = "Examples: status, items[0].name, '\"build-id\"', 'length(jobs)', 'count > `5`'."
# Valid, but to JMESPath these name a field, so the comparison would never be what was meant.
_MISTAKEN_LITERAL = re.compile(r"""'[^']*'|`[^`]*`|([=!]=\s*(?:"|true\b|false\b))""")
_ENCODER = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"))


@lru_cache(maxsize=64)
def compile_field(expression: str) -> Any:
    """Return the parsed expression, or raise a Refusal. jq's leading dot is allowed."""
    import jmespath

    if len(expression) > _LONGEST_EXPRESSION:
        raise Refusal("too_large", f"--field is over {_LONGEST_EXPRESSION:,} characters long.")
    text = "@" if expression.strip() == "." else expression.strip().removeprefix(".")
    try:
        compiled = jmespath.compile(text)
        faults = list(_bad_calls(compiled.parsed))
    except (ValueError, RecursionError) as error:
        faults = [f"it goes wrong at '{text[getattr(error, 'lex_position', 0) :][:20] or text}'"]
    if any(_MISTAKEN_LITERAL.findall(text)):
        faults.append("a value to compare with is written 'text' or `true`")
    if faults:
        raise Refusal(
            "invalid", f"--field '{expression[:80]}' is not JMESPath: {faults[0]}. {_EXAMPLES}"
        )
    return compiled


def pick(expression: str, data: bytes) -> Any:
    """Return the value, which is None if it is missing. A ValueError says why there is none."""
    document = _parse(data)
    try:
        return compile_field(expression).search(document)
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        reason = str(error) if len(str(error)) < 200 else f"{str(error)[:100]}…{str(error)[-80:]}"
        raise ValueError(f"--field does not fit this JSON: {reason}") from None


def as_bytes(value: Any) -> bytes:
    """Return a string unquoted, and anything else as JSON in one fixed spelling."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    try:
        text = value if isinstance(value, str) else "".join(_ENCODER.iterencode(value))
    except TypeError:
        raise ValueError("--field has an & that stands for no value. Take it out.") from None
    return text.encode(errors="replace")


def _parse(data: bytes) -> Any:
    too_deep = ValueError(f"the JSON is nested deeper than the limit of {_MOST_LEVELS} levels")
    try:
        # Hooks in Python let the loop's thread run, which the C parser alone would not.
        document = json.loads(data, object_hook=lambda each: each, parse_int=lambda each: int(each))
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        reason = str(error)[:100] if data.strip() else "it is empty"
        raise ValueError(f"the output is not JSON: {reason}") from None
    level = [document]
    for _ in range(_MOST_LEVELS):
        members = (each.values() if isinstance(each, dict) else each for each in _nests(level))
        level = [member for each in members for member in each]
    if _nests(level):
        raise too_deep
    return document


def _nests(values: list[Any]) -> list[Any]:
    return [each for each in values if isinstance(each, dict | list)]


def _bad_calls(node: Any) -> Iterator[str]:
    """Yield what is wrong with its function calls, which JMESPath finds only on reaching them."""
    from jmespath.functions import Functions

    if not isinstance(node, dict):
        return
    if node["type"] == "function_expression":
        name, given = node["value"], len(node["children"])
        if name not in Functions.FUNCTION_TABLE:
            yield f"there is no function {name}()"
        elif given != len(takes := Functions.FUNCTION_TABLE[name]["signature"]) and (
            given < len(takes) or not takes[-1].get("variadic")
        ):
            yield f"{name}() takes {len(takes)} argument{'s' * (len(takes) > 1)}"
    for child in node["children"]:
        yield from _bad_calls(child)
