"""The rules that need all of an output before they can answer. `output_for` is the way in."""

import asyncio
import zlib
from contextlib import nullcontext
from functools import partial
from typing import Any
from unicodedata import normalize

from pepewatchd import threads
from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.text import format_number
from pepewatchd.protocol.limits import KIB, MIB, OUTPUT_KEPT_BYTES
from pepewatchd.triggers.matching.numbers import (
    cuts_a_number,
    find_number,
    has_currency,
    is_numeric,
    is_within,
)
from pepewatchd.triggers.matching.output import BOM, Output, as_text, compares, with_newlines
from pepewatchd.triggers.matching.patterns import compile_pattern, is_slow
from pepewatchd.watches.condition import Rules

_LONGEST_OUTPUT = 16 * MIB
_LARGE_OUTPUT = 256 * KIB  # Parsed, it takes ten times its size, so these are judged one at a time.
_UNHURRIED_SECONDS = 30
_MOST_LINES = 10_000
_CONTEXT_BYTES = 16


def output_for(
    rules: Rules, keep_bytes: int = OUTPUT_KEPT_BYTES, timeout: float = _UNHURRIED_SECONDS
) -> Output:
    """Return what applies every rule that reads an output. `timeout` is for judging a whole one."""
    picks = rules.equals is not None or rules.field or is_numeric(rules)
    if picks or (rules.matches and compares(rules)):
        return WholeOutput(rules, keep_bytes, timeout)
    return Output(rules, keep_bytes)


def stream_rules(rules: Rules) -> Rules:
    """Return those that still search a stream while the others wait for the whole output."""
    failures = () if rules.field else rules.fail_matches
    return Rules(fail_matches=failures, ignore_case=rules.ignore_case)


