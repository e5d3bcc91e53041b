"""One Apprise URL, used from a thread.

Apprise answers only "sent" or "not sent", and its log quotes the secrets in a URL. So its log
goes nowhere but here, where the cause of a failure is read from it, and put in our own words.
"""

import json
import logging
import re
import smtplib
import socket
import ssl
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import apprise
import requests
from apprise.conversion import convert_between
from requests.adapters import HTTPAdapter

from pepewatchd import http
from pepewatchd.channels.base import DeliveryError
from pepewatchd.channels.parts import NOTE_ROOM, split, without_mentions
from pepewatchd.channels.statuses import http_failure, smtp_failure
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import KIB, MIB

_NTFY_BYTES = 4096  # Apprise allows more, which ntfy turns into an attachment, or refuses.
# Python raises these audit events once there is a connection, before it writes to it.
_SEND_EVENTS = frozenset(("http.client.send", "smtplib.send"))
_STATUS = re.compile(r"error=([1-5][0-9]{2})(?:[0-9]{2})?\b")  # ntfy adds two digits of its own.
_LONGEST_ANSWER_BYTES = 4 * MIB


class Attempt:
    """Holds the sending thread before its first byte, until the doubt about it is on disk."""

    def __init__(self, on_connected: Callable[[], object]) -> None:
        self.left = False
        self.http_status: int | None = None
        self.error: BaseException | None = None
        self.socket: socket.socket | None = None  # While the thread may be reading it.
        self._on_connected: Callable[[], object] | None = on_connected
        self._decided = threading.Event()
        self._abandoned = False

    def proceed(self) -> None:
        self.left = True
        self._decided.set()

    def abandon(self) -> None:
        """A thread cannot be cancelled, but this one will send and read nothing more."""
        self._abandoned = True
        self._decided.set()
        if connection := self.socket:
            with suppress(OSError):  # TLS's own method would change what the thread is using.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def before_sending(self) -> None:
        if self._on_connected and not self._abandoned:
            self._on_connected()
            self._on_connected = None
        self._decided.wait()
        if self._abandoned:
            raise ConnectionAbortedError


class _Current(threading.local):
    attempt: Attempt | None = None


_current = _Current()


