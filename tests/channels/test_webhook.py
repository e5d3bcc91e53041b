"""`webhook:URL`"""

import base64
import time
from email.utils import formatdate

import pytest

from pepectl.client import Refusal
from pepewatchd.catalog.presenter.moments import epoch
from tests.channels.holding import drained, failure, held, send
from tests.channels.receivers import ENDLESS, HANG_UP, STALL, receiver
from tests.support.channel_fixtures import assert_hidden
from tests.support.hurry import hurried
from tests.support.network import SEEMS_REMOTE, reserved_port


def test_a_fire_is_posted_as_json_under_its_id(daemon, hook):
    url = hook.url.replace("://", "://ops:p%40ss@") + "/hook?a=1"
    text = 'señal "up"\n\x1b[0m'
    daemon.add("api up", "--probe", "true", "--message", text, "--deliver", f"webhook:{url}")
    watch = daemon.until("api-up", delivery="delivered")
    (post,) = hook.posts
    assert post.body == {
        "id": watch["key"],
        "watch": "api-up",
        "text": text,
        "fired_at": watch["fired_at"],
        "outcome": "met",
        "host": daemon.client.status()["host"],
    }
    assert post.path == "/hook?a=1"
    assert post.headers["Idempotency-Key"] == watch["key"]
    assert post.headers["Content-Type"] == "application/json"
    assert post.headers["Authorization"] == f"Basic {base64.b64encode(b'ops:p@ss').decode()}"


def test_every_attempt_has_the_same_key_and_body(daemon, hook):
    hook.script = [HANG_UP, 503]
    send(daemon, "hello", f"webhook:{hook.url}")
    drained(daemon)
    assert len(hook.posts) == 3
    assert len({(post.headers["Idempotency-Key"], repr(post.body)) for post in hook.posts}) == 1


def test_down_then_killed_then_back_gives_exactly_one_post(daemon):
    with reserved_port() as port:
        target = f"webhook:http://127.0.0.1:{port}/"
        assert "connection refused" in held(daemon, "first", target)["error"]
        daemon.crash_and_restart()
        with receiver(port) as hook:
            drained(daemon)
            daemon.crash_and_restart()
            send(daemon, "second", target)
            assert [post.body["text"] for post in hook.posts] == ["first", "second"]


@pytest.fixture
def refused(daemon, hook):
    """Return the held delivery of a message that always gets this answer."""

    def send_one(status, headers):
        hook.script = [(status, headers)] * 100
        return held(daemon, "hello", f"webhook:{hook.url}/hook")

    return send_one


REMEDIES = {301: "final URL", 400: "outbox retry", 401: "credentials", 404: "Check the URL"}


@pytest.mark.parametrize("status", [*REMEDIES, 408, 409, 429, 500, 599])
def test_a_status_says_whether_the_fault_will_pass(refused, hook, status):
    entry = refused(status, {"Location": "/elsewhere"})
    assert entry["lasting"] == (status in REMEDIES)
    assert str(status) in entry["error"] and REMEDIES.get(status, "") in entry["error"]
    assert {post.path for post in hook.posts} == {"/hook"}


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("600", 600),
        ("DATE", 7200),
        pytest.param("9" * 400, 86400, id="huge"),
        ("soon", 0),
        ("-5", 0),
    ],
)
def test_retry_after_is_read_in_each_of_its_forms(refused, header, seconds):
    date = formatdate(time.time() + seconds, usegmt=True)
    entry = refused(429, {"Retry-After": header.replace("DATE", date)})
    assert epoch(entry["retry_at"]) - time.time() == pytest.approx(seconds, abs=60)


def test_a_server_that_never_answers_is_tried_again(pepe, hook):
    pepe.start(env=hurried(5))
    hook.judge = lambda *_: STALL
    assert failure(pepe, "hello", f"webhook:{hook.url}") == "no answer (timed out)"
    hook.judge = lambda *_: 200
    drained(pepe)
    assert hook.posts[-1].body == hook.posts[0].body and len(hook.posts) > 1


def test_a_malformed_proxy_variable_is_named(pepe, hook):
    pepe.env["http_proxy"] = "ftp://me:hunter22@127.0.0.1:1"
    pepe.start()
    url = hook.url.replace("127.0.0.1", SEEMS_REMOTE)
    assert "http_proxy" in held(pepe, "hello", f"webhook:{url}")["error"]
    assert_hidden(pepe, "hunter22")


def test_an_endless_answer_is_not_read(daemon, hook):
    hook.script = [ENDLESS]
    assert send(daemon, "hello", f"webhook:{hook.url}")["delivery"] == "delivered"


def test_no_part_of_the_url_that_may_be_secret_is_shown(pepe, hook):
    pepe.start("--debug")
    hook.script = [403]
    url = hook.url.replace("://", "://me:hunter22@") + "/services/hunter22?x=hunter22"
    added = pepe.ctl("watch", "add", "w", "--probe", "true", "--deliver", f"webhook:{url}")
    watch = pepe.until("w", lambda watch: watch["held"] and watch["held"][0]["error"])
    assert watch["deliver"] == [f"webhook:{hook.url}/***"]
    assert "hunter22" not in added.stdout + added.stderr
    assert_hidden(pepe, "hunter22", stored=True)
    assert "hunter22" not in pepe.ctl("journal", "dump").stdout


_BAD_HOSTS = (
    "127.0.0.1:hunter22",
    "127.0.0.1/\nhunter22",
    "127.0.0.1 x/hunter22",
    "127.0.0.999",
    "",
)


@pytest.mark.parametrize(
    "address",
    ["", "hunter22", "ftp://127.0.0.1/hunter22", *(f"http://{host}" for host in _BAD_HOSTS)],
)
def test_what_is_not_a_url_is_refused_and_not_repeated(daemon, address):
    with pytest.raises(Refusal, match="address") as refused:
        daemon.client.notify("hello", [f"webhook:{address}"])
    assert "hunter22" not in refused.value.message
    assert daemon.client.outbox() == []
