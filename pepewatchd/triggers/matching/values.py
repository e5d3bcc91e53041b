"""The rules that need all of an output before they can answer. `output_for` is the way in."""

from typing import Any

from pepewatchd.protocol.limits import MIB, OUTPUT_KEPT_BYTES
from pepewatchd.triggers.matching import field
from pepewatchd.triggers.matching.numbers import find_number, is_numeric, is_within
from pepewatchd.triggers.matching.output import BOM, Output, as_text, compares, with_newlines
from pepewatchd.triggers.matching.patterns import compile_pattern
from pepewatchd.watches.condition import Rules

_LONGEST_OUTPUT = 16 * MIB


def output_for(rules: Rules, keep_bytes: int = OUTPUT_KEPT_BYTES) -> Output:
    """Return what applies every rule that reads an output."""
    picks = rules.equals is not None or rules.field or is_numeric(rules)
    if picks or (rules.matches and compares(rules)):
        return WholeOutput(rules, keep_bytes)
    return Output(rules, keep_bytes)


def stream_rules(rules: Rules) -> Rules:
    """Return those that still search a stream while the others wait for the whole output."""
    failures = () if rules.field else rules.fail_matches
    return Rules(fail_matches=failures, ignore_case=rules.ignore_case)


class WholeOutput(Output):
    """Keeps the output, and judges it at the end. With --field, `text` is then that value."""

    reads_whole = True

    def __init__(self, rules: Rules, keep_bytes: int) -> None:
        super().__init__(stream_rules(rules), keep_bytes)
        self._rules = rules
        self._pieces: list[bytes] = []
        self.searches = not compares(rules)

    def feed(self, data: bytes) -> bool:
        return super().feed(data) or self.size > _LONGEST_OUTPUT

    def finish(self, *, complete: bool = True) -> None:
        super().finish(complete=complete)
        data, self._pieces = b"".join(self._pieces).removeprefix(BOM), []
        try:
            if self.size > _LONGEST_OUTPUT:
                raise ValueError(f"the output is over the limit of {_LONGEST_OUTPUT // MIB} MiB")
            if not complete:
                raise ValueError("the output was cut short")
            self.found = self._judge_field(data) if self._rules.field else self._judge(data)
        except ValueError as error:
            self.error = str(error)

    def _take(self, data: bytes, *, last: bool) -> None:
        super()._take(data, last=last)
        if self.size <= _LONGEST_OUTPUT:
            self._pieces.append(data)

    def _judge_field(self, document: bytes) -> bool:
        rules = self._rules
        value = field.pick(rules.field or "", document)
        texts = rules.equals is not None or rules.contains or rules.matches
        is_alone = not (texts or compares(rules) or is_numeric(rules))
        if value is None:
            missing = f"the field {rules.field} is missing or null"
            if rules.negate or not is_alone:
                raise ValueError(missing)
            self.note = missing
            return False
        data = field.as_bytes(value)
        self._tail = data[-self._keep_bytes - 8 :]
        self.failed = any(self._search(pattern, data) for pattern in rules.fail_matches)
        if is_alone and not isinstance(value, bool):
            raise ValueError(
                f"the field is {as_text(data[:60]) or 'empty'}, not true or false. "
                "Add a rule such as --equals or --above."
            )
        if isinstance(value, list | dict) and is_numeric(rules) and not rules.matches:
            raise ValueError("the field holds a list or an object, not a number. Try length(…).")
        return value is True if is_alone else self._judge(data)

    def _judge(self, data: bytes) -> bool:
        rules = self._rules
        if compares(rules):
            self._compare(data)
            return False
        holds = self._has_texts(data) and (rules.equals is None or self._equals(data))
        if not is_numeric(rules):
            return holds
        self.value = value = find_number(self._number_text(data).decode(errors="replace"))
        return holds and is_within(value, rules)

    def _has_texts(self, data: bytes) -> bool:
        rules = self._rules
        searched = Output(Rules(rules.contains, rules.matches, ignore_case=rules.ignore_case))
        searched.feed(data)
        searched.finish()
        return searched.found or not searched.searches

    def _equals(self, data: bytes) -> bool:
        text = with_newlines(data).decode(errors="surrogateescape").strip()
        wanted = self._rules.equals or ""
        return text.casefold() == wanted.casefold() if self._rules.ignore_case else text == wanted

    def _number_text(self, data: bytes) -> bytes:
        pattern = next((each for each in self._rules.matches if self._regex(each).groups), None)
        if pattern is None:
            return data
        if not (found := self._search(pattern, data)) or not found[1]:
            raise ValueError(f"no number: nothing matches '{pattern[:80]}'")
        return bytes(found[1])

    def _compare(self, data: bytes) -> None:
        """Digest each match, or its groups if it has some. No match is an outage, not a change."""
        from hashlib import blake2b

        digest = blake2b(b"" if self._rules.matches else data, digest_size=16)
        for pattern in self._rules.matches:
            found = None
            for found in self._regex(pattern).finditer(_lines(data)):
                digest.update(repr(found.groups() or found[0]).encode())
            if found is None:
                raise ValueError(f"nothing to compare: nothing matches '{pattern[:80]}'")
        self._hash = digest

    def _search(self, pattern: str, data: bytes) -> Any:
        return self._regex(pattern).search(_lines(data))

    def _regex(self, pattern: str) -> Any:
        return compile_pattern(pattern, ignore_case=self._rules.ignore_case, capture=True)


def _lines(data: bytes) -> bytes:
    return with_newlines(data).removesuffix(b"\n")
