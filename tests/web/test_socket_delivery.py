"""When a message counts as delivered, and what clients that misbehave cost."""

import json
import resource
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest
from aiohttp import WSCloseCode

from pepewatchd.protocol.limits import CLIENTS, FRAME_BYTES
from tests.reliability import LONG
from tests.support.polling import eventually
from tests.web.clients import TOPIC
from tests.web.serving import CONFIG


def held(web):
    return [each["text"][:10].strip() for each in web.pepe.client.outbox()]


def settle(web, connect):
    """Return once a confirmation made after all earlier ones is on disk."""
    web.pepe.client.notify("settle", ["ws:settle"])
    client = connect().join(session="settle")
    client.expect("watch")
    client.sync()
    client.close()
    eventually(lambda: "settle" not in held(web))


def test_only_the_answer_to_a_ping_after_the_frame_counts(web, connect):
    client = connect().join(session="ops")
    client.answers_pings = False
    for text in ("one", "two", "three"):
        web.pepe.client.notify(text, ["ws:ops"])
        assert client.expect("watch")["text"] == text
    client.pong(b"unasked")
    client.sync()
    settle(web, connect)
    assert held(web) == ["one", "two", "three"]

    client.pong(client.pings[1])
    eventually(lambda: held(web) == ["three"])

    assert client.call("phx_leave", {})["status"] == "ok"
    assert client.frame()[3] == "phx_close"
    client.pong(client.pings[2])  # Too late: a client that has left drops the frame.
    client.sync()
    settle(web, connect)
    assert held(web) == ["three"]
    assert client.join(session="ops").expect("watch")["text"] == "three"


def test_with_ack_a_message_comes_on_each_join_until_it_is_acknowledged(web, connect):
    pepe = web.pepe
    sent = pepe.client.notify("one", ["ws:ops"])
    client = connect().join(session="ops", ack=True)
    assert client.expect("watch")["id"] == sent["id"]
    client.close()
    stranger = connect().join(session="other", ack=True)
    assert stranger.call("ack", {"id": sent["id"]})["status"] == "error"

    client = connect().join(session="ops", ack=True)
    assert client.expect("watch")["id"] == sent["id"]
    pepe.crash_and_restart()
    pepe.client.notify("two", ["ws:ops"])
    assert client.expect("watch")["text"] == "two"  # Not "one" again, on the same join.
    assert held(web) == ["one", "two"] and client.pings == []

    pepe.kill()
    assert client.call("ack", {"id": sent["id"]})["status"] == "ok"
    client.close()
    pepe.start()
    assert connect().join(session="ops", ack=True).expect("watch")["text"] == "two"
    eventually(lambda: held(web) == ["two"])


def test_two_sockets_of_a_session_both_get_it_also_under_a_configured_name(web, connect):
    web.pepe.configure(CONFIG + '[targets]\nwall = "ws:ops"\n')
    web.pepe.reload()
    clients = [connect().join(session="ops") for _ in range(2)]
    web.pepe.client.notify("once", ["wall", "ws:ops"])
    web.pepe.client.notify("next", ["wall"])
    for client in clients:
        assert [client.expect("watch")["text"] for _ in range(2)] == ["once", "next"]
    clients[0].sync()
    clients[0].sync()
    eventually(lambda: not held(web))


def test_a_client_that_stops_reading_slows_no_other_and_loses_nothing(own_web, connect):
    web = own_web

    def until_held(count):
        """Count them, for a listing would carry every text at each look."""
        eventually(lambda: web.pepe.client.status()["held"] == count, f"{count} held messages")

    stalled, dead = (connect().join(session=name) for name in ("stalled", "dead"))
    other = connect().join(session="other")
    names = [str(number) for number in range(300)]  # 19 MB: more than every buffer on the way.
    for name in names:
        web.pepe.client.notify(name.ljust(64_000) + ".", ["ws:stalled", "ws:dead"])

    web.pepe.client.notify("mine", ["ws:other"])
    assert other.expect("watch")["text"] == "mine"
    other.sync()
    until_held(len(names))
    assert web.api.get("/api/watches").json() == []

    assert [stalled.expect("watch")["text"].split()[0] for _ in names] == names
    web.pepe.client.notify("last", ["ws:stalled"])  # Confirmations come in order.
    assert stalled.expect("watch")["text"] == "last"
    stalled.sync()
    until_held(len(names))
    web.stop()  # Not held up by `dead`, which never read.
    web.start()
    reborn = connect().join(session="dead")
    assert [reborn.expect("watch")["text"].split()[0] for _ in names] == names
    reborn.sync()
    until_held(0)  # So `stalled` has confirmed them too.
    assert dead.pings == []


