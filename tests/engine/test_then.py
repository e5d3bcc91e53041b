"""`--then`"""

import asyncio
import errno
import resource
from datetime import datetime
from functools import partial
from itertools import pairwise

import pytest

from pepewatchd.processes.child import Exit
from tests.channels.holding import drained
from tests.reliability.simulation import Shell, World
from tests.support.installation import BIN
from tests.support.polling import eventually

# Says that it has begun, and writes to its output both before and after it is let go.
SLOW = "echo ran >> runs; until [ -e go ]; do echo waiting; sleep 0.1; done; echo late; touch ended"


def outcome(pepe, name):
    def over(watch):
        return watch["then_result"] and watch["then_result"]["state"] not in ("due", "running")

    return pepe.until(name, over)["then_result"]


def test_it_runs_in_the_watch_s_place_and_gets_its_data_as_data(daemon):
    (job := daemon.work / "job").mkdir()
    (job / "output").write_text(output := "$(touch owned); `touch owned` 'a\"\nsecond line")
    report = 'printf "%s|" "$PEPEWATCH_ID" "$PEPEWATCH_MESSAGE" "$PEPEWATCH_OUTPUT" "$COLOUR" >seen'
    daemon.add(
        "Job 7", "--probe", "test -e go && cat output", "--every", "1", "--message", "up: {id}",
        "--then", f"{report}; echo fine", cwd=job, env={"COLOUR": "green"}, umask=0o027,
    )  # fmt: skip
    daemon.crash_and_restart()
    (job / "go").touch()
    result = outcome(daemon, "job-7")
    assert result == {"state": "succeeded", "exit_code": 0, "output": "fine", "error": None}
    assert (job / "seen").read_text() == f"job-7|up: job-7|{output}|green|"
    assert (job / "seen").stat().st_mode & 0o777 == 0o640 and not (job / "owned").exists()
    assert "Then result: succeeded" in daemon.ctl("watch", "show", "job-7").stdout


def test_any_output_fits_in_its_variables_and_it_may_print_a_lot(daemon):
    daemon.add_probe(
        "odd", r"printf 'se\361al\000 OK'", message="{output}" + "é" * 32000,
        then='head -c 20000000 /dev/zero; echo; echo "$PEPEWATCH_OUTPUT"',
    )  # fmt: skip
    result = outcome(daemon, "odd")
    assert result["state"] == "succeeded" and result["output"].endswith(" OK")
    assert len(result["output"].encode()) <= 4096


def test_a_failure_is_reported_to_every_target_after_the_fire(daemon, hook):
    targets = [f"webhook:{hook.url}/a", f"webhook:{hook.url}/b"]
    daemon.add_probe("deploy", "true", then="echo no space left >&2; exit 3", deliver=targets)
    assert outcome(daemon, "deploy")["exit_code"] == 3
    drained(daemon)
    for path in ("/a", "/b"):
        fire, failure = [post.body for post in hook.posts if post.path == path]
        assert fire["text"] == "✅ deploy" and failure["id"] != fire["id"]
        assert failure["text"] == "⚠️ deploy: the --then command failed (exit 3).\nno space left"
    assert "failed (exit 3)" in daemon.ctl("watch", "show", "deploy").stdout


def test_each_way_to_fail_is_named(daemon):
    (gone := daemon.work / "gone").mkdir()
    daemon.add_probe("missing", "true 1", then="no-such-command")
    daemon.add_probe("killed", "true 2", then="kill -9 $$")
    daemon.add_probe("homeless", f"rmdir {gone}", then="true", cwd=str(gone))
    causes = {"missing": "not found", "killed": "SIGKILL", "homeless": "cannot enter"}
    for name, cause in causes.items():
        result = outcome(daemon, name)
        assert result["state"] == "failed" and cause in result["error"], result


@pytest.mark.own_daemon
def test_it_outlives_the_daemon_is_not_run_again_and_shows_as_unknown(daemon):
    try:
        for end in (daemon.kill, daemon.stop):
            (place := daemon.work / end.__name__).mkdir()
            daemon.add_probe(place.name, "true", then=SLOW, cwd=str(place), deliver=["terminal"])
            eventually((place / "runs").exists)
            end()
            daemon.start()
            assert outcome(daemon, place.name)["state"] == "unknown"
            assert "outcome is unknown" in daemon.ctl("watch", "show", place.name).stdout
            (place / "go").touch()
            eventually((place / "ended").exists)
            daemon.crash_and_restart()
            assert outcome(daemon, place.name)["state"] == "unknown"
            assert (place / "runs").read_text() == "ran\n"
            _, told = (each for each in daemon.client.outbox() if each["watch"] == place.name)
            assert told["outcome"] == "error" and "outcome is unknown" in told["text"]
    finally:
        for place in daemon.work.iterdir():
            (place / "go").touch()


