"""A watch that cannot be checked, or cannot be heard, says so without being asked."""

import json
import socket
from contextlib import suppress

import pytest

from pepectl.client import Refusal
from tests.support.network import reserved_port
from tests.support.polling import DEADLINE_SECONDS, eventually


@pytest.mark.own_daemon
def test_a_typo_is_said_at_the_add_and_named_until_it_is_mended(daemon):
    added = daemon.ctl("add", "db", "--probe", "pg_isreddy")
    assert "First check: error" in added.stderr and "pg_isreddy" in added.stderr
    assert "pending, broken" in daemon.ctl("list").stdout
    assert "db: broken:" in daemon.ctl("status").stdout
    report = json.loads(daemon.ctl("doctor", "--json").stdout)
    assert [each["result"] for each in report if each["check"] == "watches"] == ["warn"]
    for _ in range(4):
        daemon.client.check("db")
    assert eventually(lambda: "its checks have been errors" in daemon.log)
    assert "db: broken:" in daemon.ctl("doctor", status=1).stdout
    edited = daemon.ctl("edit", "db", "--probe", "echo 412", "--below", "1")
    assert "First check: not met (412)." in edited.stderr
    assert "not met (412)" in daemon.ctl("list").stdout
    assert daemon.client.status()["problems"] == []
    daemon.ctl("cancel", "db")
    assert "First check: not met (412)." in daemon.ctl("again", "db").stderr


@pytest.mark.parametrize("flag", ["-q", "--json"])
def test_a_script_can_do_without_the_first_check(daemon, flag):
    assert "check:" not in daemon.ctl("add", "db", "--probe", "pg_isreddy", flag).stderr


def test_a_slow_first_check_is_not_waited_for(daemon):
    assert "still running" in daemon.ctl("add", "slow", "--probe", "sleep 600").stderr


@pytest.mark.parametrize(
    ("options", "is_named"),
    [
        ("--log a.log --contains DONE", True),
        ("--log *.log --matches ^DONE$", True),
        ("--log a.log --contains FINISHED", False),
        ("--log a.log --matches ^ine", False),
        ("--log a.log --contains DONE --from-start", False),
        ("--log a.log --contains DONE --stale 1h", False),
    ],
)
def test_a_line_that_is_there_already_names_from_start(shared_daemon, options, is_named):
    (shared_daemon.work / "a.log").write_text("DONE\n" + "line\n" * 200_000)
    said = shared_daemon.ctl("add", "w", *options.split()).stderr
    with suppress(Refusal):  # It may have fired.
        shared_daemon.client.cancel("w")
    assert ("--from-start" in said) == is_named


def test_a_target_that_has_left_the_configuration_is_named(pepe):
    pepe.configure('[targets]\nphone = "log"')
    pepe.start().add_probe("w", "false", deliver=["phone"])
    assert pepe.client.status()["problems"] == []
    pepe.configure("")
    pepe.reload()
    for command, status in (("status", 0), ("list", 0), ("doctor", 1)):
        assert "phone is no longer configured" in pepe.ctl(command, status=status).stdout
    pepe.ctl("cancel", "w")
    assert pepe.client.status()["problems"] == []


def test_errors_are_told_by_default_but_not_to_a_machine(daemon):
    def told(name, **options):
        return daemon.add_probe(name, f"false {name}", **options)["notify_errors"]

    daemon.configure('[targets]\nhook = "webhook:http://127.0.0.1:9/"')
    daemon.reload()
    assert told("script") and not told("option", notify_errors=False)
    assert not told("machine", deliver=["hook"])
    assert told("asked", deliver=["hook"], notify_errors=True)
    assert daemon.client.edit("machine", deliver=["log"])["notify_errors"]
    daemon.configure("[defaults]\nnotify_errors = false")
    daemon.reload()
    assert not told("configured")


def test_an_interval_below_the_minimum_keeps_the_quick_looks(daemon):
    daemon.config.write_text("")
    daemon.reload()
    with reserved_port() as port:
        assert daemon.add("w", "--port", f"127.0.0.1:{port}", "--every", "1")["interval"] == 30
        assert daemon.client.edit("w", message="up")["interval"] == 30
        daemon.checked("w")
        with socket.create_server(("127.0.0.1", port)):
            assert daemon.until("w", state="done")["checks"] == 1


def test_a_wait_says_plainly_what_it_waits_for(pepe):
    (pepe.work / "x").touch()
    waited = pepe.ctl("wait", "--file", "x", "--not", "--timeout", "0", status=124)
    assert f"{pepe.work}/x is gone: not met" in waited.stderr


def test_a_quiet_waiter_still_shows_the_message_that_it_confirms(daemon):
    waiter = daemon.background("add", "db", "--probe", "pg_isreddy", "--wait", "-q")
    eventually(daemon.client.watches, "the watch")
    for _ in range(5):
        daemon.client.check("db")
    eventually(lambda: "have been errors" in daemon.log and not daemon.client.outbox())
    daemon.client.cancel("db")
    assert "its checks have been errors" in waiter.communicate(timeout=DEADLINE_SECONDS)[1]
