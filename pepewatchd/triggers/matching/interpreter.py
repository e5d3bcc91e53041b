"""Evaluate JMESPath within bounds, and tell a missing key from a null.

To JMESPath both are null, and `null != 'red'` is true. Here a missing key raises, and a null
makes the whole answer null. In a filter and before `||` the library's own rules hold.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from jmespath.functions import Functions
from jmespath.visitor import Options, TreeInterpreter

from pepewatchd.protocol.limits import MIB

Node = dict[str, Any]

_ROOM_BYTES, _ROOM_FOR_EACH_BYTE = 4 * MIB, 16
_VALUE_BYTES, _NEST_BYTES = 8, 56  # About what Python takes.
_KEYS_SHOWN = 12
_TAKE_NULL = ("not_null", "type")
_KINDS = {dict: "an object", str: "text", bool: "true or false", int: "a number", float: "a number"}


class Misfit(ValueError):
    """The JSON has not the shape that the expression takes it to have."""

    def __init__(self, reason: str, key: str | None = None) -> None:
        super().__init__(reason)
        self.key = key


class Selection(list[Any]):
    """What a filter or a `*` gave. It keeps its nulls, lest ["ok", null] pass for "ok"."""


def single(value: Any) -> Any:
    """Return the value of a list of one, None for an empty selection, and else what is given."""
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return None if isinstance(value, Selection) and not value else value


def expect_one(value: Any) -> None:
    if isinstance(value, list) and len(value) > 1:
        raise Misfit(
            f"the field is a list of {len(value)} values, not one. "
            "Pick one with a filter or '| [0]', or use length(…), max(…) or contains(…)"
        )


class Budget(Functions):  # type: ignore[misc]
    """The library's functions, and a bound on the time and room that an expression takes.

    A value grows only where it is repeated or written out, and `[@,@]` doubles it at no cost until
    something walks it in one call that cannot be stopped. So those steps pay for the full size.
    """

    def __init__(self, document_bytes: int, check_time: Callable[[], None]) -> None:
        self.check_time = check_time
        self._left = _ROOM_BYTES + _ROOM_FOR_EACH_BYTE * document_bytes

    def call_function(self, name: str, arguments: list[Any]) -> Any:
        if name == "join" and isinstance(arguments[0], str) and isinstance(arguments[1], list):
            self._spend(len(arguments[0]) * len(arguments[1]))
        result = super().call_function(name, arguments)
        return self.pay_for(result) if name in ("join", "map", "to_string") else result

    def pay_for(self, value: Any) -> Any:
        unpaid = [value]
        while unpaid:
            each = unpaid.pop()
            if isinstance(each, str):
                self._spend(len(each))
            elif isinstance(each, list | dict):
                self._spend(_NEST_BYTES + _VALUE_BYTES * len(each))
                unpaid += each
                unpaid += each.values() if isinstance(each, dict) else ()
            elif isinstance(each, int) and each.bit_length() > 64:
                self._spend(each.bit_length())
        return value

    def _spend(self, size: int) -> None:
        self.check_time()
        self._left -= size
        if self._left < 0:
            raise ValueError(
                f"it builds more than the limit of {_ROOM_BYTES // MIB} MiB and "
                f"{_ROOM_FOR_EACH_BYTE} times the JSON's size. Pick less"
            )


class Bounded(TreeInterpreter):  # type: ignore[misc]
    """By the library's own rules."""

    def __init__(self, budget: Budget) -> None:
        super().__init__(Options(custom_functions=budget))
        self._budget = budget

    def visit(self, node: Any, value: Any) -> Any:
        self._budget.check_time()
        return super().visit(node, value)

    def visit_multi_select_list(self, node: Any, value: Any) -> Any:
        return self._budget.pay_for(super().visit_multi_select_list(node, value))

    def visit_multi_select_dict(self, node: Any, value: Any) -> Any:
        return self._budget.pay_for(super().visit_multi_select_dict(node, value))


