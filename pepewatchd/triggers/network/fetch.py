"""One look at a URL: follow its redirects, read the body, and say what that shows."""

import asyncio
import errno
import ssl
from contextlib import aclosing

import httpx

from pepewatchd import http, threads
from pepewatchd.catalog.credentials import Source
from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.text import well_formed
from pepewatchd.http.bodies import UnreadableBody, body_pieces
from pepewatchd.processes.environment import unpack
from pepewatchd.protocol.limits import KIB, MIB
from pepewatchd.triggers.base import Setup
from pepewatchd.triggers.matching.output import as_text, compares
from pepewatchd.triggers.network.body import Body, body_rules, needs_the_page
from pepewatchd.triggers.network.connect import slow_lookup, verdict
from pepewatchd.triggers.network.redirects import Trail
from pepewatchd.watches.condition import Observation

_LONGEST_BODY_BYTES = 256 * MIB
_GLANCE_SECONDS = 1  # For a body that decides nothing and is only shown.
_GATEWAY_STATUSES = (502, 503, 504)
_SIGN_IN = (
    "it redirects to a sign-in page; log in with --header, "
    "or take the redirect as the answer with --status 3xx"
)


class Fetch:
    """It keeps how far it has come, for when it breaks off."""

    def __init__(self, setup: Setup, clients: http.Http) -> None:
        self._setup, self._clients = setup, clients
        self._settings, self._rules, self._timeout = setup.settings, setup.rules, setup.timeout
        self._trail = Trail(self._settings)
        self._route: http.Route | None = None  # Set once there is a client for it.
        self._status: int | None = None
        self._body = Body(self._rules, setup.kept_bytes, self._timeout)
        self._is_complete = False

    async def observe(self) -> Observation:
        down = problem = None
        with threads.timing_lookups() as lookups:
            try:
                async with asyncio.timeout(self._timeout) as deadline:
                    await self._follow(deadline)
            except TimeoutError:
                waited = format_duration(self._timeout)
                if self._status:
                    problem = f"the body did not end within {waited}"
                elif not self._route:
                    problem = f"the request could not be made ready within {waited}"
                elif not (problem := slow_lookup(lookups, self._timeout)):
                    down = f"no answer within {waited}"
            except UnreadableBody as error:
                problem = str(error)
            except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
                if self._status:
                    problem = f"the body broke off: {http.explain(error)}"
                else:
                    down, problem = _classify(error, self._route)
        if down and self._route and self._route.proxy:  # That is not the server's silence.
            down, problem = None, f"through the proxy: {down}"
        if self._trail.is_signing_in:
            return Observation(error=_SIGN_IN)
        await self._body.finish(complete=self._is_complete)
        return self._observation(down, problem)

    async def _follow(self, deadline: asyncio.Timeout) -> None:
        loop = asyncio.get_running_loop()
        while True:
            self._route, route, began = None, self._next_route(), loop.time()
            client = await self._clients.client_on(route)
            # The time that our own preparation took is not the server's.
            deadline.reschedule((deadline.when() or began) + loop.time() - began)
            self._route = route
            async with aclosing(
                await client.send(self._trail.request(client), stream=True)
            ) as reply:
                if not reply.next_request or self._is_wanted(reply.status_code):
                    return await self._read(reply, deadline)
                self._trail.follow(reply, reply.next_request)

    def _next_route(self) -> http.Route:
        place = self._setup.place
        route = http.route_to(str(self._trail.url), unpack(place.environment), place.cwd)
        if "insecure" in self._settings:
            route = route._replace(trust=route.trust._replace(verifies=False))
        if self._trail.is_home and "unix_socket" in self._settings:
            route = route._replace(proxy=None, unix_socket=self._settings["unix_socket"])
        return route

    async def _read(self, reply: httpx.Response, deadline: asyncio.Timeout) -> None:
        self._status, limit, rules = reply.status_code, _LONGEST_BODY_BYTES, self._rules
        content_type, raw = reply.headers.get("content-type", ""), "raw" in self._settings
        is_html, kept_bytes = content_type.lower().startswith("text/html"), self._setup.kept_bytes
        # The stored digests of sources were made without the charset that a page itself declares.
        if not is_html or rules.field or (raw and compares(rules)):
            self._body = Body(rules, kept_bytes, self._timeout, reply.charset_encoding)
        else:
            await threads.preload("pepewatchd.triggers.network.page")
            from pepewatchd.triggers.network.page import Page

            self._body = Page(rules, kept_bytes, self._timeout, content_type, raw=raw)
        if not (body_rules(rules) and self._is_wanted(self._status)):
            soon = asyncio.get_running_loop().time() + _GLANCE_SECONDS
            deadline.reschedule(min(deadline.when() or soon, soon))
            # Parsing is dear, so a page that no rule reads is shown by its beginning.
            limit = 64 * KIB if is_html and not body_rules(rules) else MIB
        async for piece in body_pieces(reply, limit):
            if await self._body.feed(piece):
                return
        self._is_complete = True

    def _is_wanted(self, status: int) -> bool:
        wanted = str(self._settings.get("status") or "2xx").split(",")
        return str(status) in wanted or f"{status // 100}xx" in wanted

    def _observation(self, down: str | None, problem: str | None) -> Observation:
        body, output, status = self._body, self._body.output, self._status
        is_wanted = status is not None and self._is_wanted(status)
        holds = is_wanted and (output.found or not output.searches)
        note = f"HTTP {status}" if status else down
        if note and not self._trail.is_home:
            note = f"{note} from {self._trail.url.netloc.decode()}, after a redirect"
        if status and not is_wanted:
            problem = self._not_the_servers(status) or self._no_page(note)
        elif not is_wanted:
            problem = problem or self._no_page(note)
        elif body_rules(self._rules):
            problem = (None if output.found else problem) or body.error
            note = note if holds else f"{note}, but {body.note or 'the body does not match'}"
        else:
            problem = None
        return Observation(
            holds=holds,
            output=as_text(output.text.encode()),
            long_output=output.text,
            sources=(output.source, Source((problem or "").encode(errors="replace"), end=0)),
            error=problem and well_formed(problem)[:300],
            not_yet=is_wanted and output.not_yet,
            is_null=output.is_null,
            failed=output.failed,
            digest=body.digest,
            value=output.value if is_wanted else None,
            note=None if problem else note,
        )

    def _no_page(self, outage: str | None) -> str | None:
        """Return the error, if the rules ask what only the page itself can tell."""
        if compares(self._rules):
            return f"no page to compare: {outage}"
        if needs_the_page(self._setup):
            return f"no page to read: {outage}; with --status 2xx that would count"
        return None

    def _not_the_servers(self, status: int) -> str | None:
        """Return the error, if the status does not tell how the server is."""
        if status == 429:  # Our own looks may be the cause.
            return "the server asks for fewer requests (HTTP 429); give --every"
        proxy = self._route.proxy if self._route else None
        # Only without TLS can an HTTP proxy answer in the server's place.
        if proxy and proxy.startswith("http") and self._trail.url.scheme == "http":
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
