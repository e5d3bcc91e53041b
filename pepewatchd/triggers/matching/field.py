"""`--field`: pick a value out of JSON, with JMESPath. Loaded only by a watch that has one."""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jmespath
from jmespath.functions import Functions

from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.matching.interpreter import Bounded, Budget, Interpreter, Misfit, single

_MOST_LEVELS = 200
_MOST_BRACKETS = 2_000_000  # Each may take a hundred bytes or more.
_LONGEST_EXPRESSION = 1000
_EXAMPLES = "Examples: status, items[0].name, '\"build-id\"', 'length(jobs)', 'count > `5`'."
# Valid, but to JMESPath these name a field, so the comparison would never be what was meant.
_MISTAKEN_LITERAL = re.compile(r"""'[^']*'|`[^`]*`|([=!]=\s*(?:"|true\b|false\b))""")
_ENCODER = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"))


@lru_cache(maxsize=64)
def compile_field(expression: str) -> Any:
    """Return the parsed expression, or raise a Refusal. jq's leading dot is allowed."""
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


class Picked(NamedTuple):
    value: Any  # A list of one is its value. None is "not yet".
    whole: Any  # As the expression gave it.
    compared: Any = None  # For --changed and --stale.


def pick(
    expression: str,
    data: bytes,
    check_time: Callable[[], None] = lambda: None,
    *,
    to_compare: bool = False,
) -> Picked:
    """Return what the expression gives. A ValueError says why there is no answer."""
    document, compiled = _parse(data), compile_field(expression)
    budget = partial(Budget, len(data), check_time)
    try:
        whole = Interpreter(budget()).visit(compiled.parsed, document)
        # Stored baselines are digests of the library's own result.
        compared = Bounded(budget()).visit(compiled.parsed, document) if to_compare else None
    except Misfit as error:
        raise ValueError(f"{error}{_advice(expression, error.key)}") from None
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        reason = str(error) if len(str(error)) < 200 else f"{str(error)[:100]}…{str(error)[-80:]}"
        raise ValueError(f"--field does not fit this JSON: {reason}") from None
    if to_compare and isinstance(whole, bool) and whole is not compared:
        raise ValueError("a change of this comparison would be missed. Give --field the value")
    return Picked(single(whole), whole, compared)


def equals(picked: Picked, wanted: str) -> bool:
    """Say whether `wanted`, read as JSON, is the value: 1.0 is 1, and spacing does not count."""
    value = picked.value
    try:
        meant = json.loads(wanted.lower() if isinstance(value, bool) else wanted)
    except (ValueError, RecursionError):
        return False
    if isinstance(meant, list):
        value = picked.whole
    if isinstance(value, str):
        return False
    return bool(meant == value) and isinstance(meant, bool) == isinstance(value, bool)


def as_bytes(value: Any) -> bytes:
    """Return a string unquoted, and anything else as JSON in one fixed spelling."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    try:
        text = value if isinstance(value, str) else "".join(_ENCODER.iterencode(value))
    except TypeError:
        raise ValueError("--field has an & that stands for no value. Take it out.") from None
    return text.encode(errors="replace")


def _advice(expression: str, key: str | None) -> str:
    """Return what was likely meant by a word that is no key, if its place tells."""
    if key is None:
        return ""
    text, word = expression.strip().removeprefix("."), re.escape(key)
    quoted = re.sub(rf"([=<>]\s*)({word})(?![\w.\[(])", r"\1'\2'", text)
    if quoted != text:
        return f'. If it is text, quote it: --field "{quoted[:120]}"'
    if key in Functions.FUNCTION_TABLE and (found := re.fullmatch(rf"(?:(.*)[|.])? *{word}", text)):
        return f". For the function, write {key}({(found[1] or '').strip()[:120] or '@'})"
    return ""


def _parse(data: bytes) -> Any:
    too_deep = f"the JSON is nested deeper than the limit of {_MOST_LEVELS} levels"
    if data.count(b"[") + data.count(b"{") > _MOST_BRACKETS:
        raise ValueError(f"the JSON is over the limit of {_MOST_BRACKETS:,} lists and objects")
    try:
        # Hooks in Python let the loop's thread run, which the C parser alone would not.
        document = json.loads(data, object_hook=lambda each: each, parse_int=lambda each: int(each))
    except RecursionError:
        raise ValueError(too_deep) from None
    except ValueError as error:
        if isinstance(error, json.JSONDecodeError) and _is_json_lines(error):
            raise ValueError(
                "the output is JSON Lines, not one value. "
                "Add '| tail -n 1' for the last, or '| jq -s .' for a list"
            ) from None
        reason = str(error)[:100] if data.strip() else "it is empty"
        raise ValueError(f"the output is not JSON: {reason}") from None
    level = [document]
    for _ in range(_MOST_LEVELS):
        members = (each.values() if isinstance(each, dict) else each for each in _nests(level))
        level = [member for each in members for member in each]
    if _nests(level):
        raise ValueError(too_deep)
    return document


def _is_json_lines(error: json.JSONDecodeError) -> bool:
    return error.msg == "Extra data" and error.doc[error.pos] in "{["


def _nests(values: list[Any]) -> list[Any]:
    return [each for each in values if isinstance(each, dict | list)]


def _bad_calls(node: Any) -> Iterator[str]:
    """Yield what is wrong with its function calls, which JMESPath finds only on reaching them."""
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
