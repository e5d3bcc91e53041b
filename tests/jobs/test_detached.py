"""`pepectl run --detach`, its output, and `cancel --kill`."""

import asyncio
import json
import os
import subprocess
import threading
from contextlib import closing

import pytest

from pepewatchd import threads
from pepewatchd.jobs.supervisors import Supervisors
from pepewatchd.linux.process import Identity
from pepewatchd.protocol.jobs import Ending, JobFile
from pepewatchd.protocol.limits import JOB_OUTPUT_BYTES, MIB
from pepewatchd.watches.model import JobSpec
from tests.reliability.test_real_faults import fill, small_disk  # noqa: F401
from tests.support.polling import DEADLINE_SECONDS, eventually
from tests.support.terminal import on_terminal

WAIT = "for n in $(seq 2000); do test -e go && break; sleep 0.05; done"


def detach(pepe, script, *options):
    return json.loads(pepe.ctl("run", "--detach", "--json", *options, "sh", "-c", script).stdout)


def printed(pepe, job):
    return b"".join(pepe.client.output(job))


@pytest.mark.own_daemon
def test_output_is_followed_across_a_restart_and_goes_with_the_watch(daemon):
    job = detach(daemon, f"cat; echo one; {WAIT}; printf '\\033]0;\\377' >&2; exit 5")
    follower = daemon.background("watch", "output", "sh", "--follow")
    assert follower.stdout.readline() == "one\n"
    daemon.crash_and_restart()
    (daemon.work / "go").touch()
    assert follower.wait(DEADLINE_SECONDS) == 0
    assert follower.stdout.read() == "\x1b]0;\udcff"
    assert daemon.client.wait(job)["last_check"]["exit_code"] == 5
    assert on_terminal(daemon, "watch", "output", "sh").lines == ["one", "\\x1b]0;\ufffd"]
    daemon.until("sh", delivery="delivered")
    assert daemon.client.prune() == 1
    eventually(lambda: not list((daemon.state / "jobs").iterdir()), "its file to go")


@pytest.mark.own_daemon
def test_the_last_16_mib_are_kept(daemon):
    job = detach(daemon, "seq 5000000")
    daemon.client.wait(job)
    whole = subprocess.check_output(["seq", "2500000", "5000000"])
    assert printed(daemon, job) == whole[-JOB_OUTPUT_BYTES:]
    (piece,) = daemon.client.collect("watch.output", key=job["key"], tail=8)
    assert piece["data"] == b"5000000\n"
    (file,) = (daemon.state / "jobs").iterdir()
    assert file.stat().st_size < JOB_OUTPUT_BYTES + MIB
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_job_that_fills_the_disk_goes_on_and_its_ending_is_told(pepe, small_disk):  # noqa: F811
    pepe.start()
    job = detach(pepe, f"{WAIT}; seq 200000; exit 28")
    fill(small_disk)
    (pepe.work / "go").touch()
    ended = pepe.client.wait(job, DEADLINE_SECONDS)
    assert (ended["last_check"]["exit_code"], ended["text"][-7:]) == (28, "\n200000")
    assert "no room" in pepe.ctl("watch", "output", "sh").stderr
    assert pepe.ctl("run", "echo", "ran").stdout == "ran\n"


def test_cancel_leaves_the_command_and_kill_ends_all_of_it_but_the_daemon_that_it_started(pepe):
    pepe.env["PEPEWATCH_AUTOSTART"] = "1"
    stubborn = "(trap '' TERM; sleep 100 & echo $!)"  # An orphan that needs SIGKILL.
    apart = "(setsid sleep 100 & echo $!)"
    job = detach(pepe, f"{stubborn}; {apart}; trap 'exit 0' TERM; echo $$ .; sleep 100")
    pids = eventually(lambda: printed(pepe, job).rpartition(b".")[0].split())
    processes = [Identity.of(int(pid)) for pid in pids]
    assert "left running" in pepe.ctl("cancel", "sh").stderr
    assert [each.is_running() for each in processes] == [True] * 3
    assert pepe.client.cancel(job, kill=True)["state"] == "cancelled"
    assert [each.is_running() for each in processes] == [False] * 3
    assert pepe.client.show(job)["text"] is None  # Although it exited 0.
    pepe.add_probe("plain", "false")
    assert "Leave out --kill" in pepe.ctl("cancel", "--kill", "plain", status=1).stderr
    assert "--detach" in pepe.ctl("watch", "output", "plain", status=1).stderr
    pepe.ctl("cancel", "--all", "--kill")
    assert pepe.client.show("plain")["state"] == "cancelled"


def test_a_command_that_cannot_start_is_told_to_the_caller(daemon):
    assert "no such command" in daemon.ctl("run", "--detach", "mkae", status=127).stderr
    assert "RE2" in daemon.ctl("run", "-d", "--fail-matches", "(", "true", status=2).stderr


def test_a_torn_ending_is_no_ending(tmp_path):
    path, ending = tmp_path / "job", Ending(0, 1.5, [b"x" * 9000])
    with closing(JobFile(str(path), create=True)) as file:
        assert file.read_ending() is None
        file.write_ending(ending)
        assert file.read_ending() == ending
        with path.open("r+b") as torn:
            os.pwrite(torn.fileno(), bytes(4096), 4096)
        assert file.read_ending() is None


def test_an_ending_is_read_while_someone_reads_the_output(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as supervisor:
        process = Identity.of(supervisor.pid)
    path = str(tmp_path / str(process))
    with closing(JobFile(path, create=True)) as file:
        file.write_ending(Ending(5, 1.5, [b"done"]))
    spec = JobSpec("cat", "cat", str(process), deliver=())

    async def story():
        release = threading.Event()
        threads.afterwards(path, release.wait)
        asyncio.get_running_loop().call_soon(release.set)
        return await Supervisors([str(tmp_path)]).result(spec)

    assert asyncio.run(story()).exit_code == 5


def test_a_paused_job_is_told_at_its_resume_as_it_was_edited(daemon):
    job = detach(daemon, WAIT)
    daemon.ctl("pause", "sh")
    (daemon.work / "go").touch()
    eventually(lambda: daemon.client.check(job)["met"], "the command to end")
    daemon.ctl("edit", "sh", "--message", "{id} is over", "--then", "touch ran")
    assert daemon.client.show(job)["state"] == "paused"
    daemon.ctl("resume", "sh")
    assert daemon.until("sh", state="done")["text"] == "sh is over"
    eventually((daemon.work / "ran").exists)
