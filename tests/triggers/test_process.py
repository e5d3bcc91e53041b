"""--process, on real processes."""

import asyncio
import os
import secrets
import shutil
import subprocess
import sys

import pytest

from pepectl.client import Refusal
from pepewatchd.processes.script import Place
from pepewatchd.triggers.base import AlreadyGone, Setup
from pepewatchd.triggers.process.search import find, script_name
from pepewatchd.triggers.process.trigger import ProcessTrigger
from pepewatchd.triggers.unit.manager import Managers
from tests.support.polling import eventually
from tests.support.programs import need
from tests.support.records import make_rules

HIDDEN = """
import asyncio, sys
from pepewatchd.processes.script import Place
from pepewatchd.linux.process import look_up
from pepewatchd.triggers.base import Setup
from pepewatchd.triggers.process.trigger import ProcessTrigger
from pepewatchd.watches.condition import Rules
trigger = ProcessTrigger(Setup({"name": "sh"}, Rules(), 30, Place(), 4096), None)
print(asyncio.run(trigger.check(None)).error)
try:
    asyncio.run(trigger.prepare())
except Exception as refusal:
    print(type(refusal).__name__, refusal)
try:
    print(look_up(1))
except PermissionError:
    print("hidden from --pid too")
"""


@pytest.fixture
def name():
    """Over 15 characters, and no other test's."""
    return f"{secrets.token_hex(5)}-nightly-backup"


def named(name):
    return {"kind": "process", "name": name}


def start(pepe, name):
    if not (pepe.work / name).exists():
        shutil.copy(need("dash"), pepe.work / name)
    return ready(pepe, pepe.work / name, "-c", "echo; read _")


def ready(pepe, *command):
    process = pepe.spawn(*command, stdin=subprocess.PIPE)
    assert process.stdout.readline()
    return process


def kill(process):
    """Leave it a zombie."""
    process.kill()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("/usr/bin/python3.11 -u -X dev /srv/job.py other.py", "job.py"),
        ("python -m http.server 80", "http.server"),
        ("bash -euo pipefail ./job.sh", "job.sh"),
        ("java -cp lib -Xmx1g -jar app.jar", "app.jar"),
        ("node --require dotenv server.js", "server.js"),
        ("bash -lc job.sh", None),
        ("python3 -c pass job.py", None),
        ("python3 - job.py", None),
        ("perl -ne print job.pl", None),
        ("vim job.sh", None),
    ],
)
def test_the_script_of_a_command_line(command, script):
    assert script_name(command.split()) == script


def test_a_script_is_found_however_it_was_started(pepe, name):
    (script := pepe.work / name).write_text("#!/bin/sh\necho; read _\n")
    script.chmod(0o755)
    (other := pepe.work / "env" / name).parent.mkdir()
    other.write_text("#!/usr/bin/env bash\necho; read _\n")
    other.chmod(0o755)
    running = [ready(pepe, *each).pid for each in ([script], [other], ["sh", "-e", name])]
    ready(pepe, "sh", "-c", "echo; read _", name)
    start(pepe, f"{name}-2")
    assert sorted(find(name)) == sorted(running)


def retitled(pepe, name):
    """Start a script that takes each line of its input for its title."""
    (pepe.work / name).write_text(
        '$| = 1; print "\\n"; while (<STDIN>) { chop; $0 = $_; print "\\n" }'
    )
    return ready(pepe, need("perl"), name)


def retitle(process, title):
    print(title, file=process.stdin, flush=True)
    assert process.stdout.readline()


@pytest.mark.parametrize("title", ["{}: master", "{} run build", "[{}: w1]", "/opt/{} -d"])
@pytest.mark.parametrize("length", [10, 30])
def test_a_title_that_begins_with_the_name(pepe, name, title, length):
    process = retitled(pepe, name[:length])
    retitle(process, title.format(name[:length]))
    assert [*find(name[:length])] == [process.pid]
    assert not find(name[:9])


def test_any_title_is_followed_but_not_an_exec(watcher, name):
    process = retitled(watcher.pepe, name)
    watcher.add(named(name))
    retitle(process, "worker 3")
    assert watcher.unmet()["output"] == str(process.pid)
    (watcher.work / name).write_text("echo; read _; exec sh -c 'echo; read _'\n")
    script = ready(watcher.pepe, "sh", name)
    known = find(name)
    retitle(script, "")
    assert script.pid in known and not find(name, known=known)


def test_a_command_line_is_not_a_process_that_has_ended(pepe, name):
    assert "no arguments" in pepe.ctl("wait", "--process", f"python {name}", status=2).stderr


