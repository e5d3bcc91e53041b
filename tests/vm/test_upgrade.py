"""A release runs as the service, and today's code is installed over it as the manual says."""

import pytest

from tests.promises.comparing import assert_kept
from tests.promises.release import LATEST, RELEASES
from tests.vm.payload import TODAY, install

WATCHES = {
    "held": ("--probe", "true"),
    "probed": ("--probe", "test -e ready", "--then", "echo once >> acted"),
    "changed": ("--probe", "cat version", "--changed"),
    "logged": ("--log", "app.log", "--contains", "DONE"),
    "paused": ("--file", "ready"),
}


@pytest.fixture(autouse=True)
def back_to_today(machine):
    yield
    install(machine, TODAY)


def go_back(machine, accounts, commit):
    """Make the release their service, with a watch of each sort."""
    for account in accounts:
        account.systemctl("stop pepewatchd.socket pepewatchd")
        account.run(f"rm -rf {account.state} ready acted")
        account.run("echo 1 > version; echo DONE before > app.log")
    install(machine, commit)
    for account in accounts:
        account.ctl("service", "install")
        for name, options in WATCHES.items():
            account.add(name, *options, "--every", "1h", "--deliver", "terminal:ops")
        account.ctl("watch", "pause", "paused")


def stored(watches):
    """Return the watches, but for what another look changes."""
    assert all(watch["last_check"] for watch in watches if watch["id"] == "changed"), "no baseline"
    passing = ("next_check_at", "last_check", "checks", "parts")
    return {
        watch["id"]: {name: value for name, value in watch.items() if name not in passing}
        for watch in watches
    }


def upgrade(machine, accounts):
    before = [stored(account.json("watch", "list")) for account in accounts]
    install(machine, TODAY)
    for account, watches in zip(accounts, before, strict=True):
        assert "pepectl service install" in account.ctl("list", check=False).stderr
        account.ctl("service", "install")
        account.ctl("doctor")
        assert_kept(watches, stored(account.call("watches")))


def assert_the_watches_go_on(account):
    account.run("echo 2 > version; touch ready; echo DONE after >> app.log")
    assert account.call("check", "probed")["met"]
    assert account.call("check", "changed")["met"]
    account.call("resume", "paused")
    assert account.until("logged", state="done")["last_check"]["output"] == "DONE after"
    account.until("paused", state="done")
    account.until("probed", then_result={
        "state": "succeeded", "exit_code": 0, "output": "", "error": None
    })  # fmt: skip
    assert account.run("cat acted").stdout == "once\n"
    told = [(each["watch"], each["outcome"]) for each in account.call("outbox")]
    assert sorted(each for each in told if each[0] in WATCHES) == [
        (name, "met") for name in sorted(WATCHES)
    ]


def test_watches_and_a_running_job_come_through_an_upgrade(machine, accounts):
    go_back(machine, accounts, LATEST)
    for account in accounts:
        account.start_job("lasting")
    upgrade(machine, accounts)
    for account in accounts:
        assert account.call("check", "lasting")["note"] == "it is running"
    machine.run("echo 23 > /run/lasting")
    for account in accounts:
        assert account.until("lasting", state="done")["last_check"]["exit_code"] == 23
        account.until_jobs(0)
        account.systemctl("restart pepewatchd")
        assert_the_watches_go_on(account)
        (text,) = account.messages("lasting")
        assert text.startswith("❌ lasting (exit 23 after ")
        assert text.endswith("\nworking\nfinishing")
        assert account.ctl("watch", "output", "lasting").stdout == "working\nfinishing\n"
        assert account.run("cat lasting.starts").stdout == "started\n"


def test_the_first_release_is_upgraded_in_one_step(machine, accounts):
    alice, _ = accounts
    go_back(machine, [alice], RELEASES[1])
    upgrade(machine, [alice])
    assert_the_watches_go_on(alice)
