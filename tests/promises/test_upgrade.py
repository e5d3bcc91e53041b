"""Today's pepectl meets the latest release's daemon, as between an install and the restart."""

import json

import pytest

from pepectl.remote.request import START
from pepectl.service.installing import Steps
from pepewatchd import __version__
from tests.promises.release import LATEST
from tests.support.polling import eventually

RESTART = "pepectl stop && pepectl list"


@pytest.fixture
def upgraded(pepe, tree_of):
    pepe.tree = tree_of(LATEST)
    pepe.start()
    pepe.ctl("watch", "add", "old", "--probe", "false")
    pepe.tree = None
    return pepe


def test_commands_say_how_to_restart_it_and_that_works(upgraded):
    for command in (["list"], ["add", "new", "--probe", "false"], ["doctor"], ["chat"]):
        refused = upgraded.ctl(*command, status=1)
        assert RESTART in refused.stdout + refused.stderr, command
    ran = upgraded.ctl("run", "--", "echo", "ran")
    assert ran.stdout == "ran\n" and RESTART in ran.stderr

    status = upgraded.ctl("status")
    assert "1 pending" in status.stdout and RESTART in status.stderr
    assert json.loads(upgraded.ctl("status", "--json").stdout)["version"] != __version__

    upgraded.ctl("stop")
    upgraded.start()
    eventually(lambda: len(upgraded.json("list")) == 2, "the run that the old daemon refused")
    assert upgraded.until("echo", state="done")["outcome"] == "met"
    assert upgraded.until("old", state="pending")
    assert not upgraded.ctl("status").stderr


def test_installing_the_service_stops_it(upgraded, monkeypatch):
    for name, value in upgraded.env.items():
        monkeypatch.setenv(name, value)
    assert Steps(dry_run=False).stop_own_daemon()
    upgraded.ctl("status", status=3)


def test_among_several_hosts_one_that_is_not_upgraded_is_named(upgraded, tree_of):
    listed = upgraded.root / "listed"
    upgraded.tree = tree_of(LATEST)
    listed.write_bytes(START + upgraded.ctl("watch", "list", "--json").stdout.encode())
    upgraded.tree = None
    (ssh := upgraded.home / "ssh").write_text(f"#!/bin/sh\ncat {listed}\n")
    ssh.chmod(0o755)
    path = {"PATH": f"{upgraded.home}:{upgraded.env['PATH']}"}
    done = upgraded.ctl("-H", "a", "-H", "b", "list", env=path, status=1)
    assert "b: Its pepectl is older" in done.stderr
