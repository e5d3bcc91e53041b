"""The watch routes, and /healthz."""

import signal
from urllib.parse import quote

import pytest

from tests.support.hurry import hurried
from tests.support.polling import eventually
from tests.web.serving import BEARER


def test_the_routes_show_and_change_what_pepectl_does(web):
    pepe, description = web.pepe, "año #2/c++ {x}? 🚨"
    pepe.add_probe(description, r"printf 'se\361al\000'; false")
    pepe.add_probe("other", "true")
    pepe.checked(description)
    pepe.until("other", delivery="delivered")

    path = f"/api/watches/{quote(description, safe='')}"
    assert web.api.post(f"{path}/pause").json()["state"] == "paused"
    assert web.api.get("/api/watches").json() == pepe.json("watch", "list")
    assert web.api.get("/api/watches/año-2-c-x").json() == pepe.client.show(description)
    assert [each["id"] for each in web.api.get("/api/watches?state=done,held").json()] == ["other"]
    assert web.api.head("/api/watches").status_code == 200  # With no body to spoil the next answer.
    for verb, state in (("resume", "pending"), ("cancel", "cancelled")):
        assert web.api.post(f"{path}/{verb}").json()["state"] == state
        assert pepe.client.show(description)["state"] == state

    assert {each["watch"] for each in web.api.get("/api/history?since=1h").json()} > {"other"}
    assert web.api.get("/api/history?failed&since=2020-01-01T00:00:00+01:00").json() == []


@pytest.mark.parametrize(
    ("method", "path", "status", "words"),
    [
        ("POST", "/api/watches/other/resume", 409, "has already fired"),
        ("GET", "/api/watches/otter", 404, "Did you mean 'other'"),
        ("GET", "/api/watches/otter/history", 404, "No watch"),
        ("GET", "/api/history?since=lately", 400, "no duration or time"),
        ("GET", "/api/history?failed=maybe", 400, "true or false"),
        ("GET", "/api/watches/%ff%00", 404, "No watch"),
        ("GET", "/api/watches?state=odd", 400, "no state 'odd'"),
        ("POST", "/api/watches/other/explode", 404, "no such route"),
        ("POST", "/api/watches", 405, "Use GET"),
        ("GET", "/socket/websocket", 400, "WebSocket client"),
        ("GET", "/watches?page=x", 400, "whole number"),
        ("GET", "/watches?state=odd", 400, "Try: pending"),
        ("POST", "/approvals/approve", 400, "Name the permission request"),
    ],
)
def test_a_mistake_is_named(web, method, path, status, words):
    web.pepe.add_probe("other", "true")
    web.pepe.until("other", state="done")
    response = web.api.request(method, path)
    assert response.status_code == status
    assert words in response.json()["error"]["message"]


def test_health_follows_the_daemon_and_tells_nothing_else(unstarted):
    def health():
        response = web.stranger.get("/healthz", headers={"Host": "balancer.example"})
        return response.status_code, response.json()

    web = unstarted.start()
    assert health() == (503, {"status": "unavailable"})
    away = web.api.get("/api/watches")
    assert away.status_code == 503 and "not running" in away.json()["error"]["message"]
    assert "The daemon is away" in web.api.get("/watches").text

    web.pepe.start()
    assert health() == (200, {"status": "ok"})
    assert web.api.get("/api/watches").json() == []
    web.pepe.kill()
    eventually(lambda: health()[0] == 503)


def test_a_frozen_daemon_counts_as_away(unstarted, connect):
    def page_says(words):
        return any(words in part for part in page.frame()["html"])

    unstarted.pepe.start()
    web = unstarted.start(env=hurried(5))
    web.pepe.process.send_signal(signal.SIGSTOP)
    page = connect("/watches/live", params={}, headers=BEARER)
    assert web.stranger.get("/healthz").status_code == 503
    eventually(lambda: page_says("The daemon is away"))
    web.pepe.process.send_signal(signal.SIGCONT)
    eventually(lambda: page_says('id="status" class="banner" role="alert" hidden'))
