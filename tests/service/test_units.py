"""The units as shipped and as installed. Nothing here touches this machine's own systemd."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pepectl.client import Refusal
from pepectl.service import files
from pepewatchd import paths
from tests.support.programs import need

NAMES = (paths.SOCKET_UNIT, paths.UNIT_NAME, paths.WEB_UNIT)
every_scope = pytest.mark.parametrize("scope", ["user", "system"])


def python_as(scope, home, *args, **variables):
    """Run Python as root or as a user, whoever runs the tests, and return the JSON it prints."""
    become = [need("unshare"), f"--map-user={0 if scope == 'system' else 1000}"]
    env = {"HOME": str(home), "XDG_RUNTIME_DIR": str(home), **variables}
    return json.loads(subprocess.check_output([*become, sys.executable, *args], env=env))


def install(scope, directory, units, *serve_arguments, **variables):
    """Write into `units` what a pepectl in `directory` would install. Return the files."""
    (directory / "pepectl").write_text(
        "import json; from pepectl.service.files import unit\n"
        f"print(json.dumps([unit(name, {list(serve_arguments)}) for name in {NAMES}]))"
    )
    texts = python_as(scope, units, directory / "pepectl", **variables)
    for name, text in zip(NAMES, texts, strict=True):
        files.write(units / name, text)
    return [units / name for name in NAMES]


def analyze(scope, units, runtime, **variables):
    done = subprocess.run(
        [need("systemd-analyze"), f"--{scope}", "verify", "--man=no", *units],
        env={"PATH": os.environ["PATH"], "HOME": runtime, "XDG_RUNTIME_DIR": runtime, **variables},
        capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def complaints(report):
    """An unknown setting is only a warning, and other units may draw their own."""
    return [line for line in report.splitlines() if "pepewatch" in line]


@every_scope
def test_systemd_accepts_the_shipped_units(scope, tmp_path):
    units = sorted((files.shipped("systemd") / scope).iterdir())
    assert {unit.name for unit in units} == set(NAMES)
    assert complaints(analyze(scope, units, tmp_path)) == []


@every_scope
@pytest.mark.parametrize("place", ["plain", "a b%c ñ", 'it\'s "$x" \\n'])
def test_systemd_reads_back_the_paths_that_were_installed(scope, place, tmp_path):
    directory = tmp_path / place
    directory.mkdir()
    for program in ("pepectl", "pepewatchd"):
        (directory / program).touch(0o755)
    units = install(scope, directory, tmp_path, "--port", "4001", PEPEWATCH_STATE_DIR=directory)
    assert complaints(analyze(scope, units, tmp_path)) == []
    dump = analyze(scope, units, tmp_path, SYSTEMD_LOG_LEVEL="debug")
    assert f"Environment: PEPEWATCH_STATE_DIR={directory}\n" in dump
    assert "serve --port 4001" in dump


@every_scope
def test_the_manuals_drop_in_for_a_systemd_without_credentials_is_valid(scope, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/service.md").read_text()
    install(scope, tmp_path, tmp_path)
    unit = tmp_path / paths.UNIT_NAME
    files.write(Path(f"{unit}.d/credentials.conf"), manual.split("```ini")[1].split("```")[0])
    assert complaints(analyze(scope, [unit], tmp_path)) == []
    dump = analyze(scope, [unit], tmp_path, SYSTEMD_LOG_LEVEL="debug")
    assert "Environment: CREDENTIALS_DIRECTORY=/" in dump


def test_a_path_that_could_add_a_line_to_a_unit_is_refused(monkeypatch):
    monkeypatch.setenv("PEPEWATCH_STATE_DIR", "/tmp/x\nUser=nobody")
    with pytest.raises(Refusal, match="cannot name"):
        files.unit(paths.UNIT_NAME, [])


def test_a_unit_is_in_charge_of_its_own_socket_only(tmp_path):
    def in_charge(**variables):
        code = "from pepewatchd import paths; print(int(paths.unit_installed()))"
        return python_as("user", tmp_path, "-c", code, XDG_CONFIG_HOME=tmp_path, **variables)

    mine = tmp_path / "100% mine"
    assert not in_charge(PEPEWATCH_SOCKET=mine)
    install("user", tmp_path, tmp_path / "systemd/user", PEPEWATCH_SOCKET=mine)
    assert in_charge(PEPEWATCH_SOCKET=mine)
    assert not in_charge(PEPEWATCH_SOCKET=tmp_path / "another")
    assert in_charge()


@pytest.mark.own_daemon
def test_a_dry_run_names_each_step_and_takes_none(daemon):
    steps = daemon.ctl("service", "install", "--web", "--dry-run").stdout.splitlines()
    assert all(step.startswith("Would ") for step in steps)
    written = [Path(step.removeprefix("Would write ")) for step in steps if " write " in step]
    assert set(NAMES) <= {path.name for path in written}
    assert all(str(daemon.socket) not in (files.read(path) or "") for path in written)
    assert any(step.endswith(f"outside systemd, pid {daemon.pid}") for step in steps)
    assert daemon.client.status()["pid"] == daemon.pid


def test_nothing_is_installed_for_a_daemon_that_could_not_start(pepe):
    pepe.configure("[limts]")
    refused = pepe.ctl("service", "install", "--dry-run", status=1)
    assert (refused.stdout, "limits" in refused.stderr) == ("", True)