def test_it_is_met_when_the_last_has_ended(watcher, name):
    first, second = start(watcher.pepe, name), start(watcher.pepe, name)
    assert {*watcher.add(named(name))["last_check"]["output"].split()} == {
        str(first.pid), str(second.pid),
    }  # fmt: skip
    kill(first)
    assert watcher.unmet()["output"] == str(second.pid)
    watcher.pepe.crash_and_restart()
    kill(second)
    eventually(lambda: watcher.pepe.client.show("w")["state"] == "done" or check(watcher))
    assert watcher.fired()["text"] == "✅ w (how it ended is not known; --pid would tell)"


def check(watcher, name="w"):
    """Ask for a check, unless a quick look has ended the watch already."""
    try:
        return watcher.pepe.client.check(name)["met"]
    except Refusal as refusal:
        assert refusal.code == "wrong_state"


def test_with_none_running_it_waits_only_for_a_start_or_a_whole_run(watcher, name):
    with pytest.raises(Refusal, match=r"No process is named .* --after-false"):
        watcher.add(named(name))
    watcher.add(named(name), "started", negate=True)
    watcher.add(named(name), "ran", after_false=True)
    watcher.unmet("started")
    job = start(watcher.pepe, name)
    check(watcher, "started")
    assert watcher.output("started") == str(job.pid)
    watcher.unmet("ran")
    kill(job)
    check(watcher, "ran")
    assert watcher.output("ran") == str(job.pid)


@pytest.mark.own_daemon
def test_our_own_processes_and_probes_do_not_count_but_a_then_command_does(watcher, name):
    pepe = watcher.pepe
    (pepe.work / name).write_text("echo $$ > $1; while [ ! -e stop ]; do sleep 0.05; done\n")
    options = {"cwd": str(pepe.work), "environment": pepe.env}
    try:
        pepe.client.add("p", {"kind": "probe", "command": f"sh {name} probe; true"}, **options)
        pepe.client.add("t", {"kind": "probe", "command": ":"}, then=f"sh {name} then", **options)
        client = pepe.background("watch", "wait", "p")
        for each in (pepe.work / "probe", pepe.work / "then"):
            eventually(lambda each=each: each.exists() and each.read_text())
        found = find(name)
        assert int((pepe.work / "then").read_text()) in found
        assert int((pepe.work / "probe").read_text()) not in found
        interpreter = (pepe.root / f"/proc/{pepe.pid}/cmdline").read_text().partition("\0")[0]
        assert not {pepe.pid, client.pid} & {*find(os.path.basename(interpreter))}
    finally:
        (pepe.work / "stop").touch()
        eventually(lambda: not find(name))


def test_a_standing_alert_outlasts_a_shutdown(watcher, systemd, name):
    job = start(watcher.pepe, name)
    watcher.add(named(name), alert=True, repeat=True)
    systemd.system_state = "stopping"
    kill(job)
    check(watcher)
    assert watcher.pepe.until("w", fires=1)["state"] == "pending"


def test_a_shutdown_or_a_reboot_gets_no_tick(watcher, systemd, name):
    job = start(watcher.pepe, name)
    watcher.add(named(name))
    systemd.system_state = "stopping"
    kill(job)
    check(watcher)
    assert watcher.fired()["text"].startswith("❌ w (the machine is shutting down")

    trigger = ProcessTrigger(Setup({"name": name}, make_rules(), 30, Place(), 4096), Managers())
    seen = asyncio.run(trigger.quick_look({"pids": "7", "boot": "earlier"}))
    assert seen.holds and seen.failed and "rebooted" in seen.remark
    with pytest.raises(AlreadyGone):
        asyncio.run(trigger.prepare())


def test_quick_looks_see_a_start_and_a_successor(pepe, name):
    rules = make_rules(negate=True)
    trigger = ProcessTrigger(Setup({"name": name}, rules, 30, Place(), 4096), None)

    def look():
        return asyncio.run(trigger.quick_look(None))

    assert look().holds
    first = start(pepe, name)
    assert look().output == str(first.pid)
    second = start(pepe, name)
    kill(first)
    assert (look().holds, look().output) == (False, str(second.pid))
    kill(second)
    assert look().holds


def test_hidden_is_never_gone(pepe, unshare):
    script = (
        'mount -t proc -o hidepid=ptraceable proc /proc && "$0" --bounding-set=-all "$1" -c "$2"; :'
    )
    shown = pepe.run(*unshare, "-pf", "sh", "-c", script, need("setpriv"), sys.executable, HIDDEN)
    error, refusal, by_pid = shown.stdout.splitlines()
    assert by_pid == "hidden from --pid too"
    assert "hidepid" in error
    assert refusal.startswith("Refusal /proc's hidepid")


def test_what_is_no_name_is_refused():
    for given, remedy in [("4242", "--pid 4242"), ("./a.sh", "no directory"), ("pepectl", "own")]:
        with pytest.raises(Refusal, match=remedy):
            ProcessTrigger.normalize({"name": given}, make_rules(), "/")
