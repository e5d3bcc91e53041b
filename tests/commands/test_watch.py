"""`pepectl watch …` as scripts and people use it."""

import json
import signal
from datetime import datetime

import pytest

from tests.support.polling import eventually
from tests.support.raw_client import Raw
from tests.support.terminal import on_terminal


def test_the_json_of_a_new_watch_has_the_promised_fields(daemon):
    result = daemon.ctl("watch", "add", "API up", "--probe", "false", "--json")
    watch = json.loads(result.stdout)
    promised = {
        "id": "api-up", "description": "API up", "state": "pending", "delivery": None,
        "trigger": {"kind": "probe", "command": "false"}, "interval": 120, "max_checks": 21600,
        "deliver": ["log"], "fired_at": None,
    }  # fmt: skip
    assert watch.items() >= promised.items()
    assert datetime.fromisoformat(watch["created_at"]).tzinfo
    assert "the log" in result.stderr and "silently after 30d" in result.stderr
    assert daemon.checked("API up").keys() >= {"at", "met", "exit_code", "output", "error"}
    assert daemon.json("watch", "list")[0].keys() == daemon.json("watch", "show", "api-up").keys()


def test_a_short_interval_is_raised_with_a_notice(pepe):
    pepe.config.unlink()
    result = pepe.start().ctl(
        "watch", "add", "w", "--probe", "false", "--every", "5", "--for", "5m"
    )
    assert "minimum of 30s" in result.stderr
    pepe.until("w", interval=30, max_checks=10)


def test_a_budget_shorter_than_the_interval_does_not_end_at_the_first_check(daemon):
    assert daemon.add("probe", "--probe", "false", "--for", "1m")["max_checks"] == 2
    assert daemon.add("woken", "--file", "absent", "--for", "4m")["max_checks"] == 3


MISTAKES = [
    ((), 2, "--probe"),
    (("--probe", "true", "--pid", "1"), 2, "one trigger"),
    (("--probe", "true", "--status", "200"), 2, "--status goes with --url"),
    (("--probe", "true", "--every", "often"), 2, "not a duration"),
    (("--probe", "true", "--max-checks", "0"), 2, "--max-checks"),
    (("--probe", "true", "--max-checks", "2", "--for", "1h"), 2, "Give one"),
    (("--probe", "true", "--timeout", "5"), 2, "--wait"),
    (("--probe", "true", "--env", "NAME"), 2, "NAME=VALUE"),
    (("--probe", " "), 1, "empty"),
    (("--probe", "echo 'open"), 1, "cannot parse"),
    (("--probe", "if true"), 1, "cannot parse"),
    (("--probe", "true", "--then", "fi"), 1, "cannot parse"),
    (("--probe", "true", "--contains", ""), 1, "--contains is empty"),
    (("--probe", "true", "--matches", "("), 1, "regular expression"),
    (("--probe", "true", "--changed", "--not"), 1, "--changed"),
    (("--probe", "true", "--times", "3", "--max-checks", "2"), 1, "--times"),
    (("--probe", "true", "--deliver", "termnal"), 1, "Did you mean 'terminal'"),
    (("--probe", "true", "--shell", "nosuchshell"), 1, "not found"),
    (("--probe", "true", "--cwd", "nowhere"), 1, "not a directory"),
    (("--probe", "true", "--compose", "say it"), 1, "[model]"),
]


@pytest.mark.parametrize(("args", "status", "words"), MISTAKES)
def test_a_mistake_is_named_and_nothing_is_saved(shared_daemon, args, status, words):
    assert words in shared_daemon.ctl("watch", "add", "w", *args, status=status).stderr
    assert shared_daemon.client.watches() == []


@pytest.mark.parametrize(
    ("args", "notice"),
    [
        (("--probe", "false", "--for", "0"), "gives up silently after 0s"),
        (("--file", "x[0-9].done"), "[0-9] in "),
        (("--log", "{a,b}*.log", "--contains", "x"), "{a,b} in "),
        (("--probe", "false", "--message", "{id}: {ouput}"), "{ouput} in the message is plain"),
    ],
)
def test_a_likely_slip_gets_a_notice(daemon, args, notice):
    assert notice in daemon.ctl("add", *args).stderr


