"""--unit over a real bus. tests/vm has the same against the real systemd."""

import pytest
from jeepney import HeaderFields
from jeepney.io.blocking import open_dbus_connection

from tests.support.polling import eventually
from tests.triggers.unit.stand_in_systemd import Systemd

WEB = "web.service"


def unit(*states, name="web", **settings):
    return {"kind": "unit", "name": name, "states": list(states), **settings}


@pytest.fixture(autouse=True)
def web(systemd):
    systemd.set(WEB, "inactive")


@pytest.mark.own_daemon
def test_it_fires_on_the_signal_and_then_leaves_the_bus(watcher, systemd):
    watch = watcher.pepe.add("w", "--unit", "web", "--message", "web is {output}")
    assert watch["condition"] == "unit web.service is active"
    watcher.noted("inactive, dead")
    systemd.set(WEB, "activating", "active")
    assert watcher.fired()["text"] == "web is active"
    eventually(lambda: not systemd.clients(), "the daemon to disconnect")


def test_a_state_that_lasts_only_a_moment(watcher, systemd):
    systemd.set(WEB, "active")
    watcher.add(unit("failed", "maintenance"), "failed")
    watcher.add(unit(), "down", negate=True)
    watcher.add(unit(), "back", after_false=True)
    assert len(systemd.clients()) == 1
    with watcher.frozen():
        systemd.set(WEB, *["deactivating", "activating"] * 50, "failed", "activating", "active")
    assert [watcher.output(name) for name in ("failed", "down", "back")] == [
        "failed", "deactivating", "active",
    ]  # fmt: skip


@pytest.mark.own_daemon
def test_a_huge_reply_is_refused(watcher, systemd):
    watcher.add(unit())
    systemd.states[WEB] = "x" * 5_000_000  # The reply has it twice.
    assert "over 8 MiB" in watcher.pepe.client.check("w")["error"]


def test_a_reload_is_not_down(watcher, systemd):
    systemd.set(WEB, "active")
    watcher.add(unit(), negate=True)
    systemd.set(WEB, "reloading")
    watcher.noted("reloading")
    watcher.unmet()


def test_failure_is_the_other_ending(watcher, systemd):
    watcher.add(unit("inactive"), after_false=True, fail_matches="failed")
    systemd.set(WEB, "activating", "failed", "inactive")
    assert watcher.fired()["text"] == "❌ w\nfailed"


def test_an_alias_is_heard(watcher, systemd):
    systemd.aliases["httpd.service"] = WEB
    watcher.add(unit(name="httpd"))
    systemd.set(WEB, "active")
    watcher.fired()


def test_a_user_unit_is_asked_of_the_users_bus(watcher, systemd, tmp_path):
    own = Systemd(watcher.pepe, tmp_path / "bus").start()
    own.set(WEB, "inactive")
    gone = {"DBUS_SESSION_BUS_ADDRESS": f"unix:path={tmp_path}/of-an-old-login"}
    watcher.add(unit(user=True), env={"XDG_RUNTIME_DIR": str(tmp_path), **gone})
    systemd.set(WEB, "active")
    assert watcher.unmet()["error"] is None
    own.set(WEB, "active")
    watcher.fired()
    own.stop()


def test_a_misspelt_unit_is_pointed_out_and_is_not_down(watcher, systemd):
    systemd.set("nginx.service", "active")
    watch = watcher.add(unit(name="ngnix"), negate=True)
    assert "Did you mean nginx.service?" in watch["notices"][0]
    assert watcher.unmet()["error"] == "there is no unit ngnix.service"


def test_a_transient_unit_may_come_later_and_vanish_unseen(watcher, systemd):
    watcher.add(unit("inactive", name="job"))
    systemd.set("job.service", "active")
    watcher.noted("running")
    watcher.unmet()
    with watcher.down():
        del systemd.states["job.service"]
    assert watcher.output() == "inactive"


@pytest.mark.parametrize(("away", "back"), [("stop", "start"), ("leave", "join")])
def test_the_bus_or_systemd_going_away_is_an_error_until_it_is_back(watcher, systemd, away, back):
    systemd.set(WEB, "active")
    watcher.add(unit(), negate=True)
    getattr(systemd, away)()
    assert watcher.noted("bus")["state"] == "pending"
    getattr(systemd, back)()
    watcher.noted("running")
    systemd.set(WEB, "failed")
    assert watcher.fired()["checks"] == 1


def test_a_restart_while_the_daemon_was_down_counts_but_not_in_a_pause(watcher, systemd):
    systemd.set(WEB, "active")
    watcher.add(unit(), "back", after_false=True)
    watcher.add(unit(), "paused", negate=True)
    watcher.pepe.client.pause("paused")
    with watcher.down():
        pass
    watcher.unmet("back")
    with watcher.down():
        systemd.set(WEB, "inactive", "active")
    watcher.fired("back")
    watcher.pepe.client.resume("paused")
    watcher.unmet("paused")
    watcher.pepe.crash_and_restart()
    watcher.unmet("paused")


def test_a_manager_that_does_not_answer_times_out(watcher, systemd):
    systemd.answers = False
    check = watcher.dry_run(unit(), negate=True, check_timeout=0.5)
    assert (check["met"], check["error"]) == (False, "systemd did not answer within 0.5s")


def test_only_systemd_is_believed(watcher, systemd):
    watcher.add(unit())
    signal = systemd.signal(WEB, {"ActiveState": ("s", "active")})
    (signal.header.fields[HeaderFields.destination],) = systemd.subscribers
    with open_dbus_connection(systemd.address) as other:
        other.send(signal)
        other.bus_proxy.GetId()  # The bus has passed the signal on once it answers.
    watcher.unmet()
