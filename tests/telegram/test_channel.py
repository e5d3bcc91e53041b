"""Delivery with the real python-telegram-bot, over HTTP, to the tests' own Bot API server."""

import os
import re
import socket
import ssl
import time

import pytest
import trustme

from pepectl.client import Refusal
from pepewatchd.catalog.presenter.moments import epoch
from tests.channels.holding import drained, fail_again, failure, held, send, without_lateness
from tests.channels.receivers import proxy
from tests.support.hurry import hurried
from tests.support.polling import eventually
from tests.support.telegram_server import (
    ALICE,
    BOB,
    CHANNEL,
    DRIP,
    FORUM,
    GROUP,
    HANG,
    HANG_UP,
    HELD,
    TOPIC,
    ApiError,
    Page,
    TelegramServer,
    too_many_requests,
)

TO_ALICE, TO_BOB = f"telegram:{ALICE}", f"telegram:{BOB}"


def without_details(messages):
    return [re.sub(r"\n\S+, after .*\n.*: exit 0", "", text) for text in messages]


def texts(telegram, chat=None):
    return [without_lateness(text) for text in telegram.texts(chat)]


def test_a_message_arrives_as_typed(sender, telegram):
    text = "job_7 *ok <3 [a](b) &amp; 100% a+b=c `x` señal\nhttps://example.invalid/once"
    sender.add("job", "--probe", "true", "--message", text, "--deliver", TO_ALICE)
    sender.until("job", delivery="delivered")
    assert texts(telegram, ALICE) == [text]
    assert '"is_disabled": true' in telegram.sent()[0].parameters["link_preview_options"]


def test_groups_channels_and_the_general_topic(sender, telegram):
    places = [GROUP, "@Ops_Status", CHANNEL, f"{FORUM}/1"]
    for place in places:
        assert send(sender, "hello", f"telegram:{place}")["delivery"] == "delivered"
    reached = [(each.chat, each.topic) for each in telegram.sent()]
    assert reached == [(GROUP, None), (CHANNEL, None), (CHANNEL, None), (FORUM, None)]


def test_a_topic_is_reached_after_a_restart(sender, telegram):
    sender.add(
        "flag", "--probe", "test -f flag", "--every", "1", "--deliver", "telegram:-1001234567890/7"
    )
    sender.checked("flag")
    sender.crash_and_restart()
    (sender.work / "flag").touch()

    (message,) = telegram.wait_for(1)
    assert (message.chat, message.topic) == (FORUM, TOPIC)


@pytest.mark.parametrize(
    "address", ["", "alice", "12 34", "0", "1/0", "1/x", "@a", "+4912345", "١٢٣", "1/2/3"]
)
def test_a_malformed_target_is_refused_at_once(sender, address):
    with pytest.raises(Refusal, match="telegram:CHAT"):
        sender.add_probe("w", "true", deliver=[f"telegram:{address}"])


def test_a_target_without_a_token_is_refused_at_once(sender):
    sender.configure("")
    sender.reload()
    refused = sender.ctl("watch", "add", "w", "--probe", "true", "--deliver", TO_ALICE, status=1)
    assert "pepectl telegram setup" in refused.stderr
    assert sender.client.watches() == []


def test_five_thousand_emoji_arrive_whole_and_a_retry_resumes_at_the_failed_part(sender, telegram):
    text = "".join(chr(0x1F600 + number % 70) for number in range(5000))
    telegram.fail(ApiError(500, "Internal Server Error"), after=1)
    held(sender, text, TO_ALICE)
    sender.stop()
    assert len(telegram.sent()) == 1
    telegram.mend()
    sender.start()
    drained(sender)
    assert len(telegram.sent()) == 2 and "".join(texts(telegram)) == text


def test_only_the_part_in_doubt_is_repeated_and_it_still_fits(sender, telegram):
    telegram.fail(HANG_UP, after=1, times=1)
    send(sender, "a" * 4000 + "b" * 4000 + "c" * 4000, TO_ALICE)
    drained(sender)
    assert texts(telegram) == [
        "a" * 4000,
        "b" * 4000,
        "b" * 4000 + "\n(possible repeat)",
        "c" * 4000,
    ]


def test_blank_stretches_and_broken_characters_do_not_hold_up_a_chat(sender, telegram):
    for text in ("top" + " " * 9000 + "end", "\u200b\u2800", "bad \udcff byte"):
        assert send(sender, text, TO_ALICE)["delivery"] == "delivered"
    assert texts(telegram) == [
        "top",
        "end",
        "(nothing but invisible characters)",
        "bad \ufffd byte",
    ]


def test_thirty_fires_wait_out_a_429_and_arrive_once_each_in_order(sender, telegram):
    telegram.flood_limit = (12, 2)
    telegram.fail(too_many_requests(3), times=1)
    for number in range(30):
        sender.add_probe(f"w{number}", f"true {number}", deliver=[TO_ALICE])
        sender.until(f"w{number}", state="done")
    sender.reload()  # Neither this nor a new message cuts the pause short.
    drained(sender)
    assert without_details(texts(telegram)) == [f"✅ w{number}" for number in range(30)]
    refused, second, *rest = telegram.calls("sendMessage")
    assert second.at - refused.at >= 3
    assert len(rest) < 35, "it did not wait"


