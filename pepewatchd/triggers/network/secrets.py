"""A request's credentials, headers and body, which stay out of sight if the server echoes them."""

import html
import json
import re
from base64 import b64encode
from urllib.parse import quote, quote_plus, unquote, unquote_plus, urlsplit

from pepewatchd.catalog.credentials import hide_credentials
from pepewatchd.watches.condition import Settings

_SHORTEST_SECRET = 4  # A shorter one would blot out parts of plain words.
_LONG_SECRET = 20  # From this length it is also hidden in pieces, since a server may shorten it.
_PIECE = 8
# A server may repeat one part: the token after "Bearer", a cookie, a field. Names are no secret.
_WORD = re.compile(r"""([^\s"',;&=:{}\[\]<>]+)("\s*:|=(?=[^=\s"]))?""")


def secrets_of(settings: Settings) -> set[str]:
    values = [line.partition(": ")[2] for line in settings.get("header", ())]
    values.append(settings.get("data", "").strip())
    words = {word for value in values for word, is_name in _WORD.findall(value) if not is_name}
    plain = {*values, *words, *_in_url(settings["url"])}
    forms = {form for each in plain if len(each) >= _SHORTEST_SECRET for form in _forms(each)}
    forms.update(
        word[start : start + _PIECE]
        for word in words
        if len(word) >= _LONG_SECRET
        for start in range(0, len(word) - _PIECE + 1, _PIECE)
    )
    return {form for form in forms if len(form) >= _SHORTEST_SECRET}


def _in_url(url: str) -> set[str]:
    parts = urlsplit(url)
    secrets = {parts.password or parts.username or ""}
    if parts.username is not None:
        pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        secrets.add(b64encode(pair.encode()).decode())
    return secrets | hide_credentials.find(f"?{parts.query}".encode(errors="replace"))


def _forms(secret: str) -> set[str]:
    """Return the ways in which a page may spell it, beyond those that every mask knows."""
    raw = secret.encode(errors="surrogateescape")
    return {
        secret, unquote(secret), unquote_plus(secret), quote(raw), quote_plus(raw),
        html.escape(secret), json.dumps(secret)[1:-1].replace("/", r"\/"),
    }  # fmt: skip
