"""--url, against real servers on loopback."""

import socket
import ssl
import threading
import time
from base64 import b64encode
from contextlib import closing
from datetime import datetime

import pytest
import trustme

from pepewatchd.http import route_to
from pepewatchd.store import format2
from tests.support.authority import home_made_authority
from tests.support.network import reserved_port
from tests.support.polling import eventually
from tests.triggers.network.web_server import WebServer


def url(address, **settings):
    return {"kind": "url", "url": address, **settings}


def result(check):
    return "error" if check["error"] else "met" if check["met"] else "not met"


def test_it_fires_when_the_service_recovers_and_the_body_is_the_output(watcher, web):
    web.status, web.body = 503, b"not ok"
    options = "--contains", "ok", "--every", "1", "--message", "{output}"
    watcher.pepe.add("w", "--url", web.url, *options)
    assert watcher.noted("HTTP 503")["state"] == "pending"
    web.body, web.status = b"starting", 200
    watcher.noted("the body does not match")
    web.body = b"all ok"
    assert watcher.fired()["text"] == "all ok"


@pytest.mark.parametrize(
    ("path", "sent", "wanted", "expected"),
    [
        ("/redirect?to=/", 200, None, ("met", "HTTP 200")),
        ("/redirect?to=/", 200, 302, ("met", "HTTP 302")),
        ("/redirect?to=/", 404, 404, ("met", "HTTP 404")),
        ("/", 200, 404, ("not met", "HTTP 200")),
        ("/redirect", 200, None, ("error", "more than 20 redirects")),
    ],
)
def test_statuses_and_redirects(dry_run, web, path, sent, wanted, expected):
    web.status = sent
    check = dry_run(url(web.url + path, status=wanted))
    assert (result(check), check["error"] or check["note"]) == expected


@pytest.mark.parametrize(
    "target", ["file:///nowhere", "http://127.0.0.1:99999/", "http://[/", "http://a..b/"]
)
def test_a_redirect_to_no_address_is_an_error(dry_run, web, target):
    assert result(dry_run(url(f"{web.url}/redirect?to={target}"))) == "error"


def test_down_is_an_answer(dry_run, web):
    with reserved_port() as port:
        refused = dry_run(url(f"http://127.0.0.1:{port}/"), negate=True)
    assert (result(refused), refused["note"]) == ("met", "connection refused")
    for path, note in (("/silent", "no answer within 1s"), ("/hangup", "hung up")):
        check = dry_run(url(web.url + path), negate=True, check_timeout=1)
        assert result(check) == "met" and note in check["note"], check


def test_an_outage_does_not_show_that_a_text_is_gone(watcher, web):
    web.status, web.body, gone = 502, b"Bad Gateway", {"contains": "Sold out", "negate": True}
    with reserved_port() as port:
        for address in (web.url, f"http://127.0.0.1:{port}/"):
            assert "no page to read" in watcher.dry_run(url(address), **gone)["error"]
            assert watcher.dry_run(url(address, status="2xx"), **gone)["met"]
            assert watcher.dry_run(url(address), alert=True, **gone)["met"]
            assert watcher.dry_run(url(address), fail_matches="FAILED", negate=True)["met"]
    assert "--status 2xx" in watcher.add(url(web.url), **gone)["notices"][0]
    web.status, web.body = 200, b"In stock"
    assert watcher.pepe.client.check("w")["state"] == "done"


@pytest.mark.parametrize(
    ("rules", "status"),
    [({"contains": ["ok"], "negate": True}, "2xx"), ({"negate": True}, None), ({"below": 1}, None)],
)
def test_a_stored_watch_goes_on_taking_an_outage_for_a_yes(rules, status):
    part = {"trigger": url("http://localhost/"), "rules": rules}
    spec = {"condition": {"parts": [part]}, "interval": 120, "max_checks": 9, "check_timeout": 30}
    format2.upgraded("Added", {"watch": {"spec": spec}})
    assert part["trigger"].get("status") == status


def test_hanging_up_on_the_handshake_is_down_too(dry_run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=lambda: listener.accept()[0].close(), daemon=True).start()
        check = dry_run(url(f"https://127.0.0.1:{listener.getsockname()[1]}/"))
    assert result(check) == "not met", check


