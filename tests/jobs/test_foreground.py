"""`pepectl run`: the command behaves as it does alone, and its ending is told truly."""

import os
import signal
import subprocess
import sys

import pexpect
import pytest

from tests.support.polling import DEADLINE_SECONDS, eventually

UNTIL_TOLD = "echo $$; read status; exit $status"


def start(pepe, *options, script=UNTIL_TOLD):
    """Return the running pepectl, and its command's pid."""
    run = pepe.background("run", *options, "sh", "-c", script, stdin=subprocess.PIPE)
    return run, int(run.stdout.readline())


def end(run, status):
    stderr = run.communicate(f"{status}\n", timeout=DEADLINE_SECONDS)[1]
    assert run.returncode == status
    return stderr


@pytest.mark.own_daemon
def test_a_failure_has_its_status_and_last_lines_and_no_argument_is_kept(daemon):
    script = "cat; seq 1000; printf '1%%\\r\\033[31m99%%\\033[0m\\n' >&2; exit 3"
    done = daemon.ctl(
        "run", "--then", "touch ran", "/bin/sh", "-c", script, "--token=hunter2",
        input="typed\n", status=3,
    )  # fmt: skip
    assert done.stdout.split() == ["typed", *map(str, range(1, 1001))]
    assert done.stderr == "1%\n\x1b[31m99%\x1b[0m\n"
    first, *lines = daemon.ctl("watch", "wait", "sh", status=6).stdout.splitlines()
    assert first.startswith("❌ sh (exit 3 after ")
    assert lines == ["996", "997", "998", "999", "1000", "99%"]
    watch = daemon.client.show("sh")
    assert (watch["last_check"]["exit_code"], watch["then_result"]["state"]) == (3, "skipped")
    daemon.ctl("run", "curl -u me:hunter2 a/hunter2", status=127)
    assert daemon.until("curl", state="done")["last_check"]["exit_code"] == 127
    stored = b"".join(each.read_bytes() for each in daemon.state.rglob("*") if each.is_file())
    assert b"hunter2" not in stored


def test_the_command_inherits_just_what_it_would_alone(daemon):
    look = "grep '^Sig[BI]' /proc/self/status; ls /proc/self/fd; env | grep -v ^_=; umask >&2"
    script = daemon.work / "look"  # Without #!
    script.write_text(look)
    script.chmod(0o755)
    caller = "trap '' HUP; umask 027; exec 7</dev/null; exec \"$@\" ./look 2>&1"

    def seen(*under):
        lines = daemon.run("sh", "-c", caller, "sh", *under, env={"LANG": None}).stdout.split("\n")
        lines[1] = lines[1][-7:]  # libc keeps two signals above these for itself.
        return lines

    assert seen("pepectl", "run") == seen("env")
    daemon.run("sh", "-c", "pepectl run --name closed sh -c 'echo a; echo b >&2' <&- >&- 2>&-")
    assert daemon.until("closed", state="done")["outcome"] == "met"


def test_a_signal_is_passed_on_and_run_ends_as_the_command_does(daemon):
    run, _ = start(daemon, script="trap 'exit 7' USR1; echo $$; while :; do sleep 0.05; done")
    run.send_signal(signal.SIGUSR1)
    assert run.wait(DEADLINE_SECONDS) == 7
    run, _ = start(daemon, "--name", "ended")
    run.terminate()
    assert run.wait(DEADLINE_SECONDS) == -signal.SIGTERM
    watch = daemon.until("ended", state="done")
    assert watch["text"].startswith("❌ ended (killed by SIGTERM after ")
    assert watch["last_check"]["exit_code"] == 143


@pytest.mark.parametrize(
    ("caller", "number", "outcome"),
    [("env", signal.SIGTERM, "failed"), ("env", signal.SIGINT, "failed"), ("nohup", 1, "met")],
)
def test_a_job_that_was_told_to_end_has_not_succeeded(shared_daemon, caller, number, outcome):
    script = "trap 'exit 0' TERM INT; echo ready; read line"
    command = ("pepectl", "run", "--name", "sh", "sh", "-c", script)
    run = shared_daemon.spawn(caller, *command, stdin=subprocess.PIPE)
    run.stdout.readline()
    run.send_signal(number)
    if outcome == "met":
        end(run, 0)
    assert run.wait(DEADLINE_SECONDS) == 0
    text = shared_daemon.until("sh", outcome=outcome)["text"]
    assert outcome == "met" or f"interrupted by {number.name}" in text


