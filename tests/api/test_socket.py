"""The socket protocol, spoken by hand, and clients that misbehave."""

import os
import socket
import stat
import sys
import tempfile
from contextlib import suppress

import msgpack
import pytest

from pepectl.client import Refusal
from tests.support import usage
from tests.support.programs import missing
from tests.support.raw_client import Raw, frame

NOBODY = 65534


def test_items_then_a_result(daemon):
    daemon.add_probe("w", "false")
    raw = Raw(daemon)
    raw.send(id=7, op="watch.list")
    assert raw.read()["item"]["id"] == "w"
    assert raw.read() == {"id": 7, "ok": None}


def test_a_client_that_stops_writing_still_gets_its_answer(daemon):
    raw = Raw(daemon)
    raw.send(
        op="watch.add", args={"description": "w", "trigger": {"kind": "probe", "command": "x"}}
    )
    raw.socket.shutdown(socket.SHUT_WR)
    assert raw.read()["ok"]["id"] == "w"


def test_a_request_can_be_cancelled(daemon):
    raw = Raw(daemon)
    raw.send(op="session.attach")
    assert raw.read()["item"] == {"attached": True}
    raw.send(op="cancel")
    assert raw.read()["error"]["code"] == "cancelled"


BAD_FRAMES = {
    "not msgpack": (frame(b"\xc1"), "bad_frame"),
    "empty": (frame(b""), "bad_frame"),
    "a list": (frame([1]), "bad_frame"),
    "nested": (frame(b"\x91" * 100_000), "bad_frame"),
    "an endless list": (frame(b"\xdd\xff\xff\xff\xff"), "bad_frame"),
    "no id": (frame({"v": 1, "op": "watch.list"}), "bad_frame"),
    "HTTP": (b"GET / HTTP/1.1\r\n\r\n", "too_large"),
    "a later version": (frame({"v": 3, "id": 1, "op": "watch.list"}), "unsupported_version"),
    "an unknown operation": (frame({"v": 1, "id": 1, "op": "watch.explode"}), "unknown_operation"),
    "a number for args": (frame({"v": 1, "id": 1, "op": "watch.list", "args": 5}), "invalid"),
    "an unknown argument": (
        frame({"v": 1, "id": 1, "op": "watch.list", "args": {"stats": []}}),
        "invalid",
    ),
}


@pytest.mark.parametrize(("data", "code"), BAD_FRAMES.values(), ids=BAD_FRAMES)
def test_a_bad_frame_gets_an_error_and_harms_nothing(shared_daemon, data, code):
    daemon = shared_daemon
    daemon.add_probe("w", "false")
    raw = Raw(daemon)
    raw.socket.sendall(data)
    assert raw.read()["error"]["code"] == code
    assert daemon.client.show("w")["state"] == "pending"
    daemon.client.cancel("w")


@pytest.mark.own_daemon
def test_no_value_of_any_argument_breaks_the_daemon_or_its_store(daemon):
    names = """description trigger contains matches fail_matches negate after_false changed times
        message compose deliver origin then interval max_checks duration notify_expiry notify_errors
        check_timeout shell cwd umask environment if_absent allow_duplicate wait""".split()  # noqa: SIM905
    values = [
        True, -1, 2**64 - 1, 1e308, float("nan"), "", "\0", "\ud800", "/\udcff", b"x", [], [1],
        ["\ud800"], {}, {"kind": 1}, {"a": "\0"}, {b"a": "b"}, msgpack.ExtType(1, b""),
    ]  # fmt: skip
    base = {"description": "w", "trigger": {"kind": "probe", "command": "sleep 600"}}
    for name in names:
        for value in values:
            try:
                daemon.client.cancel(daemon.client.call("watch.add", **base | {name: value}))
            except Refusal as refusal:
                assert refusal.code in ("invalid", "not_configured"), (name, value, refusal)
    daemon.crash_and_restart()
    daemon.ctl("watch", "list")


@pytest.mark.own_daemon
def test_a_client_that_never_reads_costs_little_and_loses_nothing(daemon):
    daemon.add_probe("w", "false", message="x" * 60_000)
    before = usage.memory_mib(daemon.pid)
    deaf = Raw(daemon)
    deaf.send(id=0, op="session.attach")
    deaf.socket.settimeout(1)
    with suppress(TimeoutError):
        for number in range(1, 200_000):
            deaf.send(id=number, op="watch.show", args={"id": "w"})
    daemon.client.notify("precious", ["terminal"])
    assert usage.memory_mib(daemon.pid) - before < 30
    assert daemon.json("attach", "--count", "1")["text"] == "precious"
    daemon.stop()


@pytest.mark.own_daemon
def test_files_are_private(daemon):
    daemon.add_probe("w", "false")
    assert stat.S_IMODE(daemon.state.stat().st_mode) == 0o700
    for path in (daemon.socket, *daemon.state.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600, path


@pytest.fixture
def open_directory():
    """One that another user can enter, which pytest's own are not."""
    if os.geteuid() != 0:
        missing("root, to act as a second user")
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        yield directory


def test_another_user_is_refused_even_if_the_mode_lets_them_in(pepe, open_directory):
    pepe.socket = pepe.env["PEPEWATCH_SOCKET"] = f"{open_directory}/socket"
    pepe.start()
    os.chmod(pepe.socket, 0o666)
    code = f"import os, socket; os.setuid({NOBODY}); s = socket.socket(socket.AF_UNIX); "
    code += f"s.connect({pepe.socket!r}); print(s.recv(999))"
    assert "forbidden" in pepe.run(sys.executable, "-c", code).stdout


def test_the_client_sends_nothing_to_another_users_socket(pepe, open_directory):
    path = f"{open_directory}/socket"
    code = f"import os, socket; os.setuid({NOBODY}); s = socket.socket(socket.AF_UNIX); "
    code += f"s.bind({path!r}); os.chmod({path!r}, 0o666); s.listen(); print(flush=True); "
    listener = pepe.spawn(sys.executable, "-c", code + "print(s.accept()[0].recv(999))")
    listener.stdout.readline()
    code = f"import os; from pepectl.client import Client; os.setuid(1); Client({path!r})"
    assert "nothing was sent" in pepe.spawn(sys.executable, "-c", code).communicate()[1]
    assert listener.stdout.readline() == "b''\n"