@pytest.mark.own_daemon
def test_a_body_that_does_not_end(watcher, web):
    def seen(path, **options):
        return watcher.dry_run(url(web.url + path), **options)

    assert result(seen("/", contains="ok")) == "met"
    before = watcher.peak_megabytes()
    for path in ("/drip", "/flood", "/bomb", "/cut"):
        assert result(seen(path)) == "met"
    assert result(seen("/drip", contains="drop drop drop")) == "met"
    assert result(seen("/gzip", contains="packed")) == "met"
    unfinished = {"contains": "never", "negate": True}
    assert "did not end within 2s" in seen("/drip", check_timeout=2, **unfinished)["error"]
    assert "broke off" in seen("/cut", **unfinished)["error"]
    assert "the body" in seen("/flood", check_timeout=2, **unfinished)["error"]
    check = seen("/bomb", check_timeout=150, **unfinished)
    assert check["error"] == "the body goes on after 256 MiB"
    assert watcher.peak_megabytes() - before < 20


def test_changed_is_about_the_page_and_not_about_an_outage(watcher, web):
    watcher.add(url(web.url), changed=True)
    web.status, web.body = 502, b"Bad Gateway"
    assert watcher.unmet()["error"] == "no page to compare: HTTP 502"
    web.status, web.body = 200, b"all ok"
    watcher.pepe.crash_and_restart()
    watcher.unmet()
    web.body = b"version 2"
    assert watcher.pepe.client.check("w")["state"] == "done"


def test_a_failure_in_an_error_page_is_the_other_ending(watcher, web):
    web.status, web.body = 500, b"migration FAILED"
    assert watcher.add(url(web.url), fail_matches="FAILED")["text"] == "❌ w\nmigration FAILED"


def test_tls_errors_are_shown_and_the_prompts_authority_counts(watcher):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(watcher.work / "ca.pem")

    def seen(name, ca_file="ca.pem", **validity):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(name, **validity).configure_cert(context)
        with closing(WebServer(tls=context)) as server:
            check = watcher.dry_run(url(server.url), env={"SSL_CERT_FILE": ca_file})
        return check["error"] or result(check)

    expired = {"not_before": datetime(2020, 1, 1), "not_after": datetime(2020, 2, 1)}
    assert seen("127.0.0.1") == "met"
    assert seen("127.0.0.1", "") == "TLS: unable to get local issuer certificate"
    assert seen("127.0.0.1", **expired) == "TLS: certificate has expired"
    assert "mismatch" in seen("other.test")
    assert "typo.pem: no such file" in seen("127.0.0.1", "typo.pem")


def test_credentials_are_sent_but_never_shown(unstarted, web):
    pepe = unstarted.pepe.start("--debug")
    secret = web.url.replace("://", "://ops:hun'ter2@") + "/echo?api_key=k3y-k3y&page=1"
    shown = [pepe.ctl("watch", "add", "w", "--url", secret, "--message", "{output}", "--wait")]
    basic = b64encode(b"ops:hun'ter2").decode()
    assert web.requests[0][1]["Authorization"] == f"Basic {basic}"
    assert "api_key=k3y-k3y" in web.requests[0][0]
    shown += [pepe.ctl("watch", "show", "w", "--json"), pepe.ctl("journal", "dump")]
    shown.append(pepe.ctl("watch", "add", "x", "--url", secret.replace("http", "ftp"), status=1))
    text = pepe.log + "".join(each.stdout + each.stderr for each in shown)
    assert "page=1" in text
    assert not [each for each in ("ter2", "k3y-k3y", basic) if each in text]


def test_credentials_follow_a_redirect_only_on_their_own_server(dry_run, web):
    secret = web.url.replace("://", "://ops:hunter2@")
    with closing(WebServer()) as other:
        for target in (web, other):
            assert dry_run(url(f"{secret}/redirect?to={target.url}/"))["met"]
    assert [("Authorization" in each.requests[-1][1]) for each in (web, other)] == [True, False]
    assert "Authorization" in web.requests[1][1]


def test_the_prompts_proxy_is_used_and_its_failure_is_no_answer(dry_run, web):
    site = url("http://site.test/")
    assert result(dry_run(site, env={"http_proxy": web.url})) == "met"
    assert web.requests[0][0] == "http://site.test/"
    with reserved_port() as port:
        dead = {"http_proxy": f"ops:hunter2@127.0.0.1:{port}"}
        check = dry_run(site, env=dead, negate=True)
        assert check["error"] == "through the proxy: connection refused"
        assert result(dry_run(url(web.url), env=dead)) == "met"