def test_an_option_before_its_command_is_told_where_to_go(pepe):
    assert "options go after its name" in pepe.ctl("--json", "list", status=2).stderr


def test_the_syntax_check_runs_nothing(daemon):
    daemon.ctl("watch", "add", "w", "--probe", "touch ran\n(", status=1)
    assert not (daemon.work / "ran").exists()


def test_ids_and_conditions_are_unique_among_active_watches(daemon):
    daemon.add_probe("first", "false")
    daemon.client.pause("first")
    assert "already exists" in daemon.ctl("watch", "add", "First!", "--probe", "x", status=1).stderr
    assert "'first'" in daemon.ctl("watch", "add", "second", "--probe", "false", status=1).stderr
    daemon.add("second", "--probe", "false", "--contains", "other rule")
    daemon.add("third", "--probe", "false", "--allow-duplicate")


def test_the_51st_active_watch_is_refused(daemon):
    for number in range(50):
        daemon.add_probe(f"w{number}", f"false {number}")
    assert "limit of 50" in daemon.ctl("watch", "add", "more", "--probe", "false", status=1).stderr
    daemon.client.cancel("w0")
    daemon.add_probe("more", "false")


def test_an_id_passes_on_and_the_old_message_still_goes_out(daemon):
    daemon.add_probe("w", "true", message="old", deliver=["terminal"])
    daemon.until("w", delivery="held")
    daemon.add_probe("w", "false")
    daemon.crash_and_restart()
    assert [watch["state"] for watch in daemon.client.watches()] == ["pending"]
    assert daemon.json("attach", "--count", "1")["text"] == "old"


def test_if_absent_succeeds_for_the_same_watch_only(daemon):
    assert daemon.add("w", "--probe", "false", "--if-absent")["created"] is True
    assert daemon.add("w", "--probe", "false", "--if-absent")["created"] is False
    daemon.ctl("watch", "add", "w", "--probe", "false 2", "--if-absent", status=1)
    assert len(daemon.client.watches()) == 1


def test_a_dry_run_prints_its_result_and_saves_nothing(daemon):
    assert daemon.ctl("watch", "add", "w", "--probe", "echo hi", "--dry-run").stdout == "met\nhi\n"
    assert daemon.add("w", "--probe", "exit 3", "--dry-run", status=1)["exit_code"] == 3
    failing = ("--probe", "echo BAD", "--fail-matches", "BAD", "--dry-run")
    assert daemon.ctl("watch", "add", "w", *failing, status=6).stdout.startswith("failed")
    assert daemon.client.watches() == [] and "fired" not in daemon.log


def test_pause_resume_and_cancel_are_on_disk_when_confirmed(daemon):
    daemon.add_probe("w", "test -e flag")
    for verb, state in (("pause", "paused"), ("resume", "pending"), ("cancel", "cancelled")):
        daemon.ctl("watch", verb, "w")
        daemon.crash_and_restart()
        assert daemon.client.show("w")["state"] == state
    assert "was cancelled" in daemon.ctl("watch", "resume", "w", status=1).stderr


def test_an_unknown_id_suggests_the_nearest_and_the_rest_are_done(daemon):
    daemon.add_probe("api-up", "false")
    result = daemon.ctl("watch", "cancel", "api-pu", "api-up", status=4)
    assert "Did you mean 'api-up'?" in result.stderr
    assert daemon.client.show("api-up")["state"] == "cancelled"


def test_check_spends_no_budget_and_fires_only_a_pending_watch(daemon):
    daemon.add_probe("w", "test -e flag")
    daemon.checked("w")
    assert daemon.ctl("watch", "check", "w").stdout == "not met (exit 1)\n"
    daemon.client.pause("w")
    (daemon.work / "flag").touch()
    assert daemon.json("watch", "check", "w").items() >= {"met": True, "state": "paused"}.items()
    assert daemon.client.show("w")["checks"] == 1

    daemon.add_probe("v", "test -e other")
    daemon.checked("v")
    (daemon.work / "other").touch()
    assert daemon.json("watch", "check", "v")["state"] == "done"
    daemon.ctl("watch", "check", "v", status=1)


