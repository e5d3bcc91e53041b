"""The Telegram bot: who may use it, and what its buttons do."""

import time
from itertools import count

import pytest

from tests.support.polling import eventually
from tests.support.telegram_server import (
    ALICE,
    BOB,
    FORUM,
    GROUP,
    STRANGER,
    TOPIC,
    ApiError,
    Page,
    too_many_requests,
)

CONFLICT = ApiError(
    409,
    "Conflict: terminated by other getUpdates request; "
    "make sure that only one bot instance is running",
)


def listing(telegram, **who):
    before = len(telegram.sent(ALICE))
    telegram.say("/watches", **who)
    return telegram.wait_for(before + 1, ALICE)[-1]


def press(telegram, message, label):
    """Return the answer, once the list has been drawn again."""
    edits = message.edits
    answer = telegram.answer_to(telegram.press(message, label))
    eventually(lambda: message.edits > edits, "the list to be drawn again")
    return answer


def after_all_that(telegram):
    """Return what the bot sent before it answered one more command."""
    telegram.say("/id")
    telegram.wait_for_text(f"--deliver telegram:{ALICE}")
    telegram.wait_until_read()
    return [text for text in telegram.texts() if text != f"--deliver telegram:{ALICE}"]


def test_buttons_pause_resume_and_cancel(bot, telegram):
    watch = bot.add_probe("año #2/c++ 🚨", "false")
    message = listing(telegram)
    assert "año #2/c++ 🚨" in message.text and "1 active watch" in message.text

    assert press(telegram, message, "Pause") == "Paused año-2-c."
    assert bot.client.show(watch)["state"] == "paused" and "Paused" in message.text
    press(telegram, message, "Resume")
    assert bot.client.show(watch)["state"] == "pending"
    press(telegram, message, "Cancel")
    assert message.text.startswith("Cancel this watch?") and "año #2/c++ 🚨" in message.text
    press(telegram, message, "Keep it")
    assert bot.client.show(watch)["state"] == "pending"
    press(telegram, message, "Cancel")
    press(telegram, message, "Yes, cancel it")
    assert "no active watches, 1 finished" in message.text
    bot.crash_and_restart()
    assert bot.client.show(watch)["state"] == "cancelled"


def test_an_old_button_does_not_hit_a_new_watch_with_the_same_id(bot, telegram):
    bot.add_probe("api", "false")
    message = listing(telegram)
    bot.client.cancel("api")
    bot.add_probe("api", "false")
    assert "was cancelled" in press(telegram, message, "Pause")
    assert bot.client.show("api")["state"] == "pending"

    press(telegram, message, "Cancel")
    bot.client.cancel("api")
    bot.add_probe("api", "false")
    press(telegram, message, "Yes, cancel it")
    for data in ("watch:end:nosuchkey:0", "watch:details::0", "watch:cancel", "else"):
        assert telegram.answer_to(telegram.press(message, data=data))
    assert bot.client.show("api")["state"] == "pending"


def test_an_earlier_releases_cancel_button_asks_even_if_its_message_cannot_change(bot, telegram):
    key = bot.add_probe("api", "false")["key"]
    message = listing(telegram)
    telegram.fail(ApiError(400, "Bad Request: message can't be edited"), method="editMessageText")
    telegram.press(message, data=f"watch:cancel:{key}:0")
    telegram.wait_for_text("Cancel this watch?")
    assert bot.client.show("api")["state"] == "pending"


def test_details_show_the_last_result_and_no_credential(bot, telegram):
    bot.add_probe("db", "echo no route to https://user:hunter22@db.invalid/; false", until="+2h")
    bot.checked("db")
    message = listing(telegram)
    press(telegram, message, "Details")
    assert "Result: not met (exit 1" in message.text
    assert "\n│ no route to https://***@db.invalid/" in message.text
    assert "Deadline: " in message.text and "hunter22" not in message.text
    press(telegram, message, "Back")
    assert "1 active watch" in message.text


