"""The daemon's side of systemd's protocols, on real sockets."""

import os
import select
import signal
import socket
import sys
import threading
from pathlib import Path

import pytest

from tests.support.installation import BIN
from tests.support.polling import DEADLINE_SECONDS, eventually
from tests.support.programs import need

pytestmark = pytest.mark.own_daemon


@pytest.fixture
def manager():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("")
        listener.settimeout(DEADLINE_SECONDS)
        yield listener


def supervised(manager, **more):
    return {"NOTIFY_SOCKET": f"@{manager.getsockname()[1:].decode()}", **more}


def hear(manager, wanted):
    while wanted not in (said := manager.recv(4096).decode()):
        pass
    return said


def activate(pepe, name="socket-of-systemd"):
    """Have systemd's own tool listen, and start the daemon for the first client."""
    settings = [f"--setenv={variable}" for variable in pepe.env]
    activator = pepe.spawn(
        need("systemd-socket-activate"), "-l", pepe.root / name, *settings, BIN / "pepewatchd"
    )
    assert "Listening" in activator.stderr.readline()
    return activator, {"PEPEWATCH_SOCKET": str(pepe.root / name)}


def test_the_first_client_starts_the_daemon_and_the_socket_stays_systemds(pepe):
    activator, env = activate(pepe)
    assert pepe.json("status", env=env)["pid"] == activator.pid
    probe = "ls /proc/$$/fd/ -l; env"
    check = pepe.json("watch", "add", "x", "--probe", probe, "--dry-run", env=env)
    assert "socket:" not in check["output"]
    assert "LISTEN_" not in check["output"]
    activator.terminate()
    assert activator.wait(DEADLINE_SECONDS) == 0
    assert Path(env["PEPEWATCH_SOCKET"]).is_socket()


def test_a_daemon_that_cannot_start_tells_the_client_that_woke_it(pepe):
    pepe.configure("[limts]")
    activator, env = activate(pepe)
    assert "Did you mean 'limits'" in pepe.ctl("watch", "list", env=env, status=3).stderr
    assert activator.wait(DEADLINE_SECONDS) == os.EX_CONFIG


def test_no_client_is_dropped_while_daemons_take_turns_on_one_socket(pepe):
    answers, failures, done = set(), [], threading.Event()

    def keep_asking():
        while not done.is_set():
            try:
                with pepe.connect() as client:
                    answers.add(client.status()["pid"])
            except Exception as error:
                failures.append(error)

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(pepe.socket))
        listener.listen(100)
        askers = [threading.Thread(target=keep_asking) for _ in range(2)]
        for asker in askers:
            asker.start()
        try:
            for turn in range(4, -1, -1):
                process = pepe.spawn(
                    "sh", "-c", "LISTEN_PID=$$ LISTEN_FDS=1 exec pepewatchd 3<&0 </dev/null",
                    stdin=listener,
                )  # fmt: skip
                eventually(lambda: process.pid in answers, "an answer")  # noqa: B023
                if turn:
                    process.terminate()
                    assert process.wait(DEADLINE_SECONDS) == 0
        finally:
            done.set()
            for asker in askers:
                asker.join()
    assert failures == []


def test_readiness_comes_after_recovery_and_the_status_follows_the_counts(daemon, manager):
    daemon.add_probe("señal →", "false")
    daemon.client.notify("held", ["terminal"])
    daemon.kill()
    daemon.start(env=supervised(manager))
    assert manager.recv(4096) == b"READY=1\nSTATUS=1 pending, 0 paused, 1 held"
    daemon.client.pause("señal →")
    hear(manager, "STATUS=0 pending, 1 paused, 1 held")
    daemon.stop()
    hear(manager, "STOPPING=1")


def test_a_damaged_journal_gives_a_status_and_no_readiness(daemon, manager):
    daemon.add_probe("first", "false 1")
    daemon.add_probe("second", "false 2")
    daemon.stop()
    journal = daemon.state / "journal"
    journal.write_bytes(journal.read_bytes().replace(b"false 1", b"fAlse 1"))
    daemon.run(BIN / "pepewatchd", env=supervised(manager), status=os.EX_CONFIG)
    assert b"journal repair" in manager.recv(4096)
    manager.setblocking(False)
    with pytest.raises(BlockingIOError):
        manager.recv(4096)


# The real daemon, whose loop blocks on SIGUSR1 while its other threads go on.
STICKY = """
import signal, time
from pepewatchd.main import main
def stick(*_):
    open("stuck", "w").close()
    time.sleep(600)
signal.signal(signal.SIGUSR1, stick)
main()
"""


def test_a_stuck_loop_starves_the_watchdog_and_the_abort_says_where(pepe, manager):
    env = supervised(manager, WATCHDOG_USEC="100000")
    process = pepe.spawn(
        "sh", "-c", 'ulimit -c 0; exec "$0" -c "$1"', sys.executable, STICKY, env=env
    )
    for _ in range(3):
        hear(manager, "WATCHDOG=1")
    process.send_signal(signal.SIGUSR1)
    eventually((pepe.work / "stuck").exists, "the loop to stick")
    while select.select([manager], [], [], 0)[0]:
        manager.recv(4096)
    assert select.select([manager], [], [], 0.5)[0] == []
    process.send_signal(signal.SIGABRT)
    assert "in stick" in process.communicate(timeout=DEADLINE_SECONDS)[1]


def test_a_stop_with_probes_running_kills_them_and_does_not_wait(daemon):
    for number in range(10):
        probe = f"trap '' TERM; echo $$ > {number}.pid; exec sleep 600"
        daemon.add_probe(f"probe {number}", probe, check_timeout=600)
    eventually(lambda: sum(bool(f.stat().st_size) for f in daemon.work.glob("*.pid")) == 10)
    daemon.stop()

    def runs(file):
        try:
            return bool(Path(f"/proc/{file.read_text().strip()}/cmdline").read_bytes())
        except OSError:
            return False

    eventually(lambda: not any(map(runs, daemon.work.glob("*.pid"))), "the probes to end")
