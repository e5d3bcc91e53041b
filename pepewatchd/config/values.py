"""Read one configuration value as people write it. Each function raises ValueError."""

import re

from pepewatchd.catalog.durations import parse_duration


def flag(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("must be true or false")
    return word in ("true", "yes", "on", "1")


def count(value: object) -> int:
    number = _integer(value)
    if number is None or number < 1:
        raise ValueError("must be a whole number, 1 or more")
    return number


def duration(value: object) -> float:
    try:
        return parse_duration(value if isinstance(value, str | int | float) else "")
    except ValueError:
        raise ValueError('must be seconds (120) or have units ("5m", "30d")') from None


def interval(value: object) -> float:
    seconds = duration(value)
    if seconds < 1:
        raise ValueError("must be at least 1 second")
    return seconds


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("must be text in quotes, and not empty")
    return value.strip()


def secret(value: object) -> str:
    word = str(value) if type(value) is int else text(value)
    if not (word.isascii() and word.isprintable()) or " " in word:
        raise ValueError("must be one word of ASCII; paste it again")
    return word


def url(value: object) -> str:
    if not re.fullmatch(r"(?i)https?://[^\s/]\S*", text(value)):
        raise ValueError("must be a URL that begins with http:// or https://")
    return text(value).rstrip("/")


def proxy(value: object) -> str:
    if not re.fullmatch(r"(?i)(https?|socks5h?)://[^\s/]\S*", text(value)):
        raise ValueError("must be a URL that begins with http://, https:// or socks5://")
    return text(value)


def texts(value: object) -> tuple[str, ...]:
    return tuple(text(each) for each in _items(value))


def targets(value: object) -> tuple[str, ...]:
    if not (names := texts(value)):
        raise ValueError('must name a target, such as ["log"]')
    return names


def target_name(value: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,100}", value):
        raise ValueError("may hold only letters, digits, '_', '.' and '-'")
    return value


def tools(value: object) -> tuple[str, ...]:
    if set(names := texts(value)) - {"watch"}:
        raise ValueError('must be ["watch"] or []')
    return names


def user_ids(value: object) -> tuple[int, ...]:
    numbers = [_integer(each) or 0 for each in _items(value)]
    if any(number < 1 for number in numbers):
        raise ValueError("must list numeric user ids; 'pepectl telegram setup' finds yours")
    return tuple(numbers)


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _integer(value: object) -> int | None:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    try:
        return int(str(value))
    except ValueError:
        return None
