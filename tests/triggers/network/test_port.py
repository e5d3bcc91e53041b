"""--port, against real listeners on loopback. Names are in test_surroundings.py."""

import asyncio
import errno
import os
import selectors
import socket
import struct
import threading

import pytest

from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.base import SSH_GAP_SECONDS, Setup
from pepewatchd.triggers.network import visits
from pepewatchd.triggers.network.connect import verdict
from pepewatchd.triggers.network.port import PortTrigger
from pepewatchd.watches.condition import NO_RULES, Rules
from tests.support.network import SEEMS_REMOTE, reserved_port
from tests.support.polling import eventually
from tests.support.programs import missing
from tests.triggers.network.greeter import greeter
from tests.triggers.surroundings import silent_listener


def port(address):
    return {"kind": "port", "address": address}


def test_down_and_back_again(watcher):
    with reserved_port() as number:
        address = f"127.0.0.1:{number}"
        with socket.create_server(("127.0.0.1", number)):
            watcher.pepe.add("back", "--port", address, "--after-false", "--every", "1")
            watcher.noted("not yet seen false", "back")
            assert watcher.add(port(address), "down", negate=True, interval=1)["state"] == "pending"
        assert watcher.fired("down")["last_check"]["note"] == "connection refused"
        watcher.noted("connection refused", "back")
        with socket.create_server(("127.0.0.1", number)):
            assert watcher.output("back") == address


def test_a_silent_port_is_down(dry_run):
    with silent_listener(("127.0.0.1", 0)) as number:
        check = dry_run(port(f"127.0.0.1:{number}"), negate=True, check_timeout=2)
    assert (check["met"], check["note"]) == (True, "no answer within 2s")


@pytest.mark.parametrize(
    ("numbers", "is_down"),
    [
        ([errno.ENETUNREACH, errno.ECONNREFUSED], True),  # We have no IPv6.
        ([errno.ENETUNREACH], False),  # We are offline.
        ([errno.ECONNREFUSED, errno.EMFILE], False),  # The second address might have accepted.
        ([errno.EPERM], False),
    ],
)
def test_a_failure_of_ours_is_not_the_servers(numbers, is_down):
    assert verdict(numbers)[0] == is_down


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("8080", "localhost:8080"),
        (":8080", "localhost:8080"),
        ("DB:05432", "db:5432"),
        ("tcp://127.0.0.1:80", "127.0.0.1:80"),
        ("TCP://DB:5432/", "tcp://db:5432"),
        ("TCP://[::1]:80/", "[::1]:80"),
        ("unix:///run/app", "/run/app"),
        ("unix://app", "/srv/app"),
        ("~/app", os.path.expanduser("~/app")),
        ("./app", "/srv/app"),
        ("run/app.sock", "/srv/run/app.sock"),
    ],
)
def test_spellings(given, stored):
    assert PortTrigger.normalize(port(given), NO_RULES, "/srv") == port(stored)


@pytest.mark.parametrize(
    "given",
    ["localhost", "::1:80", "[x]:80", "a:0", "65536", "a..b:80", "a b:80", "a.test/up", "unix://"],
)
def test_a_bad_address_is_refused(given):
    with pytest.raises(Refusal, match="HOST:PORT"):
        PortTrigger.normalize(port(given), NO_RULES, "/")


def test_a_unix_socket(watcher):
    def seen():
        check = watcher.dry_run(port("./s"))
        return check["met"], check["note"]

    assert seen() == (False, "no such file or directory")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(watcher.work / "s"))
        assert seen() == (False, "connection refused")
        server.listen(0)
        assert seen()[0] is True
        assert seen() == (False, "its queue of connections is full")


NOT = {"negate": True}
HANGS_UP = (False, "it accepts, and hangs up")


