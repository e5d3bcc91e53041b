"""A Bot API server on loopback, with Telegram's limits and its wording of errors.

with TelegramServer() as telegram:
    pepe.configure(telegram.config(allowed_users=[ALICE]))
    pepe.start()
    telegram.say("/watches")
    listing = telegram.wait_for(1)[0]
    telegram.press(listing, "Pause")
"""

import json
import math
import select
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.network import reserved_port
from tests.support.polling import eventually

TOKEN = "7000000001:AAF-made-up-for-tests_0123456789abc"
BOT = {"id": 7000000001, "is_bot": True, "first_name": "Pepewatch", "username": "pepe_test_bot"}
ALICE, BOB, STRANGER = 123456789, 222222222, 666666666
GROUP, FORUM, CHANNEL = -4001, -1001234567890, -1009876543210
TOPIC = 7

_UPDATE_IDS = count(500_000)  # For all servers, since a lent daemon skips ids that it has seen.
_INVISIBLE = " \n\t\r\0\u200b\u200c\u200d\u2800\u3164\ufeff"


class ApiError(Exception):
    def __init__(self, status, description, **parameters):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        if parameters:
            self.body["parameters"] = parameters


def too_many_requests(seconds):
    return ApiError(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)


@dataclass
class Page:
    """An answer that is not the Bot API's, such as a proxy's."""

    status: int
    body: bytes


# Faults in which the request is carried out, and its answer does not come.
HANG, HANG_UP, DRIP = "hang", "hang up", "drip"
HELD = "held"  # The answer comes after 3 s, as from a self-hosted server under flood control.


@dataclass
class Sent:
    """A message of the bot's, as it now stands."""

    id: int
    chat: int
    topic: int | None
    text: str
    buttons: list  # Of {"text", "callback_data"}, row after row.
    parameters: dict = field(repr=False)
    edits: int = 0


@dataclass
class Request:
    method: str
    parameters: dict
    at: float


