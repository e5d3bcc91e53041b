"""Nothing is read or changed without the token, or from a foreign page."""

import re
import signal
import socket
import time

import aiohttp
import pytest

from pepectl.web.addresses import Addresses
from pepectl.web.app import ROUTES
from pepectl.web.credentials import COOKIE_SECONDS, TICKET_SECONDS, Credentials
from tests.support.model_server import create
from tests.support.polling import DEADLINE_SECONDS, eventually
from tests.web.serving import BEARER, TOKEN

OPEN_TO_ALL = ("/healthz", "/", "/login", "/static/{version}/{name}")


def closed_routes(watch):
    """Yield every route that the server has, but the open ones, aimed at a real watch."""
    for method, path, *_ in ROUTES:
        if method != "GET" or path not in OPEN_TO_ALL:
            path = path.replace("{key}", watch["key"]).replace("{id:[^/]+}", watch["id"])
            verbs = re.search(r"\{verb:(.*)\}", path)
            for verb in verbs[1].split("|") if verbs else [""]:
                yield method, re.sub(r"\{.*\}", verb or "pepewatch", path)


@pytest.fixture
def statuses(web, model):
    """Return a function that tries every closed route with some headers, and sees nothing leak."""
    watch = web.pepe.add_probe("private-name", "false")
    check = web.pepe.checked("private-name")
    model.script(create(description="private-request", probe="true"))
    web.ask()
    (request,) = web.pepe.client.collect("approvals.list")

    def try_all(headers):
        found = set()
        for method, path in closed_routes(watch):
            data = {"id": request["id"]} if method == "POST" else None
            response = web.stranger.request(method, path, headers=headers, data=data)
            assert "private-" not in response.text and "Set-Cookie" not in response.headers, path
            found.add(response.status_code)
        after = web.pepe.client.show(watch)
        assert (after["state"], after["last_check"]) == ("pending", check)
        assert web.pepe.client.collect("approvals.list") == [request]
        assert len(model.requests) == 1
        return found

    return try_all


def filled(web, headers):
    """Return headers with this server's port, address and cookie in their places."""
    name, _, value = web.cookie()["Cookie"].partition("=")
    forged = value[:-1] + "01"[value.endswith("0")]
    values = {"name": name, "value": value, "forged": forged}
    values |= {"url": web.url, "port": web.port, "next_port": web.port + 1}
    return {
        key: text.format(**values) if isinstance(text, str) else text
        for key, text in headers.items()
    }


COOKIE, OWN = {"Cookie": "{name}={value}"}, {"Origin": "{url}"}


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Accept": "text/html"},
        {"Authorization": "Bearer"},
        {"Authorization": f"Bearer {TOKEN[:-1]}"},
        {"Authorization": f"Basic {TOKEN}"},
        {"Authorization": "Bearer é\xff".encode("latin-1")},
        {"Authorization": "Bearer {value}"},
        {"Cookie": "{name}=" + TOKEN} | OWN,
        {"Cookie": "{name}={forged}"} | OWN,
    ],
    ids=str,
)
def test_without_the_token_nothing_is_read_or_changed(web, statuses, headers):
    assert statuses(filled(web, headers)) == {401}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:{next_port}"},
        {"Origin": "{url}.evil.example"},
        {"Host": "evil.example:{port}"},
        {"Host": "evil.example:{port}", "Origin": "http://evil.example:{port}"},
    ],
    ids=str,
)
def test_a_foreign_origin_or_host_is_refused_even_with_the_token(web, statuses, headers):
    assert statuses(filled(web, BEARER | COOKIE | headers)) == {403}


@pytest.mark.parametrize(
    ("path", "params", "headers", "status"),
    [
        ("/socket/websocket", {}, {}, 401),
        ("/socket/websocket", {"token": "wrong"}, {}, 401),
        ("/socket/websocket", {}, COOKIE | OWN, 401),
        ("/socket/websocket", {"token": TOKEN}, {"Origin": "https://evil.example"}, 403),
        ("/socket/websocket", {"token": TOKEN}, {"Host": "evil.example"}, 403),
        ("/socket/websocket", {"token": TOKEN, "vsn": "1.0.0"}, {}, 400),
        ("/watches/live", {}, OWN, 401),
        ("/watches/live", {}, COOKIE, 403),
        ("/watches/live", {}, COOKIE | {"Origin": "http://127.0.0.1"}, 403),
    ],
)
def test_websockets_check_the_token_the_origin_and_the_host(
    web, connect, path, params, headers, status
):
    with pytest.raises(aiohttp.WSServerHandshakeError) as refused:
        connect(path, params=params, headers=filled(web, headers))
    assert refused.value.status == status


def test_a_browser_at_a_wrong_address_is_asked_to_log_in_or_told_so(web):
    browser = {"Accept": "text/html"}
    assert 'name="token"' in web.stranger.get("/wathces", headers=browser).text
    lost = web.stranger.get("/wathces", headers=browser | web.cookie())
    assert lost.status_code == 404 and "no such route" in lost.text


def test_websockets_admit_the_token_and_the_page(web, connect):
    cookie, own = web.cookie(), {"Origin": web.url}
    connect(headers=own).sync()
    connect(f"/socket/websocket?vsn=2.0.0&token={TOKEN}", params={}).sync()  # Not escaped.
    connect(params={}, headers=BEARER).sync()
    assert connect("/watches/live", params={}, headers=cookie | own).frame()["order"] == []