@pytest.mark.parametrize(
    ("host", "no_proxy", "exempt"),
    [
        ("a.corp.test", "x, .corp.test", True),
        ("corp.test", "corp.test", True),
        ("notcorp.test", "corp.test", False),
        ("192.0.2.7", "192.0.2.0/24", True),
        ("a.test:81", "a.test:80", False),
        ("[fd00::7]", "10.0.0.0/8, fd00::/8", True),
        ("a.test", "*", True),
    ],
)
def test_no_proxy(host, no_proxy, exempt):
    variables = {b"HTTPS_PROXY": b"proxy.test:3128", b"no_proxy": no_proxy.encode()}
    assert (route_to(f"https://{host}/", variables, "/").proxy is None) == exempt


def test_a_private_authority_without_key_usage_and_insecure(watcher):
    authority, context = home_made_authority(watcher.work)
    with closing(WebServer(tls=context)) as web:
        assert watcher.dry_run(url(web.url), env={"SSL_CERT_FILE": str(authority)})["met"] is True
        assert watcher.dry_run(url(web.url, insecure=True))["met"] is True
        assert result(watcher.dry_run(url(web.url))) == "error"


@pytest.mark.own_daemon
def test_our_own_stall_is_not_an_outage(watcher, web):
    watcher.pepe.client.add("w", url(f"{web.url}/held"), negate=True, check_timeout=2)
    eventually(lambda: web.requests)
    with watcher.frozen():
        time.sleep(2.5)
        web.release.set()
    assert watcher.noted("HTTP 200")["state"] == "pending"


@pytest.mark.parametrize(
    ("declared", "used", "text", "expected"),
    [
        ("iso-8859-1", "iso-8859-1", "Está", "not met"),
        ("utf-16", "utf-16", "Está", "not met"),
        ("typo", "utf-8", "Está", "not met"),
        ("zlib", "utf-8", "Está", "not met"),
        ("utf-8", "cp1252", "Está", "error"),
        ("utf-8", "cp1252", "listo", "met"),
    ],
)
def test_a_declared_charset_counts(dry_run, web, declared, used, text, expected):
    web.body, trigger = "Está agotado".encode(used), url(f"{web.url}/?charset={declared}")
    assert result(dry_run(trigger, contains=text, negate=True)) == expected


def test_cookies_last_for_one_check(dry_run, web):
    for _ in range(2):
        assert dry_run(url(f"{web.url}/cookie", header="Cookie: a=b"))["met"]
    assert [headers["Cookie"] for _, headers in web.requests] == ["a=b", "a=b; seen=1"] * 2


def test_a_status_that_is_not_about_the_server_is_no_answer(dry_run, web):
    web.status = 429
    assert result(dry_run(url(web.url), negate=True)) == "error"
    web.status, proxied = 503, {"env": {"http_proxy": web.url}}
    assert result(dry_run(url("http://site.test/"), negate=True, **proxied)) == "error"
    assert result(dry_run(url("http://site.test/", status="5xx"), **proxied)) == "met"


JSON, BUSY = (200, b'{"state": "Green", "lag": 3}'), (503, b"Try again in 2 s")


@pytest.mark.parametrize(
    ("reply", "rules", "expected"),
    [
        (JSON, {"field": "state", "equals": "green", "ignore_case": True}, "met"),
        (JSON, {"field": ".lag", "below": 5}, "met"),
        (JSON, {"field": "lag", "above": 5}, "not met"),
        (JSON, {"field": "typo", "below": 5, "negate": True}, "error"),
        (BUSY, {"below": 5}, "not met"),
        (BUSY, {"field": "lag", "below": 5}, "not met"),
        (BUSY, {"field": "lag", "above": 5, "negate": True}, "error"),
        (BUSY, {"stale": 1}, "error"),
    ],
)
def test_rules_on_the_value_of_a_page(dry_run, web, reply, rules, expected):
    web.status, web.body = reply
    assert result(dry_run(url(web.url), **rules)) == expected


def test_changed_and_stale_on_a_part(watcher, web):
    web.body = b'{"version": 1, "now": 1}'
    watcher.add(url(web.url), field="version", changed=True)
    watcher.add(url(web.url), "quiet", field="version", stale=0.5)
    web.body = b'{"version": 1, "now": 2}'
    assert watcher.unmet()["error"] is None
    time.sleep(0.5)
    assert watcher.pepe.client.check("quiet")["state"] == "done"
    web.body = b'{"version": 2, "now": 2}'
    assert watcher.pepe.client.check("w")["state"] == "done"
