"""The whole engine from many seeds."""

import json
import subprocess
import sys
from collections import Counter

import pytest

from pepewatchd.store import reading
from tests.promises import release
from tests.reliability import LONG
from tests.reliability.simulated_disk import SimulatedDisk
from tests.reliability.trial import CRASHES, SHAPES, Trial

SEEDS_PER_BATCH = 400 if LONG else 16  # Ten long batches make 100,000 crashes.

pytestmark = pytest.mark.usefixtures("no_internal_errors")


@pytest.mark.parametrize("batch", range(10 if LONG else 1))
def test_nothing_confirmed_is_lost_and_nothing_fires_twice(batch):
    crashes, fires = 0, Counter()
    for seed in range(batch * SEEDS_PER_BATCH, (batch + 1) * SEEDS_PER_BATCH):
        trial = Trial(seed)
        try:
            trial.run()
        except BaseException as failure:
            failure.add_note(f"seed {seed}")
            raise
        crashes += trial.crashes
        for name, each in trial.model.items():
            if each.states == {"done"}:
                forwarded = "phone" not in each.targets and trial.world.received[name, "phone"]
                fires.update(["all", each.shape] + ["format 1"] * each.is_released)
                fires["forwarded"] += bool(forwarded)
    assert all(fires[kind] for kind in (*SHAPES, "format 1", "forwarded")), fires
    print(f"{crashes} simulated crashes; fires: {dict(fires)}")


def test_the_same_seed_gives_the_same_trace():
    assert Trial(1).run() == Trial(1).run() != Trial(2).run()


def test_the_release_reads_what_the_simulation_writes_before_its_upgrade(tmp_path):
    trial = Trial(0)
    trial.upgrade_at = CRASHES
    trial.suffer()
    files = trial.world.disk.contents()
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    places = {
        "PYTHONPATH": release.unpack(release.RELEASES[1], tmp_path),
        "PEPEWATCH_STATE_DIR": tmp_path,
    }
    command = [sys.executable, "-P", "-m", "pepewatchd.offline", "verify"]
    report = json.loads(subprocess.run(command, env=places, capture_output=True).stdout)
    assert (report["format"], report["damage"]) == (1, None)
    assert report["watches"] == len(reading.read(SimulatedDisk(files)).state.tracked) > 5
