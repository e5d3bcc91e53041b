"""The WebSocket, with Phoenix's own JavaScript client."""

import json

from tests.support.model_server import create, fail, say
from tests.support.polling import eventually


def propose(web, model, client):
    """Have the model ask for a watch on the file `flag`, and return the permission request."""
    command = f"test -f {web.pepe.work}/flag"
    model.script(create(description="flag", probe=command, every=1, message="Raised."))
    client.push("prompt", text="Tell me when the flag is there.")
    permission = client.expect("permission")
    assert command in permission["summary"]
    assert web.pepe.client.watches() == []
    return permission


def approve(model, client, permission):
    model.script(say("I will tell you."))
    client.push("permission_reply", id=permission["id"], allow=True)
    assert client.expect("done") == {"content": "I will tell you."}


def test_a_chat_makes_a_watch_that_answers_on_the_same_socket(web, model, phoenix):
    client = phoenix(session="ops")
    assert client.history == []
    approve(model, client, propose(web, model, client))
    assert "".join(each["text"] for each in client.seen("delta")) == "I will tell you."
    (call,), (result,) = client.seen("tool_call"), client.seen("tool_result")
    assert (call["name"], json.loads(call["arguments"])["action"]) == ("watch", "create")
    assert result["name"] == "watch" and "flag" in result["output"]

    (web.pepe.work / "flag").touch()
    event = client.expect("watch")
    watch = web.pepe.until("flag", delivery="delivered", deliver=["ws:ops"])
    assert event == {
        "text": "Raised.", "id": watch["key"], "watch": "flag", "fired_at": watch["fired_at"],
        "outcome": "met", "host": web.pepe.client.call("daemon.status")["host"],
    }  # fmt: skip

    history = phoenix(session="ops").history
    assert history[0] == {"role": "user", "content": "Tell me when the flag is there."}
    assert history[-1] == {"role": "assistant", "content": "I will tell you."}
    model.script(fail(400, "The model is unwell."))
    client.push("prompt", text="And now?")
    assert "The model is unwell" in client.expect("error")["reason"]
    client.push("reset")
    client.expect("reset ok")
    assert phoenix(session="ops").history == []
    client.push("heartbeat")
    client.expect("heartbeat ok")


def test_what_fired_meanwhile_comes_to_its_own_session_after_restarts(own_web, model, phoenix):
    web = own_web
    client, other = phoenix(session="ops"), phoenix(session="other")
    approve(model, client, propose(web, model, client))
    client.close()
    (web.pepe.work / "flag").touch()
    web.pepe.until("flag", delivery="held")

    web.kill()
    web.pepe.crash_and_restart()
    web.start()
    other.expect("joined")  # By itself.
    web.pepe.client.notify("For the other.", ["ws:other"])
    assert other.expect("watch")["text"] == "For the other."
    assert web.pepe.client.show("flag")["delivery"] == "held"

    client = phoenix(session="ops")
    assert client.expect("watch")["text"] == "Raised."
    eventually(lambda: not web.pepe.client.outbox())
    web.pepe.crash_and_restart()  # The socket stays open through this.
    web.pepe.client.notify("Next.", ["ws:ops"])
    assert client.expect("watch")["text"] == "Next."


def test_a_watch_without_a_session_goes_to_the_log_once_its_socket_is_gone(web, model, phoenix):
    client = phoenix()
    approve(model, client, propose(web, model, client))
    (target,) = web.pepe.client.show("flag")["deliver"]
    web.pepe.client.notify("While it is here.", [target])
    assert client.expect("watch")["text"] == "While it is here."
    eventually(lambda: not web.pepe.client.outbox())
    assert web.pepe.client.collect("chat.history", conversation=target)

    client.close()
    stranger = phoenix()
    assert stranger.history == []
    (web.pepe.work / "flag").touch()
    web.pepe.until("flag", delivery="delivered")
    assert "Raised." in web.pepe.log and "While it is here" not in web.pepe.log
    assert web.pepe.client.collect("chat.history", conversation=target) == []
    stranger.push("heartbeat")
    stranger.expect("heartbeat ok")
    assert stranger.seen("watch") == []


def test_only_its_own_session_answers_a_request_which_outlives_the_socket(web, model, phoenix):
    client, other = phoenix(session="ops"), phoenix(session="other")
    permission = propose(web, model, client)
    other.push("permission_reply", id=permission["id"], allow=True)
    assert "another conversation" in other.expect("permission_reply refused")["reason"]
    client.push("permission_reply", id=permission["id"], allow="no")
    assert "true or false" in client.expect("permission_reply refused")["reason"]

    model.script(say("Still waiting."))  # A client that knows no `permission` just goes on.
    client.push("prompt", text="Well?")
    assert f"approvals approve {permission['id']}" in client.expect("done")["content"]
    assert client.expect("done")["content"] == "Still waiting."

    client.close()
    client = phoenix(session="ops")
    assert client.expect("permission") == permission
    client.push("permission_reply", id=permission["id"], allow=False)
    assert client.expect("permission_reply ok")["allowed"] is False
    assert web.pepe.client.watches() == web.pepe.client.collect("approvals.list") == []
    client.push("leave")
    client.expect("left")
