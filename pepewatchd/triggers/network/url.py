"""`--url`: it answers with the wanted status, and its body passes the match rule."""

import asyncio
import errno
import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pepewatchd import http, threads
from pepewatchd.catalog import RULES
from pepewatchd.catalog.credentials import Source
from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.rules import STATE_RULES
from pepewatchd.catalog.text import well_formed
from pepewatchd.processes.environment import unpack
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import KIB, MIB
from pepewatchd.triggers.base import Preparation, Setup, Trigger
from pepewatchd.triggers.database.target import server_of
from pepewatchd.triggers.matching.output import as_text, compares
from pepewatchd.triggers.network import request
from pepewatchd.triggers.network.body import LONGEST_BODY_BYTES, Body, UnreadableBody, read_body
from pepewatchd.triggers.network.connect import slow_lookup, unstalled, verdict
from pepewatchd.triggers.network.secrets import secrets_of
from pepewatchd.watches.condition import Cursor, Observation, Rules, Settings

if TYPE_CHECKING:
    import httpx

_GLANCE_SECONDS = 1  # For a body that decides nothing and is only shown.
_GATEWAY_STATUSES = (502, 503, 504)
_SIGN_IN = (
    "it redirects to a sign-in page; log in with --header, "
    "or take the redirect as the answer with --status 3xx"
)


@dataclass(slots=True)
class _Exchange:
    """How far a check has come, for when it breaks off."""

    body: Body
    url: "httpx.URL | None" = None
    route: http.Route | None = None  # Set once there is a client for it.
    elsewhere: bool = False  # A redirect has led to another server.
    sign_in: bool = False  # One has led to a sign-in page, and none has led back.
    status: int | None = None
    complete: bool = False


def url_trigger(setup: Setup, clients: Callable[[], http.Http]) -> Trigger:
    if "server" not in setup.settings:
        return UrlTrigger(setup, clients())
    from pepewatchd.triggers.database.trigger import DatabaseTrigger

    return DatabaseTrigger(setup)


