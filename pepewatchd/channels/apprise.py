"""Any Apprise URL: ntfy, Slack, e-mail, Matrix, Gotify and the rest."""

import asyncio
import os
from contextlib import suppress
from functools import partial
from importlib import invalidate_caches
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pepewatchd import paths, threads
from pepewatchd.catalog.text import shortened
from pepewatchd.channels.base import Channel, DeliveryError, Parcel
from pepewatchd.channels.parts import Leaving, send_parts
from pepewatchd.linux.clock import Clock
from pepewatchd.linux.process import directory_is_gone
from pepewatchd.protocol.errors import Refusal
from pepewatchd.watches.model import Notification

if TYPE_CHECKING:
    from pepewatchd.channels.apprise_service import Service

TIMEOUT_SECONDS = 60  # Apprise's own are per read, and a service may need several requests.

_TITLE_CHARACTERS = 80


class AppriseChannel(Channel):
    def __init__(self, clock: Clock, host: str) -> None:
        self._clock = clock
        self._host = host

    def accept(self, address: str) -> str:
        if find_spec("apprise") is None:
            invalidate_caches()  # It may have been installed since the daemon started.
        if find_spec("apprise") is None:
            hint = "For a JSON POST, write webhook:URL. " * address.startswith("http")
            raise Refusal(
                "not_configured",
                f"This target needs Apprise, which is not installed. {hint}"
                f"To install it: {paths.install_command('apprise')}",
            )
        return address

    async def verify(self, address: str) -> None:
        await self._service(address)

    async def send(self, parcel: Parcel) -> None:
        service, notification = await self._service(parcel.address), parcel.notification
        send = partial(self._post, service, _title(notification, self._host))
        parts = service.split(parcel.chat_text, _TITLE_CHARACTERS)
        try:
            await send_parts(parcel, parts, self._clock, send)
        finally:
            with suppress(RuntimeError):  # No thread can be started.
                threads.afterwards(service, service.close)

    async def _service(self, url: str) -> "Service":
        self.accept(url)
        if directory_is_gone():  # Apprise could not load there.
            os.chdir("/")
        await threads.preload("apprise")
        from pepewatchd.channels.apprise_service import Service

        # One at a time, since the first URL makes Apprise import its plugins.
        return await threads.in_turn(Service, partial(Service, url))

    async def _post(self, service: "Service", title: str, text: str, leaving: Leaving) -> None:
        from pepewatchd.channels.apprise_service import Attempt

        loop = asyncio.get_running_loop()
        connected = loop.create_future()
        attempt = Attempt(partial(loop.call_soon_threadsafe, connected.set_result, None))
        send = partial(service.send, title, text, attempt)
        sent = loop.create_task(threads.in_turn(service, send))
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await asyncio.wait((connected, sent), return_when=asyncio.FIRST_COMPLETED)
                if connected.done():
                    await leaving()
                    attempt.proceed()
                failure = await sent
        except TimeoutError:
            failure = DeliveryError(f"no answer from {service.name}", in_doubt=attempt.left)
        finally:
            attempt.abandon()
            sent.cancel()
        if failure:
            raise failure


def _title(notification: Notification, host: str) -> str:
    """A list of mails shows only this, and perhaps only its start."""
    if not notification.watch_id:
        return shortened(f"Pepewatch on {host}", _TITLE_CHARACTERS)
    outcome = "alert" if notification.alert else notification.outcome
    return shortened(f"{outcome.title()}: {notification.watch_id} on {host}", _TITLE_CHARACTERS)
