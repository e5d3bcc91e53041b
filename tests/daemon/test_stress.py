"""A real daemon whose files are taken away, or that runs short."""

import os
import resource
import shutil
import subprocess
from contextlib import contextmanager, suppress

import pytest

from pepectl.client import Refusal, Unreachable
from tests.support.polling import DEADLINE_SECONDS, eventually
from tests.support.programs import need

pytestmark = pytest.mark.own_daemon


@contextmanager
def no_descriptors(daemon):
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)


def answers(daemon):
    with suppress(Unreachable), daemon.connect() as client:
        return client.status()["pid"] == daemon.pid


@pytest.mark.parametrize(
    "swap",
    [
        "cp -a state copy; mv state old; mv copy state",
        "cp -al state copy; mv state old; mv copy state",
        "cp -a state/journal copy; mv state/journal old; mv copy state/journal",
        "cp older state/journal",
    ],
)
def test_nothing_is_confirmed_or_run_on_state_that_was_swapped(daemon, swap):
    daemon.add_probe("w", "test -e go", then="echo ran >> runs", interval=600)
    daemon.checked("w")
    shutil.copy(daemon.state / "journal", daemon.root / "older")
    daemon.add_probe("other", "false", interval=600)
    daemon.run("sh", "-c", swap, cwd=daemon.root)
    (daemon.work / "go").touch()
    with pytest.raises(Unreachable):
        daemon.client.check("w")
    assert daemon.process.wait(DEADLINE_SECONDS) == 1 and "so the daemon stops" in daemon.log
    assert not (daemon.work / "runs").exists()
    with suppress(Refusal):  # It may have fired at the start.
        daemon.start().client.check("w")
    daemon.until("w", lambda watch: (watch["then_result"] or {}).get("state") == "succeeded")
    assert (daemon.work / "runs").read_text() == "ran\n"


def test_without_descriptors_it_logs_saves_and_later_delivers_and_compacts(daemon, hook):
    daemon.client.notify("warm")
    target = f"webhook:{hook.url}"
    hook.script = [503]
    daemon.client.notify("held", [target], wait=30)
    with no_descriptors(daemon):
        assert daemon.client.notify("two\nlines é", wait=30)["delivery"] == "delivered"
        for _ in range(6):
            daemon.client.notify("x" * 60_000, wait=30)
        waiting = daemon.connect()
        eventually(lambda: "New clients have to wait" in daemon.log)
        assert daemon.client.status()["snapshot_bytes"] == 0
    with waiting:
        for _ in range(6):
            waiting.notify("x" * 60_000, wait=30)
        assert waiting.status()["snapshot_bytes"] > 0
    assert "two\\nlines é" in daemon.log
    eventually(lambda: not daemon.client.outbox())


def test_a_channel_that_cannot_be_loaded_at_the_fire_is_loaded_later(daemon, hook):
    due = {"kind": "file", "path": str(daemon.work / "flag")}
    daemon.client.add("w", due, deliver=[f"webhook:{hook.url}"])
    daemon.crash_and_restart()  # Adding has loaded the channel.
    daemon.client.check("w")
    with no_descriptors(daemon):
        (daemon.work / "flag").touch()
        daemon.until("w", lambda watch: watch["held"] and watch["held"][0]["error"])
    assert hook.wait_for(1)[0].body["watch"] == "w"


def test_the_socket_comes_back_and_so_does_its_directory(pepe):
    pepe.socket = pepe.root / "run" / "socket"
    pepe.env["PEPEWATCH_SOCKET"] = str(pepe.socket)
    pepe.start()
    for remove in (pepe.socket.unlink, lambda: shutil.rmtree(pepe.socket.parent)):
        remove()
        eventually(lambda: answers(pepe))
    pepe.socket.unlink()
    assert "Stopped" in pepe.ctl("stop").stderr
    assert pepe.process.wait(DEADLINE_SECONDS) == 0 and not pepe.socket.exists()


def test_stop_does_not_say_that_a_daemon_out_of_reach_is_not_running(daemon):
    (daemon.root / "file").write_text("precious")
    os.replace(daemon.root / "file", daemon.socket)
    assert "A daemon runs on" in daemon.ctl("stop", status=3).stderr
    daemon.stop()
    assert daemon.socket.read_text() == "precious"


def test_a_socket_that_goes_with_the_state_directory_does_not_bring_that_back(pepe):
    pepe.socket = pepe.state / "socket"
    pepe.env["PEPEWATCH_SOCKET"] = str(pepe.socket)
    pepe.start().state.rename(pepe.root / "moved")
    assert pepe.process.wait(DEADLINE_SECONDS) == 1 and not pepe.state.exists()


def test_then_commands_beyond_the_descriptors_wait_and_each_runs_once(pepe):
    pepe.configure("", limits="max_active = 100")
    pepe.start(under=(need("prlimit"), "--nofile=96"))
    names = [f"w{number}" for number in range(60)]
    for name in names:
        pepe.client.add(
            name, {"kind": "file", "path": str(pepe.work / "flag")}, allow_duplicate=True,
            then=f"echo {name} >> runs; flock -s gate true", cwd=str(pepe.work),
            environment=pepe.env,
        )  # fmt: skip
    runs = pepe.work / "runs"
    gate = pepe.spawn(need("flock"), "gate", "sh", "-c", "echo; read _", stdin=subprocess.PIPE)
    gate.stdout.readline()
    (pepe.work / "flag").touch()
    eventually(lambda: runs.exists() and len(runs.read_text().split()) >= 32)
    gate.stdin.close()
    for name in names:
        pepe.until(name, lambda watch: (watch["then_result"] or {}).get("state") == "succeeded")
    assert sorted(runs.read_text().split()) == sorted(names)