class TelegramServer:
    def __init__(self, token=TOKEN, tls=None):
        self.token = token
        self.messages = []  # Every Sent, oldest first.
        self.requests = []  # Every Request, also those that were refused.
        self.answers = {}  # The parameters of answerCallbackQuery, by the id that `press` gave.
        self.blocked = set()  # Users who have blocked the bot.
        self.migrated = {}  # A group's old id, and its new one.
        self.webhook = False
        self.flood_limit = (30, 1)  # Messages in so many seconds, for the bot.
        self.group_flood_limit = (20, 60)
        self.chats = {each: {"type": "private"} for each in (ALICE, BOB, STRANGER)} | {
            GROUP: {"type": "group", "title": "Ops"},
            FORUM: {"type": "supergroup", "title": "Ops forum", "is_forum": True},
            CHANNEL: {"type": "channel", "title": "Status", "username": "ops_status"},
        }
        self.update_ids = _UPDATE_IDS
        self.updates = []  # Those that the bot has not acknowledged.
        self._tls = tls
        self._faults = []
        self._queries = set()
        self._recent = {}
        self._ids = count(100)
        self._poller = None
        self._changed = threading.Condition()
        self._server = None
        self._exits = ExitStack()

    def __enter__(self):
        self.port = self._exits.enter_context(reserved_port())
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"
        self.up()
        return self

    def __exit__(self, *_):
        self.down()
        self._exits.close()

    def config(self, allowed_users=(), extra=""):
        """Return the [telegram] section that points a daemon here."""
        return (
            f'[telegram]\ntoken = "{self.token}"\napi_url = "{self.url}"\n'
            f"allowed_users = {list(allowed_users)}\n{extra}\n"
        )

    def up(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler, False)
        self._server.request_queue_size = 128
        self._server.telegram, self._server.closing = self, threading.Event()
        self._server.server_bind()
        self._server.server_activate()
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def down(self):
        """Refuse connections until `up`."""
        if self._server:
            self._server.closing.set()
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def fail(self, fault, *, method="sendMessage", chat=None, times=math.inf, after=0):
        """Let `after` such requests pass, then give `times` of them an ApiError, a Page, HANG,
        HANG_UP or DRIP."""
        with self._changed:
            self._faults.append(
                {"fault": fault, "method": method, "chat": chat, "times": times, "after": after}
            )

    def mend(self):
        with self._changed:
            self._faults.clear()

    def calls(self, method):
        return [each for each in list(self.requests) if each.method == method]

    def sent(self, chat=None):
        return [each for each in list(self.messages) if chat in (None, each.chat)]

    def texts(self, chat=None):
        return [each.text for each in self.sent(chat)]

    def wait_for(self, number, chat=None):
        """Return the bot's messages once there are at least so many."""
        eventually(lambda: len(self.sent(chat)) >= number, f"{number} Telegram messages")
        return self.sent(chat)

    def wait_for_text(self, words, chat=None):
        """Return the first message that has these words."""
        return eventually(
            lambda: next((each for each in self.sent(chat) if words in each.text), None),
            f"a Telegram message with {words!r}",
        )

    def wait_until_read(self):
        """Return once the bot has acknowledged every update."""
        eventually(lambda: not self.updates, "the bot to read its updates")

    def say(self, text, user=ALICE, chat=None, topic=None, reply_to=None, edited=False, **more):
        """A user writes, in their private chat unless `chat` says otherwise."""
        message = self._message(next(self._ids), chat or user, topic, text, _user(user)) | more
        if text and text.startswith("/"):
            message["entities"] = [
                {"type": "bot_command", "offset": 0, "length": len(text.split()[0])}
            ]
        if reply_to:
            message["reply_to_message"] = self._as_message(reply_to)
        self._push({"edited_message" if edited else "message": message})

    def press(self, message, label=None, user=ALICE, data=None):
        """A user presses the one button whose text has `label`. Returns the query's id."""
        if data is None:
            (data,) = [each["callback_data"] for each in message.buttons if label in each["text"]]
        query = str(next(self._ids))
        self._queries.add(query)
        self._push(
            {
                "callback_query": {
                    "id": query,
                    "from": _user(user),
                    "chat_instance": str(message.chat),
                    "message": self._as_message(message),
                    "data": data,
                }
            }
        )
        return query

    def answer_to(self, query):
        """Return the text with which the bot answered a press."""
        eventually(lambda: query in self.answers, "the answer to a button")
        return self.answers[query].get("text", "")

    def _push(self, update):
        with self._changed:
            self.updates.append({"update_id": next(self.update_ids)} | update)
            self._changed.notify_all()

    def _message(self, number, chat, topic, text, sender):
        message = {
            "message_id": number,
            "date": int(time.time()),
            "chat": {"id": chat} | self.chats[chat],
            "from": sender,
        }
        if text is not None:
            message["text"] = text
        return message | ({"message_thread_id": topic, "is_topic_message": True} if topic else {})

    def _as_message(self, sent):
        return self._message(sent.id, sent.chat, sent.topic, sent.text, BOT)

    def _fault_for(self, method, parameters):
        for rule in self._faults:
            if rule["method"] == method and str(rule["chat"]) in (
                "None",
                parameters.get("chat_id"),
            ):
                if rule["after"] > 0:
                    rule["after"] -= 1
                elif rule["times"] > 0:
                    rule["times"] -= 1
                    return rule["fault"]
        return None

    def _serve(self, path, parameters, gone):
        """Return the result and the fault to add, or raise ApiError."""
        token, _, method = unquote(path).removeprefix("/bot").partition("/")
        with self._changed:
            self.requests.append(Request(method, parameters, time.monotonic()))
            if not path.startswith("/bot") or not token.partition(":")[0].isdigit():
                raise ApiError(404, "Not Found")
            if token != self.token:
                raise ApiError(401, "Unauthorized")
            fault = self._fault_for(method, parameters)
            if isinstance(fault, ApiError):
                raise fault
            if isinstance(fault, Page):
                return None, fault
            if method == "getUpdates":
                return self._get_updates(parameters, gone), fault
            if method not in _METHODS:
                raise ApiError(404, "Not Found")
            return _METHODS[method](self, parameters), fault

    def _get_updates(self, parameters, gone):
        if self.webhook:
            raise ApiError(
                409,
                "Conflict: can't use getUpdates method while webhook is active; "
                "use deleteWebhook to delete the webhook first",
            )
        offset = int(parameters.get("offset", 0))
        self.updates = [each for each in self.updates if each["update_id"] >= offset]
        deadline = time.monotonic() + float(parameters.get("timeout", 0))
        me = self._poller = object()
        while not self.updates and time.monotonic() < deadline and not gone():
            self._changed.wait(0.1)
            if self._poller is not me:
                raise ApiError(
                    409,
                    "Conflict: terminated by other getUpdates request; "
                    "make sure that only one bot instance is running",
                )
        return self.updates[: int(parameters.get("limit", 100))]

    def _chat(self, parameters):
        named = parameters.get("chat_id", "")
        for chat, facts in self.chats.items():
            if named.lower() in (str(chat), f"@{facts.get('username')}"):
                if chat in self.migrated:
                    raise ApiError(
                        400,
                        "Bad Request: group chat was upgraded to a supergroup chat",
                        migrate_to_chat_id=self.migrated[chat],
                    )
                if chat in self.blocked:
                    raise ApiError(403, "Forbidden: bot was blocked by the user")
                return chat
        raise ApiError(400, "Bad Request: chat not found")

    def _send_message(self, parameters):
        chat, text, buttons = self._chat(parameters), _text(parameters), _buttons(parameters)
        topic = int(parameters.get("message_thread_id", 0)) or None
        if topic and (chat, topic) != (FORUM, TOPIC):
            raise ApiError(400, "Bad Request: message thread not found")
        self._count_against_limits(chat)
        self.messages.append(Sent(next(self._ids), chat, topic, text, buttons, parameters))
        return self._as_message(self.messages[-1])

    def _count_against_limits(self, chat):
        now = time.monotonic()
        limits = {None: self.flood_limit} | ({chat: self.group_flood_limit} if chat < 0 else {})
        for scope, (most, seconds) in limits.items():
            recent = self._recent.setdefault(scope, deque())
            while recent and recent[0] <= now - seconds:
                recent.popleft()
            if len(recent) >= most:
                raise too_many_requests(math.ceil(recent[0] + seconds - now))
        for scope in limits:
            self._recent[scope].append(now)

    def _edit(self, parameters):
        named = (self._chat(parameters), int(parameters["message_id"]))
        sent = next((each for each in self.messages if (each.chat, each.id) == named), None)
        if sent is None:
            raise ApiError(400, "Bad Request: message to edit not found")
        new = (_text(parameters) if "text" in parameters else sent.text, _buttons(parameters))
        if new == (sent.text, sent.buttons):
            raise ApiError(
                400,
                "Bad Request: message is not modified: specified new message content and reply "
                "markup are exactly the same as a current content and reply markup of the message",
            )
        sent.text, sent.buttons = new
        sent.edits += 1
        return self._as_message(sent)

    def _answer_query(self, parameters):
        query = parameters["callback_query_id"]
        if query not in self._queries or query in self.answers:
            raise ApiError(
                400,
                "Bad Request: query is too old and response timeout expired or query ID is invalid",
            )
        if len(parameters.get("text", "")) > 200:
            raise ApiError(400, "Bad Request: MESSAGE_TOO_LONG")
        self.answers[query] = parameters
        return True


