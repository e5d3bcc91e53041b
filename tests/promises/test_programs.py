"""A program written against the latest release keeps working."""

import sys

import pytest

from tests.promises import command_tour, configuration_tour, socket_tour, web_tour
from tests.promises.comparing import assert_kept, recorded
from tests.promises.release import ROOT

TOURS = {
    "commands": command_tour.tour,
    "upkeep": command_tour.upkeep_tour,
    "socket": socket_tour.tour,
    "web": web_tour.tour,
    "configuration": configuration_tour.tour,
}
# What is meant to differ from the release. CHANGELOG.md gives the upgrade steps.
CHANGED = (
    r"/notify_errors was False, and is True",
    r"/shell was '/bin/sh', and is '/bin/bash'",
    r"/condition was .*\b(not|negated)\b.*, and is ",  # --not is worded plainly.
    r"/protocol was 1, and is 2",
    r"/max_checks was (31, and is 30|61, and is 60)",  # The release read the clock twice.
    r"tool/(probe_\w+|\w+_prompt|evidence_command|interval_s|notify) is gone",
)


@pytest.mark.parametrize("name", TOURS)
def test_todays_programs_answer_as_the_release_did(pepe, name):
    assert_kept(recorded(name), TOURS[name](pepe), CHANGED)


def test_the_tours_miss_nothing_of_the_release():
    def missed(wanted, *tours):
        steps = [f"{step} " for name in tours for step in recorded(name)]
        return [each for each in wanted if not any(step.startswith(f"{each} ") for step in steps)]

    inventory, calls = recorded("inventory"), recorded("declarations")["calls"]
    printing = [name for name, call in calls.items() if "--json" in call["parameters"]]
    commands = {name.removeprefix("pepectl ") for name in printing}
    shortened = {name.removeprefix("watch ") for name in commands if name.startswith("watch ")}
    assert not missed(commands - (shortened - {"wait"}), "commands", "upkeep")
    assert not missed(inventory["operations"], "socket")
    assert not missed(inventory["routes"], "web")


def test_the_units_keep_their_names():
    assert [
        name for name in recorded("inventory")["units"] if not (ROOT / "systemd" / name).exists()
    ] == []


def test_the_daemon_keeps_its_options(pepe):
    log = pepe.root / "daemon.log"
    pepe.start("--debug", "--log-file", log).stop()
    assert log.read_text()


@pytest.mark.parametrize("program", ["pepectl", "pepewatchd"])
def test_the_programs_run_as_modules(pepe, program):
    """An installed unit names them so when it finds no script."""
    assert pepe.run(sys.executable, "-P", "-m", program, "--version").stdout.startswith(program)
