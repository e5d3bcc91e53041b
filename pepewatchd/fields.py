"""Take typed values out of a map that a client sent."""

import os
import time
from collections.abc import Callable, Iterable
from typing import Any

from pepewatchd.catalog import Option, check_conflicts
from pepewatchd.catalog.durations import parse_duration
from pepewatchd.catalog.text import well_formed
from pepewatchd.protocol.errors import Refusal, did_you_mean
from pepewatchd.protocol.limits import LARGEST_INTEGER, TEXT_BYTES, check_size


class Fields:
    """A missing or null field is None, or the default. Every error is an `invalid` Refusal."""

    def __init__(self, values: object, what: str, now: float | None = None) -> None:
        if not isinstance(values, dict):
            raise Refusal("invalid", f"'{what}' must be a map. See pepewatch-protocol(7).")
        self._values = values
        self._what = what
        self.now = now or time.time()  # What a time such as +2h counts from.
        self._known: list[str] = []

    def raw(self, name: str) -> Any:
        self._known.append(name)
        return self._values.get(name)

    def text(self, name: str, what: str | None = None) -> str | None:
        """Return text for people. `what` names it in an error."""
        value = self._typed(name, str, "text")
        if value is None:
            return None
        value = well_formed(value)
        check_size(what or f"'{name}'", len(value.encode()), TEXT_BYTES)
        return value

    def os_text(self, name: str, what: str | None = None) -> str | None:
        """Return a command, path or pattern: any bytes but NUL, and not empty."""
        value: str | None = self._typed(name, str, "text")
        if value is None:
            return None
        what = what or f"'{name}'"
        check_size(what, len(os_bytes(value, what)), TEXT_BYTES)
        if not value:
            raise Refusal("invalid", f"{what} is empty. Is a shell variable unset?")
        return value

    def required(self, name: str, what: str | None = None) -> str:
        """Return `os_text` that must be there."""
        value = self.os_text(name, what)
        if value is None:
            raise Refusal("invalid", f"'{self._what}' needs '{name}'. See pepewatch-protocol(7).")
        return value

    def flag(self, name: str, default: bool = False) -> bool:
        value = self._typed(name, bool, "true or false")
        return default if value is None else bool(value)

    def integer(self, name: str, low: int = 1, high: int = LARGEST_INTEGER) -> int | None:
        value: int | None = self._typed(name, int, "a whole number")
        if value is not None and not low <= value <= high:
            raise Refusal("invalid", f"'{name}' is {value}; it must be from {low} to {high}.")
        return value

    def duration(self, name: str) -> float | None:
        value = self.raw(name)
        if not isinstance(value, str | int | float | None):
            raise Refusal("invalid", f"'{name}' must be seconds, or text such as '5m'.")
        return _parsed(f"'{name}'", parse_duration, value)

    def since(self, name: str) -> float:
        """Return a moment in the past, given as one or as a duration. None is 0."""
        from pepewatchd.catalog.times import parse_since

        value = self.raw(name)
        return _parsed(f"'{name}'", lambda when: parse_since(str(when), self.now), value) or 0

    def texts(self, name: str) -> list[str]:
        values = self._typed(name, list, "a list of texts") or []
        if not all(isinstance(value, str) for value in values):
            raise Refusal("invalid", f"'{name}' must be a list of texts.")
        return [well_formed(value) for value in values]

    def options(self, options: Iterable[Option]) -> dict[str, Any]:
        """Return those options of the catalog that are given, by name.

        One that can be repeated is a tuple, and may be given as one value or as a list.
        """
        found = [(each, value) for each in options if (value := self._option(each)) is not None]
        check_conflicts([option for option, _ in found])
        return {option.name: value for option, value in found}

    def _option(self, option: Option) -> Any:
        given = self.raw(option.name)
        if given is None or not option.repeatable:
            return self._single(option)
        values = given if isinstance(given, list) else [given]
        found = (Fields({option.name: each}, self._what)._single(option) for each in values)
        return tuple(dict.fromkeys(each for each in found if each is not None)) or None

    def finish(self) -> None:
        """Refuse what nobody asked for: ignoring an option would make the wrong watch."""
        for name, value in self._values.items():
            if name not in self._known and value is not None:
                name = str(name)[:80]
                hint = did_you_mean(name, self._known)
                raise Refusal("invalid", f"'{self._what}' takes no '{name}'.{hint}")

    def _single(self, option: Option) -> Any:
        name, flag = option.name, option.flag
        match option.type:
            case "flag":
                return self.flag(name) or None
            case "switch":
                return self._typed(name, bool, "true or false")
            case "integer":
                return self.integer(name, option.low, option.high)
            case "words":
                return self.texts(name) or None
            case "duration":
                if (seconds := self.duration(name)) == 0 and option.low:
                    raise Refusal("invalid", f"{flag} 0 is no time at all. Give more.")
                return seconds
            case "text" | "command":
                text = self.text(name, flag) if option.type == "text" else self.os_text(name, flag)
                if text is not None and not text.strip():
                    raise Refusal("invalid", f"{flag} is empty. Is a shell variable unset?")
                return text
            case "value" if type(self._values.get(name)) in (int, float):
                return self.raw(name)
            case "time":
                if (text := self.text(name, flag)) is None:
                    return None
                from pepewatchd.catalog.times import parse_when

                return _parsed(flag, lambda when: parse_when(when, self.now), text)
            case "path":
                return (path := self.os_text(name, flag)) and os.path.expanduser(path)
            case "string" | "pattern" | "value":
                return self.os_text(name, flag)

    def _typed(self, name: str, kind: type, expected: str) -> Any:
        value = self.raw(name)
        if value is not None and type(value) is not kind:
            raise Refusal("invalid", f"'{name}' must be {expected}.")
        return value


def _parsed(what: str, parse: Callable[[Any], float], value: object) -> float | None:
    try:
        return None if value is None else parse(value)
    except ValueError as error:
        raise Refusal("invalid", f"{what}: {error}") from None


def os_bytes(text: str, what: str) -> bytes:
    """Return the bytes that the kernel would get for `text`."""
    try:
        data = os.fsencode(text)
    except UnicodeEncodeError:
        data = b"\0"
    if b"\0" in data:
        raise Refusal("invalid", f"{what} holds a NUL or a broken character. Take it out.")
    return data
