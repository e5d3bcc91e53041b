"""What Apprise's own plugins put on the wire, and how much of an answer they read."""

import sys

import pytest

from tests.channels.holding import send
from tests.channels.receivers import ENDLESS


def test_markup_stays_text(pepe, hook):
    program = (  # Apprise has no setting for Telegram's address.
        "from apprise.plugins.telegram import NotifyTelegram; from pepewatchd.main import main; "
        f"NotifyTelegram.notify_url = '{hook.url}/bot'; main([])"
    )
    pepe.start(under=(sys.executable, "-c", program))
    send(pepe, 'in <module> <a href="x">y</a>', "tgram://123456789:abcdefg_hijklmnop/100")
    assert hook.posts[0].body["parse_mode"] == "HTML"
    assert hook.posts[0].body["text"].startswith('in &lt;module&gt; &lt;a href="x"&gt;y&lt;/a&gt;')


MENTIONS = {
    "mattermost": ("mmost://{}/token", "@channel @ALL @here <!channel"),
    "matrix": ("matrix://user:token@{}?mode=slack", "@room"),
    "rocket.chat": ("rocket://a1/b2@{}", "@all"),
}


@pytest.mark.parametrize(("url", "text"), MENTIONS.values(), ids=MENTIONS)
def test_a_mention_pings_nobody(daemon, hook, url, text):
    send(daemon, text, url.format(f"127.0.0.1:{hook.server_port}"))
    sent = str(hook.posts[-1].body)
    assert all(each.lstrip("@<!") in sent and each not in sent for each in text.split())


def test_an_endless_answer_is_not_read_to_its_end(daemon, hook):
    hook.script = [ENDLESS]
    url = hook.url.replace("http", "json")
    assert send(daemon, "hello", url)["delivery"] == "delivered"