class Interpreter(Bounded):
    def __init__(self, budget: Budget) -> None:
        super().__init__(budget)
        self._lax = Bounded(budget)

    def visit_field(self, node: Any, value: Any) -> Any:
        key = node["value"]
        if value is None:
            return None
        if not isinstance(value, dict):
            raise Misfit(f"no key '{key[:60]}': it was looked for in {_kind(value)}", key)
        if key not in value:
            keys = ", ".join(each[:30] for each in list(value)[:_KEYS_SHOWN])
            keys += ", …" * (len(value) > _KEYS_SHOWN)
            there = f"the keys there are {keys}" if value else "the object there is empty"
            raise Misfit(f"no key '{key[:60]}': {there}", key)
        return value[key]

    def visit_index(self, node: Any, value: Any) -> Any:
        return super().visit_index(node, _expect(list, value))

    def visit_slice(self, node: Any, value: Any) -> Any:
        return super().visit_slice(node, _expect(list, value))

    def visit_flatten(self, node: Any, value: Any) -> Any:
        base = _expect(list, self.visit(node["children"][0], value))
        return self._lax.visit_flatten({"children": [{"type": "literal", "value": base}]}, value)

    def visit_projection(self, node: Any, value: Any) -> Any:
        return self._select(node, _expect(list, self.visit(node["children"][0], value)))

    def visit_value_projection(self, node: Any, value: Any) -> Any:
        base = _expect(dict, self.visit(node["children"][0], value))
        return self._select(node, base and list(base.values()))

    def visit_filter_projection(self, node: Any, value: Any) -> Any:
        source, _, test = node["children"]
        base = _expect(list, self.visit(source, value))
        if base:
            _refuse_bare_words(test, base)
            base = [each for each in base if _is_true(self._lax.visit(test, each))]
        return self._select(node, base)

    def visit_or_expression(self, node: Any, value: Any) -> Any:
        first, second = node["children"]
        try:
            result = self.visit(first, value)
        except Misfit:
            result = None
        if result is None:
            result = self._lax.visit(first, value)
        return result if _is_true(result) else self.visit(second, value)

    def visit_and_expression(self, node: Any, value: Any) -> Any:
        first, second = node["children"]
        result = self._operand(first, value)
        return self.visit(second, value) if _is_true(result) else result

    def visit_not_expression(self, node: Any, value: Any) -> Any:
        result = self._operand(node["children"][0], value)
        return None if result is None else not _is_true(result)

    def visit_comparator(self, node: Any, value: Any) -> Any:
        operator, sides = node["value"], node["children"]
        left, right = (self.visit(side, value) for side in sides)
        asked = [side["value"] for side in sides if side["type"] == "literal"]
        if [] not in asked:
            left, right = single(left), single(right)
        if None not in asked and (left is None or right is None):
            return None
        if not asked or asked[0] not in (None, []):
            expect_one(None if isinstance(right, list) else left)
            expect_one(None if isinstance(left, list) else right)
        if operator in ("eq", "ne"):
            return _are_equal(left, right) == (operator == "eq")
        if _kind(left) != _kind(right) or _kind(left) not in ("text", "a number"):
            raise Misfit(f"{_kind(left)} is compared with {_kind(right)}. Try to_number(…)")
        return self.COMPARATOR_FUNC[operator](left, right)

    def visit_function_expression(self, node: Any, value: Any) -> Any:
        arguments = []
        for child in node["children"]:
            given = self.visit(child, value)
            if given is None and child["type"] != "literal" and node["value"] not in _TAKE_NULL:
                return None
            if isinstance(given, Selection):
                given = [each for each in given if each is not None]
            arguments.append(given)
        return self._budget.call_function(node["value"], arguments)

    def _operand(self, node: Node, value: Any) -> Any:
        """For `!` and `&&`, to which [false] is false, and an empty selection is too."""
        result = self.visit(node, value)
        return single(result) if result else result

    def _select(self, node: Node, base: list[Any] | None) -> Selection | None:
        if base is None:
            return None
        return Selection(self.visit(node["children"][1], each) for each in base)


def _refuse_bare_words(test: Node, rows: list[Any]) -> None:
    """In [?state==failed] the shell has eaten the quotes, and it would select the wrong rows."""
    if test["type"] == "comparator" and (word := test["children"][1])["type"] == "field":
        if not any(isinstance(row, dict) and word["value"] in row for row in rows):
            raise Misfit(f"no key '{word['value'][:60]}' in any row", word["value"])
    elif test["type"] in ("and_expression", "or_expression", "not_expression"):
        for child in test["children"]:
            _refuse_bare_words(child, rows)


def _are_equal(left: Any, right: Any) -> bool:
    """'0' equals 0 and 'true' equals true, as they do under --equals."""
    if isinstance(left, str) != isinstance(right, str):
        with suppress(ValueError):
            left, right = (json.loads(x) if isinstance(x, str) else x for x in (left, right))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def _expect(kind: type, value: Any) -> Any:
    if value is not None and not isinstance(value, kind):
        raise Misfit(f"--field expects {_kind(kind())} where the JSON has {_kind(value)}")
    return value


def _kind(value: Any) -> str:
    return "null" if value is None else _KINDS.get(type(value), "a list")


def _is_true(value: Any) -> bool:
    return value is not False and value not in (None, "", [], {})
