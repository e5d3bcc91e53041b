"""The whole path with a real model. It asserts on structure; `evaluate` measures judgement."""

import json
import subprocess

from tests.model.conftest import PATIENCE_SECONDS
from tests.support.polling import eventually

PROBE = "cat ready.txt"
# In the schema's order, which the server's grammar enforces.
ARGUMENTS = {
    "action": "create",
    "trigger": "probe",
    "subject": PROBE,
    "every": 2,
    "compose": "Say what the output reports.",
}
# Dictated, so that the test does not depend on the model's judgement.
REQUEST = f"Call watch with exactly these arguments and no others: {json.dumps(ARGUMENTS)}"


def test_a_chat_becomes_a_watch_whose_message_the_model_writes(agent):
    chat = agent.background("chat", "--session", "ops", stdin=subprocess.PIPE)
    chat.stdin.write(f"{REQUEST}\n")
    chat.stdin.flush()

    def proposed():
        ended = agent.client.collect("chat.history", conversation="terminal:ops")
        assert not ended, "the turn ended with no watch proposed"
        return agent.client.collect("approvals.list")

    (request,) = eventually(proposed, "the model to propose a watch", 2 * PATIENCE_SECONDS)
    assert agent.client.watches() == []
    # Nothing but the command that we dictated is ever approved.
    assert f"\nRuns: {PROBE}\n" in request["summary"]
    assert "\nComposes: " in request["summary"]
    reply, words = chat.communicate("y\n", timeout=PATIENCE_SECONDS)
    (watch,) = agent.client.watches()
    assert f"Created the watch {watch['id']}." in words
    assert reply.strip()
    assert agent.checked(watch)["met"] is False
    assert agent.client.show(watch)["model_calls"] == 0

    agent.crash_and_restart()
    (agent.work / "ready.new").write_text("Exported 4217 orders with no errors.\n")
    (agent.work / "ready.new").rename(agent.work / "ready.txt")
    attach = agent.background("attach", "--session", "ops", "--count", "1", "--json")
    message = json.loads(attach.communicate(timeout=PATIENCE_SECONDS)[0])
    watch = agent.client.show(watch)
    print(f"\n{words}\n{reply}\n{message['text']}")
    assert "fallback" not in agent.log
    assert message["text"] == watch["text"] != f"✅ {watch['description']}"
    assert watch["model_calls"] == 1
    assert watch["tokens"] > 50


def test_a_question_gets_a_clear_verdict(agent):
    agent.add(
        "build", "--ask", "Did the build succeed?", "--evidence", "echo BUILD SUCCESSFUL in 42s",
        "--every", "1h", "--check-timeout", PATIENCE_SECONDS,
    )  # fmt: skip
    check = eventually(
        lambda: agent.client.show("build")["last_check"], "the verdict", PATIENCE_SECONDS
    )
    print(f"\n{check}")
    assert check["error"] is None
    watch = agent.client.show("build")
    assert watch["model_calls"] == 1
    assert watch["tokens"] > 50
