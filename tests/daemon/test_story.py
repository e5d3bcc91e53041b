"""The product's main job, from end to end."""

import json
import sys

import pytest

from tests.support.network import reserved_port
from tests.support.programs import need

pytestmark = pytest.mark.own_daemon


def test_a_watch_outlives_a_crash_and_tells_once(daemon):
    need("curl")
    with reserved_port() as port:
        daemon.add(
            "api-up", "--probe", f"curl -sf --noproxy '*' http://127.0.0.1:{port}/health",
            "--message", "The API is back up.", "--every", "1", "--deliver", "terminal",
        )  # fmt: skip
        assert daemon.checked("api-up")["met"] is False
        daemon.crash_and_restart()
        (daemon.work / "health").write_text("ok")
        daemon.spawn(sys.executable, "-m", "http.server", "--bind", "127.0.0.1", port)
        daemon.until("api-up", state="done", delivery="held")

    daemon.crash_and_restart()
    assert daemon.ctl("attach", "--count", "1").stdout.startswith("The API is back up.")
    assert daemon.client.show("api-up")["delivery"] == "delivered"

    daemon.crash_and_restart()
    daemon.ctl("notify", "next", "--deliver", "terminal")
    assert json.loads(daemon.ctl("attach", "--count", "1", "--json").stdout)["text"] == "next"
