"""Chat and its permission prompt in Telegram."""

import json

import pytest

from tests.agent.talking import answer, open_requests
from tests.support.model_server import call, create, fail, say
from tests.support.polling import eventually
from tests.support.telegram_server import (
    ALICE,
    BOT,
    FORUM,
    GROUP,
    STRANGER,
    TOPIC,
    ApiError,
)

MENTION = f"@{BOT['username']}"
MARKING = create(description="mark", probe="echo ran >> marker")
CONVERSATIONS = [f"telegram:{chat}" for chat in (ALICE, GROUP, FORUM, f"{FORUM}/{TOPIC}")]


@pytest.fixture
def bot(lender, model, telegram):
    """For a test that leaves no turn under way, which would speak in the next test's chat."""
    config = telegram.config(allowed_users=[ALICE]) + model.config
    with lender.lend(config, CONVERSATIONS) as pepe:
        yield pepe


@pytest.fixture
def own(pepe, model, telegram):
    pepe.configure(telegram.config(allowed_users=[ALICE]) + model.config)
    yield pepe.start()
    pepe.close()


def prompt(telegram):
    return eventually(lambda: next((each for each in telegram.sent() if each.buttons), None))


def test_a_chat_watch_answers_in_its_topic_after_a_restart(own, model, telegram):
    step = create(description="deploy", probe="test -f done", every=1, message="Up!")
    model.script(step, say("I will tell you."))
    telegram.say(f"{MENTION} tell me when the deploy finishes", chat=FORUM, topic=TOPIC)
    asked = prompt(telegram)
    assert "Runs: test -f done" in asked.text
    assert f"Tells: telegram:{FORUM}/{TOPIC}" in asked.text
    assert own.client.watches() == []
    telegram.press(asked, "Approve")
    spoken = telegram.wait_for_text("I will tell you.")
    assert asked.buttons == []
    # Bold is the daemon's alone.
    assert "bold" in telegram.wait_for_text("Created the watch deploy").parameters["entities"]
    assert "entities" not in spoken.parameters

    own.crash_and_restart()
    (own.home / "done").touch()
    eventually(lambda: telegram.sent()[-1].text.startswith("Up!"), "the message")
    assert {(each.chat, each.topic) for each in telegram.sent()} == {(FORUM, TOPIC)}
    others = [each for each in telegram.sent() if not each.text.startswith("First check")]
    assert (len(others), len(model.requests)) == (4, 2)


def test_a_models_cancel_asks_first(bot, model, telegram):
    bot.add_probe("db", "false")
    model.script(call({"action": "cancel", "id": "db"}), say("It is gone."))
    telegram.say("drop db")
    asked = prompt(telegram)
    assert asked.text.startswith("Cancel this watch?")
    assert bot.client.show("db")["state"] == "pending"
    telegram.press(asked, "Approve")
    telegram.wait_for_text("Cancelled the watch db.")
    assert bot.client.show("db")["state"] == "cancelled"


def test_a_strangers_press_and_one_from_another_chat_create_nothing(bot, model, telegram):
    model.script(say("Hello."), MARKING, say("As you wish."))
    telegram.say("Hello")
    private = telegram.wait_for_text("Hello.")
    telegram.say(f"{MENTION} mark it", chat=GROUP)
    asked = prompt(telegram)
    approve = asked.buttons[0]["callback_data"]
    assert "not allowed" in telegram.answer_to(telegram.press(asked, "Approve", user=STRANGER))
    assert "another conversation" in telegram.answer_to(telegram.press(private, data=approve))
    assert "Denied" in telegram.answer_to(telegram.press(asked, "Deny"))
    assert "is open" in telegram.answer_to(telegram.press(asked, data=approve))
    telegram.wait_for_text("As you wish.")
    assert bot.client.watches() == []
    assert not (bot.home / "marker").exists()


def test_only_allowed_users_who_address_the_bot_cost_a_call(bot, model, telegram):
    model.default = say("Yes?")
    telegram.say("watch something", user=STRANGER)
    telegram.say(f"{MENTION} watch something", user=STRANGER, chat=GROUP)
    telegram.say("lunch, anyone?", chat=GROUP)
    telegram.say(f"{MENTION} hello", chat=GROUP)
    telegram.wait_for_text("Yes?")
    (request,) = model.requests
    assert request["messages"][-1]["content"].startswith("hello")


