"""The token, and the two things that stand in for it: a browser's cookie and a one-time ticket."""

import hashlib
import hmac
import os
import re
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pepectl import offline
from pepewatchd import paths
from pepewatchd.linux import files
from pepewatchd.protocol.errors import Refusal

_MAX_FILE_BYTES = 4096
COOKIE_SECONDS = 30 * 86400
TICKET_SECONDS = 600


def load_token() -> str:
    """Return the configuration's, or one that is made once and kept beside the state."""
    if configured := offline.answer("config")["web"]["token"]:
        return str(configured)
    path = os.path.join(paths.state_directory(), "web-token")
    try:
        if not os.path.lexists(path):
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            with suppress(FileExistsError):  # Of two servers that start together, the first wins.
                files.save(path, f"{secrets.token_hex(24)}\n".encode(), overwrite=False)
        with open(path, encoding="ascii", errors="replace") as file:
            is_shared = os.fstat(file.fileno()).st_mode & 0o077
            token = file.read(_MAX_FILE_BYTES).strip()
    except OSError as error:
        raise Refusal(
            "failed",
            f"Cannot keep the token in {path}: {error.strerror}. "
            "Mend that, or set token under [web] in the configuration.",
        ) from None
    if is_shared:
        raise Refusal("failed", f"Other users can read {path}. Delete it, and a new one is made.")
    if not (token and token.isascii() and token.isprintable()):
        raise Refusal("failed", f"{path} holds no token. Delete it, and a new one is made.")
    return token


class Credentials:
    def __init__(self, token: str, directory: str, now: Callable[[], float] = time.time) -> None:
        self.token = token
        self._now = now
        # An empty file for each login that has ended, which every `serve` sees at once.
        self._logouts = Path(directory, "web-logouts")
        self._ticket: tuple[str, float] | None = None

    def replace_token(self, token: str) -> None:
        """Every cookie and ticket ends with the token that it stood for."""
        self.token, self._ticket = token, None

    def is_token(self, given: str) -> bool:
        """A token has no spaces, but a + that was pasted into a URL arrives as one."""
        return _equal(given.replace(" ", "+"), self.token)

    def new_cookie(self, old: str = "") -> str:
        """Return a cookie, for the login of `old` if that is good: one logout ends them both.

        Browsers send a cookie to every port of a host, so it must not reveal the token.
        """
        login = self._login(old) or secrets.token_hex(8)
        return self._signed(f"{int(self._now()) + COOKIE_SECONDS}.{login}")

    def is_cookie(self, given: str) -> bool:
        return self._login(given) is not None

    def revoke(self, cookie: str) -> None:
        """Record a logout, and forget those whose cookies have run out."""
        if not (login := self._login(cookie)):
            return
        try:
            self._logouts.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._logouts.mkdir(0o700, exist_ok=True)
            files.save(self._logouts / login, b"")
            files.sync_directory(self._logouts.parent)
        except OSError as error:
            raise Refusal(
                "failed",
                f"You are still logged in: cannot write in {self._logouts}: {error.strerror}. "
                "Mend that, or replace the token.",
            ) from None
        for file in self._logouts.iterdir():
            with suppress(OSError):
                if file.stat().st_mtime < time.time() - COOKIE_SECONDS:
                    file.unlink()

    def new_ticket(self) -> str:
        self._ticket = secrets.token_hex(24), self._now() + TICKET_SECONDS
        return self._ticket[0]

    def spend_ticket(self, given: str) -> bool:
        if self._ticket and _equal(given, self._ticket[0]) and self._now() < self._ticket[1]:
            self._ticket = None
            return True
        return False

    def _login(self, cookie: str) -> str | None:
        """Return the name of the login that a cookie proves."""
        match = re.fullmatch(r"(([0-9]{1,12})\.([0-9a-f]{16}))\.[0-9a-f]{64}", cookie)
        if match and _equal(cookie, self._signed(match[1])) and int(match[2]) > self._now():
            return None if (self._logouts / match[3]).exists() else match[3]
        return None

    def _signed(self, text: str) -> str:
        signature = hmac.new(_digest(self.token), f"cookie {text}".encode(), "sha256")
        return f"{text}.{signature.hexdigest()}"


def _equal(one: str, other: str) -> bool:
    """Compare digests, so that the time taken tells nothing, not even the length."""
    return hmac.compare_digest(_digest(one), _digest(other))


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()
