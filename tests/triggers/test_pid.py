"""--pid, on real processes."""

import asyncio
import os
import platform
import re
import subprocess
import threading

import pytest

from pepectl.client import Refusal
from pepewatchd.linux.process import Identity, look_up
from pepewatchd.processes.script import Place
from pepewatchd.triggers.base import Setup
from pepewatchd.triggers.pid import PidTrigger
from tests.support.installation import BIN
from tests.support.polling import eventually
from tests.support.programs import need
from tests.support.records import make_rules

UNKNOWN = "its exit status is unknown"
KILLED = "❌ w (killed by SIGKILL)"
KERNEL_TELLS = tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (6, 15)


def pid(process):
    return {"kind": "pid", "pid": process.pid}


@pytest.fixture
def job(watcher):
    return watcher.pepe.spawn("sleep", "600")


def ending_with(watcher, last_words):
    """Return a process that ends when its input does. Until it is waited for, it is a zombie."""
    return watcher.pepe.spawn("sh", "-c", f"read _; {last_words}", stdin=subprocess.PIPE)


@pytest.mark.parametrize(
    ("last_words", "ok_status", "text", "exit_code"),
    [
        ("exit 0", None, "sh is done", 0),
        ("exit 3", None, "❌ w (exit 3)", 3),
        ("kill -KILL $$", None, "❌ w (killed by SIGKILL)", 137),
        ("exit 24", ["24", "0"], "sh is done (exit 24)", 24),
        ("exit 0", ["24"], "❌ w (exit 0)", 0),
        ("kill $$", ["143"], "sh is done (killed by SIGTERM)", 143),
        ("kill $$", ["any"], "sh is done (killed by SIGTERM)", 143),
    ],
)
def test_the_status_of_a_zombie_decides_all_that_follows(
    watcher, last_words, ok_status, text, exit_code
):
    job, failed = ending_with(watcher, last_words), text.startswith("❌")
    watcher.add(pid(job) | {"ok_status": ok_status}, then="true", message="sh is done")
    watcher.pepe.add_probe("next", "true", after="w")
    job.stdin.close()
    watch = watcher.fired()
    assert (watch["text"], watch["last_check"]["exit_code"]) == (text, exit_code)
    assert (watch["failed"], watch["then_result"]["state"] == "skipped") == (failed, failed)
    watcher.pepe.ctl("watch", "wait", "w", status=6 * failed)
    watcher.pepe.until("next", state="expired" if failed else "done")


def test_the_status_is_told_after_the_reaping_where_the_kernel_can(watcher, job):
    added = watcher.pepe.ctl("watch", "add", "w", "--pid", job.pid).stderr
    assert f"Process {job.pid} is sleep." in added
    assert ("pepectl run" in added) != KERNEL_TELLS
    watcher.noted("it is running")
    with watcher.frozen():
        job.kill()
        job.wait()
    assert watcher.fired()["text"] == (KILLED if KERNEL_TELLS else f"✅ w ({UNKNOWN})")


@pytest.mark.parametrize(
    ("options", "warns"),
    [
        ("--pid {}", True),
        ("--pid {} --ok-status any", False),
        ("--file x --unless --pid {}", False),
    ],
)
def test_an_old_kernel_is_pointed_out_beforehand(pepe, options, warns):
    wait = (BIN / "pepectl", "wait", "--timeout", "0", *options.format(os.getpid()).split())
    said = pepe.run(need("setarch"), "--uname-2.6", *wait, status=124).stderr
    assert ("pepectl run" in said) == warns


def test_a_status_that_proc_keeps_from_us_is_not_taken_for_0(job):
    if os.geteuid():
        pytest.skip("Only root can look as another user.")
    process = look_up(job.pid)
    job.kill()
    eventually(lambda: process.zombie_status() == -9)
    os.seteuid(65534)
    try:
        assert process.zombie_status() is None
    finally:
        os.seteuid(0)


def test_several_are_all_waited_for_and_one_bad_ending_fails_them(watcher):
    bad, good = ending_with(watcher, "exit 3"), ending_with(watcher, "exit 0")
    watcher.pepe.add("w", "--pid", bad.pid, "--pid", good.pid, "--then", "true")
    bad.stdin.close()
    assert watcher.pepe.until("w", lambda w: w["parts"][0]["happened"])["state"] == "pending"
    watcher.pepe.crash_and_restart()
    good.stdin.close()
    watch = watcher.fired()
    assert (watch["failed"], watch["then_result"]["state"]) == (True, "skipped")
    assert f"process {bad.pid} has ended with a failure" in watch["text"]


