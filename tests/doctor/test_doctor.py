"""`pepectl doctor` finds each fault, and the command that it gives mends it."""

import json
import os
import resource
import signal
from dataclasses import asdict
from types import SimpleNamespace

import pytest

from pepectl.doctor import findings, running, storage
from pepewatchd.config import loading
from tests.support.model_server import fail, listing
from tests.support.network import reserved_port
from tests.support.polling import eventually

pytestmark = pytest.mark.own_daemon

CHECKS = "service linger socket permissions space journal configuration channels watches model"


def faults(pepe, check, status=None):
    report = pepe.json("doctor", status=status)
    assert " ".join(dict.fromkeys(each["check"] for each in report)) == CHECKS
    assert all(bool(each["fix"]) == (each["result"] != "ok") for each in report)
    return [each for each in report if each["check"] == check and each["result"] != "ok"]


def mend(pepe, found):
    for fault in found:
        pepe.run("sh", "-c", fault["fix"], env={"PEPEWATCH_AUTOSTART": "1"})


def test_a_fresh_installation_passes_and_nothing_is_started_or_made(pepe):
    shown = pepe.ctl("doctor", env={"PEPEWATCH_AUTOSTART": "1"}).stdout
    assert "warn service" in shown
    assert "ok   journal" in shown
    assert not pepe.state.exists()


def test_watches_without_a_daemon_are_a_failure(daemon):
    daemon.add_probe("waiting", "false")
    daemon.stop()
    mend(daemon, faults(daemon, "socket", status=1))
    assert faults(daemon, "socket", status=0) == []


def test_a_stuck_daemon_is_named(daemon, monkeypatch):
    for name, value in daemon.env.items():
        monkeypatch.setenv(name, value)
    os.kill(daemon.pid, signal.SIGSTOP)
    (fault,) = running.socket(findings.Facts(timeout=0.1))
    assert fault.result == "fail" and fault.fix.startswith(f"kill -KILL {daemon.pid} ")


def test_a_daemon_that_answers_but_cannot_start_a_probe_is_a_failure(daemon):
    daemon.client.dry_run("load the modules", {"kind": "probe", "command": "true"})
    daemon.client.call("telegram.status")
    taken = set(map(int, os.listdir(f"/proc/{daemon.pid}/fd")))
    free = [number for number in range(len(taken) + 3) if number not in taken]
    # Room for a connection and one more, but not for the two ends of a pipe.
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (free[2], free[2]))
    (fault,) = faults(daemon, "socket", status=1)
    assert "cannot start /bin/bash: Too many open files" in fault["text"]
    mend(daemon, [fault])
    assert faults(daemon, "socket", status=0) == []


def test_open_files_are_found_and_secrets_are_not_shown(daemon):
    daemon.configure('[web]\ntoken = "a-very-secret-token"')
    opened = (daemon.config, daemon.state, daemon.state / "journal", daemon.socket)
    for path in opened:
        path.chmod(0o755)
    found = faults(daemon, "permissions", status=1)
    assert {fault["text"].split()[0] for fault in found} == set(map(str, opened))
    assert "a-very-secret-token" not in json.dumps(found)
    mend(daemon, found)
    assert faults(daemon, "permissions", status=0) == []


@pytest.fixture
def exposed(pepe, monkeypatch):
    """Return a function that runs the check of permissions alone, and returns the paths found."""

    def exposed(config=None):
        for name, value in pepe.env.items():
            monkeypatch.setenv(name, value)
        found = storage.permissions(SimpleNamespace(config=config))
        return [each.text.split()[0] for each in found if each.result != "ok"]

    return exposed


@pytest.mark.parametrize(
    ("text", "file"),
    [
        ('[defaults]\naway = ["ntfy://example.invalid/private"]', "config.toml"),
        ('[telegram]\nproxy = "http://me:hunter22@127.0.0.1:1"', "config.toml"),
        ('[telegram]\ntoken_file = "token"', "token"),
        ('[telegram]\nproxy = "http://127.0.0.1:1"', None),
    ],
)
def test_a_secret_that_others_can_read_is_found_wherever_it_is(pepe, exposed, text, file):
    pepe.configure(text)
    (pepe.root / "token").write_text("1:made-up\n")
    for path in (pepe.config, pepe.root / "token"):
        path.chmod(0o644)
    config = asdict(loading.load(str(pepe.config), {}))
    assert exposed(config) == ([str(pepe.root / file)] if file else [])


@pytest.mark.parametrize("variable", ["CONFIG", "STATE_DIR", "SOCKET"])
def test_a_device_is_not_to_be_closed_to_others(pepe, exposed, variable):
    pepe.env[f"PEPEWATCH_{variable}"] = os.devnull
    assert exposed() == []


@pytest.mark.parametrize("variable", ["CONFIG", "SOCKET"])
def test_nor_is_a_shared_directory_that_was_named_in_place_of_a_file(pepe, exposed, variable):
    pepe.work.chmod(0o1777)
    pepe.env[f"PEPEWATCH_{variable}"] = str(pepe.work)
    assert exposed() == []


def test_a_damaged_journal_is_repaired_by_the_given_command(daemon):
    for name in ("first", "second", "third"):
        daemon.add_probe(name, f"false {name}")
    daemon.stop()
    journal = daemon.state / "journal"
    journal.write_bytes(journal.read_bytes().replace(b"false first", b"fAlse first"))
    mend(daemon, faults(daemon, "journal", status=1))
    assert faults(daemon, "journal") == []


def test_a_bad_configuration_is_found_until_it_is_mended_and_loaded(daemon):
    daemon.configure("", limits="max_activ = 3")
    daemon.ctl("reload", status=1)
    (fault,) = faults(daemon, "configuration", status=1)
    assert "max_active" in fault["text"]
    daemon.configure("")
    mend(daemon, faults(daemon, "configuration", status=1))
    assert faults(daemon, "configuration", status=0) == []


def test_a_channel_that_holds_messages_is_named(daemon):
    with reserved_port() as port:
        daemon.client.notify("stuck", [f"webhook:http://127.0.0.1:{port}/hook"])
        eventually(lambda: daemon.client.status()["troubles"], "the first failure")
        (fault,) = faults(daemon, "channels")
    assert f"webhook:http://127.0.0.1:{port}" in fault["text"]


def test_a_telegram_target_without_a_token_is_a_failure(pepe):
    pepe.configure('[targets]\nphone = "telegram:1"')
    (fault,) = faults(pepe.start(), "channels", status=1)
    assert fault["fix"] == "pepectl telegram setup"


def test_the_model_is_looked_for_but_not_run(daemon, model):
    daemon.configure(model.config)
    daemon.config.chmod(0o600)
    model.listing = listing("scripted:latest")
    mend(daemon, faults(daemon, "model", status=1))
    assert faults(daemon, "model", status=0) == []
    model.listing = listing("scripted2")
    assert "Did you mean 'scripted2'?" in faults(daemon, "model", status=0)[0]["text"]
    model.listing = model.default = fail(401, "Incorrect API key provided.")
    assert "Check api_key" in faults(daemon, "model", status=1)[0]["text"]
    assert [each["messages"] for each in model.requests] == [[]]
