"""Starting and stopping, and the files that a start finds."""

import os
import re
import resource
import shutil
import signal

import pytest

from tests.support.installation import BIN
from tests.support.polling import eventually
from tests.support.programs import need

pytestmark = pytest.mark.own_daemon

AUTOSTART = {"PEPEWATCH_AUTOSTART": None}


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_a_second_daemon_refuses_and_touches_nothing(daemon):
    daemon.add_probe("w", "sleep 600")
    before, socket = contents(daemon.state), daemon.socket.stat().st_ino
    assert "already running" in daemon.run(BIN / "pepewatchd", status=75).stderr
    elsewhere = {"PEPEWATCH_STATE_DIR": str(daemon.root / "other")}
    assert "Another daemon" in daemon.run(BIN / "pepewatchd", env=elsewhere, status=78).stderr
    assert (contents(daemon.state), daemon.socket.stat().st_ino) == (before, socket)
    daemon.ctl("status")


def test_a_file_in_the_sockets_place_is_not_removed(pepe):
    pepe.socket.write_text("precious")
    assert "not a socket" in pepe.run(BIN / "pepewatchd", status=78).stderr
    assert pepe.socket.read_text() == "precious"


def test_a_long_socket_path_works_and_a_long_name_is_one_clear_error(pepe):
    too_long = {"PEPEWATCH_SOCKET": str(pepe.root / ("s" * 150))}
    assert "too long" in pepe.run(BIN / "pepewatchd", env=too_long, status=78).stderr
    pepe.socket = pepe.root / ("d" * 150) / "socket"
    pepe.env["PEPEWATCH_SOCKET"] = str(pepe.socket)
    pepe.start().crash_and_restart()
    pepe.ctl("watch", "list")


def test_without_a_daemon_the_exit_status_is_3(pepe):
    assert "not running" in pepe.ctl("watch", "list", status=3).stderr
    pepe.ctl("status", status=3, env=AUTOSTART)
    pepe.ctl("stop", env=AUTOSTART)
    assert not pepe.state.exists()


def test_pepectl_starts_one_detached_daemon_however_many_ask(pepe):
    adds = [
        pepe.background("watch", "add", f"w{n}", "--probe", f"false {n}", env=AUTOSTART)
        for n in range(3)
    ]
    notices = "".join(add.communicate(timeout=90)[1] for add in adds)
    assert [add.returncode for add in adds] == [0, 0, 0], notices
    assert "service install" in notices
    pid = pepe.json("status")["pid"]
    assert os.getsid(pid) == pid and os.readlink(f"/proc/{pid}/cwd") == "/"
    pepe.ctl("stop")
    assert len(pepe.json("watch", "list", env=AUTOSTART)) == 3


def test_the_log_of_a_self_started_daemon_is_bounded(pepe):
    pepe.ctl("watch", "list", env=AUTOSTART)
    for _ in range(60):
        pepe.client.notify("x" * 60_000, wait=30)
    sizes = [path.stat().st_size for path in pepe.state.glob("daemon.log*")]
    assert len(sizes) == 2 and max(sizes) < 1_200_000


def test_a_daemon_that_cannot_start_says_why_through_pepectl(pepe):
    pepe.config.write_text("[limits]\nmax_activ = 3\n")
    assert "Did you mean 'max_active'" in pepe.ctl("watch", "list", env=AUTOSTART, status=3).stderr


@pytest.mark.parametrize("damage", [lambda data: data[:-5], lambda data: data + bytes(4096)])
def test_a_torn_tail_is_set_aside_and_later_commits_survive(daemon, damage):
    daemon.add_probe("first", "sleep 600")
    daemon.stop()
    journal = daemon.state / "journal"
    journal.write_bytes(damage(journal.read_bytes()))
    assert "torn tail" in daemon.ctl("journal", "verify", status=1).stderr
    daemon.start().add_probe("second", "sleep 601")
    eventually(lambda: "torn tail" in daemon.log)
    assert list(daemon.state.glob("torn*"))
    daemon.crash_and_restart()
    assert [watch["id"] for watch in daemon.client.watches()] == ["first", "second"]
    assert daemon.json("journal", "verify")["ok"]


