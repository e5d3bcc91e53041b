"""Named Apprise targets, against a real ntfy server and a real SMTP server."""

import json
import re
import subprocess
import sys
import sysconfig
import urllib.request
from contextlib import contextmanager, suppress
from email import message_from_bytes, policy
from pathlib import Path

import pytest
from aiosmtpd.controller import Controller

from tests.channels.holding import (
    drained,
    fail_again,
    failure,
    held,
    send,
    without_lateness,
)
from tests.channels.receivers import DRIP, HANG_UP, STALL
from tests.support.channel_fixtures import assert_hidden
from tests.support.hurry import hurried
from tests.support.network import reserved_port
from tests.support.polling import eventually
from tests.support.programs import need

SECRET_TOPIC = "hunter22-topic"


@pytest.fixture
def port():
    with reserved_port() as number:
        yield number


def name_targets(pepe, **targets):
    pepe.configure("[targets]\n" + "".join(f'{name} = "{url}"\n' for name, url in targets.items()))
    pepe.reload()


def ntfy_url(port):
    return f"ntfy://127.0.0.1:{port}/{SECRET_TOPIC}?mode=private"


def start_ntfy(pepe, port, *options):
    """Return a function that lists the topic's messages."""
    (settings := pepe.root / "ntfy.yml").write_text("{}")
    command = (need("ntfy"), "serve", "--config", settings, "--listen-http", f"127.0.0.1:{port}")
    pepe.spawn(*command, *options, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(path):
        with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/{path}", timeout=30) as page:
            return [json.loads(line) for line in page]

    eventually(lambda: get("v1/health"), "ntfy to answer")
    return lambda: get(f"{SECRET_TOPIC}/json?poll=1")


class Mailbox:
    def __init__(self):
        self.mails, self.refusal = [], None

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.refusal or "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@contextmanager
def smtp_server(port):
    server = Controller(Mailbox(), "127.0.0.1", port, server_hostname="localhost", ready_timeout=45)
    server.start()
    try:
        yield server.handler
    finally:
        server.stop()


def mail_url(port):
    return f"mailto://127.0.0.1:{port}?from=pepe@example.org&to=ops@example.org"


def test_ntfy_down_then_killed_then_back_gives_exactly_one_unmarked_message(daemon, port):
    need("ntfy")
    name_targets(daemon, phone=ntfy_url(port))
    text = "job_7 *ok <3 señal"
    key = daemon.add("api-up", "--probe", "true", "--message", text, "--deliver", "phone")["key"]
    watch = daemon.until("api-up", lambda watch: watch["held"] and watch["held"][0]["error"])
    assert watch["held"][0]["error"] == "cannot reach ntfy (connection refused)"
    written = daemon.client.status()["journal_bytes"]
    fail_again(daemon, key)
    assert daemon.client.status()["journal_bytes"] == written

    daemon.kill()
    messages = start_ntfy(daemon, port)
    daemon.start("--debug")
    daemon.until("api-up", delivery="delivered")
    (message,) = messages()
    assert without_lateness(message["message"]) == text
    assert message["title"].startswith("Met: api-up on ")
    daemon.assert_hidden(SECRET_TOPIC)


def test_a_long_message_reaches_ntfy_whole(daemon, port):
    messages = start_ntfy(daemon, port)
    name_targets(daemon, phone=ntfy_url(port))
    text = "😀" * 1500 + "x" * 9000
    assert send(daemon, text, "phone")["delivery"] == "delivered"
    assert "".join(without_lateness(each["message"]) for each in messages()) == text


def test_an_ntfy_that_refuses_is_a_lasting_fault(daemon, port):
    users = daemon.root / "users.db"
    start_ntfy(daemon, port, "--auth-file", users, "--auth-default-access", "deny-all")
    name_targets(daemon, phone=ntfy_url(port))
    entry = held(daemon, "hello", "phone")
    assert entry["lasting"] and "403 Forbidden. Check the credentials" in entry["error"]
    daemon.assert_hidden(SECRET_TOPIC)


def test_mail_waits_for_its_server_and_markup_stays_text(daemon, port):
    name_targets(daemon, mail=mail_url(port), rich=f"{mail_url(port)}&format=html")
    text = "<b>señal</b> & more"
    entry = held(daemon, text, "mail")
    assert "connection refused" in entry["error"] and not entry["lasting"]
    with smtp_server(port) as mailbox:
        drained(daemon)
        send(daemon, text, "rich")
        daemon.ctl("run", "--name", "dump", "--deliver", "mail", "false", status=1)
        eventually(lambda: len(mailbox.mails) == 3)
    plain, rich, failure = mailbox.mails
    assert failure["Subject"].startswith("Failed: dump on ")
    assert plain["To"] == "ops@example.org" and plain["Subject"].startswith("Pepewatch on ")
    assert plain.get_content_type() == "text/plain"
    assert without_lateness(plain.get_content().strip()) == text
    assert "&lt;b&gt;señal" in rich.get_body(("html",)).get_content()


def test_a_mail_server_s_code_says_whether_the_fault_will_pass(daemon, port):
    name_targets(daemon, greylisted=mail_url(port), unknown=mail_url(port))
    with smtp_server(port) as mailbox:
        mailbox.refusal = "550 No such user"
        entry = held(daemon, "one", "unknown")
        assert entry["lasting"] and "550. Check the from= and to=" in entry["error"]
        mailbox.refusal = "451 Try again later"
        entry = held(daemon, "two", "greylisted")
        assert not entry["lasting"] and "451" in entry["error"]
        mailbox.refusal = None
        daemon.reload()
        drained(daemon)
    assert ["repeat" in mail.get_body().get_content() for mail in mailbox.mails] == [False, False]


def test_no_answer_and_a_crash_each_give_a_marked_repeat(daemon, hook):
    name_targets(daemon, ops=hook.url.replace("http", "json") + f"/{SECRET_TOPIC}")
    hook.script = [HANG_UP, 200, STALL]
    send(daemon, "one", "ops")
    daemon.client.notify("two", ["ops"])
    hook.wait_for(3)
    daemon.crash_and_restart()
    drained(daemon)
    texts = [without_lateness(post.body["message"]) for post in hook.posts]
    assert texts == ["one", "one\n(possible repeat)", "two", "two\n(possible repeat)"]
    daemon.assert_hidden(SECRET_TOPIC)


def test_a_service_that_stalls_or_drips_is_given_up_on_and_tried_again(pepe, hook):
    pepe.configure(f'[targets]\nops = "{hook.url.replace("http", "json")}/?rto=600"')
    pepe.start(env=hurried(15))
    pepe.work.rmdir()  # Apprise loads though the daemon was started in a directory that is gone.
    hook.judge = lambda *_: STALL
    assert failure(pepe, "hello", "ops") == "no answer from JSON"
    hook.script = [DRIP]
    hook.judge = lambda *_: 200
    eventually(hook.dripping.is_set)
    eventually(lambda: not hook.dripping.is_set(), "the daemon to hang up")
    drained(pepe)
    assert without_lateness(hook.posts[-1].body["message"]) == "hello\n(possible repeat)"


def test_stalled_targets_delay_no_other(daemon, hook):
    url = hook.url.replace("http", "json")
    stalled = {f"stalled{number}": f"{url}/{number}?rto=600" for number in range(12)}
    name_targets(daemon, free=url, **stalled)
    hook.script = [STALL] * 12
    daemon.client.notify("stuck", list(stalled))
    hook.wait_for(12)
    assert send(daemon, "hello", "free")["delivery"] == "delivered"
    assert len(hook.posts) == 13
    hook.release.set()
    drained(daemon)


def test_a_url_that_apprise_cannot_use_is_refused_when_the_watch_is_added(daemon):
    name_targets(
        daemon, typo=f"ntfyy://127.0.0.1/{SECRET_TOPIC}", bare=f"http://127.0.0.1/{SECRET_TOPIC}"
    )
    for name, hint in (("typo", "--dry-run"), ("bare", "webhook:URL")):
        refused = daemon.ctl("watch", "add", "w", "--probe", "true", "--deliver", name, status=1)
        assert f"{name}: Apprise cannot use" in refused.stderr and hint in refused.stderr
        assert "hunter22" not in refused.stderr
    daemon.assert_hidden(SECRET_TOPIC)


def test_without_apprise_the_refusal_says_how_to_install_it(pepe, port):
    pepe.configure(f'[targets]\nphone = "{ntfy_url(port)}"')
    packages = pepe.root / "packages"
    packages.mkdir()
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not package.name.startswith("apprise"):
            (packages / package.name).symlink_to(package)
    path = f"{packages}:{Path(__file__).parents[2]}"
    pepe.start(under=(sys.executable, "-S"), env={"PYTHONPATH": path})
    refused = pepe.ctl("watch", "add", "w", "--probe", "true", "--deliver", "phone", status=1)
    assert "-m pip install apprise" in refused.stderr


def test_a_url_is_a_target_and_is_shown_nowhere(pepe, port):
    need("ntfy")
    pepe.start("--debug")
    added = pepe.ctl("add", "job", "--probe", "echo 7", "--above", "5", "--deliver", ntfy_url(port))
    watch = pepe.until("job", lambda watch: watch["held"] and watch["held"][0]["error"])
    assert watch["deliver"] == ["ntfy://***"]
    messages = start_ntfy(pepe, port)
    pepe.reload()
    drained(pepe)
    assert re.match(r"✅ job\n\S+, after .*\necho: the value is 7", messages()[0]["message"])
    said = [added, pepe.ctl("history", "job"), pepe.ctl("journal", "dump")]
    for typo in (f"nfty://{SECRET_TOPIC}", f"ntfy:/{SECRET_TOPIC}", f"ntfy//{SECRET_TOPIC}"):
        said.append(pepe.ctl("notify", "hello", "--deliver", typo, status=1))
    assert SECRET_TOPIC not in "".join(each.stdout + each.stderr for each in said)
    assert_hidden(pepe, SECRET_TOPIC, stored=True)
