"""The requests of one check, from its URL through each redirect.

httpx could follow them, but would read each one's body, keep one proxy for all, and hand our
headers to any server.
"""

import os
import re
from urllib.parse import unquote, urlsplit

import httpx

from pepewatchd.watches.condition import Settings

_MAX_REDIRECTS = 20
_SIGN_IN_PATH = re.compile(r"(?i)/(?:log|sign)[_-]?in(?:\.\w+)?/?$")
_HEADERS = {"Accept-Encoding": "identity", "Cache-Control": "no-cache"}


class Trail:
    def __init__(self, settings: Settings) -> None:
        self.url = self._first = httpx.URL(settings["url"])
        self._method: str = settings.get("method", "GET")
        self._headers = [
            os.fsencode(each).partition(b": ")[::2] for each in settings.get("header", ())
        ]
        self._body = os.fsencode(settings["data"]) if "data" in settings else None
        self._cookies = httpx.Cookies()
        self._asked: list[httpx.URL] = []
        self._withheld: httpx.URL | None = None  # What a sign-in page means to send us back to.

    @property
    def is_signing_in(self) -> bool:
        return self._withheld is not None

    @property
    def is_home(self) -> bool:
        """Say whether the next request goes to the server that was named, or its https twin."""
        first, url = self._first, self.url
        upgraded = (url.scheme, url.port, first.port) == ("https", None, None)
        same = (url.scheme, url.port) == (first.scheme, first.port)
        return url.raw_host == first.raw_host and (same or upgraded)

    def request(self, client: httpx.AsyncClient) -> httpx.Request:
        url, headers = self.url, httpx.Headers(_HEADERS)
        if self._body is not None:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        if self.is_home:
            headers.update(self._headers)
            url = url.copy_with(userinfo=self._first.userinfo) if self._first.userinfo else url
        request = client.build_request(self._method, url, headers=headers, content=self._body)
        given = request.headers.pop("Cookie", None)
        self._cookies.set_cookie_header(request)
        if given:
            request.headers["Cookie"] = "; ".join([given, *request.headers.get_list("Cookie")])
        return request

    def follow(self, response: httpx.Response, wanted: httpx.Request) -> None:
        """Go on to the request that a redirect asks for, or raise one of httpx's errors."""
        self._asked.append(self.url)
        if len(self._asked) > _MAX_REDIRECTS:
            raise httpx.TooManyRedirects(f"more than {_MAX_REDIRECTS} redirects")
        if wanted.url.scheme not in ("http", "https") or not 0 <= (wanted.url.port or 0) < 2**16:
            raise httpx.InvalidURL("it redirects to something that is not an HTTP address")
        self._notice_sign_in(wanted.url)
        self._cookies.extract_cookies(response)
        if wanted.method != self._method:
            self._body = None
        self.url, self._method = wanted.url, wanted.method
        if self._body is not None and not self.is_home:
            raise httpx.InvalidURL("it redirects to another server, which is not sent --data")

    def _notice_sign_in(self, url: httpx.URL) -> None:
        """A server that only sets a cookie, or knows us already, sends us back by itself."""
        if self._withheld and _place(url) == _place(self._withheld):
            self._withheld = None
        elif not self._withheld:
            values = _values(url) - _values(self._first)
            named = [each for each in self._asked if any(_names(value, each) for value in values)]
            named += [self._first] if _is_sign_in_for(self._first, url) else []
            self._withheld = next((each for each in named if _place(each) != _place(url)), None)


def _is_sign_in_for(wanted: httpx.URL, url: httpx.URL) -> bool:
    """Go by its name. One below the wanted path is merely the front page of an application."""
    is_below = url.path.startswith(f"{wanted.path.rstrip('/')}/")
    return bool(_SIGN_IN_PATH.search(url.path)) and not (
        is_below or _SIGN_IN_PATH.search(wanted.path)
    )


def _values(url: httpx.URL) -> set[str]:
    return {value for _, value in url.params.multi_items()}


def _place(url: httpx.URL) -> tuple[str, str]:
    """Behind a proxy, a server knows neither the scheme nor the port that we used."""
    return url.raw_host.decode(), url.path.rstrip("/")


def _names(value: str, url: httpx.URL) -> bool:
    """Say whether `value` is that address, or its path if that is not /."""
    host, path = _place(url)
    try:
        given = urlsplit(value)
    except ValueError:
        return False
    if unquote(given.path).rstrip("/") != path:
        return False
    return given.hostname == host if given.netloc else bool(path)
