"""`--url`: it answers with the wanted status, and its body passes the match rule."""

import re
from collections.abc import Callable
from urllib.parse import quote, urlsplit

from pepewatchd import http, threads
from pepewatchd.catalog import RULES
from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.base import Preparation, Setup, Trigger
from pepewatchd.triggers.database.target import server_of
from pepewatchd.triggers.network import addresses
from pepewatchd.triggers.network.body import body_rules, needs_the_page
from pepewatchd.triggers.network.connect import unstalled
from pepewatchd.triggers.network.secrets import secrets_of
from pepewatchd.watches.condition import Cursor, Observation, Rules, Settings

_MAX_HEADERS = 64
_HEADER = re.compile(r"([A-Za-z0-9!#$%&'*+.^_`|~-]+):([^\x00-\x08\x0a-\x1f\x7f]*)")
_STATUS = re.compile(r"[2-5](?:[0-9]{2}|xx)")
_HAS_SCHEME = re.compile(r"(?i)https?(?::(?![0-9])|//)")
_OUTAGE_NOTICE = "An outage is an error here, not a yes. To have it count too, add --status 2xx."


def url_trigger(setup: Setup, clients: Callable[[], http.Http]) -> Trigger:
    if "server" not in setup.settings:
        return UrlTrigger(setup, clients())
    from pepewatchd.triggers.database.trigger import DatabaseTrigger

    return DatabaseTrigger(setup)


class UrlTrigger(Trigger):
    def __init__(self, setup: Setup, clients: http.Http) -> None:
        super().__init__(setup)
        self._setup, self._clients = setup, clients
        self.secrets |= secrets_of(self.settings)
        self.takes_quick_looks = self.settings.get("method", "GET") in ("GET", "HEAD")
        host = urlsplit(self.settings["url"]).hostname or ""
        self.is_local = "unix_socket" in self.settings or http.is_loopback(host)

    @classmethod
    def normalize(cls, settings: Settings, rules: Rules, cwd: str) -> Settings:
        if server_of(settings["url"]):
            from pepewatchd.triggers.database.trigger import DatabaseTrigger

            return DatabaseTrigger.normalize(settings, rules, cwd)
        stored = settings | {"url": _url(settings["url"], on_socket="unix_socket" in settings)}
        if "unix_socket" in settings:
            stored["unix_socket"] = addresses.socket_path(settings["unix_socket"], cwd)
        if not settings.get("raw"):  # --no-raw
            stored.pop("raw", None)
        if "status" in settings:
            stored["status"] = _statuses(settings["status"])
        if "header" in settings:
            stored["header"] = _headers(settings["header"])
        method = stored.pop("method", "POST" if "data" in settings else "GET").upper()
        if not re.fullmatch(r"[A-Z][A-Z_-]*", method) or method == "CONNECT":
            raise Refusal("invalid", "--method takes an HTTP method, such as HEAD or POST.")
        if method == "HEAD" and (names := body_rules(rules)):
            flag = RULES[names[0]].flag
            raise Refusal("invalid", f"HEAD gets no body for {flag} to look at. Use GET.")
        if method != "GET" or "data" in settings:
            stored["method"] = method
        return stored

    async def prepare(self) -> Preparation:
        await threads.preload("httpx")
        import httpx

        try:
            httpx.URL(self.settings["url"]).raw_host.decode().encode("idna")
        except (httpx.InvalidURL, ValueError):
            raise Refusal("invalid", "The URL's host or port is not valid. Check it.") from None
        return Preparation(notices=(_OUTAGE_NOTICE,) if needs_the_page(self._setup) else ())

    async def check(self, cursor: Cursor | None) -> Observation:
        await threads.preload("pepewatchd.triggers.network.fetch")
        from pepewatchd.triggers.network.fetch import Fetch

        return await unstalled(lambda: Fetch(self._setup, self._clients).observe(), self.timeout)


def _url(given: str, *, on_socket: bool) -> str:
    # Taken for a host, libpq's `host=db password=…` would be shown, and sent to a name server.
    if re.match(r"(?i)\s*(?!https?:)[\w+.-]+(:/| *=)", given):
        raise Refusal(
            "invalid",
            "What --url got is not a URL that it knows. Begin it with http://, https://, "
            "postgres://, mysql://, redis:// or rediss://.",
        )
    # A mask would take the URL to end at one of these.
    url = re.sub(r"[\s'\"]", lambda found: quote(found[0]), given.strip())
    if on_socket and url.startswith("/"):
        url = f"localhost{url}"
    if not _HAS_SCHEME.match(url):
        http.check_url(f"http://{url}", "What --url got")
        host = urlsplit(f"//{url}").hostname or ""
        if host.isdecimal():
            raise Refusal("invalid", "--url needs a host, as in localhost:8080/health.")
        url = f"{'http' if on_socket or http.is_loopback(host) else 'https'}://{url}"
    http.check_url(url, "What --url got")
    return url


def _statuses(given: object) -> int | str:
    """One status is a number, as it always was in JSON."""
    statuses = list(dict.fromkeys(each.strip() for each in str(given).lower().split(",")))
    if not all(map(_STATUS.fullmatch, statuses)):
        raise Refusal(
            "invalid", "--status takes statuses from 200 to 599, such as 204 or 200,204,3xx."
        )
    text = ",".join(statuses)
    return int(text) if text.isdecimal() else text


def _headers(given: tuple[str, ...]) -> list[str]:
    """A refusal names a header by its place, since any part of a malformed one may be secret."""
    if len(given) > _MAX_HEADERS:
        raise Refusal("too_large", f"There are {len(given)} headers; the limit is {_MAX_HEADERS}.")
    headers = []
    for number, line in enumerate(given, 1):
        if not (found := _HEADER.fullmatch(line.strip())):
            raise Refusal(
                "invalid",
                f"Header {number} is malformed. Write it on one line, with no space in its name: "
                "--header 'Accept: text/plain'",
            )
        if found[1].lower() in ("content-length", "transfer-encoding"):
            raise Refusal("invalid", f"{found[1]} follows from --data. Leave that header out.")
        headers.append(f"{found[1]}: {found[2].strip()}")
    return headers
