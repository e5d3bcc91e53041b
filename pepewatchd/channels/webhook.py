"""`webhook:URL`: a JSON POST. Every attempt has the same body and the same Idempotency-Key.

Discord and Slack get a chat's message instead, in their own format.
"""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass

from pepewatchd import http, threads
from pepewatchd.channels import chat_hooks
from pepewatchd.channels.base import Channel, DeliveryError, Parcel
from pepewatchd.channels.parts import Departure, Leaving, send_parts
from pepewatchd.channels.statuses import http_failure
from pepewatchd.linux.clock import Clock
from pepewatchd.protocol.errors import Refusal
from pepewatchd.watches.views import notification_view

TIMEOUT_SECONDS = 15

_WHAT = "The webhook's address"


@dataclass(repr=False, eq=False)
class WebhookChannel(Channel):
    _clock: Clock
    _host: str
    _clients: http.Http

    def accept(self, address: str) -> str:
        url = address.strip()
        http.check_url(url, _WHAT)
        if " " in url:
            raise Refusal("invalid", f"{_WHAT} has a space in it. Write that as %20.")
        return url

    async def verify(self, address: str) -> None:
        await threads.preload("httpx")
        import httpx

        try:
            httpx.Request("POST", self.accept(address))
        except (httpx.InvalidURL, UnicodeError):
            raise Refusal("invalid", f"{_WHAT} has a malformed host. Check it.") from None

    async def send(self, parcel: Parcel) -> None:
        await self.verify(parcel.address)
        url, notification = self.accept(parcel.address), parcel.notification
        if hook := chat_hooks.recognize(url):
            await send_parts(
                parcel,
                hook.split(parcel.chat_text),
                self._clock,
                lambda text, leaving: self._post(hook.url, hook.body(text), {}, leaving),
            )
            return
        body = notification_view(notification, self._host)
        extra = chat_hooks.extra_fields(url, body["text"], parcel.chat_text)
        await self._post(url, {**body, **extra}, {"Idempotency-Key": notification.id})

    async def _post(
        self, url: str, body: object, headers: dict[str, str], leaving: Leaving | None = None
    ) -> None:
        import httpx

        departure = Departure(leaving)
        client = await self._clients.client(url)
        response = None
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                request = client.build_request(
                    "POST",
                    url,
                    content=json.dumps(body, ensure_ascii=False),
                    headers={"Content-Type": "application/json", **headers},
                    extensions={"trace": departure.trace},
                )
                # The status is the answer. The body may be endless, so it is not read.
                response = await client.send(request, stream=True)
                await response.aclose()
        except (httpx.HTTPError, OSError) as error:
            if response is None:
                reason = f"no answer ({http.explain(error)})"
                raise DeliveryError(reason, in_doubt=departure.has_left) from None
        if not response.is_success:
            wait = _seconds(response.headers.get("Retry-After", ""), self._clock.now())
            raise http_failure(response.status_code, wait)


def _seconds(retry_after: str, now: float) -> float:
    """Read a Retry-After header, which is seconds or a date."""
    from email.utils import parsedate_to_datetime

    with suppress(ValueError, OverflowError):
        if retry_after.strip().replace(".", "", 1).isdecimal():
            return float(retry_after)
        return max(parsedate_to_datetime(retry_after).timestamp() - now, 0)
    return 0