def test_a_script_that_tidies_up_with_kill_0_has_succeeded(daemon):
    daemon.ctl("run", "sh", "-c", "trap '' TERM; kill 0", start_new_session=True)
    daemon.until("sh", outcome="met")


def test_an_ending_while_the_daemon_is_down_is_true_and_a_killed_run_is_unknown(daemon):
    runs = {name: start(daemon, "--name", name)[0] for name in ("good", "bad", "lost", "later")}
    daemon.kill()
    assert "when it is back" in end(runs["good"], 0)
    end(runs["bad"], 9)
    runs["lost"].kill()
    runs["lost"].wait()
    daemon.start()
    assert daemon.until("good", state="done")["text"].startswith("✅ good (exit 0 after ")
    assert daemon.until("bad", state="done")["last_check"]["exit_code"] == 9
    lost = daemon.until("lost", state="done", outcome="failed")
    assert lost["text"] == "❌ lost (pepectl run was killed, so the outcome is unknown)"
    assert daemon.client.check("later")["note"] == "it is running"
    end(runs["later"], 0)
    daemon.until("later", outcome="met")


def test_a_usage_error_keeps_the_command_from_running(pepe):
    assert pepe.ctl("run", "--fail-matches", "(", "echo", "ran", status=2).stdout == ""
    pepe.start()
    for mistake in (["--deliver", "webhook:"], ["--json"], ["--every=5"]):
        assert pepe.ctl("run", *mistake, "echo", "ran", status=2).stdout == ""
    assert pepe.client.watches() == []
    assert list((pepe.state / "jobs").iterdir()) == []


@pytest.mark.parametrize(
    ("line", "status", "told"),
    [
        ("--fail-matches '^E:' sh -c 'seq 9; echo E: no; seq 99999'", 0, ")\nE: no\n…"),
        ("echo data >/dev/full", 1, "No space left on device"),
        ("yes | head -1", 0, "killed by SIGPIPE"),
    ],
)
def test_what_went_wrong_with_the_output_is_a_failure(shared_daemon, line, status, told):
    shared_daemon.run("sh", "-c", f"pepectl run --name job {line}", status=status)
    assert told in shared_daemon.until("job", outcome="failed")["text"]


def test_fail_matches_reads_what_a_logger_passes_on_after_the_command(daemon):
    script = "exec > >(read line; sleep 0.1; echo $line); echo E: no"  # As a late tee does.
    daemon.ctl("run", "--fail-matches", "^E:", "bash", "-c", script)
    assert daemon.until("bash", state="done")["text"].endswith("--fail-matches)\nE: no")
    assert daemon.client.show("bash")["match"]["fail_matches"] == "^E:"
    assert "Fails on: ^E:" in daemon.ctl("show", "bash").stdout


def test_output_that_fail_matches_could_not_read_is_no_success(daemon):
    script = 'trap "" PIPE; while echo more; do :; done; echo E: no; true'
    daemon.run("sh", "-c", f"pepectl run --fail-matches ^E: sh -c '{script}' | head -1")
    assert "cut off" in daemon.until("sh", state="done")["text"]


def test_run_ends_with_the_command_and_what_that_left_behind_can_still_write(daemon):
    os.mkfifo(daemon.work / "go")
    run = daemon.background("run", "sh", "-c", "(read x <go; echo late) & echo early")
    assert run.wait(DEADLINE_SECONDS) == 0
    (daemon.work / "go").write_text("\n")
    assert run.stdout.read() == "early\nlate\n"


def test_only_failure_sends_nothing_after_a_success_but_then_and_after_go_on(daemon):
    run, _ = start(daemon, "--only-failure", "--deliver", "terminal", "--then", "touch ran")
    daemon.add_probe("next", "true", after="sh")
    assert end(run, 0) == ""
    daemon.until("next", state="done")
    daemon.until("sh", lambda job: job["then_result"]["state"] == "succeeded")
    assert (daemon.work / "ran").exists()
    daemon.crash_and_restart()
    assert daemon.client.show("sh")["delivery"] is None
    daemon.ctl("run", "--only-failure", "--deliver", "terminal", "false", status=1)
    daemon.until("false", delivery="held")
    assert [each["watch"] for each in daemon.client.outbox()] == ["false"]


