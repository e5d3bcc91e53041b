"""httpx's clients, one for each route."""

import logging
import time
from typing import TYPE_CHECKING

from pepewatchd import __version__, threads
from pepewatchd.http.routes import Route, route_to
from pepewatchd.http.trust import tls_context
from pepewatchd.protocol.errors import Refusal

if TYPE_CHECKING:
    import httpx

_KEPT_SECONDS = 30  # Loading the authorities is costly, but a new one must not need a restart.


class Http:
    """The shared clients. They keep no connection and no cookie, so they need no closing.

    They have no timeout of their own: httpx's are per read, so a dripping answer outlives them.
    Callers use `asyncio.timeout`.
    """

    def __init__(self) -> None:
        self._clients: dict[Route, tuple[httpx.AsyncClient, float]] = {}

    async def client(self, url: str) -> "httpx.AsyncClient":
        """Return the client for one of the daemon's own requests, or raise a Refusal."""
        return await self.client_on(route_to(url))

    async def client_on(self, route: Route) -> "httpx.AsyncClient":
        now = time.monotonic()
        self._clients = {key: kept for key, kept in self._clients.items() if kept[1] > now}
        if route not in self._clients:
            await threads.preload("httpx")
            client = await threads.shared(_new_client, route)
            self._clients[route] = client, now + _KEPT_SECONDS
        return self._clients[route][0]


def transport(route: Route) -> "httpx.AsyncHTTPTransport":
    """Return a new transport, or raise a Refusal. It reads files, so call it in a thread."""
    import httpx

    logging.getLogger("httpx").setLevel(logging.WARNING)  # It logs each URL, secrets included.
    context = tls_context(route.trust)
    try:
        proxy = httpx.Proxy(route.proxy) if route.proxy else None
    except (ValueError, httpx.InvalidURL):  # Their text quotes the proxy's password.
        raise Refusal(
            "invalid",
            "The proxy's address cannot be used. Check http_proxy, https_proxy and all_proxy, or "
            "for Telegram, proxy under [telegram].",
        ) from None
    if proxy and proxy.url.scheme == "https":  # --insecure is about the server alone.
        proxy.ssl_context = tls_context(route.trust._replace(verifies=True))
    return httpx.AsyncHTTPTransport(
        verify=context,
        proxy=proxy,
        uds=route.unix_socket,
        # No shared pool to run out of, and no stale connection to blur "was it sent?".
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
    )


def _new_client(route: Route) -> "httpx.AsyncClient":
    from http.cookiejar import CookieJar, DefaultCookiePolicy

    import anyio
    import httpx

    anyio.run(anyio.sleep, 0)  # Or the first request would load its backend, on our loop.
    return httpx.AsyncClient(
        transport=transport(route),
        trust_env=False,
        timeout=None,
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        headers={"User-Agent": f"pepewatch/{__version__}"},
    )