@pytest.mark.parametrize("fault", [HANG, DRIP, HANG_UP])
def test_a_message_that_got_no_answer_is_sent_again_marked(sender, telegram, fault):
    sender.configure(telegram.config(extra="timeout = 2"))
    sender.reload()
    telegram.fail(fault, times=1)
    send(sender, "first", TO_ALICE)
    send(sender, "second", TO_ALICE)
    drained(sender)
    assert texts(telegram) == ["first", "first\n(possible repeat)", "second"]


def test_a_crash_before_the_answer_gives_a_marked_repeat(sender, telegram):
    telegram.fail(HANG, times=1)
    sender.client.notify("deploy done", [TO_ALICE])
    telegram.wait_for(1)
    sender.crash_and_restart()
    drained(sender)
    assert texts(telegram) == ["deploy done", "deploy done\n(possible repeat)"]


def test_down_then_killed_then_back_gives_exactly_one_unmarked_message(sender, telegram):
    telegram.down()
    key = sender.add_probe("api-up", "true", deliver=[TO_ALICE])["key"]
    watch = sender.until("api-up", lambda watch: watch["held"] and watch["held"][0]["error"])
    assert watch["held"][0]["error"] == "cannot reach Telegram (connection refused)"
    assert watch["delivery"] == "held" and not watch["held"][0]["lasting"]
    written = sender.client.status()["journal_bytes"]
    for _ in range(3):
        fail_again(sender, key)
    assert sender.client.status()["journal_bytes"] == written

    sender.crash_and_restart()
    telegram.up()
    sender.until("api-up", delivery="delivered")
    sender.crash_and_restart()
    send(sender, "next", TO_ALICE)
    assert without_details(texts(telegram)) == ["✅ api-up", "next"]


def test_a_blocked_chat_stays_held_with_its_remedy_and_delays_no_other(sender, telegram):
    telegram.blocked.add(ALICE)
    sender.add_probe("disk", "true", deliver=[TO_ALICE, TO_BOB], message="The disk is full")
    watch = sender.until("disk", lambda w: len(w["held"]) == 1 and w["held"][0]["error"])
    assert texts(telegram, BOB) == ["The disk is full"]
    assert 240 < epoch(watch["held"][0]["retry_at"]) - time.time() <= 300
    assert send(sender, "more", TO_BOB)["delivery"] == "delivered"
    for command in (["watch", "list"], ["watch", "show", "disk"], ["outbox", "list"], ["status"]):
        assert "Unblock the bot in Telegram" in sender.ctl(*command).stdout, command

    refused = sender.ctl("notify", "later", "--deliver", TO_ALICE, status=1)
    assert "blocked by the user" in refused.stderr
    telegram.blocked.clear()
    sender.reload()
    drained(sender)
    assert texts(telegram, ALICE) == ["The disk is full", "later"]
    (complaint,) = [line for line in sender.log.splitlines() if "Cannot deliver" in line]
    assert "The disk is full" in complaint


def test_a_stalled_chat_delays_no_other(sender, telegram):
    sender.configure(telegram.config(extra="timeout = 600"))
    sender.reload()
    telegram.fail(HANG, chat=ALICE)
    sender.client.notify("stuck", [TO_ALICE])
    telegram.wait_for(1, ALICE)
    assert send(sender, "free", TO_BOB)["delivery"] == "delivered"
    assert len(telegram.sent(ALICE)) == 1


LASTING = [
    (400, "Bad Request: message is too long", "outbox retry"),
    (400, "Bad Request: text is too long", "outbox retry"),
    (400, "Bad Request: message text is empty", "outbox retry"),
    (400, "Bad Request: can't parse entities: unsupported start tag", "outbox retry"),
    (400, "Bad Request: chat not found", "Check the chat id"),
    (400, "Bad Request: message thread not found", "topic's number"),
    (400, "Bad Request: message to be replied not found", "outbox retry"),
    (400, "Bad Request: TOPIC_CLOSED", "Reopen the topic"),
    (400, "Bad Request: not enough rights to send text messages to the chat", "Let the bot post"),
    (403, "Forbidden: bot was blocked by the user", "Unblock"),
    (403, "Forbidden: bot was kicked from the group chat", "Add the bot"),
    (403, "Forbidden: bot can't initiate conversation with a user", "press Start"),
    (401, "Unauthorized", "pepectl telegram setup"),
    (404, "Not Found", "pepectl telegram setup"),
]


@pytest.mark.parametrize(("status", "description", "remedy"), LASTING)
def test_a_lasting_error_holds_the_message_and_names_a_remedy(
    sender, telegram, status, description, remedy
):
    telegram.fail(ApiError(status, description))
    entry = held(sender, "hello", TO_ALICE)
    assert entry["lasting"] and remedy in entry["error"]
    telegram.mend()
    sender.reload()
    drained(sender)
    assert texts(telegram) == ["hello"]