def test_damage_stops_the_start_until_it_is_repaired(daemon):
    daemon.add_probe("before", "false 1")
    daemon.add_probe("ended", "false 2")
    daemon.client.cancel("ended")
    daemon.add_probe("after", "false 3")
    assert "already running" in daemon.ctl("journal", "repair", status=1).stderr
    daemon.stop()
    journal = daemon.state / "journal"
    journal.write_bytes(journal.read_bytes().replace(b"cancelled", b"cancellex"))
    damaged = contents(daemon.state)

    refusal = daemon.run(BIN / "pepewatchd", status=78).stderr
    assert re.search(rf"{journal} is damaged at offset \d+.*pepectl journal repair", refusal)
    assert daemon.json("journal", "verify", status=1)["damage"]["file"] == str(journal)
    assert "unreadable" in daemon.ctl("journal", "dump").stdout
    assert contents(daemon.state) == damaged

    assert "may be missing" in daemon.ctl("journal", "repair").stdout
    assert damaged["journal"] in contents(daemon.state).values()
    states = {watch["id"]: watch["state"] for watch in daemon.start().client.watches()}
    assert (states["ended"], states["after"]) == ("paused", "pending") and "before" in states


def test_the_fires_fsync_comes_before_the_first_byte_of_its_notification(pepe):
    trace = pepe.root / "trace"
    calls = "trace=pwrite64,fdatasync,write,sendto,sendmsg,writev"
    pepe.start(under=(need("strace"), "-f", "-y", "-s", "9999", "-e", calls, "-o", trace))
    reader = pepe.background("attach", "--count", "2")
    pepe.client.notify("listening", ["terminal"])
    reader.stdout.readline()
    # Only the fired message holds the two halves together.
    pepe.add_probe("w", "echo HALF", message="ONE{output}", deliver=["terminal", "log"])
    assert reader.stdout.readline().startswith("ONEHALF")
    pepe.stop()

    lines = trace.read_text().splitlines()
    written, *sent = [number for number, line in enumerate(lines) if "ONEHALF" in line]
    assert "pwrite64" in lines[written] and "/journal>" in lines[written]
    synced = next(n for n in range(written, len(lines)) if re.search(r"fdatasync.*= 0", lines[n]))
    assert any("socket:" in lines[n] for n in sent) and synced < min(sent)


def test_with_no_room_an_add_is_refused_whole_and_fires_are_still_recorded(pepe):
    pepe.start()
    pepe.add_probe("w", "test -e flag", deliver=["terminal"], message="x" * 30_000)
    size = (pepe.state / "journal").stat().st_size
    hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    # The journal can take half a commit more. The reserve is written from its start.
    resource.prlimit(pepe.pid, resource.RLIMIT_FSIZE, (size + 5000, hard))
    refused = pepe.ctl("watch", "add", "v", "--probe", "true", "--message", "y" * 9000, status=1)
    assert "Nothing was saved" in refused.stderr
    (pepe.work / "flag").touch()
    pepe.client.check("w")
    assert pepe.json("status")["disk_full"]
    pepe.crash_and_restart()
    assert [(each["id"], each["delivery"]) for each in pepe.client.watches()] == [("w", "held")]


def test_a_deleted_state_directory_stops_the_daemon_instead_of_swallowing_adds(daemon):
    shutil.rmtree(daemon.state)
    daemon.ctl("watch", "add", "w", "--probe", "false", status=3)
    assert daemon.process.wait(45) == 1 and "has been deleted" in daemon.log


def test_sighup_reloads_and_a_bad_file_leaves_the_old_settings(daemon):
    daemon.configure("", limits="max_active = 7")
    os.kill(daemon.pid, signal.SIGHUP)
    eventually(lambda: daemon.client.status()["max_active"] == 7)
    daemon.config.write_text("[limits\n")
    os.kill(daemon.pid, signal.SIGHUP)
    eventually(lambda: "old settings stay" in daemon.log)
    assert daemon.client.status()["max_active"] == 7
    assert "line 1" in daemon.ctl("status").stdout
    daemon.ctl("reload", status=1)


def test_defaults_and_named_targets_come_from_the_configuration(pepe):
    pepe.configure(
        '[defaults]\ndeliver = ["desk"]\nnotify_expiry = true\n[targets]\ndesk = "terminal:ops"'
    )
    pepe.start().add("w", "--probe", "false", "--max-checks", "1")
    assert "gave up" in pepe.ctl("attach", "--session", "ops", "--count", "1").stdout
    assert pepe.client.show("w")["delivery"] == "delivered"
