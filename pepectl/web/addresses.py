"""The names under which this server answers, and the pages that may talk to it."""

import ipaddress
import re
import socket
from collections.abc import Sequence
from urllib.parse import urlencode

_AUTHORITY = re.compile(r"(\[[0-9a-f:.]+\]|[a-z0-9._-]+)(?::([0-9]{1,5}))?")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Addresses:
    def __init__(self, host: str, origins: Sequence[str] = ()) -> None:
        """Raise ValueError, with words for the user, if either is malformed."""
        self.host = host.lower().removeprefix("[").removesuffix("]")
        if not re.fullmatch(r"[a-z0-9._-]{1,253}", self.host) and not _ip(self.host):
            raise ValueError(f"--host takes an address such as 127.0.0.1, not '{host[:80]}'.")
        self.is_loopback = _is_loopback(self.host)
        self._origins: list[str] = []
        self._names = {self.host} if self.is_loopback else {self.host, socket.gethostname().lower()}
        for given in origins:
            origin = _normal_origin(given.removesuffix("/"))
            if origin is None:
                raise ValueError(
                    "--origin takes a scheme and a host with no path, such as "
                    "https://watch.example.com."
                )
            self._origins.append(origin)
            self._names.add(_host_name(origin.partition("://")[2]))

    def link(self, port: int, **query: str) -> str:
        """Return the dashboard's address: the public one, if there is one."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        own = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        page = f"{self._origins[0] if self._origins else own}/watches"
        return f"{page}?{urlencode(query)}" if query else page

    def is_tls(self, host_header: str) -> bool:
        return _normal_origin(f"https://{host_header}") in self._origins

    def allows_host(self, header: str) -> bool:
        """A foreign name that resolves to us is DNS rebinding. Any port will do, for tunnels."""
        name = _host_name(header)
        return name in self._names or _is_loopback(name) or (not self.is_loopback and _ip(name))

    def allows_origin(self, header: str, host_header: str) -> bool:
        """Another port of the same host is another site, though cookies go to both."""
        origin = _normal_origin(header)
        if origin is None:
            return False
        if origin in self._origins:
            return True
        # A plain-HTTP twin of a public address is not that address.
        return not self.is_tls(host_header) and origin == _normal_origin(f"http://{host_header}")


def _host_name(authority: str) -> str:
    match = _AUTHORITY.fullmatch(authority.lower())
    return match[1].strip("[]") if match else ""


def _normal_origin(text: str) -> str | None:
    scheme, _, authority = text.lower().partition("://")
    match = _AUTHORITY.fullmatch(authority)
    if scheme not in _DEFAULT_PORTS or match is None:
        return None
    port = int(match[2] or _DEFAULT_PORTS[scheme])
    return f"{scheme}://{match[1]}" + ("" if port == _DEFAULT_PORTS[scheme] else f":{port}")


def _ip(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _is_loopback(name: str) -> bool:
    return name == "localhost" or (_ip(name) and ipaddress.ip_address(name).is_loopback)
