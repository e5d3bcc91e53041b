"""The installed service under real systemd, as a user and as root."""

import time

import pytest

from tests.vm.account import patiently


def test_the_service_is_enabled_and_reports_its_counts(account):
    assert account.property("UnitFileState") == "enabled"
    assert account.property("UnitFileState", "pepewatchd.socket") == "enabled"
    account.add("counted", "--probe", "test -e counted", "--every", "1h")
    account.call("pause", "counted")
    patiently(lambda: "1 paused" in account.property("StatusText"), "the count")
    account.call("cancel", "counted")
    assert account.call("status")["pid"] == int(account.property("MainPID"))
    assert "pepectl.1" in account.run("MANPATH=:~/.local/share/man man -w pepectl").stdout
    assert [each for each in account.json("doctor") if each["result"] == "fail"] == []


def test_a_fire_is_one_record_whatever_the_probe_prints(account):
    probe = r"printf 'x\n<0>forged\nPRIORITY=0\nWATCH_ID=other\n'"
    account.add("forger", "--probe", probe, "--message", "{output}")
    # Far longer than a line of stderr or a datagram may be.
    escapes = r"head -c 4000 /dev/zero | tr '\0' '\1'"
    account.add("long", "--probe", escapes, "--message", "{output}<0>" * 12)
    for name in ("forger", "long"):
        account.until(name, delivery="delivered")
        (record,) = patiently(lambda: account.records(f"WATCH_ID={name}"), "it")  # noqa: B023
        assert record["PRIORITY"] == "5"
    assert record["MESSAGE"].count("<0>") == 12
    assert account.records("PRIORITY=0") == account.records("WATCH_ID=other") == []
    assert "forged" in account.run(f"journalctl {account.scope} WATCH_ID=forger").stdout


def test_a_probe_can_do_what_its_owner_can(account, machine):
    machine.run("touch /tmp/seen /home/seen")
    # passwd is setuid like sudo, and the same flag would take ping's capability.
    probe = (
        "ls /tmp/seen /home/seen /dev/nvme0n1 && pgrep -x systemd-logind && passwd -S && "
        "grep 'NoNewPrivs:.0' /proc/self/status && touch ~/written && "
        "! env | grep -E 'NOTIFY_SOCKET|LISTEN_FDS|CREDENTIALS'"
    )
    account.ctl("watch", "add", "able", "--probe", probe, "--dry-run")


def test_a_stopped_daemon_is_restarted(accounts, machine):
    stuck = [each.property("MainPID") for each in accounts]
    machine.run(f"kill -STOP {' '.join(stuck)}")
    for account, pid in zip(accounts, stuck, strict=True):
        patiently(
            lambda: account.property("MainPID") not in (pid, "0"),  # noqa: B023
            "the watchdog",
        )
        assert account.call("status")["pid"] != int(pid)


CLIENTS = """
import subprocess, sys, time
from pepectl.client import Client
pids = set()
for _ in range(2):
    restart = subprocess.Popen(["systemctl", sys.argv[1], "restart", "pepewatchd"])
    while restart.poll() is None:
        with Client(timeout=200) as client:
            pids.add(client.status()["pid"])
        time.sleep(0.05)
    assert restart.returncode == 0
print(len(pids))
"""


def test_a_restart_refuses_no_client(account):
    done = account.run(
        f"/opt/pepewatch/bin/python - {account.scope}", input=CLIENTS.encode(), timeout=900
    )
    assert int(done.stdout) >= 2


def test_a_stop_spares_only_what_it_should(account):
    account.add("acting", "--probe", "true #acting", "--then", "sleep 7001")
    probe = "setsid sleep 7002 & trap '' TERM; sleep 7003"
    account.add("probing", "--probe", probe, "--check-timeout", "1h")

    def sleepers():
        found = account.run(f"pgrep -a -u {account.name} -x sleep", check=False).stdout
        return {line.split()[-1]: line.split()[0] for line in found.splitlines()}

    patiently(lambda: {"7001", "7002", "7003"} <= set(sleepers()), "all three")
    account.systemctl("stop pepewatchd.service")
    began, ended = (
        int(account.property(f"{state}TimestampMonotonic"))
        for state in ("ActiveExit", "InactiveEnter")
    )
    print(f"The stop took {(ended - began) / 1e6:.2f} s.")
    assert account.property("Result") == "success"  # It was not killed for taking too long.
    assert set(sleepers()) == {"7001", "7002"}
    account.call("cancel", "probing")
    account.run(f"kill {' '.join(sleepers().values())}")


def test_reload_takes_a_good_file_and_refuses_a_bad_one(account):
    before, config = account.property("MainPID"), f"{account.config}/config.toml"
    account.run(f"echo 'max_active = 77' >> {config}")
    account.systemctl("reload pepewatchd")
    account.run(f"echo 'max_activ = 1' >> {config}")
    assert account.systemctl("reload pepewatchd", check=False).returncode
    account.run(f"sed -i /max_activ/d {config}")
    assert account.call("status")["max_active"] == 77
    account.systemctl("reload pepewatchd")
    assert account.property("MainPID") == before


@pytest.mark.parametrize(
    ("account", "fault"), [("alice", "configuration"), ("root", "journal")], indirect=["account"]
)
def test_a_fault_that_needs_a_person_causes_no_restart_loop(account, fault):
    account.call("notify", "so that the journal has a frame")
    account.systemctl("stop pepewatchd.service")
    path, spoil, cause = {
        "configuration": (f"{account.config}/config.toml", "echo 'oops = 1' >> $f", "oops"),
        "journal": (f"{account.state}/journal", "printf XXXXXXXXXXXX 1<> $f", "journal"),
    }[fault]
    account.run(f"f={path}; cp $f ~/intact; {spoil}")
    try:
        refused = account.ctl("watch", "list", check=False)
        assert refused.returncode == 3
        assert cause in refused.stderr
        patiently(lambda: account.property("ActiveState") == "failed", "it to give up")
        started = account.property("InvocationID")
        time.sleep(6)  # Three times RestartSec.
        assert account.property("InvocationID") == started
        assert account.property("ExecMainStatus") == "78"
    finally:
        account.run(f"cat ~/intact > {path}")
    account.call("status")


def test_a_credential_reaches_the_daemon_and_no_listing(account):
    directory = f"{account.config}/credentials"
    account.run(f"mkdir -p {directory}; echo sk-from-a-credential > {directory}/model-api-key")
    account.systemctl("restart pepewatchd")
    check = account.json("watch", "add", "leak", "--probe", f"cat {directory}/*", "--dry-run")
    account.run(f"rm -r {directory}")
    # The daemon can blot out only a secret that it has.
    assert check["output"]
    assert "sk-from-a-credential" not in check["output"]


def test_pepectl_stop_stays_stopped_and_starts_no_daemon_of_its_own(account):
    account.ctl("stop")
    refused = account.ctl("watch", "list", check=False)
    assert refused.returncode == 3
    assert account.run(f"pgrep -u {account.name} -f 'pepewatch[d]'", check=False).stdout == ""
    account.run(refused.stderr.rpartition("Start it: ")[2])
    account.run("env -i /usr/local/bin/pepectl status")  # As cron would.
