"""Nothing that a client's model proposes runs before a person's yes."""

import asyncio
import time
from contextlib import asynccontextmanager, closing

import pytest
from mcp import Client

from pepectl.mcp import approvals
from pepectl.mcp.server import WatchTools
from pepectl.transport.daemon import Daemon
from tests.agent.talking import answer, open_requests
from tests.mcp.agent import Person, connect, result, start, text, the_request, until

pytestmark = pytest.mark.anyio

PROBE = "echo ran | tee -a marker"


@pytest.fixture
def impatient(daemon, monkeypatch):
    """Makes a client of a server in this process, whose calls wait for only a moment."""
    for name, value in daemon.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(daemon.work)

    @asynccontextmanager
    async def client(wait=0.2, now=time.time, **options):
        with closing(Daemon()) as link:
            async with Client(WatchTools(link, False, wait, now).server, **options) as connected:
                yield connected

    return client


async def outcome(client, tool, **arguments):
    while "call again" in text(last := await client.call_tool(tool, arguments)):
        pass
    return last


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_client_that_can_ask_shows_all_of_it_and_only_a_yes_runs_it(daemon, mode):
    person, marker = Person(), daemon.work / "marker"
    async with connect(daemon, mode=mode, elicitation_callback=person) as client:
        for no in (["cancel"], ["accept"], ["accept", {"approve": False}]):
            call = start(client, "watch_add", probe=PROBE, dry_run=True)
            assert (await person.asked.get()).startswith("Run this check once?")
            person.answer(*no)
            assert (await call).is_error
            assert "Denied" in text(await call)

        call = start(client, "watch_add", url="localhost:1", header=["Key: k"], data="x=1")
        question = await person.asked.get()
        assert "Sends: POST http://localhost:1" in question
        assert "Header: Key: k\nBody: x=1\n" in question
        person.answer("decline")
        assert (await call).is_error

        call = start(client, "watch_add", description="ran", probe=PROBE)
        assert (await the_request(daemon))["summary"] in await person.asked.get()
        await asyncio.to_thread(daemon.crash_and_restart)
        assert (marker.exists(), daemon.client.watches()) == (False, [])
        person.answer("accept", {"approve": True})
        assert (await call).structured_content["id"] == "ran"
        assert (await result(client, "watch_wait", id="ran"))["outcome"] == "met"
    assert (marker.read_text(), open_requests(daemon)) == ("ran\n", [])


async def test_otherwise_pepectl_approvals_answers_and_a_cancelled_call_withdraws(
    daemon, impatient
):
    marker = daemon.work / "marker"
    async with impatient(wait=50) as client:
        assert (await result(client, "watch_add", probe=PROBE))["outcome"] == "open"
        call = start(client, "watch_add", probe=PROBE)
        await result(client, "watch_list")
        assert not (await asyncio.wait([call], timeout=0.5))[0]  # Only the first call is brief.
        call.cancel()
        await until(lambda: not open_requests(daemon))

        request = await result(client, "watch_add", probe=PROBE, dry_run=True)
        call = start(client, "watch_add", probe=PROBE, dry_run=True)
        assert f"{request['id']} a check, from mcp" in daemon.ctl("approvals", "list").stdout
        await asyncio.to_thread(daemon.crash_and_restart)
        assert not marker.exists()
        answer(daemon, request)
        check = (await call).structured_content
    assert (check["met"], check["output"].strip()) == (True, "ran")
    assert (marker.read_text(), daemon.client.watches()) == ("ran\n", [])


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_decline_that_no_person_gave_leaves_the_request_open(daemon, impatient, mode):
    nobody = Person(reading_seconds=0)
    nobody.answer("decline")
    async with impatient(wait=600, mode=mode, elicitation_callback=nobody) as client:
        request = await result(client, "job_run", command=PROBE, wait=40)
        assert f"Runs: {PROBE}\nIn: {daemon.work}" in await nobody.asked.get()
        assert (request["outcome"], daemon.client.watches()) == ("open", [])
        answer(daemon, request)
        await until(daemon.client.watches)  # It starts with no call waiting.
        assert (await result(client, "job_run", command=PROBE, wait=40))["output"] == "ran"
    assert ((daemon.work / "marker").read_text(), nobody.asked.empty()) == ("ran\n", True)