class Service:
    def __init__(self, url: str) -> None:
        found = apprise.Apprise(url)
        if len(found) != 1:
            hint = " For a JSON POST, write webhook:URL." if url.startswith("http") else ""
            raise Refusal(
                "invalid",
                f"Apprise cannot use this URL, which must name one service.{hint} "
                "See what it objects to with: pipx run apprise --dry-run -vv URL",
            )
        self._plugin: Any = found[0]
        self.name = str(self._plugin.service_name)

    def split(self, text: str, title_size: int) -> list[str]:
        plugin, text = self._plugin, without_mentions(text, self.name)
        if plugin.overflow_mode != apprise.OverflowMode.UPSTREAM:  # The URL says what to do.
            return [text]
        if self.name == "ntfy":  # It also limits the JSON that carries the text.
            return split(text, _NTFY_BYTES - NOTE_ROOM, lambda part: len(json.dumps(part)) - 2)
        room = NOTE_ROOM + (title_size if plugin.overflow_amalgamate_title else 0)
        return split(text, max(plugin.body_maxlen - room, plugin.body_maxlen // 3, 1))

    def send(self, title: str, text: str, attempt: Attempt) -> DeliveryError | None:
        plugin, _current.attempt = self._plugin, attempt
        try:
            title = title[: max(plugin.title_maxlen, 0)]
            # Not every plugin converts by itself: Telegram's would take the text for HTML.
            form = plugin.resolve_format(apprise.NotifyFormat.TEXT)
            body = convert_between("text", form, text)  # type: ignore[no-untyped-call]
            sent = plugin.notify(body=body, title=title, body_format=form, body_passthrough=False)
        except Exception as error:
            sent, attempt.error = False, error
        failure = None if sent else self._failure(attempt)
        attempt.socket = None
        _current.attempt = attempt.error = None  # The error's traceback holds on to the plugin.
        # Some of several recipients may have it, and all of them get the next attempt.
        if failure and attempt.left and len(plugin) > 1:
            failure.in_doubt = True
        return failure

    def close(self) -> None:
        """Matrix and others log out as they are freed, which must not happen on the loop."""
        self._plugin = None

    def _failure(self, attempt: Attempt) -> DeliveryError:
        if attempt.http_status:
            return http_failure(attempt.http_status)
        causes = http.causes(attempt.error) if attempt.error else []
        for cause in causes:
            if isinstance(cause, smtplib.SMTPRecipientsRefused) and cause.recipients:
                return smtp_failure(min(code for code, _ in cause.recipients.values()))
            if isinstance(cause, smtplib.SMTPResponseException):
                return smtp_failure(cause.smtp_code)
        if not any(isinstance(cause, OSError) for cause in causes):
            reason = f"{self.name} did not take it. See why with: apprise -vv -b test URL"
            return DeliveryError(reason, in_doubt=attempt.left)
        reason = _network_fault(causes)
        if attempt.left:
            return DeliveryError(f"no answer from {self.name} ({reason})", in_doubt=True)
        return DeliveryError(f"cannot reach {self.name} ({reason})")


def _network_fault(causes: list[BaseException]) -> str:
    """Only the system's words are used: those of `requests` quote the URL."""
    if any(isinstance(cause, TimeoutError) for cause in causes):
        return "timed out"
    from_system = (each for each in causes if isinstance(each, OSError) and type(each.errno) is int)
    found = next(from_system, None)
    return http.explain(found) if found else type(causes[0]).__name__


class _Listener(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        attempt = _current.attempt
        if attempt is None:
            return
        # Plugins log from inside their `except` blocks.
        if isinstance(error := sys.exception(), OSError):
            attempt.error = attempt.error or error
        if record.levelno >= logging.WARNING and (found := _STATUS.search(record.getMessage())):
            attempt.http_status = int(found[1]) if int(found[1]) >= 300 else None


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _SEND_EVENTS and _current.attempt:
        _current.attempt.socket = arguments[0].sock
        _current.attempt.before_sending()


class _Adapter(HTTPAdapter):
    """Takes the same proxy, and trusts the same authorities, as every other way out."""

    def send(self, request: Any, *args: Any, **options: Any) -> requests.Response:
        proxy = http.route_to(request.url).proxy
        request.headers.pop("Proxy-Authorization", None)  # For the proxy that requests had chosen.
        options["proxies"] = {"all": proxy} if proxy else {}
        response = super().send(request, *args, **options)
        # The session would read all of it. The status is the answer, so the rest is let go.
        content = bytearray()
        with response:
            for piece in response.iter_content(64 * KIB):
                content += piece
                if len(content) > _LONGEST_ANSWER_BYTES:
                    break
        response._content = bytes(content)
        return response

    def build_connection_pool_key_attributes(
        self, request: Any, verify: Any, cert: Any = None
    ) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if verify and host["scheme"] == "https":
            return host, {**pool, "ssl_context": _context()}
        return host, pool


def _context(*_: object, cafile: str | None = None, **__: object) -> ssl.SSLContext:
    context = http.tls_context(http.Trust())
    if cafile:
        context.load_verify_locations(cafile)
    return context


_logger = logging.getLogger("apprise")
_logger.handlers, _logger.propagate = [_Listener()], False
_logger.setLevel(logging.DEBUG)
logging.getLogger("urllib3").setLevel(logging.CRITICAL)  # Its warnings quote URLs.
sys.addaudithook(_audit)
# Apprise has no setting for a proxy or for authorities. So the two things that its plugins connect
# with are replaced for the whole process, in which nothing else uses them.
vars(requests.sessions)["HTTPAdapter"] = _Adapter
vars(ssl)["create_default_context"] = _context  # For e-mail, XMPP and IRC.
