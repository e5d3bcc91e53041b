"""The refusals of the socket API. Codes are stable; messages are for people."""

from typing import Literal

Code = Literal[
    "bad_frame",
    "unsupported_version",
    "unknown_operation",
    "forbidden",
    "invalid",
    "too_large",
    "busy",
    "unavailable",
    "not_found",
    "id_taken",
    "duplicate",
    "too_many_watches",
    "wrong_state",
    "not_configured",
    "disk_full",
    "timeout",
    "cancelled",
    "failed",
    "internal",
]


class Refusal(Exception):
    """A request that was not carried out. The message names the cause and the remedy."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


def did_you_mean(word: str, candidates: list[str]) -> str:
    """Return a sentence that suggests the nearest candidate, or nothing when none is near."""
    from difflib import get_close_matches

    word = word[:200]
    nearest = get_close_matches(word, candidates, n=1) or [
        candidate for candidate in candidates if word and candidate.startswith(word)
    ]
    return f" Did you mean '{nearest[0]}'?" if nearest else ""
