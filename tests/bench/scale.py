"""10,000 probe watches every 30 s beside 1,000, all overdue at the start as after a reboot."""

import time
from collections import defaultdict
from itertools import pairwise
from statistics import quantiles
from types import SimpleNamespace

from tests.bench.figures import Figure, at_most
from tests.bench.rig import installation, limit_descriptors
from tests.support import usage

INTERVAL, ROUNDS = 30, 3
_NOISE = 1.05


def measure(directory):
    few, many = _run(directory / "few", 1000), _run(directory / "many", 10_000)
    yield Figure(
        "Lateness of a check, 99th percentile, 10,000 watches every 30 s",
        f"{many.lateness:.2f} s",
        f"1,000: {few.lateness:.2f} s",
        "within 1 s",
        many.lateness <= 1,
    )
    yield at_most("CPU per check, 10,000 watches", many.cpu, few.cpu, "1,000", "ms", _NOISE)
    yield at_most("Memory per watch, 10,000 watches", many.memory, few.memory, "1,000", "KiB", 1)


def _run(directory, watches):
    with installation(directory) as pepe:
        empty = usage.memory_mib(pepe.pid)
        for number in range(watches):
            probe = f"read now rest </proc/uptime; echo {number} $now >>starts; false"
            pepe.add_probe(f"w{number}", probe, interval=INTERVAL)
        pepe.stop()
        time.sleep(INTERVAL)
        starts = pepe.work / "starts"
        starts.write_text("")
        pepe.start(preexec_fn=limit_descriptors)
        cpu, checks = usage.cpu_seconds(pepe.pid), starts.read_text().count("\n")
        time.sleep(ROUNDS * INTERVAL - 1)
        cpu, lines = usage.cpu_seconds(pepe.pid) - cpu, starts.read_text().splitlines()
        memory = usage.memory_mib(pepe.pid) - empty
    times = defaultdict(list)
    for number, started in map(str.split, lines):
        times[number].append(float(started))
    assert len(times) == watches and min(map(len, times.values())) >= ROUNDS - 1
    # A check is due one interval after the one before it began.
    delays = [b - a - INTERVAL for each in times.values() for a, b in pairwise(each)]
    return SimpleNamespace(
        lateness=quantiles(delays, n=100)[98],
        cpu=1000 * cpu / (len(lines) - checks),
        memory=1024 * memory / watches,
    )