@pytest.mark.parametrize(
    ("reaped", "options", "status", "said"),
    [
        (False, "--pid {}", 6, "killed by SIGKILL"),
        (False, "--pid {} --ok-status any", 0, "counts as met"),
        (False, "--file x --unless --pid {} --ok-status any", 6, "unless"),
        (True, "--pid {}", 0, UNKNOWN),
        (True, "--pid {} --ok-status 0", 6, UNKNOWN),
        (True, "--pid {} --ok-status 0,any", 2, "from 0 to 255"),
        (True, "--pid {} --ok-status 256", 2, "from 0 to 255"),
    ],
)
def test_a_wait_for_what_has_ended_already(watcher, job, reaped, options, status, said):
    job.kill()
    eventually(lambda: Identity.of(job.pid) is None)
    if reaped:
        job.wait()
    assert said in watcher.pepe.ctl("wait", *options.format(job.pid).split(), status=status).stderr


def test_what_is_not_a_running_process_is_refused(watcher, job):
    job.kill()
    eventually(lambda: Identity.of(job.pid) is None)
    for _ in ("a zombie", "gone"):
        with pytest.raises(Refusal, match=f"There is no process {job.pid}"):
            watcher.add(pid(job))
        job.wait()
    done = threading.Event()
    thread = threading.Thread(target=done.wait, daemon=True)
    thread.start()
    with pytest.raises(Refusal, match=f"Use --pid {os.getpid()}"):
        watcher.add({"kind": "pid", "pid": thread.native_id})
    done.set()
    assert watcher.pepe.client.watches() == []


def test_it_is_watched_again_after_a_restart(watcher, job):
    watcher.add(pid(job))
    watcher.pepe.crash_and_restart()
    watcher.unmet()
    job.kill()
    assert watcher.fired()["text"] == KILLED


@pytest.mark.parametrize(("ok_status", "mark"), [(None, "✅"), (["0"], "❌")])
def test_the_message_says_that_the_daemon_was_down(watcher, job, ok_status, mark):
    watcher.add(pid(job) | {"ok_status": ok_status})
    with watcher.down():
        job.kill()
        job.wait()
    assert watcher.fired()["text"] == f"{mark} w (it ended while the daemon was down, so {UNKNOWN})"


@pytest.mark.own_daemon
def test_the_message_says_that_the_watch_was_paused(watcher, job):
    watcher.add(pid(job))
    watcher.pepe.client.pause("w")
    eventually(lambda: not any("pidfd" in name for name in watcher.open_files().values()))
    job.kill()
    job.wait()
    watcher.pepe.client.resume("w")
    assert watcher.fired()["text"] == f"✅ w (it ended while the watch was paused, so {UNKNOWN})"


@pytest.mark.parametrize(
    ("state", "text"),
    [
        ("running", KILLED),
        ("stopping", "❌ w (the machine is shutting down, so it may not have finished)"),
    ],
)
def test_a_shutdown_does_not_look_like_success(watcher, systemd, job, state, text):
    watcher.add(pid(job))
    eventually(systemd.clients)
    watcher.unmet()
    systemd.system_state = state
    job.kill()
    assert watcher.fired()["text"] == text


@pytest.mark.parametrize(
    ("difference", "remark"), [({"started": 1}, "daemon was down"), ({"boot": "0"}, "rebooted")]
)
def test_a_namesake_from_later_or_another_boot_is_not_the_process(difference, remark):
    trigger = PidTrigger(Setup({}, make_rules(), 30, Place(), 4096), None)
    trigger.began = "restarted"
    running = Identity.of(os.getpid())

    def check(process):
        return asyncio.run(trigger.check({"process": str(process), "name": "job"}))

    assert check(running).holds is False
    seen = check(running._replace(**difference))
    assert seen.holds and remark in seen.remark
    assert seen.failed == (remark == "rebooted")


def test_a_late_start_keeps_the_process_that_was_meant():
    trigger = PidTrigger(Setup({"pid": os.getpid()}, make_rules(), 30, Place(), 4096), None)
    cursor = {"process": f"{os.getpid()}.1.0", "name": "job"}
    assert asyncio.run(trigger.start_afresh(cursor)) == cursor