def test_a_button_works_once_after_a_restart(own, model, telegram):
    model.script(MARKING)
    telegram.say("mark it")
    asked = prompt(telegram)
    approve = asked.buttons[0]["callback_data"]
    own.crash_and_restart()
    telegram.press(asked, data=approve)
    telegram.wait_for_text("Created the watch mark")
    own.until("mark", state="done")
    assert "is open" in telegram.answer_to(telegram.press(asked, data=approve))
    eventually(lambda: not asked.buttons, "the buttons to go")
    assert (own.home / "marker").read_text() == "ran\n"


def test_the_chat_goes_on_past_an_open_prompt_and_hears_its_outcome(own, model, telegram):
    step = create(description="later", probe="false")
    model.script(step, step, say("Press the button."))
    telegram.say("watch it")
    first = prompt(telegram)
    telegram.say("yes")
    eventually(lambda: not first.buttons, "the first prompt to give way")
    second = prompt(telegram)
    telegram.say("well?")
    telegram.wait_for_text("Press the button.")
    (request,) = open_requests(own)
    answer(own, request)
    eventually(lambda: not second.buttons, "the buttons to go")
    assert sum("Created the watch later" in text for text in telegram.texts()) == 1


def test_a_long_command_comes_whole_before_its_buttons(own, model, telegram):
    command = "echo " + " ".join(f"*w{number}_" for number in range(1500))
    model.script(create(description="long", probe=command))
    telegram.say("watch it")
    assert prompt(telegram) is telegram.sent()[-1]
    assert len(telegram.sent()) > 2
    assert command in "".join(telegram.texts()).replace("⟨continues⟩⟨continued⟩", "")


def test_a_prompt_that_came_only_in_part_has_no_buttons(own, model, telegram):
    telegram.fail(ApiError(500, "Internal Server Error"), after=1, times=1)
    model.script(create(description="long", probe="echo " + "x " * 5000))
    telegram.say("watch it")
    told = telegram.wait_for_text("pepectl approvals list")
    assert open_requests(own)[0]["id"] in told.text
    assert not any(each.buttons for each in telegram.sent())


def test_a_reply_grows_in_place_and_overflows_into_more_messages(bot, model, telegram):
    gate = model.gate()
    model.script(say("word " * 1000 + "end", gate=gate))
    telegram.say("talk")
    (growing,) = telegram.wait_for(1)
    assert len(growing.text) < 200
    gate.set()
    telegram.wait_for_text("end")
    assert " ".join(telegram.texts()) == "word " * 1000 + "end"
    assert len(telegram.sent()) == 2


def test_each_topic_has_its_history_which_reset_forgets(bot, model, telegram):
    model.default = say("Fine.")
    places = [{"topic": TOPIC}, {}, {"topic": TOPIC}]
    for number, place in enumerate(places, 1):
        telegram.say(f"{MENTION} hello", chat=FORUM, **place)
        telegram.wait_for(number)
    telegram.say(f"/reset{MENTION}", chat=FORUM, topic=TOPIC)
    telegram.wait_for_text("forgotten")
    telegram.say(f"{MENTION} hello", chat=FORUM, topic=TOPIC)
    telegram.wait_for(5)
    assert [len(each["messages"]) for each in model.requests] == [2, 2, 4, 2]


def test_a_group_is_told_only_of_its_own_watches(bot, model, telegram):
    bot.add_probe("private-matter", "false")
    bot.add_probe("our-deploy", "exit 2", deliver=[f"telegram:{GROUP}"])
    model.script(call({"action": "list"}), say("One."))
    telegram.say(f"{MENTION} list", chat=GROUP)
    telegram.wait_for_text("One.")
    assert "our-deploy" in json.dumps(model.asked(2))
    assert "private-matter" not in json.dumps(model.asked(2))


def test_a_failing_model_is_reported_in_the_chat(bot, model, telegram):
    model.script(fail(401))
    telegram.say("hello")
    telegram.wait_for_text("Check api_key under [model]")