@pytest.mark.parametrize(
    ("args", "status", "printed"),
    [
        (("--probe", "true"), 0, "✅ w\n"),
        (("--probe", "true", "--deliver", "log"), 0, "✅ w\n"),
        (("--probe", "false", "--max-checks", "1"), 5, ""),
        (("--probe", "echo BAD", "--fail-matches", "B.D"), 6, "❌ w\nBAD\n"),
    ],
)
def test_wait_tells_the_ending_by_its_exit_status(daemon, args, status, printed):
    assert daemon.ctl("watch", "add", "w", *args, "--wait", status=status).stdout == printed
    daemon.ctl("watch", "wait", "w", "--timeout", "30", status=status)
    eventually(lambda: daemon.client.outbox() == [])


def test_wait_with_json_prints_the_ended_watch_alone(daemon):
    assert daemon.add("w", "--probe", "true", "--wait")["state"] == "done"
    assert daemon.client.outbox() == []


def test_wait_times_out_and_leaves_the_watch(daemon):
    daemon.ctl("watch", "add", "w", "--probe", "false", "--wait", "--timeout", "0.2", status=124)
    assert daemon.client.show("w")["state"] == "pending"


def waiting(daemon):
    waiter = daemon.background("watch", "add", "w", "--probe", "test -e flag", "--wait")
    assert "Watching w" in waiter.stderr.readline()
    return waiter


def test_wait_rides_through_a_crash_and_the_message_is_its_alone(daemon):
    waiter = waiting(daemon)
    daemon.kill()
    (daemon.work / "flag").touch()
    daemon.start()
    assert waiter.communicate(timeout=45)[0].startswith("✅ w")
    assert waiter.returncode == 0 and daemon.client.outbox() == []


def test_after_ctrl_c_the_watch_goes_on_and_answers_any_terminal(daemon):
    waiter = waiting(daemon)
    waiter.send_signal(signal.SIGINT)
    assert waiter.wait(45) == 130
    (daemon.work / "flag").touch()
    daemon.crash_and_restart()
    assert daemon.json("attach", "--count", "1")["watch"] == "w"


def test_wait_does_not_follow_the_id_to_a_later_watch(daemon):
    waiter = waiting(daemon)
    daemon.client.cancel("w")
    daemon.add_probe("w", "true")
    assert waiter.wait(45) == 5


def test_check_gets_the_result_of_a_running_check_that_fires(daemon):
    daemon.add_probe("w", "touch began; until [ -e go ]; do sleep 0.05; done")
    eventually((daemon.work / "began").exists)
    raw = Raw(daemon)
    raw.send(id=1, op="watch.check", args={"id": "w"})
    raw.send(id=2, op="daemon.status")
    assert raw.read()["id"] == 2
    (daemon.work / "go").touch()
    assert raw.read()["ok"].items() >= {"met": True, "state": "done"}.items()


def test_a_notice_that_cannot_be_written_is_no_failure(daemon):
    daemon.run("sh", "-c", "pepectl watch add a --probe false 2>&-")
    daemon.run("sh", "-c", "pepectl watch add b --probe 'false b' 2>/dev/full")
    assert len(daemon.client.watches()) == 2


def test_counts_are_saved_at_a_stop(daemon):
    daemon.add_probe("w", "echo no; false")
    daemon.checked("w")
    daemon.stop()
    watch = daemon.start().client.show("w")
    assert (watch["checks"], watch["last_check"]["output"]) == (1, "no")