async def test_only_its_own_watch_is_stopped_without_a_yes(daemon, impatient):
    daemon.add_probe("theirs", "false")
    async with impatient(wait=600) as client:
        answer(daemon, await result(client, "watch_add", description="ours", file="x"))
        await result(client, "watch_add", description="ours", file="x")
        for verb, state in [("pause", "paused"), ("cancel", "cancelled")]:
            assert (await result(client, f"watch_{verb}", id="ours"))["state"] == state
            request = await result(client, f"watch_{verb}", id="theirs")
            assert daemon.client.show("theirs")["state"] != state
            answer(daemon, request)
            assert (await result(client, f"watch_{verb}", id="theirs"))["state"] == state


async def test_a_wait_outlasts_the_limit_only_with_progress(daemon, impatient):
    daemon.add("late", "--file", "done")

    async def hear(*_):
        (daemon.work / "done").touch()

    async with impatient(mode="legacy") as client:
        wanted = {"id": "late", "timeout": 600}
        assert (await result(client, "watch_wait", **wanted))["state"] == "pending"
        waited = await client.call_tool("watch_wait", wanted, progress_callback=hear)
    assert waited.structured_content["outcome"] == "met"


async def test_a_request_stays_open_after_the_wait_and_the_same_call_resumes_it(daemon, impatient):
    arguments = {"probe": PROBE, "until": "+2h", "dry_run": True}
    skipped = 0
    async with impatient(now=lambda: time.time() + skipped) as client:
        first = await client.call_tool("watch_add", arguments)
        request = await the_request(daemon)
        assert (first.is_error, first.structured_content["outcome"]) == (False, "open")
        assert "still open" in text(first)
        assert "never run it yourself" in first.structured_content["text"]
        assert f"pepectl approvals approve {request['id']}" in text(first)
        assert (await result(client, "watch_add", **arguments))["id"] == request["id"]
        answer(daemon, request)
        assert (await outcome(client, "watch_add", **arguments)).structured_content["met"]
        assert (daemon.work / "marker").read_text() == "ran\n"

        # One yes is for one check, and an old result answers no new question.
        answer(daemon, await result(client, "watch_add", **arguments))
        skipped = approvals.RESUME_SECONDS
        assert (await result(client, "watch_add", **arguments))["outcome"] == "open"


async def test_a_question_outlasts_its_call_and_is_put_once(daemon, impatient):
    person = Person()
    async with impatient(mode="legacy", elicitation_callback=person) as client:
        while person.asked.empty():
            assert (await result(client, "watch_add", file="done"))["outcome"] == "open"
        assert (await result(client, "watch_add", file="done"))["outcome"] == "open"
        person.answer("accept", {"approve": True})
        (watch,) = await until(daemon.client.watches)
        added = await outcome(client, "watch_add", file="done")
    assert (added.structured_content["id"], person.asked.qsize()) == (watch["id"], 1)


async def test_a_yes_counts_only_for_the_request_that_was_shown(daemon, impatient):
    person = Person()
    person.answer("accept", {"approve": True})
    async with impatient(wait=50, elicitation_callback=person) as client:

        async def call(probe, **more):
            return await client.session.call_tool(
                "watch_add", {"probe": probe}, allow_input_required=True, **more
            )

        (shown,) = (await call("true")).input_requests
        other = await call(PROBE, input_responses={shown: await person.answers.get()})
    assert PROBE in next(iter(other.input_requests.values())).params.message
    assert (len(open_requests(daemon)), daemon.client.watches()) == (2, [])
