"""`--compose`"""

import pytest

from tests.support.model_server import API_KEY, fail, say, verdict
from tests.support.polling import eventually


def add(pepe, command="echo 4217 rows", **options):
    usual = {"compose": "Say how many rows.", "message": "Fallback.", "deliver": ["terminal"]}
    return pepe.add_probe("export", command, **usual | options)


def received(pepe):
    with pepe.connect() as client:
        return next(client.notifications())["text"]


def test_a_probe_costs_no_call_until_it_fires_and_then_one(agent, model):
    model.script(say("<think>Hm.</think>4,217 rows went out."))
    add(agent, "cat rows", interval=1)
    agent.until("export", lambda watch: watch["checks"] >= 2)
    assert model.requests == []
    (agent.work / "new").write_text(f"FIRST{'x' * 9000}EARLY{'y' * 15_000} {API_KEY} 4217 rows")
    (agent.work / "new").rename(agent.work / "rows")
    assert received(agent) == "4,217 rows went out."
    (request,) = model.requests
    shown = request["messages"][-1]["content"]
    assert all(words in shown for words in ("EARLY", "4217 rows", "Say how many rows."))
    assert not any(words in shown for words in ("FIRST", API_KEY))
    assert "tools" not in request

    agent.crash_and_restart()
    assert received(agent) == "4,217 rows went out."
    watch = agent.client.show("export")
    assert (len(model.requests), watch["model_calls"], watch["tokens"]) == (1, 1, 42)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (fail(500), "answered 500"),
        (say("<think>Rows.</think> "), "empty"),
        (say("It did not", finish_reason="length"), "cut short"),
    ],
)
def test_when_the_model_fails_the_fallback_goes_out(agent, model, step, reason):
    model.script(step)
    add(agent)
    assert received(agent) == "Fallback."
    assert len(model.requests) == 1
    eventually(lambda: reason in agent.log, "the reason in the log")


def test_when_the_model_is_too_slow_the_fallback_goes_out(agent, model):
    agent.configure(f"{model.config}[agent]\ncompose_timeout = 1\n")
    agent.reload()
    model.hold(say("Too late."))
    add(agent)
    assert received(agent) == "Fallback."


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_the_fire_is_durable_before_the_call_which_is_never_repeated(agent, model, ending):
    model.hold(say("Too late."))
    add(agent)
    model.asked(1)
    assert [each["composing"] for each in agent.client.outbox()] == [True]
    getattr(agent, ending)()
    agent.start()
    assert received(agent) == "Fallback."
    watch = agent.client.show("export")
    assert (watch["checks"], watch["model_calls"], len(model.requests)) == (1, 1, 1)


@pytest.mark.parametrize(("step", "text"), [(say("No rows."), "No rows."), (fail(500), "FATAL")])
def test_a_failure_is_composed_under_its_own_headline(agent, model, step, text):
    model.script(step)
    add(agent, "echo FATAL", fail_matches="FATAL")
    assert received(agent) == f"❌ export\n{text}"
    assert "FAILURE" in model.asked(1)["messages"][-1]["content"]


def test_a_judged_watch_gives_the_composer_its_evidence_and_reason(agent, model):
    model.script(verdict(True, "All are up."), say("Deployed."))
    added = agent.ctl(
        "watch", "add", "deploy", "--ask", "Done?", "--evidence", "echo 5 of 5",
        "--compose", "Sum it up.", "--wait",
    )  # fmt: skip
    assert added.stdout.startswith("Deployed.")
    assert "5 of 5\nAll are up." in model.asked(2)["messages"][-1]["content"]
    assert agent.client.show("deploy")["model_calls"] == 2


def test_a_composed_text_is_bounded_and_inert(agent, model):
    model.script(say(f"\x1b[2J {{output}} \ud800 {API_KEY} " + "x" * 100_000))
    add(agent)
    printed = agent.ctl("attach", "--count", "1").stdout
    assert printed.startswith("\\x1b[2J {output} \ufffd *** xxx")
    assert len(agent.client.show("export")["text"].encode()) <= 64 * 1024


def test_evidence_runs_once_at_the_fire_in_the_watchs_environment(agent, model):
    model.script(say("It is up."))
    evidence = "echo $WORD | tee -a ran"
    options = ("--compose", "Say it.", "--evidence", evidence, "--env", "WORD=version-7")
    watch = agent.add("export", "--file", "f", *options, "--deliver", "terminal")
    agent.checked("export")
    assert watch["evidence"] == evidence and not (agent.work / "ran").exists()
    (agent.work / "f").touch()
    assert received(agent) == "It is up."
    assert "version-7" in model.requests[0]["messages"][-1]["content"]
    assert (agent.work / "ran").read_text() == "version-7\n"


def test_each_fire_of_an_alert_that_repeats_is_composed_and_keeps_its_sign(agent, model):
    model.script(say("First."), say("Second."))
    (agent.work / "rows").write_text("1")
    then = 'echo "$PEPEWATCH_MESSAGE" >> said'
    add(agent, "cat rows", changed=True, alert=True, repeat=True, interval=1, then=then)
    agent.checked("export")
    for rows, text in (("22", "🚨 First."), ("333", "🚨 Second.")):
        (agent.work / "new").write_text(rows)
        (agent.work / "new").rename(agent.work / "rows")
        agent.until("export", text=text)
        assert rows in model.requests[-1]["messages"][-1]["content"]
    eventually(lambda: (agent.work / "said").read_text() == "🚨 First.\n🚨 Second.\n")
