"""Every way out takes the same proxy, and trusts the same authorities."""

import os

import pytest

from pepewatchd.http.routes import route_to
from tests.channels.holding import held, send
from tests.channels.receivers import receiver
from tests.support.authority import home_made_authority
from tests.support.network import SEEMS_REMOTE


def start(pepe, hook):
    apprise = hook.url.replace("http", "json")
    pepe.configure(
        f'[targets]\napprise = "{apprise}"\n'
        f'[model]\nbase_url = "{hook.url}"\nname = "any"\n'
        f'[telegram]\ntoken = "123456:secret"\napi_url = "{hook.url}"\n'
    )
    pepe.start()


def paths_reached(pepe, hook):
    """Use each way out once. The receiver is no model or Bot API, so only arrival counts."""
    ask = {"kind": "agent", "question": "Is it?"}
    pepe.client.dry_run("ask", ask, environment={})
    post = {"kind": "url", "url": f"{hook.url}/url", "data": "{}"}
    pepe.client.dry_run("url", post, environment={})
    send(pepe, "hello", f"webhook:{hook.url}/webhook", "apprise", "telegram:5")
    return {post.path for post in hook.posts}


EVERY_WAY = {"/", "/webhook", "/url", "/chat/completions", "/bot123456:secret/sendMessage"}


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE"])
def test_a_private_authority_is_trusted(pepe, tmp_path, variable):
    authority, context = home_made_authority(tmp_path)
    pepe.env[variable] = os.path.relpath(authority, pepe.work)
    with receiver(tls=context) as hook:
        start(pepe, hook)
        assert paths_reached(pepe, hook) >= EVERY_WAY


def test_an_unknown_authority_is_not(pepe, tmp_path):
    with receiver(tls=home_made_authority(tmp_path)[1]) as hook:
        start(pepe, hook)
        assert not paths_reached(pepe, hook)
        assert "TLS" in held(pepe, "again", "apprise")["error"]


@pytest.mark.parametrize("direct", [True, False], ids=["exempt", "proxied"])
def test_the_proxy_is_taken_unless_the_host_is_exempt(pepe, direct):
    with receiver() as hook, receiver() as proxy:
        hook.url = hook.url.replace("127.0.0.1", SEEMS_REMOTE)
        pepe.env |= {"http_proxy": proxy.url, "no_proxy": SEEMS_REMOTE if direct else "fd00::/8"}
        start(pepe, hook)
        reached = paths_reached(pepe, hook)
        proxied = {post.path.removeprefix(hook.url) for post in proxy.posts}
    used, unused = (reached, proxied) if direct else (proxied, reached)
    assert used >= EVERY_WAY and not unused


@pytest.mark.parametrize(
    ("host", "direct"),
    [("192.0.2.7", True), ("192.0.3.7", False), ("[fd00::1]", True), ("[2001:db8::1]", False)],
)
def test_no_proxy_takes_ranges(host, direct):
    variables = {b"http_proxy": b"http://proxy.test", b"no_proxy": b"fd00::/8,192.0.2.0/24"}
    assert (route_to(f"http://{host}/", variables).proxy is None) == direct
