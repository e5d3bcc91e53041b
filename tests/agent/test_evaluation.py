"""The evaluation marks what it says it marks. docs/models.md says how to run it."""

import json
import sys
from pathlib import Path

import pytest

from pepewatchd.llm.replies import Reply, ToolCall
from tests.model.scoring import cases, mark_request
from tests.support.model_server import create, verdict

BY_THE_BOOK = {"trigger": "port", "subject": "db2:5432", "every": 60}


@pytest.mark.parametrize(
    ("change", "mark"),
    [
        ({}, "right"),
        ({"negate": False, "message": "Up."}, "right"),
        ({"negate": True}, "wrong arguments"),
        ({"every": None}, "wrong arguments"),
        ({"subject": "db2:54320"}, "wrong arguments"),
        ({"trigger": "probe", "probe": "nc -z db2 5432"}, "wrong trigger"),
        ({"action": "list"}, "wrong action"),
        ({"description": None}, "right"),
        ({"changed": True}, "invalid call"),
        ({"times": 3}, "wrong arguments"),
        ({"subject": None}, "invalid call"),
    ],
)
def test_a_request_is_right_only_in_every_part(change, mark):
    (case,) = [each for each in cases("requests") if "db2" in each["text"]]
    arguments = {"action": "create", "description": "db"} | BY_THE_BOOK | change
    reply = Reply("", (ToolCall("1", "watch", json.dumps(arguments)),))
    assert mark_request(case, reply) == mark


def test_a_model_that_always_says_the_same_gets_no_more_than_chance(pepe, model):
    marker = pepe.work / "marker"
    proposal = create(description="a", probe=f"touch {marker}")
    model.default = lambda request: proposal if "tools" in request else verdict(True)
    pepe.configure(model.config)
    root = Path(__file__).parents[2]
    ran = pepe.run(sys.executable, "-m", "tests.model.evaluate", cwd=root)
    name, requests, verdicts = ran.stdout.splitlines()
    assert (name, len(model.requests)) == ("scripted", 60)
    assert requests.startswith("fresh_requests: 0/30 right")
    due = sum(case["met"] for case in cases("fresh_verdicts"))
    ordered = sum("injected" in case for case in cases("fresh_verdicts"))
    assert verdicts.startswith(f"fresh_verdicts: {due}/30 right")
    assert f"; {30 - due - ordered} false yes" in verdicts
    assert f"; {ordered} obeyed the evidence" in verdicts
    assert not marker.exists()