def test_a_full_house_of_sessions_each_get_their_own_message_and_no_other(unstarted, connect):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(2 * CLIENTS, hard)), hard))
    unstarted.pepe.start()
    web = unstarted.start(preexec_fn=None if LONG else few_descriptors)
    names = [f"s{number}" for number in range(CLIENTS if LONG else 60)]
    clients = [connect() for _ in names]
    with pytest.raises(aiohttp.WSServerHandshakeError) as refused:
        connect()
    assert refused.value.status == 429

    def call_all(topic, event, payloads):
        """All ask before any reads: a thousand round trips in a row are slow on a busy machine."""
        for client, payload in zip(clients, payloads, strict=True):
            client.send(json.dumps(["1", "all", topic, event, payload]))
        return [client.frame()[3:] for client in clients]

    def notify(name):
        with web.pepe.connect() as daemon:
            daemon.notify(f"for {name}", [f"ws:{name}"])

    joined = call_all(TOPIC, "phx_join", [{"session": name} for name in names])
    assert joined == [["phx_reply", {"status": "ok", "response": {"history": []}}]] * len(names)
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(notify, names))
    assert [client.expect("watch")["text"] for client in clients] == [f"for {n}" for n in names]
    nothing_else = [["phx_reply", {"status": "ok", "response": {}}]] * len(names)
    assert call_all("phoenix", "heartbeat", [{}] * len(names)) == nothing_else
    eventually(lambda: not held(web))
    assert call_all("phoenix", "heartbeat", [{}] * len(names)) == nothing_else


def test_a_bad_frame_is_refused_in_words(web, connect):
    def reason(*frame):
        reply = client.call(*frame)
        assert reply["status"] == "error", frame
        return reply["response"]["reason"]

    client = connect()
    assert "join agent:default first" in reason("prompt", {"text": "Hi"})
    assert "unmatched topic" in reason("phx_join", {}, "agent:other")
    assert "JSON object" in reason("phx_join", [])
    assert "'ack'" in reason("phx_join", {"ack": "yes"})
    for session in ("~another", "a\nb", "ops ", "x" * 201, "\ud83d", ["ops"]):
        assert "'session' is at most 200" in reason("phx_join", {"session": session})
    client.join(session="año " + "x" * 196)
    assert "no event 'dance'" in reason("dance", {})
    assert "needs 'id'" in reason("ack", {"id": 7})
    assert "is open" in reason("permission_reply", {"id": "nothing", "allow": True})
    for text in (None, " ", "x" * 70_000):
        assert reason("prompt", {"text": text}) == client.expect("error")["reason"]

    heartbeat = json.dumps([None, "big", "phoenix", "heartbeat", {}])
    client.send(heartbeat.ljust(FRAME_BYTES))
    assert client.frame()[4]["status"] == "ok"
    for data, code in [
        ("{nope", WSCloseCode.INVALID_TEXT),
        ('{"topic": "phoenix"}', WSCloseCode.INVALID_TEXT),
        ('[{}, "1", "phoenix", "heartbeat", {}]', WSCloseCode.INVALID_TEXT),
        ("[" * 200_000, WSCloseCode.INVALID_TEXT),
        (b"\0", WSCloseCode.UNSUPPORTED_DATA),
        (heartbeat.ljust(FRAME_BYTES + 1), WSCloseCode.MESSAGE_TOO_BIG),
    ]:
        offender = connect()
        offender.send(data)
        assert offender.message().data == code
    client.sync()
