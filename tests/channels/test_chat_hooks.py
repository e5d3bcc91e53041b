"""Discord and Slack addresses given as `webhook:`, against stand-ins that refuse as they do."""

import html
import re
from contextlib import closing

import pytest

from pepewatchd.channels.chat_hooks import extra_fields, recognize
from tests.channels.holding import drained, held, send, without_lateness
from tests.channels.receivers import HANG_UP
from tests.support.lending import Lender
from tests.support.programs import need

DISCORD, SLACK = "/api/webhooks/123456789012345678/a-B_c", "/services/T0/B0/abc"
LOUD = "@everyone <@123> <@&4> <!channel> *a_b* & https://example.org/a_b 🐸\n# x " * 150 + "end"


def as_the_services(path, body):
    if path.startswith(SLACK):
        return 200 if body.get("text") else 400
    content = body.get("content", "")
    if not content.strip() or len(content) > 2000:
        return 400
    return 200 if "wait=true" in path else 204


@pytest.fixture(scope="module")
def diverted(tmp_path_factory):
    """A daemon with a hosts file of its own, in which the services are on loopback."""
    with closing(Lender(tmp_path_factory.mktemp("hosts"))) as pepe:
        (pepe.root / "hosts").write_text("127.0.0.1 discord.com hooks.slack.com\n")
        (pepe.root / "nsswitch.conf").write_text("passwd: files\nhosts: files\n")
        mounts = 'for f in hosts nsswitch.conf; do mount --bind $f /etc/$f; done; exec "$0"'
        yield pepe.start(under=(need("unshare"), "-rm", "sh", "-ec", mounts), cwd=pepe.root)
    pepe.check_log()


@pytest.fixture
def daemon(diverted, hook):
    hook.judge = as_the_services
    with diverted.lend() as pepe:
        yield pepe


def at(hook, host):
    return f"webhook:http://{host}:{hook.server_port}"


@pytest.mark.parametrize(
    ("address", "key"),
    [
        (f"https://discord.com{DISCORD}", "content"),
        (f"https://PTB.discordapp.com{DISCORD}/slack", "content"),
        ("https://discord.com/api/v10/webhooks/1/a/?thread_id=2", "content"),
        (f"https://hooks.slack.com{SLACK}", "text"),
        ("https://hooks.slack.com/triggers/T0/1/abc", None),
        (f"https://discord.com.example.org{DISCORD}", None),
        (f"https://example.org{SLACK}", None),
    ],
)
def test_they_are_known_by_host_and_path(address, key):
    found = recognize(address)
    assert (found and found.text_key) == key


def test_discord_gets_all_of_it_as_text_that_pings_nobody(daemon, hook):
    assert not send(daemon, LOUD, f"{at(hook, 'discord.com')}{DISCORD}?thread_id=7")["held"]
    assert {post.path for post in hook.posts} == {f"/api/v10{DISCORD[4:]}?thread_id=7&wait=true"}
    assert all(post.body["allowed_mentions"] == {"parse": []} for post in hook.posts)
    sent = without_lateness("".join(post.body["content"] for post in hook.posts))
    assert "\\*a\\_b\\* & https://example.org/a_b 🐸\n\\# x" in sent
    assert re.sub(r"\\(.)", r"\1", sent) == LOUD


def test_slack_gets_all_of_it_as_text_that_pings_nobody(daemon, hook):
    assert not send(daemon, LOUD, f"{at(hook, 'hooks.slack.com')}{SLACK}")["held"]
    bodies = [post.body for post in hook.posts]
    assert all(len(b["text"]) <= 4000 and not (b["mrkdwn"] or b["link_names"]) for b in bodies)
    sent = without_lateness("".join(body["text"] for body in bodies))
    assert "<" not in sent and html.unescape(sent) == LOUD


def test_a_pause_is_kept_and_only_an_unanswered_post_is_marked(daemon, hook):
    def limited(path, body):
        hook.judge, hook.script = as_the_services, [HANG_UP]
        return 429, {"Retry-After": "1" if re.match(r"/api/v([89]|1\d)/", path) else "1000"}

    hook.judge = limited
    assert "429" in held(daemon, "hello", f"{at(hook, 'discord.com')}{DISCORD}")["error"]
    drained(daemon)
    texts = [without_lateness(post.body["content"]) for post in hook.posts]
    assert texts == ["hello", "hello", "hello\n(possible repeat)"]


@pytest.mark.parametrize(
    "host",
    [
        "prod-7.westus.logic.azure.com:443",
        "default1a.2b.environment.api.powerplatform.com:443/powerautomate/automations/direct",
    ],
)
def test_teams_gets_a_card_of_plain_text(host):
    fields = extra_fields(f"https://{host}/workflows/1a/triggers/manual/paths/invoke", "", LOUD)
    (attachment,) = fields["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    (run,) = attachment["content"]["body"][0]["inlines"]
    assert run == {"type": "TextRun", "text": f"{LOUD[:4000]}…"}
    assert not extra_fields("https://logic.azure.com.example.org/workflows/1a", "", LOUD)


def test_mattermost_gets_our_json_without_mentions(daemon, hook):
    text = "@Channel x.@all <!here> @ann ann@example.org"
    send(daemon, text, f"webhook:{hook.url}/hooks/{'a1' * 13}")
    (post,) = hook.posts
    assert post.body["id"] and post.body["text"].replace("\u200b", "") == text
    assert re.findall(r"@\w+|<!", post.body["text"]) == ["@example"]
