"""An outside client, such as the MCP server, states a watch flatly and asks for a person's yes."""

import pytest

from pepectl.client import Refusal
from pepectl.mcp.tools import TOOLS
from pepewatchd.catalog.arguments import watch_request
from tests.agent.talking import answer


def ask(pepe, arguments, **more):
    return pepe.client.call("approvals.ask", **watch_request(arguments), cwd=str(pepe.work), **more)


def outcome(pepe, request, timeout=30):
    return pepe.client.call("approvals.wait", id=request["id"], timeout=timeout)


def test_the_schema_has_the_long_options_but_none_that_a_model_may_not_choose():
    properties = TOOLS["watch_add"].input_schema["properties"]
    assert properties.keys() >= {"probe", "negate", "every", "for", "unit_state", "until", "unless"}
    assert not properties.keys() & {"deliver", "then", "shell", "env", "job"}
    assert "@FILE" not in str(properties)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"probe": "true", "then": "true"}, "no argument 'then'"),
        ({"file": "a", "and": [{"file": "b", "deliver": "log"}]}, "no argument 'deliver'"),
        ({"url": "localhost", "data": "@secrets"}, "no @FILE"),
        ({"file": "a", "pid": 1}, "one trigger"),
        ({"file": "a", "method": "PUT"}, "takes no method"),
        ({"contains": "x", "or": [{"log": "a"}, {"log": "b"}]}, "beside the trigger"),
        ({"file": "a", "and": [{"file": "b"}], "or": [{"file": "c"}]}, "does not mix"),
        ({"contains": "x"}, "needs a trigger"),
    ],
)
def test_arguments_that_would_be_lost_or_are_not_a_models_are_refused(arguments, words):
    with pytest.raises(Refusal, match=words):
        watch_request(arguments)


def test_a_summary_has_every_part_and_all_that_a_request_sends(daemon):
    page = {"url": "localhost:1", "header": ["A: b", "Key: hunter2"], "data": "x=1\ny=2"}
    arguments = {"probe": "cat a", "matches": "^ok", "or": [page], "unless": [{"probe": "false"}]}
    lines = ask(daemon, arguments)["summary"].split("\n")
    assert lines[1:3] == ["Runs 1: cat a", "Runs 2: false"]
    assert lines[4].startswith("Until: the output of command 1 matches '^ok', or http://localhost")
    assert lines[4].endswith(", unless command 2 exits 0")
    assert lines[5].startswith("Sends: POST http://localhost:1")
    assert lines[6:9] == ["Header: A: b", "Header: Key: hunter2", "Body: x=1⟨newline⟩y=2"]


def test_a_line_written_before_the_yes_counts_and_the_outcome_survives_a_restart(daemon):
    log = daemon.work / "app.log"
    log.write_text("UP long ago\n")
    request = ask(daemon, {"log": "app.log", "contains": "UP"})
    log.write_text("UP long ago\nUP now\n")
    assert ask(daemon, {"log": "app.log", "contains": "UP"}) == request
    assert outcome(daemon, request, 0)["outcome"] == "open"
    daemon.crash_and_restart()
    created = answer(daemon, request)["watch"]
    assert daemon.until(created["id"], state="done")["last_check"]["output"].strip() == "UP now"
    daemon.crash_and_restart()
    result = outcome(daemon, request)
    assert (result["outcome"], result["watch"]["key"]) == ("created", created["key"])


def test_a_check_runs_once_after_the_yes_and_never_after_a_no(daemon):
    probe = {"probe": "echo ran | tee -a marker"}
    denied = ask(daemon, probe, check=True)
    assert denied["summary"].startswith("Check once: ")
    assert f"{denied['id']} a check, from " in daemon.ctl("approvals", "list").stdout
    answer(daemon, denied, allow=False)
    assert outcome(daemon, denied)["outcome"] == "denied"
    request = ask(daemon, probe, check=True)
    assert not (daemon.work / "marker").exists()
    answer(daemon, request)
    result = outcome(daemon, request)
    assert (result["check"]["met"], result["check"]["output"].strip()) == (True, "ran")
    daemon.crash_and_restart()
    assert outcome(daemon, request) == result
    assert (daemon.work / "marker").read_text() == "ran\n"
    assert daemon.client.watches() == []


def test_a_check_that_a_restart_cut_short_has_no_result(pepe):
    waiting = "while [ ! -e stop ]; do sleep 0.1; done"
    request = ask(pepe.start(), {"probe": waiting}, check=True)
    answer(pepe, request)
    assert outcome(pepe, request, 0)["outcome"] == "checking"
    pepe.crash_and_restart()
    (pepe.work / "stop").touch()
    result = outcome(pepe, request)
    assert (result["outcome"], result["check"]) == ("failed", None)