@pytest.mark.own_daemon
def test_prune_and_retention_keep_what_is_active_or_held(daemon):
    daemon.add_probe("active", "false")
    daemon.add_probe("held", "true 1", deliver=["terminal"])
    daemon.add_probe("told", "true 2")
    daemon.until("held", state="done")
    daemon.until("told", delivery="delivered")
    assert daemon.json("watch", "prune")["pruned"] == 1
    daemon.add_probe("old", "true 3")
    daemon.configure("", limits='keep_finished = "1s"')
    daemon.reload()
    eventually(lambda: [watch["id"] for watch in daemon.client.watches()] == ["active", "held"])
    daemon.ctl("attach", "--count", "1")
    eventually(lambda: len(daemon.client.watches()) == 1)


def test_the_table_fits_the_terminal_and_marks_a_held_message(daemon):
    daemon.add_probe("数据库 " + "long " * 30, "false #" + "x" * 300)
    daemon.add_probe("fired", "true", deliver=["terminal"])
    daemon.until("fired", state="done")
    for columns in (60, 80, 200):
        lines = on_terminal(daemon, "watch", "list", columns=columns).lines
        assert len(lines) == 3, lines
        assert "done, held" in lines[2] and "1/21600" in lines[2]
    assert [each["id"] for each in daemon.json("watch", "list", "--state", "done")] == ["fired"]


def test_colour_is_for_terminals_without_no_color(daemon):
    daemon.add_probe("w", "false")
    assert "\x1b[" in on_terminal(daemon, "watch", "list").raw
    assert "\x1b" not in on_terminal(daemon, "watch", "list", env={"NO_COLOR": "1"}).raw
    assert "\x1b" not in daemon.ctl("watch", "list").stdout


def test_on_a_terminal_add_shows_the_first_check(daemon):
    def shows_it():  # On a busy machine one check may take longer than add waits.
        shown = on_terminal(daemon, "watch", "add", "w", "--probe", "mycheck").raw
        daemon.client.cancel("w")
        return "First check: error: mycheck: not found" in shown

    eventually(shows_it)


@pytest.mark.own_daemon
def test_add_warns_of_what_will_not_last(daemon):
    env = {"SSH_AUTH_SOCK": "/tmp/ssh-XXXX/agent.1"}
    warnings = daemon.ctl("watch", "add", "w", "--probe", "false ssh db", env=env).stderr
    assert "ssh agent" in warnings and "service install" in warnings
    assert "ssh agent" not in daemon.ctl("add", "--file", "github", env=env).stderr


@pytest.mark.own_daemon
def test_no_escape_sequence_reaches_a_terminal(daemon):
    nasty = "a\x1b[2Jb\x9b2J\u202e"
    args = ("--probe", f"printf '{nasty}'", "--message", f"{nasty} {{output}}")
    commands = [
        ("watch", "add", nasty, *args, "--deliver", "terminal"),
        ("watch", "wait", nasty),
        ("watch", "add", nasty, *args, "--dry-run"),
        ("watch", "show", "missing" + nasty),
        ("watch", "add", "x", "--every", nasty),
        (nasty,),
        *(
            (*command, *json_flag)
            for command in [
                ("watch", "list"),
                ("watch", "show", nasty),
                ("outbox", "list"),
                ("journal", "dump"),
            ]
            for json_flag in ((), ("--json",))
        ),
        ("attach", "--count", "1"),
    ]
    for command in commands:
        shown = on_terminal(daemon, *command, env={"NO_COLOR": "1"}).raw
        assert "2" in shown and not set(shown) & set("\x1b\x9b\u202e"), command
    assert "2J" in daemon.log and "\x1b" not in daemon.log


def test_every_command_takes_an_odd_description(daemon):
    name = "año #2/c++ 🚨"
    assert daemon.add(name, "--probe", "false")["id"] == "año-2-c"
    for verb in ("show", "check", "pause", "resume", "cancel"):
        daemon.ctl("watch", verb, name)
    daemon.ctl("watch", "wait", "año-2-c", status=5)
    assert "a" in daemon.ctl("watch", "list", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_a_command_loads_only_itself(daemon):
    imported = daemon.ctl("watch", "list", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "pepectl.transport.wire" in imported
    for heavy in ("asyncio", "dataclasses", "subprocess", "watch.parser", "pepewatchd.store"):
        assert heavy not in imported
