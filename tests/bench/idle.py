"""Memory and wake-ups of a daemon with 50 probe watches and nothing due."""

import sys
import time

from tests.bench.figures import Figure, at_most
from tests.bench.rig import installation
from tests.support import usage

QUIET_SECONDS = 60
_BASELINE = "import asyncio, click, msgpack, sdnotify"


def measure(directory):
    with installation(directory) as pepe:
        code = f"{_BASELINE}, signal; print(flush=True); signal.pause()"
        baseline = pepe.spawn(sys.executable, "-c", code)
        baseline.stdout.readline()
        for number in range(50):
            pepe.add_probe(f"w{number}", f"test -f /nonexistent/{number}", interval=3600)
        pepe.ctl("watch", "list")
        time.sleep(32)  # The first checks' counts are saved within 30 s.
        memory = usage.memory_mib(pepe.pid), usage.memory_mib(baseline.pid)
        yield at_most("Memory with 50 probe watches", *memory, f"`{_BASELINE}`", "MiB", 1.3)
        before = usage.wakeups(pepe.pid)
        time.sleep(QUIET_SECONDS)
        wakeups = usage.wakeups(pepe.pid) - before
    what = f"Wake-ups in {QUIET_SECONDS} s with nothing due"
    yield Figure(what, str(wakeups), "-", "none", wakeups == 0)
