"""`pepectl history`, across watches."""

from datetime import datetime

import pytest

from pepewatchd.catalog.times import parse_since
from pepewatchd.watches import history
from pepewatchd.watches.condition import Check
from pepewatchd.watches.history import Entry
from tests.support.polling import eventually

NOW = datetime(2026, 12, 30, 12).timestamp()  # A Wednesday.


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("7d", "2026-12-23 12:00"),
        ("2 hours ago", "2026-12-30 10:00"),
        ("today", "2026-12-30 00:00"),
        ("yesterday 6pm", "2026-12-29 18:00"),
        ("09:00", "2026-12-30 09:00"),
        ("18:00", "2026-12-29 18:00"),
        ("Monday", "2026-12-28 00:00"),
        ("thu 09:00", "2026-12-24 09:00"),
        ("wed 09:00", "2026-12-30 09:00"),
        ("wed 18:00", "2026-12-23 18:00"),
        ("2026-12-01", "2026-12-01 00:00"),
        ("2026-12-01T08:00:00+02:00", "2026-12-01 06:00Z"),
    ],
)
def test_since_is_the_last_such_moment(typed, meant):
    assert parse_since(typed, NOW) == datetime.fromisoformat(meant).timestamp()


@pytest.mark.parametrize("typed", ["", "lately", "tomorrow", "2027-01-01", "25:00", "1/2"])
def test_since_refuses_what_is_no_past_moment(typed):
    with pytest.raises(ValueError, match="Give"):
        parse_since(typed, NOW)


def test_results_do_not_crowd_out_bad_news():
    entries = (Entry(0, "broken", failed=True),)
    for at in range(1, 300):
        entries = history.extended(entries, Entry(at, "checked"))
    assert [each.at for each in entries] == [0, *range(201, 300)]


def test_a_value_of_zero_shows():
    check = Check(1, output="0", note="0 is not above 10", value=0)
    assert history.of_check(check, 1, []).detail.endswith(": 0")


@pytest.mark.own_daemon
def test_what_went_wrong_is_one_entry_each_and_survives_a_crash(daemon):
    client = daemon.client
    for script in ("true", "echo disk full; exit 3", "true"):
        daemon.ctl("run", "--name", "backup", "--", "sh", "-c", script, status=None)
        daemon.until("backup", state="done")
    daemon.add_probe("acts", "true", then="sleep 1.1; exit 4")
    eventually(lambda: (client.show("acts")["then_result"] or {}).get("error"))
    daemon.add_probe("typo", "test -e fixed || no-such-program", notify_errors=False, interval=3600)
    for _ in range(7):
        client.check("typo")
    (daemon.work / "fixed").touch()
    client.check("typo")
    daemon.crash_and_restart()

    fires = [e["detail"] for e in daemon.client.history("backup") if e["event"] == "fired"]
    assert fires == ["met", "failed", "met"]
    failed = daemon.json("history", "--failed", "--since", "1h")
    assert [(e["watch"], e["event"]) for e in failed] == [
        ("backup", "fired"), ("acts", "then"), ("typo", "broken"),
    ]  # fmt: skip
    assert "disk full" in failed[0]["reason"]
    assert failed[1]["at"] > daemon.client.show("acts")["fired_at"]
    times = [each["at"] for each in daemon.client.history()]
    assert times == sorted(times)
    later = daemon.client.history(since=failed[1]["at"], failed=True)
    assert later == failed[1:]


def test_an_entry_of_a_joined_condition_names_the_part(daemon):
    daemon.add("both", "--file", "one", "--and", "--file", "two")
    eventually(lambda: daemon.client.show("both")["last_check"])
    (daemon.work / "two").touch()
    eventually(lambda: daemon.client.history("both")[-1]["detail"].startswith("file two: met"))


@pytest.mark.own_daemon
def test_missed_deadlines_and_alerts_are_failures_and_a_quiet_alert_is_none(daemon):
    daemon.add_probe("report", "false", until="1s")
    daemon.add_probe("quiet", "test -e nothing", until="1s", alert=True)
    daemon.add_probe("disk", "echo 93", above=90, alert=True, repeat=True)
    daemon.ctl("run", "--name", "slow", "--until", "2s", "--", "sleep", "3")
    daemon.ctl("run", "--name", "nightly", "--expect-every", "1s", "--", "true")
    wanted = [
        ("disk", "fired"), ("nightly-missed", "fired"), ("report", "expired"), ("slow", "late"),
    ]  # fmt: skip
    eventually(lambda: len(daemon.client.history(failed=True)) >= len(wanted))
    assert sorted((e["watch"], e["event"]) for e in daemon.client.history(failed=True)) == wanted


def test_successes_do_not_push_a_failure_out_of_what_is_kept(pepe):
    pepe.configure("", limits="max_finished = 4")
    pepe.start()
    for word in ["ERROR", *["fine"] * 7]:
        pepe.client.wait(pepe.add_probe("backup", f"echo {word}", fail_matches="ERROR"))
    eventually(lambda: len({e["key"] for e in pepe.client.history()}) == 4)
    assert len(pepe.client.history("backup", failed=True)) == 1
