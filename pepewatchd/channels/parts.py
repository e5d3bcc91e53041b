"""Send to a person's chat: in parts that fit, going on where an earlier attempt stopped."""

import re
import unicodedata
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pepewatchd.catalog.presenter.moments import lateness
from pepewatchd.channels.base import DeliveryError, Parcel
from pepewatchd.linux.clock import Clock

REPEAT_NOTE = "possible repeat"
# Every part leaves this much free for the notes, so that the cuts do not move when one is added.
NOTE_ROOM = 96

_JOINER = "\u200d"

# Awaited once there is a connection, just before the first byte goes out.
Leaving = Callable[[], Awaitable[None]]
# By Apprise's name of the service. It escapes Slack's mentions itself.
_MENTIONS = {
    "Discord": r"@(?=everyone|here)|(?<=<)@",
    "Mattermost": r"(?i)@(?=channel|all|here)|\B@\b|<(?=!)",  # Its hooks take Slack's too.
    "Matrix": r"(?i)@(?=room)",
    "Rocket.Chat": r"\B@\b",
}


@dataclass(slots=True)
class Departure:
    """Whether an HTTP request has left, which httpx tells only its `trace` extension."""

    leaving: Leaving | None
    has_left: bool = False

    async def trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(".send_request_headers.started") and info["request"].method != b"CONNECT":
            if self.leaving:
                await self.leaving()
            self.has_left = True


def split(text: str, limit: int, size: Callable[[str], int] = len) -> list[str]:
    """Cut `text` into parts of at most `limit`, between lines or words where one is near.

    A part of nothing but white space is left out, as chat services refuse it.
    """
    parts, start = [], 0
    while start < len(text):
        end = min(start + limit, len(text))
        while (measured := size(text[start:end])) > limit and end > start + 1:
            end = start + max((end - start) * limit // measured, 1)
        if end < len(text):
            end = _best_cut(text, start, end)
        parts.append(text[start:end])
        start = end
    return [part for part in parts if not part.isspace()] or [text[:limit]]


async def send_parts(
    parcel: Parcel, parts: list[str], clock: Clock, send: Callable[[str, Leaving], Awaitable[None]]
) -> None:
    """A part is in doubt on disk from just before it leaves until its answer has come.

    So a crash gives a marked repeat, while a server that cannot be reached costs no write.
    """
    first, repeat = parcel.delivery.parts_sent, parcel.delivery.in_doubt
    if first >= len(parts):  # A newer Apprise may allow the service larger parts.
        first = 0
    recorded = False

    async def leaving(index: int) -> None:
        nonlocal recorded
        if not repeat:
            recorded = True
            await parcel.record(index, True)

    for index in range(first, len(parts)):
        is_last = index == len(parts) - 1
        late = lateness(parcel.notification.fired_at, clock.now()) if is_last else None
        notes = "; ".join(filter(None, (REPEAT_NOTE if repeat else None, late)))
        text = f"{parts[index]}\n({notes})" if notes else parts[index]
        try:
            await send(text, partial(leaving, index))
        except DeliveryError as error:
            if recorded and not error.in_doubt:
                await parcel.record(index, False)
            raise
        recorded = repeat = False
        if not is_last:
            await parcel.record(index + 1, False)


def _best_cut(text: str, start: int, end: int) -> int:
    earliest = end - (end - start) // 4
    for gap in "\n ":
        if (found := text.rfind(gap, earliest, end)) >= 0:
            return found + 1
    return next((at for at in range(end, earliest, -1) if not _joined(text, at)), end)


def _joined(text: str, at: int) -> bool:
    """Say whether a cut here would part an accent from its letter, or break up an emoji."""
    is_skin_tone = "\U0001f3fb" <= text[at] <= "\U0001f3ff"
    return (
        is_skin_tone or _JOINER in text[at - 1 : at + 1] or unicodedata.category(text[at])[0] == "M"
    )


def without_mentions(text: str, service: str) -> str:
    """Put a space of no width inside each mention, where the service has no switch for them."""
    sign = _MENTIONS.get(service)
    return re.sub(sign, "\\g<0>\N{ZERO WIDTH SPACE}", text) if sign else text
