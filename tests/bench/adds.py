"""Confirmed adds per second from 32 clients beside one, with every fsync slowed by 10 ms."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from tests.bench.figures import Figure
from tests.bench.rig import installation

SECONDS = 4
_WITH_SLOW_DISK = """
import os, runpy, sys, time
real = os.fdatasync
os.fdatasync = lambda fd: (time.sleep(0.01), real(fd))
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def measure(directory):
    one, many = _rate(directory / "one", 1), _rate(directory / "many", 32)
    yield Figure(
        "Confirmed adds, 32 clients, fsync slowed by 10 ms",
        f"{many:,.0f} /s ({many / one:.1f}×)",
        f"one client: {one:,.0f} /s",
        "at least 10×",
        many >= 10 * one,
    )


def _rate(directory, clients):
    with installation(directory, start=False) as pepe:
        pepe.start(under=(sys.executable, "-c", _WITH_SLOW_DISK))
        options = {"cwd": "/", "environment": pepe.env, "umask": 0o022}
        numbers, deadline = count(), time.monotonic() + SECONDS

        def add_until_deadline(_):
            with pepe.connect() as client:
                while time.monotonic() < deadline:
                    name = f"w{next(numbers)}"
                    client.add(name, {"kind": "probe", "command": f"test -f /no/{name}"}, **options)

        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(add_until_deadline, range(clients)))
        return next(numbers) / (time.monotonic() - deadline + SECONDS)