class UrlTrigger(Trigger):
    def __init__(self, setup: Setup, clients: http.Http) -> None:
        super().__init__(setup)
        self._clients = clients
        self.secrets |= secrets_of(self.settings)
        self.takes_quick_looks = self.settings.get("method", "GET") in ("GET", "HEAD")
        host = urlsplit(self.settings["url"]).hostname or ""
        self.is_local = "unix_socket" in self.settings or http.is_loopback(host)

    @classmethod
    def normalize(cls, settings: Settings, rules: Rules, cwd: str) -> Settings:
        if server_of(settings["url"]):
            from pepewatchd.triggers.database.trigger import DatabaseTrigger

            return DatabaseTrigger.normalize(settings, rules, cwd)
        # Taken for a host, libpq's `host=db password=…` would be shown, and sent to a name server.
        if re.match(r"(?i)\s*(?!https?:)[\w+]+(:/| *=)", settings["url"]):
            raise Refusal(
                "invalid",
                "What --url got is not a URL that it knows. Begin it with http://, https://, "
                "postgres://, mysql://, redis:// or rediss://.",
            )
        settings = request.normalize(settings, cwd)
        if settings.get("method") == "HEAD" and (names := _body_rules(rules)):
            flag = RULES[names[0]].flag
            raise Refusal("invalid", f"HEAD gets no body for {flag} to look at. Use GET.")
        return settings

    async def prepare(self) -> Preparation:
        await threads.preload("httpx")
        import httpx

        try:
            httpx.URL(self.settings["url"]).raw_host.decode().encode("idna")
        except (httpx.InvalidURL, ValueError):
            raise Refusal("invalid", "The URL's host or port is not valid. Check it.") from None
        return Preparation()

    async def check(self, cursor: Cursor | None) -> Observation:
        await threads.preload("httpx")
        return await unstalled(self._look, self.timeout)

    async def _look(self) -> Observation:
        import httpx

        exchange = _Exchange(Body(self.rules, self.kept_bytes, self.timeout))
        down = problem = None
        with threads.timing_lookups() as lookups:
            try:
                async with asyncio.timeout(self.timeout) as deadline:
                    await self._fetch(exchange, deadline)
            except TimeoutError:
                waited = format_duration(self.timeout)
                if exchange.status:
                    problem = f"the body did not end within {waited}"
                elif not exchange.route:
                    problem = f"the request could not be made ready within {waited}"
                elif not (problem := slow_lookup(lookups, self.timeout)):
                    down = f"no answer within {waited}"
            except UnreadableBody as error:
                problem = str(error)
            except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
                if exchange.status:
                    problem = f"the body broke off: {http.explain(error)}"
                else:
                    down, problem = _classify(error, exchange.route)
        if down and exchange.route and exchange.route.proxy:  # That is not the server's silence.
            down, problem = None, f"through the proxy: {down}"
        if exchange.sign_in:
            return Observation(error=_SIGN_IN)
        await exchange.body.finish(complete=exchange.complete)
        return self._observation(exchange, down, problem)

    async def _fetch(self, exchange: _Exchange, deadline: asyncio.Timeout) -> None:
        from pepewatchd.triggers.network.redirects import Trail

        trail, loop = Trail(self.settings), asyncio.get_running_loop()
        while True:
            exchange.url, exchange.route, exchange.elsewhere = trail.url, None, not trail.is_home
            route, began = self._route(str(trail.url), is_home=trail.is_home), loop.time()
            client = await self._clients.client_on(route)
            # The time that our own preparation took is not the server's.
            deadline.reschedule((deadline.when() or began) + loop.time() - began)
            exchange.route = route
            response = await client.send(trail.request(client), stream=True)
            try:
                if not response.next_request or self._is_wanted(response.status_code):
                    await self._read(response, exchange, deadline)
                    return
                trail.follow(response, response.next_request)
                exchange.sign_in = trail.is_signing_in
            finally:
                await response.aclose()

    def _route(self, url: str, *, is_home: bool) -> http.Route:
        route = http.route_to(url, unpack(self.place.environment), self.place.cwd)
        if "insecure" in self.settings:
            route = route._replace(trust=route.trust._replace(verifies=False))
        if is_home and "unix_socket" in self.settings:
            route = route._replace(proxy=None, unix_socket=self.settings["unix_socket"])
        return route

    async def _read(
        self, response: "httpx.Response", exchange: _Exchange, deadline: asyncio.Timeout
    ) -> None:
        exchange.status, limit = response.status_code, LONGEST_BODY_BYTES
        exchange.body = await self._body_of(response)
        if not self._body_decides(exchange):
            soon = asyncio.get_running_loop().time() + _GLANCE_SECONDS
            deadline.reschedule(min(deadline.when() or soon, soon))
            # Parsing is dear, so a page that no rule reads is shown by its beginning.
            limit = MIB if _body_rules(self.rules) or not _is_html(response) else 64 * KIB
        exchange.complete = await read_body(response, exchange.body, limit)

    async def _body_of(self, response: "httpx.Response") -> Body:
        content_type, raw = response.headers.get("content-type", ""), "raw" in self.settings
        # The stored digests of sources were made without the charset that a page itself declares.
        if not _is_html(response) or self.rules.field or (raw and compares(self.rules)):
            return Body(self.rules, self.kept_bytes, self.timeout, response.charset_encoding)
        await threads.preload("pepewatchd.triggers.network.page")
        from pepewatchd.triggers.network.page import Page

        return Page(self.rules, self.kept_bytes, self.timeout, content_type, raw=raw)

    def _is_wanted(self, status: int | None) -> bool:
        return status is not None and request.is_wanted(status, self.settings)

    def _body_decides(self, exchange: _Exchange) -> bool:
        return bool(_body_rules(self.rules)) and self._is_wanted(exchange.status)

    def _observation(
        self, exchange: _Exchange, down: str | None, problem: str | None
    ) -> Observation:
        body, output = exchange.body, exchange.body.output
        status_fits = self._is_wanted(exchange.status)
        note = f"HTTP {exchange.status}" if exchange.status else down
        if note and exchange.url and exchange.elsewhere:
            note = f"{note} from {exchange.url.netloc.decode()}, after a redirect"
        if exchange.status and (output.found or not self._body_decides(exchange)):
            problem = None
        if not status_fits:
            problem = _not_an_answer(exchange) or problem
        elif self._body_decides(exchange):
            problem = problem or body.error
        if compares(self.rules) and not status_fits:  # An outage is not a change.
            problem = problem or f"no page to compare: {note}"
        holds = status_fits and (output.found or not output.searches)
        if status_fits and not holds:
            note = f"{note}, but {body.note or 'the body does not match'}"
        return Observation(
            holds=holds,
            output=as_text(output.text.encode()),
            long_output=output.text,
            sources=(output.source, Source((problem or "").encode(errors="replace"), end=0)),
            error=problem and well_formed(problem)[:300],
            not_yet=status_fits and output.not_yet,
            is_null=output.is_null,
            failed=output.failed,
            digest=body.digest,
            value=output.value if status_fits else None,
            note=None if problem else note,
        )


def _is_html(response: "httpx.Response") -> bool:
    return bool(response.headers.get("content-type", "").lower().startswith("text/html"))


def _body_rules(rules: Rules) -> list[str]:
    return [name for name in rules.given() if name not in STATE_RULES]


def _not_an_answer(exchange: _Exchange) -> str | None:
    """Return the error, if the status does not tell how the server is."""
    status, route, url = exchange.status, exchange.route, exchange.url
    if status == 429:  # Our own looks may be the cause.
        return "the server asks for fewer requests (HTTP 429); give --every"
    # Only without TLS can an HTTP proxy answer in the server's place.
    if route and url and url.scheme == "http" and (route.proxy or "").startswith("http"):
        if status == 407:
            return "the proxy wants a password (HTTP 407)"
        if status in _GATEWAY_STATUSES:
            return f"through the proxy: HTTP {status}, which may be the proxy's own"
    return None


def _classify(error: BaseException, route: http.Route | None) -> tuple[str | None, str | None]:
    """Return either why the server is down, or why there is no answer."""
    chain = http.causes(error)
    ends = ssl.SSLEOFError, ssl.SSLZeroReturnError  # Which one depends on the build of Python.
    hung_up = any(isinstance(each, ends) or type(each).__name__ == "EndOfStream" for each in chain)
    if hung_up or str(error).startswith("Server disconnected"):
        return "the server hung up without an answer", None
    group = next((each for each in chain if isinstance(each, BaseExceptionGroup)), None)
    attempts = group.exceptions if group else chain[-1:]
    by_number = {
        each.errno: each
        for each in attempts
        if isinstance(each, OSError) and each.errno and not isinstance(each, ssl.SSLError)
    }
    if not by_number:
        return None, http.explain(error)
    is_down, number = verdict(list(by_number))
    is_down |= number == errno.ENOENT and bool(route and route.unix_socket)
    reason = http.explain(by_number[number])
    return (reason, None) if is_down else (None, reason)