@pytest.mark.parametrize(
    ("ok_status", "status", "interrupted", "outcome"),
    [
        ("0,24", 24, False, "met"),
        ("0,24", 23, False, "failed"),
        ("24", 0, False, "failed"),
        ("any", 3, False, "met"),
        ("0,24", 24, True, "failed"),
        ("any", 0, True, "met"),
    ],
)
def test_ok_status_names_the_successes(shared_daemon, ok_status, status, interrupted, outcome):
    script = f"trap 'exit {status}' TERM; {UNTIL_TOLD}"
    run, _ = start(shared_daemon, "--name", "sh", "--ok-status", ok_status, script=script)
    if interrupted:
        run.terminate()
        run.wait(DEADLINE_SECONDS)
    end(run, status)
    assert shared_daemon.until("sh", state="done")["outcome"] == outcome


def test_a_late_job_sends_one_notice_and_then_even_a_success(daemon):
    told = ("--only-failure", "--deliver", "terminal", "--message", "{id} gave {exit_code}")
    run, _ = start(daemon, *told)
    daemon.client.edit("sh", until="+1s")
    eventually(daemon.client.outbox)
    daemon.crash_and_restart()
    daemon.client.check("sh")
    end(run, 0)
    daemon.until("sh", state="done")
    notice, ending = daemon.client.outbox()
    assert (notice["outcome"], "still running" in notice["text"]) == ("notice", True)
    assert (ending["outcome"], ending["text"]) == ("met", "sh gave 0")


def test_jobs_are_outside_the_limits_and_keep_their_condition(daemon):
    daemon.configure("", limits="max_active = 1")
    daemon.reload()
    runs = [start(daemon, "--name", "build")[0]]
    daemon.add_probe("one", "false")
    runs.append(start(daemon, "--name", "build")[0])
    assert [each["id"] for each in daemon.client.watches()] == ["build", "one", "build-2"]
    for change in (["--every", "5"], ["--probe", "true"], ["--fail-matches", "x"]):
        assert "This is a job" in daemon.ctl("edit", "build", *change, status=1).stderr
    assert "running for" in daemon.ctl("list").stdout
    assert "Checks" not in daemon.ctl("show", "build").stdout
    for run in runs:
        end(run, 0)
    daemon.until("build", state="done")
    assert "pepectl run" in daemon.ctl("again", "build", status=1).stderr
    daemon.ctl("run", "--name", "build", "false", status=1)
    daemon.until("build", outcome="failed")  # As a script's --after would mean it.


def test_on_a_terminal_it_has_the_terminal_its_keys_and_job_control(daemon):
    (daemon.work / "pager").write_text(
        "import os, signal, tty; signal.signal(signal.SIGINT, signal.SIG_DFL)\n"
        "print('size', *os.get_terminal_size(1), os.isatty(0), os.isatty(2))\n"
        "print('line', input())\n"
        "tty.setcbreak(2); print('press')\n"  # As less does, it takes its keys from stderr.
        "print('key', os.read(2, 1).decode(), *os.get_terminal_size(1)); os.read(2, 1)\n"
    )
    shell = pexpect.spawn(
        "bash", ["--norc", "--noediting"], cwd=daemon.work, env=daemon.env | {"PS1": "READY> "},
        dimensions=(30, 99), encoding="utf-8", timeout=DEADLINE_SECONDS,
    )  # fmt: skip
    try:
        shell.sendline(f"pepectl run --name job {sys.executable} pager")
        shell.expect_exact("size 99 30 True True\r\n")
        shell.sendcontrol("z")
        shell.expect("Stopped.*READY> ")
        shell.setwinsize(20, 70)
        shell.send("fg\nhello\n")
        shell.expect_exact("line hello\r\npress")
        shell.send("q")
        shell.expect_exact("key q 70 20")
        shell.sendintr()
        shell.expect_exact("READY> ")
    finally:
        shell.close(force=True)
    text = daemon.until("job", state="done")["text"]
    assert text.startswith("❌ job (killed by SIGINT after ")
    assert text.endswith("\npress\nkey q 70 20")
