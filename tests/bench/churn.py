"""100,000 watches that come, fire or are cancelled, and go."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench.figures import Figure, at_most
from tests.bench.rig import installation
from tests.support import usage
from tests.support.polling import eventually

BATCH, BATCHES, CLIENTS = 10_000, 10, 8
_FLAT = 1.15


def measure(directory):
    with installation(directory, start=False) as pepe:
        # The first batch must already fill what is kept of finished watches.
        pepe.configure("", limits="max_active = 1000000\nmax_finished = 1000")
        pepe.start()
        samples = [_batch(pepe, number * BATCH) for number in range(BATCHES)]
    (memory, descriptors, disk), first = samples[-1], samples[0]
    what, beside = "after 100,000 watches have come and gone", "after 10,000"
    yield at_most(f"Memory {what}", memory, first[0], beside, "MiB", _FLAT)
    yield Figure(
        f"Descriptors {what}", str(descriptors), f"{beside}: {first[1]}", "no more",
        descriptors <= first[1],
    )  # fmt: skip
    yield at_most(f"Most disk used {what}", disk, first[2], beside, "MiB", _FLAT)


def _batch(pepe, first):
    def come_and_go(offset):
        disk = 0
        with pepe.connect() as client:
            for number in range(first + offset, first + BATCH, CLIENTS):
                probe = {"kind": "probe", "command": f"test {number % 2} = 0 -a {number}"}
                watch = client.add(f"w{number}", probe, environment={"N": str(number)})
                client.cancel(watch) if number % 2 else client.wait(watch)
                if offset == 0:
                    status = client.status()
                    disk = max(disk, status["journal_bytes"] + status["snapshot_bytes"])
        return disk

    with ThreadPoolExecutor(CLIENTS) as pool:
        disk = max(pool.map(come_and_go, range(CLIENTS)))
    eventually(lambda: not pepe.client.outbox())
    time.sleep(2)
    return usage.memory_mib(pepe.pid), usage.descriptors(pepe.pid), disk / 2**20