def test_a_chain_fires_once_for_each_minimum_interval_and_can_be_cancelled(pepe):
    pepe.config.write_text("[limits]\nmin_probe_interval = 2")
    pepe.start()
    pepe.add("w", "--file", ".", "--then", f"date +%s.%N >> fires; {BIN / 'pepectl'} again w")
    fires = pepe.work / "fires"
    eventually(lambda: fires.exists() and len(fires.read_text().split()) >= 3)
    times = [*map(float, fires.read_text().split())]
    assert min(later - earlier for earlier, later in pairwise(times)) >= 2
    eventually(lambda: pepe.ctl("cancel", "w", status=None).returncode == 0)


def test_a_chained_watch_keeps_an_event_but_looks_again_at_a_state(pepe):
    pepe.config.write_text("[limits]\nmin_probe_interval = 3")
    pepe.start()
    (flag := pepe.work / "flag").touch()
    add = f"{BIN / 'pepectl'} add"
    pepe.add(
        "first", "--file", "flag", "--then",
        f"touch log; {add} event --log log --contains l --message {{output}}; echo line >> log; "
        f"{add} state --file flag --allow-duplicate; rm flag",
    )  # fmt: skip
    assert outcome(pepe, "first")["state"] == "succeeded"
    event = pepe.until("event", state="done")
    took = datetime.fromisoformat(event["fired_at"]) - datetime.fromisoformat(event["created_at"])
    assert event["text"] == "line" and took.total_seconds() >= 3
    assert not pepe.client.check("state")["met"]
    flag.touch()
    pepe.until("state", state="done")


def test_it_has_no_time_limit_and_waits_for_no_channel(daemon):
    daemon.add_probe("slow", "true", then="sleep 3", check_timeout=2, deliver=["terminal"])
    assert outcome(daemon, "slow")["state"] == "succeeded"
    assert daemon.client.show("slow")["delivery"] == "held"


@pytest.mark.own_daemon
def test_only_a_fire_runs_it(daemon):
    then = "touch ran"
    daemon.add_probe("expired", "false 1", then=then, max_checks=1, notify_expiry=True)
    daemon.add_probe("cancelled", "false 2", then=then)
    daemon.add("failed", "--probe", "echo FATAL", "--fail-matches", "FATAL", "--then", then)
    daemon.ctl("watch", "add", "dry", "--probe", "true", "--then", then, "--dry-run")
    daemon.client.cancel("cancelled")
    daemon.until("expired", delivery="delivered")
    assert outcome(daemon, "failed")["state"] == "skipped"
    daemon.stop()
    assert not (daemon.work / "ran").exists()


def with_three_slots(wiring, *args):
    """Build the engine under a limit of 9 descriptors."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (9, before[1]))
    try:
        return wiring(*args)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_commands_that_never_end_give_up_their_slots_and_only_as_many_as_are_needed():
    world, started = World(), []
    world.wiring = partial(with_three_slots, world.wiring)
    world.true.update("abcde")

    class Endless(Shell):
        async def act(self, command, *_):
            started.append(command)
            await asyncio.Event().wait()

    world.shell = Endless(world)

    async def script():
        for name in "abcde":
            await world.add(name, then=name)
            await asyncio.sleep(5)
        assert started == list("abc") and world.watch("d").action.state == "due"
        await asyncio.sleep(600)
        states = [world.watch(name).action.state for name in "abcde"]
        assert states == ["unknown"] * 2 + ["running"] * 3

    assert world.live(script)
    assert started == list("abcde")


@pytest.mark.parametrize(
    ("number", "seconds", "state"),
    [(errno.EMFILE, 120, "succeeded"), (errno.EAGAIN, 9999, "failed"), (errno.ENOENT, 9, "failed")],
)
def test_a_start_is_tried_again_only_through_a_shortage(number, seconds, state):
    world = World()
    world.true.add("api")

    class Starved(Shell):
        async def act(self, *args):
            if world.clock.uptime() < seconds:
                return Exit(start_error="cannot start sh", errno=number)
            return await super().act(*args)

    async def script():
        await world.add("api", then="deploy")
        await asyncio.sleep(1000)
        assert world.watch("api").action.state == state

    world.shell = Starved(world)
    assert world.live(script)
    assert world.acted["deploy"] == (state == "succeeded")
    assert ("cannot start sh" in world.received["api", "phone"][-1][1]) == (state == "failed")
