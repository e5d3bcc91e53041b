"""Which database to ask and as whom, from a URL and the usual variables of its client."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote, unquote

from pepewatchd import http
from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.network import addresses


class Server(NamedTuple):
    name: str
    port: int
    schemes: tuple[str, ...]
    variables: Mapping[str, str]  # By the URL's parameter that each stands in for.


POSTGRES = Server("PostgreSQL", 5432, ("postgres", "postgresql"), {
    "password": "PGPASSWORD", "user": "PGUSER", "dbname": "PGDATABASE", "host": "PGHOST",
    "port": "PGPORT", "sslmode": "PGSSLMODE", "sslrootcert": "PGSSLROOTCERT",
    "sslcert": "PGSSLCERT", "sslkey": "PGSSLKEY",
})  # fmt: skip
MYSQL = Server("MySQL", 3306, ("mysql", "mariadb"), {"password": "MYSQL_PWD"})
REDIS = Server("Redis", 6379, ("redis", "rediss"), {"password": "REDISCLI_AUTH"})

BY_PORT = {each.port: each for each in (POSTGRES, MYSQL, REDIS)}
_BY_SCHEME = {scheme: each for each in BY_PORT.values() for scheme in each.schemes}

_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_MYSQL_SSL_MODES = {
    "disabled": "disable", "preferred": "prefer", "required": "require", "verify_ca": "verify-ca",
    "verify_identity": "verify-full",
}  # fmt: skip
_SYNONYMS = {"ssl-mode": "sslmode", "ssl-ca": "sslrootcert", "db": "dbname"}
_SCHEME = r"(?P<scheme>\w+)://"
_HOST = r"(?P<host>\[[^\]]*\]|[^:/?#@]*)(?::(?P<port>[0-9]*))?"
_NAME = r"(?P<dbname>[^?#@]*)"
# A login may hold ? # / and @, so it runs to the last @, unless that is after /NAME?KEY=.
_URLS = (
    re.compile(rf"{_SCHEME}(?:(?P<login>[^/?#]*)@)?{_HOST}/{_NAME}\?(?P<query>[\w-]+=.*)"),
    re.compile(rf"{_SCHEME}(?:(?P<login>.*)@)?{_HOST}(?:/{_NAME})?(?:\?(?P<query>[^@]*))?"),
)


@dataclass(frozen=True, slots=True)
class Target:
    server: Server
    address: str
    user: str = ""
    password: str = field(default="", repr=False)
    database: str = ""
    sslmode: str = "prefer"
    trust: http.Trust = http.Trust(verifies=False)  # noqa: RUF009
    certificate: tuple[str, str | None] | None = None  # Ours, and its key.
    is_guess: bool = False  # The user named no database, so `database` is our choice.

    @property
    def needs_tls(self) -> bool:
        return self.sslmode in ("require", "verify-ca", "verify-full")


def server_of(url: str) -> Server | None:
    scheme, separator, _ = url.strip().partition("://")
    return _BY_SCHEME.get(scheme.lower()) if separator else None


def spelled(url: str) -> str:
    """Return the URL with its login and values escaped, so that any reader finds the password."""
    found = _split(url)
    login, query = found["login"], _query(found)
    rest = found.string[found.start("host") :].partition("?")[0]
    rest = re.sub(r"\s", lambda space: quote(space[0]), rest)  # A last one would be trimmed.
    if login is not None:
        rest = f"{':'.join(_escaped(_plain(each)) for each in login.split(':', 1))}@{rest}"
    pairs = "&".join(f"{_escaped(name)}={_escaped(value, '/')}" for name, value in query.items())
    return f"{found['scheme'].lower()}://{rest}{'?' * bool(pairs)}{pairs}"


def unused_parameters(url: str) -> list[str]:
    return [name for name in _query(_split(url)) if _known(name) not in POSTGRES.variables]


def read_target(
    url: str,
    variables: Mapping[bytes, bytes],
    cwd: str,
    *,
    insecure: bool = False,
    unix_socket: str | None = None,
) -> Target:
    """As in psql, a parameter comes before the rest of the URL, and that before a variable."""
    found = _split(url)
    scheme = found["scheme"].lower()
    server = _BY_SCHEME[scheme]
    user, _, password = (found["login"] or "").partition(":")
    in_url = found.groupdict("") | {"user": user, "password": password}
    given = {
        name: os.fsdecode(variables.get(variable.encode(), b""))
        for name, variable in server.variables.items()
    }
    given |= {name: _plain(in_url[name]) for name in POSTGRES.variables if in_url.get(name)}
    given |= {_known(name): value for name, value in _query(found).items()}
    given = {name: value for name, value in given.items() if value}
    if any("\0" in value for value in given.values()):
        raise Refusal("invalid", "A database's URL cannot hold %00. Write a % as %25.")
    if server is REDIS and not re.fullmatch("[0-9]{0,9}", given.get("dbname", "")):
        raise Refusal("invalid", "A Redis database is a number, as in redis://cache/2.")

    files = {
        name: os.path.join(cwd, given[name])
        for name in ("sslrootcert", "sslcert", "sslkey")
        if given.get(name, "system") != "system"
    }
    usual = "verify-full" if scheme == "rediss" or given.get("sslrootcert") == "system" else None
    mode = _ssl_mode(given.get("sslmode") or usual or "prefer")
    if mode == "require" and "sslrootcert" in files:  # As in psql.
        mode = "verify-ca"
    trust = http.trust_of(variables, cwd)
    if "sslrootcert" in files:
        trust = http.Trust(files["sslrootcert"])
    return Target(
        server,
        unix_socket or _address(server, given, cwd),
        given.get("user", ""),
        given.get("password", ""),
        given.get("dbname", ""),
        mode,
        trust._replace(verifies=mode.startswith("verify") and not insecure),
        (files["sslcert"], files.get("sslkey")) if "sslcert" in files else None,
    )


def _split(url: str) -> re.Match[str]:
    for pattern in _URLS:
        if found := pattern.fullmatch(url.strip()):
            return found
    raise _malformed()


def _query(found: re.Match[str]) -> dict[str, str]:
    pairs = (each.partition("=") for each in (found["query"] or "").split("&") if each)
    return {_plain(name): _plain(value) for name, _, value in pairs}


def _known(parameter: str) -> str:
    return _SYNONYMS.get(parameter.lower(), parameter.lower())


def _address(server: Server, given: dict[str, str], cwd: str) -> str:
    host, port = given.get("host", "localhost"), given.get("port", server.port)
    if addresses.is_path(host):  # PostgreSQL's clients name the socket's directory.
        return addresses.socket_path(f"{host}/.s.PGSQL.{port}" if server is POSTGRES else host, cwd)
    try:
        return addresses.joined(*addresses.split(addresses.joined(host.strip("[]"), int(port))))
    except ValueError:
        raise _malformed() from None


def _ssl_mode(given: str) -> str:
    if (mode := _MYSQL_SSL_MODES.get(given.lower(), given.lower())) not in _SSL_MODES:
        raise Refusal("invalid", f"sslmode is one of: {', '.join(_SSL_MODES)}.")
    return mode


def _malformed() -> Refusal:
    """The URL is not repeated, since any part of a malformed one may be the password."""
    return Refusal(
        "invalid",
        "A database's URL has one host, and a port from 1 to 65535 if any, as in "
        "postgres://USER:PASSWORD@HOST:PORT/NAME.",
    )


def _plain(text: str) -> str:
    return unquote(text.encode(errors="surrogateescape"), errors="surrogateescape")


def _escaped(text: str, safe: str = "") -> str:
    return quote(text, safe, errors="surrogateescape")
