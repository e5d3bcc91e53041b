"""Follow a log that grows by 100 MB/s: the lag at its end, memory, and other commands' speed."""

import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles

from tests.bench.figures import Figure
from tests.bench.rig import installation
from tests.triggers.watcher import Watcher

BYTES_PER_SECOND = 100e6
SECONDS = 10
LAST_LINE = b"2026-03-01T04:12:09Z ERROR worker 7 gave up: out of memory\n"
RULES = {"contains": "out of memory", "matches": r"(ERROR|FATAL) .* gave up"}
LONGEST_LAG_SECONDS = 0.25
MOST_GROWTH_MB = 10
SLOWEST_COMMAND_MS = 20


def measure(directory: Path) -> Iterator[Figure]:
    for option, value in RULES.items():
        with installation(directory / option) as pepe:
            yield from follow(pepe, option, value)


def follow(pepe, option, value):
    watcher, log = Watcher(pepe), pepe.work / "app.log"
    log.write_text("starting\n")
    watch = watcher.add({"kind": "log", "path": str(log)}, **{option: value})
    idle = [command_ms(pepe) for _ in range(100)]
    memory, cpu, busy = watcher.peak_megabytes(), watcher.cpu_seconds(), []
    with ThreadPoolExecutor(2) as threads, pepe.connect() as waiter:
        fired = threads.submit(lambda: (waiter.wait(watch, 120), time.monotonic()))
        writing = threads.submit(write, log)
        while not writing.done():
            busy.append(command_ms(pepe))
        (rate, written_at), (ended, fired_at) = writing.result(), fired.result()
    assert ended["last_check"]["output"] == LAST_LINE.decode().strip()
    lag, growth = fired_at - written_at, watcher.peak_megabytes() - memory
    share = (watcher.cpu_seconds() - cpu) / SECONDS
    what = f"`--log --{option}` at {rate / 1e6:.0f} MB/s for {SECONDS} s"
    yield Figure(
        f"{what}: lag at the last line",
        f"{lag * 1000:.0f} ms, using {share:.0%} of a core",
        f"grep on the same file: {grep_seconds(log, option, value) / SECONDS:.0%} of a core",
        f"at most {LONGEST_LAG_SECONDS * 1000:.0f} ms",
        lag <= LONGEST_LAG_SECONDS and rate >= 0.98 * BYTES_PER_SECOND,
    )
    yield Figure(
        f"{what}: peak memory",
        f"{memory + growth:.1f} MB",
        f"before: {memory:.1f} MB",
        f"at most {MOST_GROWTH_MB} MB more",
        growth <= MOST_GROWTH_MB,
    )
    yield Figure(
        f"{what}: a listing meanwhile",
        summary(busy),
        f"idle: {summary(idle)}",
        f"p99 at most {SLOWEST_COMMAND_MS} ms",
        quantiles(busy, n=100)[-1] <= SLOWEST_COMMAND_MS,
    )
    log.unlink()


def write(log):
    """Return the rate that was reached, and when the last line was written."""
    block = b"".join(
        b"2026-03-01T04:12:%02dZ INFO worker %d served GET /orders/%d in %d ms\n"
        % (number % 60, number % 8, number * 7919, number % 400)
        for number in range(1000)
    )
    started, size = time.monotonic(), 0
    with log.open("ab", 0) as file:
        while size < BYTES_PER_SECOND * SECONDS:
            size += file.write(block)
            time.sleep(max(started + size / BYTES_PER_SECOND - time.monotonic(), 0))
        ended = time.monotonic()
        file.write(LAST_LINE)
    return size / (ended - started), ended


def command_ms(pepe):
    time.sleep(0.02)
    started = time.perf_counter()
    pepe.client.watches()
    return (time.perf_counter() - started) * 1000


def grep_seconds(log, option, value):
    started = time.perf_counter()
    flag = "-F" if option == "contains" else "-E"
    subprocess.run(["grep", "-q", flag, value, log], check=True, env={"LC_ALL": "C"})
    return time.perf_counter() - started


def summary(times):
    return f"{median(times):.1f} ms (p99 {quantiles(times, n=100)[-1]:.1f})"
