"""Mask secrets in text: once the rules have read it, and before it is cut, stored or shown."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

HIDDEN = "***"
SECRET_VARIABLES = ("PEPEWATCH_TELEGRAM_TOKEN", "PEPEWATCH_MODEL_API_KEY", "PEPEWATCH_WEB_TOKEN")
# What to keep beyond a cut, to know a secret that lies across it. No web server takes a longer one.
MARGIN_BYTES = 8192

_SHORTEST_VALUE = 6
_SHORTEST_PIECE = 5
_PART_BYTES = MARGIN_BYTES // 4  # A longer secret is known by its parts.
_SECRET_NAME = r"(?i)PASSWORD|PASSWD|SECRET|(?:TOKEN|_KEY|_PWD|^REDISCLI_AUTH)$"

# Every repeat is bounded or cannot restart inside itself, since the text may be hostile.
_IN_URL = rb"""(?:(?!://|'[,:;)\]}])[^\s"])"""
_LOGIN = rb"://(" + _IN_URL + rb"+)@"
_OPEN_LOGIN = rb"://(" + _IN_URL + rb"*)\Z"
# On the web an @ is common in a path or a query: /@scope/name, ?to=me@example.org.
_WEB_PATH = rb"(?:\[[^\]@]*\]|[^:@/?#]*)(?:[/?#]|:\d{2,5}/)"
_QUERY = rb"\?[^\s#'\"]+"  # Also of a URL that was typed without its scheme.
# These end ordinary words too (monkey, bypass), so they count only as a word of their own: alone,
# after a sign or a digit, as in apiKey, or after a usual qualifier, as in apikey.
_SHORT_WORD = (
    rb"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    rb"(?i:(?:access|account|admin|api|app|auth|client|db|dev|host|licen[cs]e|master|o|pass|priv"
    rb"|private|secret|security|service|session|shared|sign|stream|subscription|user|write|x)?"
    rb"(?:key|pass|auth|sig))"
)
_LONG_WORD = rb"(?i:token|secret|password|passwd|passphrase|pwd|signature|credentials?|apikey)"
_PARAMETER = rb"[?&;][\w.-]{0,40}(?:" + _LONG_WORD + b"|" + _SHORT_WORD + rb")=([^&]+)"
_TOKEN = rb"[\w.~+/|:%-]"
_HEADER = rb"""authorization["':= \[]{1,6}(?:bearer|basic|token) {1,8}(""" + _TOKEN + b"+=*)"
# Not the next word of a sentence, as in "bearer authentication".
_BEARER = rb"bearer {1,8}(?![a-z]{1,15}[.:]?(?!" + _TOKEN + b"))(" + _TOKEN + b"{8,}=*)"
_OPEN_BEARER = rb"(?i)bearer {1,8}(" + _TOKEN + rb"{1,16})\Z"
# By the word that each needs, and searched for in lower case.
_TOKENS = {b"authorization": _HEADER, b"bearer ": _BEARER, b"/bot": rb"/bot(\d+(?::|%3a)[\w-]+)"}
# grep puts its colours in the middle of words, and a terminal shows the word whole.
_CODE = rb"\x1b(?:\[[0-?]{0,64}[@-~]|\(B)"
_OPEN_CODE = rb"\x1b(?:\[[0-?]{0,64}|\()?\Z"

_Span = tuple[int, int]


class Source(NamedTuple):
    """A part of some output, as it came, with what lay around it."""

    data: bytes
    start: int = 0
    end: int | None = None
    complete: bool = True  # Else it broke off, perhaps in the middle of a secret.

    @property
    def text(self) -> bytes:
        return self.data[self.start : self.end]


def secret_values(variables: Mapping[str, str]) -> list[str]:
    """Return the values of the variables that are named like secrets."""
    is_secret = re.compile(_SECRET_NAME).search
    return [
        value
        for name, value in variables.items()
        if len(value) >= _SHORTEST_VALUE and is_secret(name)
    ]


class Mask:
    """Hides credentials in URLs, bearer tokens, and the `secrets` that it is given."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets = frozenset(filter(None, secrets))

    def adding(self, secrets: Iterable[str]) -> "Mask":
        both = self.secrets.union(secrets)
        return self if both == self.secrets else Mask(both)

    def __call__(self, text: str) -> str:
        data = text.encode(errors="surrogatepass")
        masked = self.cut(data)
        return text if masked == data else masked.decode(errors="surrogatepass")

    def cut(
        self, data: bytes, start: int = 0, end: int | None = None, *, complete: bool = True
    ) -> bytes:
        """Return `data[start:end]`, masked. What lies around it shows which parts are secret.

        Unless it is `complete`, the data broke off, perhaps in the middle of a secret.
        """
        start, end, _ = slice(start, end).indices(len(data))
        offset = max(start - MARGIN_BYTES, 0)
        data, start, end = data[offset : end + MARGIN_BYTES], start - offset, end - offset
        spans = self._spans(data)
        if not complete and (broken := self._broken_off(data)) < len(data):
            spans.append((broken, len(data)))
        return _without(spans, data, start, end) if spans else data[start:end]

    def find(self, data: bytes) -> set[str]:
        """Return the secrets that it holds."""
        return {data[start:end].decode(errors="replace") for start, end in self._spans(data)}

    @cached_property
    def _spellings(self) -> set[bytes]:
        if not self.secrets:
            return set()
        import json

        lines = {line.strip() for each in self.secrets for line in each.splitlines()}
        spellings = set()
        for secret in self.secrets | {line for line in lines if len(line) >= _SHORTEST_VALUE}:
            raw = secret.encode(errors="surrogateescape")
            forms = (
                secret,
                raw.decode(errors="replace"),
                re.sub(rb"[^\w.~-]", lambda byte: b"%%%02X" % byte[0][0], raw).decode(),  # A URL.
                json.dumps(secret)[1:-1],
                secret.replace("'", r"'\''"),  # As `sh -x` prints it.
            )
            spellings |= {raw, *(each.encode(errors="surrogatepass") for each in forms)}
        return {
            each[min(at, max(len(each) - _PART_BYTES, 0)) :][:_PART_BYTES]
            for each in spellings
            for at in range(0, len(each), _PART_BYTES)
        }

    def _spans(self, data: bytes) -> list[_Span]:
        spans = self._whole_spans(data)
        if b"\x1b" in data and (split := self._whole_spans(re.sub(_CODE, b"", data))):
            spans += _among_codes(split, data)
        return spans

    def _whole_spans(self, data: bytes) -> list[_Span]:
        spans = list(_credentials(data))
        for secret in self._spellings:
            at = data.find(secret)
            while at >= 0:
                spans.append((at, at + len(secret)))
                at = data.find(secret, at + len(secret))
        return spans

    def _broken_off(self, data: bytes, *, shortest: int = 3) -> int:
        """Return where a secret may begin that more data would complete, or else the length."""
        starts = [len(data), *self._open_starts(data, shortest)]
        if b"\x1b" in data:
            data = re.sub(_OPEN_CODE, b"", data)
            plain = re.sub(_CODE, b"", data)
            if spans := [(at, len(plain)) for at in self._open_starts(plain, shortest)]:
                starts += (start for start, _ in _among_codes(spans, data))
        return min(starts)

    def _open_starts(self, data: bytes, shortest: int) -> Iterator[int]:
        login = re.compile(_OPEN_LOGIN).match(data, max(data.rfind(b"://"), 0))
        if login and (shortest == 1 or _may_be_login(data, login)):
            yield login.start(1)
        if bearer := re.compile(_OPEN_BEARER).search(data, max(len(data) - 32, 0)):
            yield bearer.start(1)
        for secret in self._spellings:
            at = data.find(secret[:shortest], max(len(data) - len(secret), 0))
            while at >= 0 and not secret.startswith(data[at:]):
                at = data.find(secret[:shortest], at + 1)
            if at >= 0:
                yield at


class MaskedStream:
    """Masks output that is saved as it comes. What may begin a secret waits for the next piece."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        self._passed = self._held = b""  # Of the first, the end of its last line.

    def feed(self, piece: bytes) -> bytes:
        data, start = self._passed + self._held + piece, len(self._passed)
        spans = self._mask._spans(data)
        end = self._mask._broken_off(data, shortest=1)
        for left, right in sorted(spans, reverse=True):
            if left < end <= right:
                end = left
        if len(data) - end > 2 * MARGIN_BYTES:  # Too long for a secret.
            end = len(data) - MARGIN_BYTES
        end = max(end, start)
        self._passed = data[max(end - MARGIN_BYTES, 0) : end].rpartition(b"\n")[2]
        self._held = data[end:]
        return _without(spans, data, start, end)

    def finish(self) -> bytes:
        """Return what was held back."""
        data, start = self._passed + self._held, len(self._passed)
        self._passed = self._held = b""
        return self._mask.cut(data, start)


hide_credentials = Mask()


def without_pieces(text: str, secrets: Iterable[str]) -> str:
    """Mask what is left of these secrets in words that quote some output, such as an error's."""
    size, known = _SHORTEST_PIECE, "\0".join(secrets).encode()
    if not known:
        return text
    data = text.encode(errors="replace")
    starts = (at for at in range(len(data) - size + 1) if data[at : at + size] in known)
    return _without([(at, at + size) for at in starts], data, 0, len(data)).decode(errors="ignore")


def _credentials(data: bytes) -> Iterator[_Span]:
    """Yield the secrets that are known by their form. Most text is let off by a plain search."""
    if b"@" in data and b"://" in data:
        logins = re.finditer(_LOGIN, data)
        yield from (each.span(1) for each in logins if _is_login(data, each))
    if b"?" in data and b"=" in data:
        parameters = re.compile(_PARAMETER).finditer
        for query in re.finditer(_QUERY, data):
            yield from (each.span(1) for each in parameters(data, *query.span()))
    lower = data.lower()
    for word, pattern in _TOKENS.items():
        if word in lower:
            yield from (each.span(1) for each in re.finditer(pattern, lower))


def _among_codes(spans: list[_Span], data: bytes) -> Iterator[_Span]:
    """Yield where in `data` these lie, which were found with its terminal codes left out."""
    from bisect import bisect_left, bisect_right

    places, skipped = [], [0]
    for code in re.finditer(_CODE, data):
        places.append(code.start() - skipped[-1])
        skipped.append(skipped[-1] + len(code[0]))
    for start, end in spans:
        yield start + skipped[bisect_right(places, start)], end + skipped[bisect_left(places, end)]


def _is_login(data: bytes, found: re.Match[bytes]) -> bool:
    """Say whether what stands between :// and an @ is a login, and not a host and a path."""
    if data.endswith((b"http", b"https"), 0, found.start()):
        return not re.match(_WEB_PATH, found[1])
    return b":" in found[1] or not re.match(_WEB_PATH, found[1])


def _may_be_login(data: bytes, found: re.Match[bytes]) -> bool:
    return _is_login(data, found) and not re.fullmatch(rb"[^:]*(?::\d{0,5})?", found[1])


def _without(spans: list[_Span], data: bytes, start: int, end: int) -> bytes:
    pieces: list[bytes] = []
    for left, right in sorted(spans):
        if right > start and left < end and start < end:
            if left > start or not pieces:
                pieces += data[start:left], HIDDEN.encode()
            start = right
    return b"".join((*pieces, data[start:end]))