def test_a_long_list_comes_in_pages_that_telegram_accepts(bot, telegram):
    for number in range(17):
        bot.add_probe(f"w{number} " + "é" * 190, f"missing-{'x' * 300}{number}")
    bot.checked("w16 " + "é" * 190)
    message = listing(telegram)
    pages = [message.text]
    for _ in range(2):
        press(telegram, message, "Next")
        pages.append(message.text)
    assert [page.count("👀") for page in pages] == [8, 8, 1]
    assert "\nerror: " in pages[2] and "page 3 of 3" in pages[2]
    press(telegram, message, "Cancel 17")
    press(telegram, message, "Yes")
    assert "page 2 of 2" in message.text


def test_the_list_says_why_a_message_is_held_and_shows_no_credential(bot, telegram):
    telegram.blocked.add(BOB)
    bot.add_probe("db", "true https://user:hunter22@db.invalid/", deliver=[f"telegram:{BOB}"])
    bot.until("db", lambda watch: watch["held"] and watch["held"][0]["error"])
    text = listing(telegram).text
    assert "blocked by the user" in text and "hunter22" not in text


def test_a_stranger_sees_and_changes_nothing(pepe, telegram):
    pepe.configure(telegram.config(allowed_users=[ALICE]))
    bot = pepe.start()  # One that has never named this stranger.
    bot.add_probe("secret-plan", "false")
    message = listing(telegram)
    for text in ("/watches", "/start", "/help", "/id", "hello", "@pepe_test_bot cancel it"):
        telegram.say(text, user=STRANGER)
        telegram.say(text, user=STRANGER, chat=GROUP)
    telegram.say("/watches", chat=GROUP, sender_chat={"id": GROUP, "type": "group"})
    for label in ("Details", "Cancel", "Pause", "Refresh"):
        answer = telegram.answer_to(telegram.press(message, label, user=STRANGER))
        assert answer == "You are not allowed."
    assert after_all_that(telegram) == [message.text]
    assert (message.edits, bot.client.show("secret-plan")["state"]) == (0, "pending")
    eventually(lambda: bot.log.count(f"Ignoring Telegram user {STRANGER}") == 1)


def test_a_group_never_gets_the_list(bot, telegram):
    bot.add_probe("secret-plan", "false")
    assert "secret-plan" in listing(telegram, chat=FORUM, topic=TOPIC).text
    (note,) = telegram.wait_for(1, FORUM)
    assert (note.text, note.topic) == ("I sent you the list in private.", TOPIC)

    telegram.blocked.add(ALICE)
    telegram.say("/watches@Pepe_Test_Bot", chat=GROUP)
    assert "Open @pepe_test_bot" in telegram.wait_for(1, GROUP)[0].text


def test_what_is_not_said_to_the_bot_is_left_alone(bot, telegram):
    telegram.say("/watches@other_bot", chat=GROUP)
    telegram.say("/deploy", chat=GROUP)
    telegram.say("lunch? ask @pepe_test_bot_2 or me@pepe_test_bot", chat=GROUP)
    telegram.say("/watches", edited=True)
    telegram.say(None, chat=GROUP)
    assert after_all_that(telegram) == []


def test_id_and_help_give_the_target_of_a_topic(bot, telegram):
    telegram.say("/id", chat=FORUM, topic=TOPIC)
    assert telegram.wait_for(1)[0].text == f"--deliver telegram:{FORUM}/{TOPIC}"
    telegram.say("@pepe_test_bot", chat=FORUM, message_thread_id=55)
    assert telegram.wait_for_text("/watches").text.endswith(f"--deliver telegram:{FORUM}")


def test_the_allow_list_follows_a_reload_and_without_one_nothing_is_polled(sender, telegram):
    telegram.say("/id")
    assert sender.client.notify("sent", [f"telegram:{BOB}"], 30)["delivery"] == "delivered"
    assert {each.method for each in telegram.requests} == {"sendMessage"}

    sender.configure(telegram.config(allowed_users=[ALICE, BOB]))
    sender.reload()
    telegram.wait_for(1, ALICE)
    sender.configure(telegram.config(allowed_users=[ALICE]))
    sender.reload()
    telegram.say("/watches", user=BOB)
    eventually(lambda: f"Ignoring Telegram user {BOB}" in sender.log)
    assert telegram.texts(BOB) == ["sent"]

    sender.configure(telegram.config())
    sender.reload()
    assert sender.client.call("telegram.status")["polling"] is False


