"""The dashboard with 10,000 pending watches, beside 50, which fill one page just as well."""

import time
from contextlib import closing
from statistics import median
from types import SimpleNamespace

from tests.bench.figures import at_most
from tests.bench.rig import installation
from tests.support import usage
from tests.support.network import reserved_port
from tests.web.serving import TOKEN, Server

REQUESTS = 50


def measure(directory):
    few, many = _run(directory / "few", 50), _run(directory / "many", 10_000)
    yield at_most("Dashboard page, 10,000 watches", many.page, few.page, "50", "ms", 2)
    yield at_most("Page for a new text filter", many.search, few.search, "50", "ms", 3)
    yield at_most("Memory of serve, 10,000 watches", many.memory, few.memory, "50", "MiB", 4)


def _run(directory, watches):
    with installation(directory) as pepe, reserved_port() as port:
        for number in range(watches):
            pepe.add_probe(f"host {number} is up", f"echo {number}; false", interval=3600)
        pepe.checked(f"host {watches - 1} is up")
        with closing(Server(pepe, port).start(env={"PEPEWATCH_WEB_TOKEN": TOKEN})) as server:
            page = median(_milliseconds(server, "") for _ in range(REQUESTS))
            # Every watch passes both filters, and neither is the one before.
            search = median(_milliseconds(server, q) for q in ("host", "up") * (REQUESTS // 2))
            memory = usage.memory_mib(server.process.pid)
    return SimpleNamespace(page=page, search=search, memory=memory)


def _milliseconds(server, text):
    began = time.perf_counter()
    response = server.api.get("/watches", params={"q": text})
    elapsed = time.perf_counter() - began
    assert response.text.count('class="watch"') == 50
    return 1000 * elapsed