@pytest.mark.parametrize(
    ("pieces", "hangs_up", "stays_open", "rules", "expected"),
    [
        ([b"SSH-", b"2.0\r\n"], False, None, {"contains": "SSH-2"}, (True, "SSH-2.0")),
        ([b"220 mail\r\n"], False, None, {"matches": "mail$"}, (True, "220 mail")),
        ([b"OK\r\n"], True, None, {"equals": "ok", "ignore_case": True}, (True, "OK")),
        ([b"421\r\n"], False, None, {"matches": "^220"}, (False, "the greeting does not match")),
        ([], True, None, {}, (False, "--no-stays-open")),
        ([], True, None, NOT, (False, "--no-stays-open")),
        ([], True, None, {"contains": "x"} | NOT, (False, "--no-stays-open")),
        ([b"OK"], True, None, {}, (True, "127.0.0.1")),
        ([], True, False, {}, (True, "127.0.0.1")),
        ([], True, True, {}, HANGS_UP),
        ([], True, False, {"contains": "x"}, (False, "it hangs up without a greeting")),
        ([b"." * 200_000], False, None, {"contains": "x"} | NOT, (False, "does not end")),
        ([b"hello"], False, True, {}, (True, "127.0.0.1")),
        ([b"hello"], True, True, {}, HANGS_UP),
    ],
)
def test_the_greeting_and_a_hang_up(dry_run, pieces, hangs_up, stays_open, rules, expected):
    with greeter(*pieces, hangs_up=hangs_up) as server:
        check = dry_run(port(server.address) | {"stays_open": stays_open}, check_timeout=3, **rules)
    met, words = expected
    assert check["met"] == met
    assert words in (check["error"] or check["output" if met else "note"])


def test_a_reset_is_a_hang_up_too(dry_run):
    def reset():
        with server.accept()[0] as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=reset, daemon=True).start()
        check = dry_run(port(str(server.getsockname()[1])), negate=True)
    assert "nothing behind it" in check["error"]


def test_no_stays_open_is_typed_and_outlasts_an_edit(watcher):
    with greeter(hangs_up=True) as server:
        watcher.pepe.add("w", "--port", server.address, "--no-stays-open", "--not")
        watcher.pepe.ctl("edit", "w", "--times", "2")
        assert watcher.unmet()["error"] is None


@pytest.mark.parametrize("host", ["localhost", "app.localhost"])
def test_localhost_is_both_loopback_addresses_whatever_the_hosts_file_says(dry_run, host):
    try:
        server = socket.create_server(("::1", 0), family=socket.AF_INET6)
    except OSError:
        missing("IPv6 on loopback")
    with server:
        check = dry_run(port(f"{host}:{server.getsockname()[1]}"))
    assert check["met"] and "[::1]" in check["note"]


class HurriedLoop(asyncio.SelectorEventLoop):
    """Its time passes ten times as fast."""

    class Selector(selectors.DefaultSelector):
        def select(self, timeout=None):
            return super().select(timeout and timeout / 10)

    def __init__(self):
        super().__init__(self.Selector())

    def time(self):
        return super().time() * 10


def test_watches_of_another_hosts_open_port_make_one_connection_for_each_gap():
    async def look(address):
        ports, loop = visits.Ports(), asyncio.get_running_loop()
        rules = [NO_RULES, Rules(contains=("SSH",))] * 10
        triggers = [
            PortTrigger(Setup(port(address), each, 300, None, 999), ports) for each in rules
        ]
        began = loop.time()
        seen = [await triggers[0].check(None)]
        seen += await asyncio.gather(*(each.quick_look(None) for each in triggers))
        assert all(each.holds for each in seen)
        return loop.time() - began

    with greeter(b"SSH-2.0\r\n") as server, asyncio.Runner(loop_factory=HurriedLoop) as runner:
        address = server.address.replace("127.0.0.1", SEEMS_REMOTE)
        assert runner.run(look(address)) >= 2 * SSH_GAP_SECONDS
        eventually(lambda: server.connections >= 3)
        assert server.connections == 3