def test_a_press_that_comes_again_after_a_crash_does_not_undo_a_later_word(bot, telegram):
    bot.add_probe("api", "false")
    message = listing(telegram)
    telegram.wait_until_read()
    telegram.fail(ApiError(502, "Bad Gateway"), method="getUpdates")
    press(telegram, message, "Pause")
    assert telegram.updates, "the press should not have been acknowledged"
    bot.client.resume("api")
    bot.kill()
    telegram.mend()
    bot.start()
    telegram.wait_until_read()
    assert bot.client.show("api")["state"] == "pending"


def test_an_update_that_the_library_cannot_read_holds_up_no_other(lent, telegram):
    telegram.say(None, user=STRANGER, dice={"a_field_of_a_newer_api": 1})
    telegram.say("/id")
    lent.configure(telegram.config(allowed_users=[ALICE]))
    lent.reload()
    telegram.wait_for_text(f"--deliver telegram:{ALICE}")
    telegram.wait_until_read()
    eventually(lambda: lent.log.count("Skipping a Telegram update") == 1)
    assert "newer_api" not in lent.log


def test_update_ids_may_start_anew(bot, telegram):
    listing(telegram)
    telegram.wait_until_read()
    bot.kill()
    telegram.update_ids = count(17)
    bot.start()
    assert "no active watches" in listing(telegram).text


@pytest.mark.parametrize("other", ["poller", "webhook"])
def test_a_conflict_is_told_once_and_sending_goes_on(pepe, telegram, other):
    if other == "poller":
        telegram.fail(CONFLICT, method="getUpdates")
    telegram.webhook = other == "webhook"
    pepe.configure(telegram.config(allowed_users=[ALICE]))
    pepe.start("--debug")

    def polled(times):
        return pepe.client.call("telegram.status")["error"] and (
            len(telegram.calls("getUpdates")) == times
        )

    eventually(lambda: polled(1))
    assert pepe.client.notify("still", [f"telegram:{ALICE}"], 30)["delivery"] == "delivered"
    time.sleep(1.5)
    assert polled(1)
    pepe.reload()
    eventually(lambda: polled(2))
    pepe.stop()
    assert pepe.log.count("Give Pepewatch its own bot") == 1
    assert telegram.token not in pepe.log and not telegram.calls("deleteWebhook")


def test_a_server_that_answers_polls_at_once_is_not_hammered(lent, telegram):
    telegram.fail(Page(200, b'{"ok": true, "result": []}'), method="getUpdates")
    lent.configure(telegram.config(allowed_users=[ALICE]))
    lent.reload()
    eventually(lambda: len(telegram.calls("getUpdates")) >= 3)
    first, _, third, *_ = telegram.calls("getUpdates")
    assert third.at - first.at > 0.9


def test_the_bot_starts_offline_and_outlives_a_rejected_token(lent, telegram):
    telegram.down()
    lent.configure(telegram.config(allowed_users=[ALICE]))
    lent.reload()
    lent.add_probe("works", "true")
    lent.until("works", delivery="delivered")
    telegram.up()
    listing(telegram)

    telegram.token = "7000000001:a-new-one"
    telegram.say("/id", user=STRANGER)
    eventually(lambda: "rejects the bot's token" in lent.log)
    lent.configure(telegram.config(allowed_users=[ALICE]))
    lent.reload()
    listing(telegram)


def test_answers_wait_out_a_rate_limit_and_stale_buttons_still_act(bot, telegram):
    bot.add_probe("api", "false")
    telegram.fail(too_many_requests(1), times=1)
    message = listing(telegram)
    too_old = "Bad Request: query is too old and response timeout expired or query ID is invalid"
    telegram.fail(ApiError(400, too_old), method="answerCallbackQuery", times=1)
    telegram.press(message, "Pause")
    eventually(lambda: message.edits)
    telegram.answer_to(telegram.press(message, "Refresh"))  # "message is not modified"
    eventually(lambda: len(telegram.calls("editMessageText")) == 2)
    assert bot.client.show("api")["state"] == "paused"
    assert "could not answer" not in bot.log
