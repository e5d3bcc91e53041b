"""`desktop`: a notification on the session bus."""

import asyncio
import html
import os
from typing import Any

from pepewatchd import threads
from pepewatchd.catalog.presenter.moments import lateness
from pepewatchd.catalog.text import shortened, visible
from pepewatchd.channels.base import Channel, DeliveryError, Parcel
from pepewatchd.linux.clock import Clock
from pepewatchd.protocol.errors import Refusal

_SERVER, _PATH = "org.freedesktop.Notifications", "/org/freedesktop/Notifications"
_ANSWER_SECONDS = 8
_SUMMARY_CHARACTERS = 80  # Desktops give it one line.
_BODY_CHARACTERS = 2000
_NORMAL, _CRITICAL = 1, 2
_USUAL_TIME, _UNTIL_DISMISSED = -1, 0


class DesktopChannel(Channel):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    def accept(self, address: str) -> str:
        if address:
            raise Refusal("invalid", "The target 'desktop' takes no address. Write just: desktop")
        return ""

    async def send(self, parcel: Parcel) -> None:
        await threads.preload("jeepney.io.asyncio")
        from jeepney.io.asyncio import open_dbus_router

        reasons = []
        for address in _bus_addresses():
            has_left = False
            try:
                async with asyncio.timeout(_ANSWER_SECONDS), open_dbus_router(address) as bus:
                    (abilities,) = await _call(bus, "GetCapabilities")
                    arguments, has_left = self._arguments(parcel, abilities), True
                    await _call(bus, "Notify", "susssasa{sv}i", arguments)
                return
            except Exception as error:  # jeepney has no common class for its errors.
                why = getattr(error, "strerror", None) or str(error) or "no answer"
            if has_left:
                raise DeliveryError(f"the desktop did not take it: {why}", in_doubt=True)
            reasons.append(f"{visible(address)}: {why}")
        raise DeliveryError(f"there is no desktop to show it yet ({reasons[0]})")

    def _arguments(self, parcel: Parcel, abilities: list[str]) -> tuple[Any, ...]:
        notification = parcel.notification
        late = lateness(notification.fired_at, self._clock.now())
        text = visible(parcel.chat_text + f"\n({late})" * bool(late), keep_lines=True).strip()
        summary, _, body = text.partition("\n")
        if len(summary) > _SUMMARY_CHARACTERS:
            summary, body = shortened(summary, _SUMMARY_CHARACTERS), text
        body = shortened(body, _BODY_CHARACTERS)
        if "body-markup" in abilities:  # Any other server would show the entities as they are.
            body = html.escape(body, quote=False)
        is_bad = notification.outcome == "failed" or notification.alert
        urgency, time = (_CRITICAL, _UNTIL_DISMISSED) if is_bad else (_NORMAL, _USUAL_TIME)
        return "Pepewatch", 0, "", summary, body, [], {"urgency": ("y", urgency)}, time


def _bus_addresses() -> list[str]:
    """The address that we inherited dies with its login, and cron gives none."""
    directory = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.geteuid()}"
    found = (os.environ.get("DBUS_SESSION_BUS_ADDRESS"), f"unix:path={directory}/bus")
    return list(dict.fromkeys(filter(None, found)))


async def _call(bus: Any, method: str, *signature_and_arguments: Any) -> Any:
    from jeepney import DBusAddress, HeaderFields, new_method_call

    call = new_method_call(DBusAddress(_PATH, _SERVER, _SERVER), method, *signature_and_arguments)
    reply = await bus.send_and_get_reply(call)
    if name := reply.header.fields.get(HeaderFields.error_name):
        is_absent = name.endswith("ServiceUnknown") or ".Spawn." in name
        raise ConnectionError("no notification daemon runs" if is_absent else name)
    return reply.body
