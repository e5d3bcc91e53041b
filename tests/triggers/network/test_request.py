"""What --url sends, and what it keeps secret."""

import json
import socket
from contextlib import closing

import pytest

from pepewatchd.catalog.credentials import Mask, hide_credentials
from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.network.secrets import secrets_of
from pepewatchd.triggers.network.url import UrlTrigger
from pepewatchd.watches.condition import NO_RULES, Rules
from tests.triggers.network.web_server import WebServer

TOKEN = "tk_0123456789abcdefghijklmn"


def normalized(rules=NO_RULES, **settings):
    return UrlTrigger.normalize({"url": "localhost"} | settings, rules, "/srv")


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ({"url": "localhost:80/up?to=http://a"}, {"url": "http://localhost:80/up?to=http://a"}),
        ({"url": "[::1]:80"}, {"url": "http://[::1]:80"}),
        ({"url": "api/health"}, {"url": "https://api/health"}),
        (
            {"url": "/up", "unix_socket": "s"},
            {"url": "http://localhost/up", "unix_socket": "/srv/s"},
        ),
        ({"status": "204"}, {"status": 204}),
        ({"status": "200, 3XX"}, {"status": "200,3xx"}),
        ({"method": "get"}, {}),
        ({"data": "a"}, {"data": "a", "method": "POST"}),
        ({"header": ("X-A:b\r",)}, {"header": ["X-A: b"]}),
    ],
)
def test_spellings(given, stored):
    assert normalized(**given) == {"url": "http://localhost"} | stored


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        *[
            ({"url": url}, "not a URL")
            for url in ("ftp://a", "http:/a", "http//a", "/up", "\udcf1")
        ],
        *[({"url": url}, "not a URL") for url in ("host=db password=x", "postgres:/me:x@db/shop")],
        ({"url": "8080/up"}, "needs a host"),
        *[({"status": each}, "from 200 to 599") for each in (99, 200.5, "2xx,", "6xx", "ok")],
        ({"method": "GE T"}, "HTTP method"),
        ({"method": "HEAD", "rules": Rules(contains=("a",))}, "no body for --contains"),
        *[
            ({"header": ("A: b", each)}, "Header 2 is malformed")
            for each in (TOKEN, f"Bearer {TOKEN}: x", f"A: {TOKEN}\nB: c", f": {TOKEN}")
        ],
        ({"header": ("Content-Length: 1",)}, "follows from --data"),
        ({"header": tuple(f"A: {number}" for number in range(65))}, "the limit is 64"),
    ],
)
def test_refusals(given, reason):
    with pytest.raises(Refusal, match=reason) as refusal:
        normalized(**given)
    assert TOKEN not in refusal.value.message


def test_a_name_that_only_looks_like_a_secrets_is_not_hidden():
    plain = "http://h/?monkey=1&bypass=on&compass=n&hotkey=x&author=me"
    assert hide_credentials(plain) == plain


@pytest.mark.parametrize(
    "name", ["key", "api_key", "myKey", "APIKEY", "X-Signature", "sig", "db.pass", "authkey"]
)
def test_a_secret_in_a_url_is_hidden(name):
    assert hide_credentials(f"http://h/?a=1&{name}=x&b=2") == f"http://h/?a=1&{name}=***&b=2"


DATA = json.dumps({"status": 'p<a>ss"/wörd', "user": "hunter/22"}, ensure_ascii=False)
REPEATED = [TOKEN, "c00kie", DATA, json.dumps(DATA)[1:-1], "hunter%2F22", r"hunter\/22"]


@pytest.mark.parametrize(
    ("text", "shown"), [*((each, "***") for each in REPEATED), (TOKEN[8:], "***lmn")]
)
def test_a_secret_is_hidden_however_a_page_repeats_it(text, shown):
    headers = [f"Authorization: Bearer {TOKEN}", "Cookie: a=1; id=c00kie=="]
    hide = Mask(secrets_of({"url": "http://h", "header": headers, "data": DATA}))
    assert hide(f"status: {text}.") == f"status: {shown}."


def test_headers_and_data_are_sent_but_not_shown_or_handed_on(dry_run):
    def seen(path, **settings):
        secrets = {"header": [f"X-Key: {TOKEN}", "X-Name: José"], "data": "pin=4711-0815"}
        return dry_run({"kind": "url", "url": web.url + path} | secrets | settings)

    with closing(WebServer()) as web, closing(WebServer()) as other:
        check = seen(f"/redirect?status=307&to={web.url}/echo", method="put")
        assert web.received[-1] == ("PUT", b"pin=4711-0815")
        assert web.requests[-1][1]["X-Key"] == TOKEN
        assert "X-Key: ***" in check["output"] and "4711-0815" not in check["output"]
        assert "not sent --data" in seen(f"/redirect?status=307&to={other.url}/")["error"]
        assert not other.requests
        check = seen(f"/redirect?to={other.url}/")
        assert check["note"] == f"HTTP 200 from 127.0.0.1:{other.server_port}, after a redirect"
        assert other.received == [("GET", b"")] and "X-Key" not in other.requests[0][1]


def test_a_unix_socket(watcher):
    trigger = {"kind": "url", "url": "/", "unix_socket": "s"}
    assert watcher.dry_run(trigger, negate=True)["met"] is True
    with closing(WebServer(str(watcher.work / "s"), family=socket.AF_UNIX)):
        check = watcher.dry_run(trigger, env={"all_proxy": "127.0.0.1:1"})
    assert check["output"] == "all ok"