PASSING = [
    (ApiError(500, "Internal Server Error"), "HTTP 500", ""),
    (ApiError(429, "Too Many Requests"), "HTTP 429", ""),
    (Page(502, b"<html>Bad Gateway</html>"), "HTTP 502", ""),
    (Page(504, b"<html>Gateway Timeout</html>"), "HTTP 504", "\n(possible repeat)"),
    (Page(200, b'{"ok": false}'), "not the Bot API's", ""),
    (Page(200, b'{"ok": false, "result": true}'), "not the Bot API's", ""),
    (Page(200, b"<html>Log in to this network</html>"), "not the Bot API's", ""),
    (Page(404, b"<html>No such backend</html>"), "api_url", ""),
    (Page(500, b"[]"), "HTTP 500", ""),
]


@pytest.mark.parametrize(("fault", "reason", "note"), PASSING)
def test_a_passing_error_is_retried_without_help(sender, telegram, fault, reason, note):
    telegram.fail(fault)
    entry = held(sender, "hello", TO_ALICE)
    assert not entry["lasting"] and reason in entry["error"]
    telegram.mend()
    drained(sender)
    assert texts(telegram) == [f"hello{note}"]


def test_an_ok_that_the_library_cannot_read_is_still_a_delivery(sender, telegram):
    telegram.fail(Page(200, b'{"ok": true, "result": {"message_id": 1}}'))
    assert send(sender, "once", TO_ALICE)["delivery"] == "delivered"


def test_a_group_that_became_a_supergroup_is_followed(pepe, telegram):
    pepe.configure(telegram.config())
    sender = pepe.start()  # It goes on following the group.
    telegram.migrated[GROUP] = FORUM
    for text in ("one", "two"):
        assert send(sender, text, f"telegram:{GROUP}")["delivery"] == "delivered"
    assert texts(telegram, FORUM) == ["one", "two"]
    eventually(lambda: sender.log.count(f"is now telegram:{FORUM}") == 1)


def test_a_new_token_takes_effect_at_the_reload(sender, telegram):
    telegram.token = "7000000001:another-made-up-token"
    assert "rejects the bot's token" in held(sender, "hello", TO_ALICE)["error"]
    sender.configure(telegram.config())
    sender.reload()
    drained(sender)
    assert texts(telegram) == ["hello"]


def test_a_malformed_proxy_is_named_and_not_quoted(sender, telegram):
    sender.configure(telegram.config(extra='proxy = "http://me:hunter22@127.0.0.1:port"'))
    sender.reload()
    entry = held(sender, "hello", TO_ALICE)
    assert entry["lasting"] and "proxy under [telegram]" in entry["error"]
    assert "hunter22" not in entry["error"] + sender.log


def test_a_proxy_in_the_environment_is_not_used_for_loopback(pepe, telegram):
    pepe.configure(telegram.config())
    with proxy(telegram.port) as middle:
        pepe.start(env={"all_proxy": f"socks5://127.0.0.1:{middle.port}"})
        assert send(pepe, "direct", TO_ALICE)["delivery"] == "delivered"
        assert middle.tunnels == 0


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_tls_through_a_proxy_also_after_an_outage_behind_it(pepe, scheme):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(trusted := os.fspath(pepe.root / "ca.pem"))
    with TelegramServer(tls=tls) as telegram, proxy(telegram.port) as middle:
        pepe.configure(telegram.config(extra=f'proxy = "{scheme}://127.0.0.1:{middle.port}"'))
        pepe.start()
        assert "TLS: " in held(pepe, "hello", TO_ALICE)["error"]
        pepe.stop()
        telegram.down()
        pepe.start(env={"SSL_CERT_FILE": trusted})
        fail_again(pepe, pepe.client.outbox()[0]["id"])
        tunnels = middle.tunnels
        telegram.up()
        drained(pepe)
        assert texts(telegram) == ["hello"] and middle.tunnels == tunnels + 1


def test_a_self_hosted_server_may_hold_a_message_through_flood_control(pepe, telegram):
    pepe.configure(telegram.config())
    pepe.start(env=hurried(7))  # So the 3 s of the hold are more than the usual 15.
    telegram.fail(HELD, times=1)
    pepe.client.notify("once", [TO_ALICE])
    drained(pepe)
    assert texts(telegram) == ["once"]


def test_a_silent_proxy_before_such_a_server_gets_only_the_usual_time(pepe, telegram):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        pepe.configure(telegram.config(extra=f'proxy = "socks5://127.0.0.1:{port}"'))
        pepe.start(env=hurried(7))
        assert "cannot reach Telegram" in failure(pepe, "hello", TO_ALICE)


def test_a_message_that_is_refused_for_its_text_holds_up_no_other(sender, telegram):
    telegram.fail(ApiError(400, "Bad Request: text must be encoded in UTF-8"), times=1)
    held(sender, "odd", TO_ALICE)
    assert send(sender, "plain", TO_ALICE)["delivery"] == "delivered"
    assert [each["text"] for each in sender.client.outbox()] == ["odd"]


def test_an_answer_that_is_too_long_names_the_limit(sender, telegram):
    telegram.fail(Page(200, b" " * 17 * 2**20))
    assert "after 16 MiB" in held(sender, "hello", TO_ALICE)["error"]