_METHODS = {
    "getMe": lambda server, parameters: BOT,
    "sendMessage": TelegramServer._send_message,
    "editMessageText": TelegramServer._edit,
    "editMessageReplyMarkup": TelegramServer._edit,
    "answerCallbackQuery": TelegramServer._answer_query,
    "sendChatAction": lambda server, parameters: bool(server._chat(parameters)),
    "setMyCommands": lambda server, parameters: True,
}


def _user(number):
    name = {ALICE: "Alice", BOB: "Bob"}.get(number, "Stranger")
    return {"id": number, "is_bot": False, "first_name": name, "username": name.lower()}


def _text(parameters):
    text = parameters.get("text", "")
    if len(text.encode()) > 32 * 1024:
        raise ApiError(400, "Bad Request: text is too long")
    if "parse_mode" in parameters:  # Pepewatch sends plain text only, so none is understood here.
        raise ApiError(400, "Bad Request: can't parse entities: unsupported start tag")
    if not text.strip(_INVISIBLE):
        raise ApiError(400, "Bad Request: message text is empty")
    if len(text.strip()) > 4096:
        raise ApiError(400, "Bad Request: message is too long")
    return text.strip()


def _buttons(parameters):
    rows = json.loads(parameters.get("reply_markup", "{}")).get("inline_keyboard", [])
    buttons = [button for row in rows for button in row]
    if any(not 0 < len(each.get("callback_data", "").encode()) <= 64 for each in buttons):
        raise ApiError(400, "Bad Request: BUTTON_DATA_INVALID")
    if len(buttons) > 100:
        raise ApiError(400, "Bad Request: reply markup is too long")
    return buttons


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            return
        parameters = dict(parse_qsl(body.decode(), keep_blank_values=True))
        try:
            path = urlsplit(self.path).path
            result, fault = self.server.telegram._serve(path, parameters, self._gone)
            page = Page(200, json.dumps({"ok": True, "result": result}).encode())
        except ApiError as error:
            page, fault = Page(error.status, json.dumps(error.body).encode()), None
        with suppress(OSError):
            if fault in (HANG, DRIP):
                self._stall(drip=fault == DRIP)
            elif fault == HELD:
                self.server.closing.wait(3)
                self._answer(page)
            elif fault != HANG_UP and not self.server.closing.is_set():
                self._answer(fault or page)

    def _answer(self, page):
        self.send_response(page.status)
        self.send_header("Content-Length", str(len(page.body)))
        self.end_headers()
        self.wfile.write(page.body)

    def _stall(self, drip):
        if drip:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
        while not self.server.closing.wait(0.1) and not self._gone():
            if drip:
                self.wfile.write(b" ")

    def _gone(self):
        waiting = select.poll()
        waiting.register(self.connection, select.POLLRDHUP)
        return self.server.closing.is_set() or bool(waiting.poll(0))

    def log_message(self, *_):
        pass
