"""--pid, on real processes."""

import asyncio
import os
import platform
import re
import subprocess
import threading
from contextlib import closing

import pytest

from pepectl.client import Refusal
from pepewatchd.linux import pidfd
from pepewatchd.processes.script import Place
from pepewatchd.protocol.process import Identity, look_up
from pepewatchd.triggers.base import Setup
from pepewatchd.triggers.pid import PidTrigger
from tests.support.polling import eventually
from tests.support.records import make_rules

UNKNOWN = "its exit status is unknown"
KERNEL_TELLS = tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (6, 15)


def pid(process):
    return {"kind": "pid", "pid": process.pid}


@pytest.fixture
def job(watcher):
    return watcher.pepe.spawn("sleep", "600")


def test_the_end_is_seen_even_if_nobody_reaps_the_process(watcher, job):
    added = watcher.pepe.ctl("watch", "add", "w", "--pid", job.pid, "--message", "{output} ended")
    assert f"Process {job.pid} is sleep." in added.stderr
    watcher.noted("it is running")
    job.kill()
    watch = watcher.fired()
    assert (watch["text"], watch["checks"]) == (f"sleep (pid {job.pid}) ended ({UNKNOWN})", 1)


@pytest.mark.parametrize(
    ("last_words", "text", "exit_code"),
    [
        ("exit 0", "✅ w", 0),
        ("exit 3", "❌ w (exit 3)", 3),
        ("kill -KILL $$", "❌ w (killed by SIGKILL)", 137),
    ],
)
def test_the_exit_status_is_told_and_then_runs_whatever_it_is(watcher, last_words, text, exit_code):
    job = watcher.pepe.spawn("sh", "-c", f"read _; {last_words}", stdin=subprocess.PIPE)
    watcher.add(pid(job), then="touch ran")
    with watcher.frozen():  # So that we reap it in time, however busy the machine is.
        job.communicate()
    if not KERNEL_TELLS:
        text, exit_code = f"✅ w ({UNKNOWN})", None
    watch = watcher.fired()
    assert (watch["text"], watch["last_check"]["exit_code"]) == (text, exit_code)
    assert not watch["failed"]
    eventually((watcher.work / "ran").exists)


def test_the_status_is_waited_for_until_the_parent_reaps(job, monkeypatch):
    monkeypatch.setattr(pidfd, "_REAP_SECONDS", 3600)

    async def status():
        with closing(pidfd.Pidfd(look_up(job.pid))) as held:
            job.kill()
            await held.ended()
            asyncio.get_running_loop().call_later(0.05, job.wait)
            return await asyncio.wait_for(held.exit_status(), 30)

    assert asyncio.run(status()) == (-9 if KERNEL_TELLS else None)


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
    assert watcher.fired()["text"] == f"✅ w ({UNKNOWN})"


def test_the_message_says_that_the_daemon_was_down(watcher, job):
    watcher.add(pid(job))
    with watcher.down():
        job.kill()
        job.wait()
    assert watcher.fired()["text"] == f"✅ w (it ended while the daemon was down, so {UNKNOWN})"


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
        ("running", f"✅ w ({UNKNOWN})"),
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
    assert seen.went_wrong == (remark == "rebooted")


def test_a_late_start_keeps_the_process_that_was_meant():
    trigger = PidTrigger(Setup({"pid": os.getpid()}, make_rules(), 30, Place(), 4096), None)
    cursor = {"process": f"{os.getpid()}.1.0", "name": "job"}
    assert asyncio.run(trigger.start_afresh(cursor)) == cursor