class WholeOutput(Output):
    """Keeps the output, and judges it at the end. With --field, `text` is then that value."""

    reads_whole = True

    def __init__(self, rules: Rules, keep_bytes: int, timeout: float) -> None:
        super().__init__(stream_rules(rules), keep_bytes)
        self._rules = rules
        self._timeout, self._is_abandoned = timeout, False
        self._pieces: list[bytes] = []  # Packed, since many checks may wait for their turn.
        self.searches = not compares(rules)

    def feed(self, data: bytes) -> bool:
        return super().feed(data) or self.size > _LONGEST_OUTPUT

    async def finish_patiently(self, *, complete: bool = True) -> None:
        if self.is_slow:
            await threads.in_turn(self, lambda: None)  # The last pieces are still being searched.
        # A search cannot be stopped. Past its time it gives up its turn, but keeps its one thread.
        turn = threads.turn(WholeOutput) if self.size > _LARGE_OUTPUT else nullcontext()
        subject = repr(self._rules) if is_slow(self._rules) else self
        try:
            async with turn, asyncio.timeout(self._timeout):
                await threads.in_turn(subject, partial(self.finish, complete=complete))
        except TimeoutError:
            self.error = (
                f"the rules took over {format_duration(self._timeout)} on this output; "
                "simplify them, or raise --check-timeout"
            )
        finally:
            self._is_abandoned = True

    def finish(self, *, complete: bool = True) -> None:
        super().finish(complete=complete)
        pieces, self._pieces = self._pieces, []
        try:
            if self.size > _LONGEST_OUTPUT:
                raise ValueError(f"the output is over the limit of {_LONGEST_OUTPUT // MIB} MiB")
            if not complete:
                raise ValueError("the output was cut short")
            self._tail = data = b"".join(map(zlib.decompress, pieces)).removeprefix(BOM)
            self.found = self._judge_field(data) if self._rules.field else self._judge(data)
        except ValueError as error:
            self.error = str(error)

    def _take(self, data: bytes, *, last: bool) -> None:
        super()._take(data, last=last)
        if self.size <= _LONGEST_OUTPUT:
            self._pieces.append(zlib.compress(data, int(self.size > _LARGE_OUTPUT)))

    def _check_time(self) -> None:
        if self._is_abandoned:
            raise TimeoutError

    def _judge_field(self, document: bytes) -> bool:
        from pepewatchd.triggers.matching import field, interpreter

        rules = self._rules
        picked = field.pick(
            rules.field or "", document, self._check_time, to_compare=compares(rules)
        )
        value, data = picked.value, field.as_bytes(picked.value)
        self._tail = data
        is_equal = rules.equals is not None and field.equals(picked, rules.equals)
        if value is None and not (rules.changed or is_equal):
            self.not_yet, self.is_null = True, picked.whole != []
            self.note = f"{rules.field} {'is null' if self.is_null else 'selects nothing'}"
        if value is not None:
            self.failed = any(self._regex(each).search(_lines(data)) for each in rules.fail_matches)
        if compares(rules):
            self._compare(field.as_bytes(picked.compared))
            return False
        if self.not_yet:
            return False
        has_texts = rules.contains or rules.matches
        if not (has_texts if rules.equals is None else rules.equals.startswith("[")):
            interpreter.expect_one(value)
        if not (has_texts or rules.equals is not None or is_numeric(rules)):
            return _truth(data)
        if isinstance(value, list | dict) and is_numeric(rules) and not rules.matches:
            raise ValueError("the field holds a list or an object, not a number. Try length(…).")
        return self._judge(data, is_equal=is_equal)

    def _judge(self, data: bytes, *, is_equal: bool = False) -> bool:
        rules = self._rules
        if compares(rules):
            self._compare(data)
            return False
        if data.strip() == b"null" and rules.equals and not (rules.field or self._equals(data)):
            self.not_yet = self.is_null = True
            self.note = "the output is null"  # As jq says of a missing key.
        holds = self._has_texts(data) and (rules.equals is None or is_equal or self._equals(data))
        return self._is_within(self._numbers(data)) and holds if is_numeric(rules) else holds

    def _is_within(self, numbers: list[float]) -> bool:
        """Any line may be too high. For the other rules it is unclear which line is meant."""
        rules = self._rules
        answers = {is_within(each, rules) for each in numbers}
        if len(answers) > 1 and (rules.below is not None or rules.negate):
            low, high = format_number(min(numbers)), format_number(max(numbers))
            raise ValueError(
                f"the lines disagree, from {low} to {high}. "
                "Pick a line, as in --matches '(\\d+)% /var$'"
            )
        self.value = max(numbers)
        return True in answers

    def _has_texts(self, data: bytes) -> bool:
        rules = self._rules
        searched = Output(Rules(rules.contains, rules.matches, ignore_case=rules.ignore_case))
        searched.feed(data)
        searched.finish()
        return searched.found or not searched.searches

    def _equals(self, data: bytes) -> bool:
        text = with_newlines(data).decode(errors="surrogateescape").strip()
        text, wanted = (normalize("NFC", each) for each in (text, self._rules.equals or ""))
        return text.casefold() == wanted.casefold() if self._rules.ignore_case else text == wanted

    def _numbers(self, data: bytes) -> list[float]:
        """Return the output's one number, or that of a pattern's first match in each line."""
        rules = self._rules
        pattern = next((each for each in rules.matches if self._regex(each).groups), None)
        if pattern is None:
            return [find_number(_decoded(data), is_size=rules.sized)]
        regex, data, numbers, start = self._regex(pattern), _lines(data), [], 0
        for _ in range(_MOST_LINES + 1):
            self._check_time()
            if start > len(data) or not (found := regex.search(data, start)):
                break
            if found[1]:
                numbers.append(_captured_number(found, data, is_size=rules.sized))
            start = data.find(b"\n", max(found.end() - 1, found.start())) + 1 or len(data) + 1
        else:
            raise ValueError(f"over the limit of {_MOST_LINES:,} lines match '{pattern[:80]}'")
        if not numbers:
            raise ValueError(f"no number: nothing matches '{pattern[:80]}'")
        return numbers

    def _compare(self, data: bytes) -> None:
        """Digest each match, or its groups if it has some. No match is an outage, not a change."""
        from hashlib import blake2b

        digest = blake2b(b"" if self._rules.matches else data, digest_size=16)
        for pattern in self._rules.matches:
            found = None
            for found in self._regex(pattern).finditer(_lines(data)):
                self._check_time()
                digest.update(repr(found.groups() or found[0]).encode())
            if found is None:
                raise ValueError(f"nothing to compare: nothing matches '{pattern[:80]}'")
        self._hash = digest

    def _regex(self, pattern: str) -> Any:
        return compile_pattern(pattern, ignore_case=self._rules.ignore_case, capture=True)


def _captured_number(found: Any, data: bytes, *, is_size: bool) -> float:
    """Where the pattern ends with its group, it has not vouched for what touches the number."""
    (start, end), text = found.span(1), _decoded(found[1])
    before = _decoded(data[max(start - _CONTEXT_BYTES, 0) : start]).rpartition("\n")[2]
    after = _decoded(data[end : end + _CONTEXT_BYTES]).partition("\n")[0]
    is_money = has_currency(f"{before[-7:]} {text} {after[:9]}")
    value = find_number(text, is_size=is_size, is_money=is_money)
    is_open_before = start == found.start() and text[0].isdigit()
    is_open_after = end == found.end() and text[-1].isdigit()
    if cuts_a_number(before * is_open_before, text, after * is_open_after, is_money=is_money):
        raise ValueError(
            f"the group takes only '{text[:30]}' of '{before}{text[:30]}{after}'. "
            "Widen it, or write what touches it in the pattern"
        )
    return value


def _truth(data: bytes) -> bool:
    """Kubernetes and many health pages give these as text."""
    if data.lower() not in (b"true", b"false"):
        raise ValueError(
            f"the field is {as_text(data[:60]) or 'empty'}, not true or false. "
            "Add a rule such as --equals or --above."
        )
    return data.lower() == b"true"


def _decoded(data: bytes) -> str:
    return data.decode(errors="replace")


def _lines(data: bytes) -> bytes:
    return with_newlines(data).removesuffix(b"\n")