def test_the_cookie_opens_only_the_page_and_no_get_changes_anything(web):
    watch = web.pepe.add_probe("up", "false")
    response = web.stranger.get("/watches", params={"token": TOKEN, "state": "pending"})
    assert (response.status_code, response.headers["Location"]) == (303, "/watches?state=pending")
    attributes = response.headers["Set-Cookie"]
    assert "HttpOnly" in attributes and "SameSite=Lax" in attributes
    assert TOKEN[:6] not in attributes and "Secure" not in attributes

    page = web.stranger.get("/watches")
    assert page.status_code == 200 and page.headers["Cache-Control"] == "no-store"
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert web.stranger.get("/api/watches").status_code == 401
    assert web.stranger.get("/api/watches", params={"token": TOKEN}).status_code == 401

    cancel = f"/watches/{watch['key']}/cancel"
    assert web.stranger.post(cancel).status_code == 403  # Nothing says whose request it is.
    for path in (cancel, "/api/watches/up/cancel", "/approvals/approve", "/logout"):
        assert web.api.get(path).status_code == 405
    assert web.pepe.client.show("up")["state"] == "pending"
    assert web.stranger.post(cancel, headers={"Origin": web.url}).status_code == 200
    assert web.pepe.client.show("up")["state"] == "cancelled"


def test_behind_a_proxy_the_public_address_is_let_in(unstarted):
    web = unstarted.start("--origin", "https://Watch.Example.com:443/")
    assert web.link.startswith("https://watch.example.com/watches?")
    public = {"Host": "watch.example.com", "Origin": "https://watch.example.com"}
    response = web.stranger.post("/login", data={"token": TOKEN}, headers=public)
    assert response.status_code == 303 and "Secure" in response.headers["Set-Cookie"]
    assert web.api.get("/v1/models", headers={"Origin": public["Origin"]}).status_code == 200
    plain = public | {"Origin": "http://watch.example.com"}
    assert web.api.get("/v1/models", headers=plain).status_code == 403
    tunnel = {"Host": "localhost:8123", "Origin": "http://localhost:8123"}
    assert web.api.get("/v1/models", headers=tunnel).status_code == 200


CHAT = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}"


@pytest.mark.parametrize(
    "sent",
    [
        f"GET /watches?token={TOKEN} HTTP/9x\r\n\r\n",
        f"GET /watches?token={TOKEN}&q={'x' * 9000} HTTP/1.1\r\nHost: localhost\r\n\r\n",
        f"GET /api/watches HTTP/1.1\r\nHost: localhost\r\nAuthorization : Bearer {TOKEN}\r\n\r\n",
        f"GET /api/watches HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\n\r\n",
        "GET /watches?token=%ff%00\udcff HTTP/1.1\r\nHost: localhost\r\n\r\n",
        "GET /watches HTTP/1.1\r\nHost: localhost:99999999\r\n\r\n",
        'GET /watches HTTP/1.1\r\nHost: localhost\r\nCookie: pepewatch="\udcff; ;=\r\n\r\n',
        "GET /static/x/..%2ftokens.py HTTP/1.1\r\nHost: localhost\r\n\r\n",
        f"{CHAT}\r\nContent-Length: 99999999999\r\n\r\n",
        f"{CHAT}\r\nContent-Encoding: gzip\r\nContent-Length: 4\r\n\r\nnope",
        f"{CHAT}\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    ],
    ids=lambda sent: ascii(sent.replace(CHAT, "chat")[:70]),
)
def test_a_broken_request_gets_a_4xx_and_leaves_no_token_in_the_log(web, sent):
    with socket.create_connection(("127.0.0.1", web.port), DEADLINE_SECONDS) as connection:
        connection.sendall(sent.encode(errors="surrogateescape"))
        assert re.match(rb"HTTP/1.[01] 4", connection.recv(4096))
    assert web.stranger.get("/healthz").is_success  # Whatever it logs of that is written by now.
    assert TOKEN[:6] not in web.log


def test_a_new_token_ends_every_login_and_socket(own_web, connect):
    web = own_web
    cookie, client = web.cookie(), connect()
    web.pepe.configure("[web\n")
    web.process.send_signal(signal.SIGHUP)
    eventually(lambda: "old token stays" in web.log)
    client.sync()

    web.pepe.configure('[web]\ntoken = "another"\n')
    web.process.send_signal(signal.SIGHUP)
    assert client.message().data == aiohttp.WSCloseCode.POLICY_VIOLATION
    assert web.api.get("/api/watches").status_code == 401
    assert web.stranger.get("/watches", headers=cookie).status_code == 401
    assert web.api.get("/api/watches", headers={"Authorization": "bearer another"}).json() == []


def test_cookies_and_tickets_grow_old(tmp_path):
    now = time.time()
    credentials = Credentials(TOKEN, tmp_path, lambda: now)
    cookie, ticket = credentials.new_cookie(), credentials.new_ticket()
    now += TICKET_SECONDS + 60
    assert credentials.is_cookie(cookie) and not credentials.spend_ticket(ticket)
    now += COOKIE_SECONDS
    assert not credentials.is_cookie(cookie)
    assert not credentials.is_cookie("9" + cookie)


@pytest.mark.parametrize(
    ("listening", "host", "allowed"),
    [
        ("127.0.0.1", "[::1]:4000", True),
        ("127.0.0.1", "LOCALHOST", True),
        ("127.0.0.1", "192.0.2.7:4000", False),
        ("127.0.0.1", "127.0.0.1.evil.example", False),
        ("127.0.0.1", "localhost@evil.example", False),
        ("127.0.0.1", "", False),
        ("0.0.0.0", "192.0.2.7:4000", True),
        ("0.0.0.0", "evil.example:4000", False),
        ("db1.example.com", "db1.example.com:4000", True),
    ],
)
def test_only_names_that_are_ours_are_hosts(listening, host, allowed):
    assert Addresses(listening).allows_host(host) is allowed
