"""Probes, against a real daemon and real shells."""

import os
import random
import shutil
import signal

import pytest

from tests.support import usage
from tests.support.polling import eventually
from tests.support.programs import need


def pid_in(path):
    return int(eventually(lambda: path.exists() and path.read_text().strip(), f"{path.name}"))


def script(daemon, name, body):
    path = daemon.work / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return {"PATH": f"{path.parent}:{daemon.env['PATH']}"}


def test_the_daemons_deleted_directory_puts_no_complaint_in_the_output(pepe):
    (gone := pepe.root / "gone").mkdir()
    pepe.start(cwd=gone)
    gone.rmdir()
    pepe.add_probe("w", "pwd", contains="error")
    check = pepe.checked("w")
    assert (check["met"], check["output"].strip()) == (False, str(pepe.work))


@pytest.mark.own_daemon
def test_a_child_that_holds_the_pipe_neither_delays_the_fire_nor_stays(daemon):
    daemon.add("w", "--probe", "sleep 600 & echo $! >child; echo UP", "--contains", "UP")
    assert daemon.until("w", state="done")["last_check"]["exit_code"] in (0, None)
    child = pid_in(daemon.work / "child")
    eventually(lambda: not usage.is_running(child), "the child to be killed and reaped")
    assert usage.children(daemon.pid) == []


def test_the_exit_status_decides_though_a_child_holds_the_pipe(daemon):
    daemon.add("w", "--probe", "sleep 600 & exit 0", "--check-timeout", "10m")
    daemon.until("w", state="done")


@pytest.mark.own_daemon
def test_a_timeout_kills_other_process_groups_too_and_the_watch_goes_on(daemon):
    probe = "timeout 600 sh -c 'echo $$ >>pids; exec sleep 600' | cat"
    daemon.add("w", "--probe", probe, "--check-timeout", "2", "--every", "1")
    daemon.until("w", lambda watch: watch["checks"] >= 2, state="pending")
    assert "timed out after 2s" in daemon.ctl("watch", "list").stdout
    daemon.client.cancel("w")
    pids = (daemon.work / "pids").read_text().split()
    eventually(lambda: not any(map(usage.is_running, pids)), "all of it to die")
    eventually(lambda: not usage.children(daemon.pid), "all of it to be reaped")


def test_a_quick_probe_leaves_no_other_process_group_behind(daemon):
    probe = "timeout 600 sh -c 'echo $$ >pid; exec sleep 600' >/dev/null 2>&1 &\n"
    daemon.add_probe("w", probe + "until [ -s pid ]; do sleep 0.01; done")
    daemon.until("w", state="done")
    left = pid_in(daemon.work / "pid")
    eventually(lambda: not usage.is_running(left), "the leftover to die")


@pytest.mark.own_daemon
def test_a_process_with_its_own_session_is_spared_also_by_the_next_daemon(daemon):
    probe = "setsid sh -c 'echo $$ >pid; exec sleep 600' & until [ -s pid ]; do sleep 0.01; done"
    daemon.add_probe("w", probe)
    daemon.until("w", state="done")
    spared = pid_in(daemon.work / "pid")
    try:
        daemon.crash_and_restart()
        assert os.getsid(spared) == spared
        assert "sleep" in open(f"/proc/{spared}/cmdline").read()  # noqa: SIM115
    finally:
        os.kill(spared, signal.SIGKILL)


@pytest.mark.own_daemon
def test_a_flood_of_output_costs_little_memory_and_disk(daemon):
    before = usage.peak_memory_mib(daemon.pid)
    probe = "head -c 200000000 /dev/zero; echo END"
    daemon.add("w", "--probe", probe, "--contains", "END", "--check-timeout", "10m")
    output = daemon.until("w", state="done")["last_check"]["output"]
    assert output.endswith("END") and len(output) <= 4096
    assert usage.peak_memory_mib(daemon.pid) - before < 20
    assert (daemon.state / "journal").stat().st_size < 20_000


def test_output_that_is_not_utf8_fires_lists_and_replays(daemon):
    daemon.add("w", "--probe", r"printf 'se\361al\000 OK'", "--contains", "OK")
    daemon.until("w", state="done")
    daemon.crash_and_restart()
    assert daemon.json("watch", "list")[0]["last_check"]["output"] == "se\ufffdal\0 OK"
    assert "\0" not in daemon.ctl("watch", "show", "w").stdout


def test_a_command_and_a_directory_that_are_not_utf8_work(daemon):
    name = os.fsdecode(b"a\xf1o")
    (daemon.work / name).mkdir()
    daemon.add("w", "--probe", f"test -e {name}", "--every", "1", cwd=daemon.work / name)
    daemon.crash_and_restart()
    (daemon.work / name / name).touch()
    daemon.until("w", state="done")
    assert "a\ufffdo" in daemon.ctl("watch", "list").stdout


def test_the_callers_path_is_used_also_after_a_restart(daemon):
    env = script(daemon, "mycheck", "test -e ready")
    daemon.add("w", "--probe", "mycheck", "--every", "1", env=env)
    daemon.crash_and_restart()
    (daemon.work / "ready").touch()
    daemon.until("w", state="done")


def test_a_missing_command_shows_as_not_found(daemon):
    daemon.add("w", "--probe", "mycheck")
    assert daemon.checked("w")["error"] == "mycheck: not found"
    assert "not found" in daemon.ctl("watch", "list").stdout


def test_it_runs_in_the_callers_directory_and_says_when_that_is_gone(daemon):
    job = daemon.work / "it's a job"
    job.mkdir()
    daemon.add("w", "--probe", "pwd; test -f done.flag", cwd=job)
    assert daemon.checked("w")["output"] == str(job)
    job.rmdir()
    assert f"cannot enter the directory {job}" in daemon.client.check("w")["error"]


def test_the_callers_umask_and_variables_apply(daemon):
    probe = 'echo "$(umask) $KEPT $GIVEN"'
    daemon.add("w", "--probe", probe, "--env", "GIVEN=a=b", env={"KEPT": "k"}, umask=0o027)
    assert daemon.checked("w")["output"] == "0027 k a=b"


@pytest.mark.own_daemon
def test_clean_env_and_cwd_replace_the_callers(daemon):
    args = ("--clean-env", "--env", "GIVEN=g", "--cwd", "..")
    daemon.add("w", "--probe", 'echo "$KEPT,$GIVEN,$PWD"', *args, env={"KEPT": "k"})
    assert daemon.checked("w")["output"] == f",g,{daemon.root}"


def test_a_probe_gets_no_secret_descriptor_or_signal_setting_of_the_daemon(pepe):
    secrets = {"PEPEWATCH_TELEGRAM_TOKEN": "123:secret-token", "INVOCATION_ID": "unit"}
    with open(os.devnull) as inherited:
        pepe.start(env=secrets | {"DAEMON_ONLY": "1"}, pass_fds=[inherited.fileno()])
    probe = "env >env; grep -E 'Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd"
    pepe.add("w", "--probe", probe, env=secrets | {"COPY": "123:secret-token"})
    _, blocked, _, ignored, *descriptors = pepe.checked("w")["output"].split()
    assert int(blocked, 16) == 0
    assert int(ignored, 16) & 0x7FFFFFFF == 0  # glibc keeps signals 32 and 33 to itself.
    assert descriptors == ["0", "1", "2", "3"]  # 3 is that of ls itself.
    variables = (pepe.work / "env").read_text()
    assert not any(word in variables for word in ("secret-token", "INVOCATION", "DAEMON_ONLY"))
    assert b"secret-token" not in (pepe.state / "journal").read_bytes()


@pytest.mark.own_daemon
def test_the_stored_environment_is_never_shown_and_leaves_at_compaction(daemon):
    daemon.add("w", "--probe", "false", env={"DB_PASSWORD": "hunter2"})
    daemon.add("v", "--probe", "false 2", env={"DB_PASSWORD": "hunter2"})
    assert (daemon.state / "journal").read_bytes().count(b"hunter2") == 1
    for command in (("watch", "show", "w"), ("watch", "list"), ("journal", "dump")):
        assert "hunter2" not in daemon.ctl(*command).stdout + daemon.ctl(*command, "--json").stdout
    daemon.ctl("watch", "cancel", "w", "v")
    for _ in range(6):
        daemon.client.notify("x" * 60_000, wait=10)
    files = [daemon.state / name for name in ("journal", "snapshot")]
    eventually(lambda: all(f.exists() and b"hunter2" not in f.read_bytes() for f in files))


def test_there_is_no_terminal_and_no_input(daemon):
    daemon.add("tty", "--probe", "read x </dev/tty", "--check-timeout", "10m")
    daemon.add("stdin", "--probe", "read x", "--check-timeout", "10m")
    assert "/dev/tty" in daemon.checked("tty")["output"]
    assert daemon.checked("stdin")["exit_code"] == 1


def test_pgrep_finds_neither_the_probe_nor_a_waiting_pepectl(daemon):
    need("pgrep")
    probe = f"! pgrep -f nightly-export-{os.getpid()}"
    assert daemon.ctl("watch", "add", "w", "--probe", probe, "--wait").stdout == "✅ w\n"


@pytest.mark.parametrize(
    ("shell", "probe"),
    [
        ("bash", "[[ -d . ]] && echo $PWD"),
        ("zsh", "print $PWD"),
        ("fish", "set here (pwd); echo $here"),
        ("python3", "import os\nprint(os.getcwd())"),
    ],
)
def test_another_shell_runs_the_command(daemon, shell, probe):
    daemon.add("w", "--probe", probe, "--shell", need(shell))
    assert daemon.until("w", state="done")["last_check"]["output"] == str(daemon.work)


def test_a_shell_that_is_gone_is_an_error(daemon):
    shell = shutil.copy("/bin/sh", daemon.work / "sh")
    daemon.add("w", "--probe", "false", "--shell", shell)
    daemon.checked("w")
    os.remove(shell)
    assert "cannot start" in daemon.client.check("w")["error"]


def test_what_dash_would_misread_does_not_fire(daemon):
    dash = ("--shell", need("dash"), "--dry-run")
    for misread in ("false &>/dev/null", "! [ up == up ]"):
        result = daemon.ctl("watch", "add", "w", "--probe", misread, *dash, status=1)
        assert "--shell bash" in result.stdout + result.stderr
    for fine in ("echo '&>' \"&>\" &&>/dev/null true", "missing 2>/dev/null || echo x: not found"):
        daemon.ctl("watch", "add", "w", "--probe", fine, *dash)


def test_what_bash_cannot_finish_reading_is_refused(daemon):
    for probe in ("function", "cat <<EOF\nx"):
        assert "cannot parse" in daemon.ctl("watch", "add", "w", "--probe", probe, status=1).stderr
    daemon.add("w", "--probe", "cat <<EOF\nx\nEOF")


def test_a_missing_directory_is_an_error_under_every_rule(daemon):
    rules = {"matches": ".", "fail_matches": "cannot", "negate": True, "below": 1}
    for name, value in rules.items():
        daemon.add_probe(name, "ls", cwd=str(daemon.work / "gone"), **{name: value})
        assert "cannot enter" in daemon.checked(name)["error"]
        assert daemon.client.show(name)["state"] == "pending"


def test_after_false_over_ssh_is_warned_of(daemon):
    args = ("--probe", "true ssh web1", "--after-false")
    assert "|| false" in daemon.ctl("watch", "add", "w", *args).stderr


@pytest.mark.own_daemon
def test_a_large_pattern_is_searched_whole_and_off_the_loop(daemon):
    text = "".join(random.Random(1).choices("ex", k=80_000))
    (daemon.work / "line").write_text(f"{text}e{'x' * 600}END")
    on_the_loop = usage.main_thread_cpu_seconds(daemon.pid), usage.cpu_seconds(daemon.pid)
    daemon.add_probe("w", "cat line", matches="e.{600}END$", check_timeout=600)
    daemon.until("w", state="done")
    loop = usage.main_thread_cpu_seconds(daemon.pid) - on_the_loop[0]
    assert loop < (usage.cpu_seconds(daemon.pid) - on_the_loop[1]) / 2


def test_our_secrets_are_hidden_wherever_they_were_typed(pepe):
    pepe.configure('[web]\ntoken = "hunter2-web"\n[model]\napi_key = "ollama"')
    probe = 'echo "$DB_USER,$AUTH" # Bearer hunter2-web localhost/health?token=hunter3'
    name, message = "https://ana:hunter4@host/", "hunter2-web {output}"
    env = {"AUTH": "Bearer hunter2-web", "DB_USER": "ollama"}
    notices = pepe.start().ctl(
        "watch", "add", name, "--probe", probe, "--message", message, env=env
    )
    assert "AUTH" in notices.stderr and "replaced by ***" in notices.stderr
    assert pepe.until(name, delivery="delivered")["text"] == "*** ollama,"
    pepe.ctl("notify", "hunter2-web")
    shown = [pepe.ctl(*each).stdout for each in (("watch", "list", "--json"), ("journal", "dump"))]
    assert "hunter" not in "".join(shown) + pepe.log


@pytest.mark.parametrize("rule", [("--contains", "READY"), ("--matches", "^READY$")])
def test_an_endless_probe_fires_when_the_word_appears(daemon, rule):
    (daemon.work / "app.log").write_text("starting\n")
    daemon.add("w", "--probe", "tail -f app.log", *rule, "--check-timeout", "1h")
    with (daemon.work / "app.log").open("a") as log:
        log.write("READY\n")
    daemon.until("w", state="done")


@pytest.mark.parametrize(("verb", "state"), [("cancel", "cancelled"), ("pause", "paused")])
def test_the_users_word_kills_a_running_check_and_drops_its_result(daemon, verb, state):
    daemon.add(
        "w",
        "--probe",
        "echo $$ >pid; until [ -e go ]; do sleep 0.05; done",
        "--check-timeout",
        "1h",
    )
    probe = pid_in(daemon.work / "pid")
    daemon.ctl("watch", verb, "w")
    eventually(lambda: not usage.is_running(probe), "the check to be killed")
    (daemon.work / "go").touch()
    daemon.crash_and_restart()
    assert daemon.client.show("w")["state"] == state
    assert "fired" not in daemon.log


@pytest.mark.own_daemon
def test_a_check_cut_short_by_a_crash_is_cleaned_up_and_runs_again(daemon):
    probe = "if [ -e pid ]; then exit 0; fi; sleep 600 & echo $! >pid; wait"
    daemon.add("w", "--probe", probe, "--deliver", "terminal")
    left = pid_in(daemon.work / "pid")
    daemon.crash_and_restart()
    daemon.until("w", state="done")
    assert [each["watch"] for each in daemon.client.outbox()] == ["w"]

    def is_dead():  # Its parent is init by now, which may be slow to reap.
        try:
            return not open(f"/proc/{left}/cmdline").read()
        except OSError:
            return True

    eventually(is_dead, "the abandoned probe to be killed")


@pytest.mark.own_daemon
def test_49_hung_probes_do_not_keep_the_50th_waiting(daemon):
    for number in range(49):
        daemon.add_probe(f"hung {number}", f"sleep 600 #{number}", check_timeout=600)
    daemon.add_probe("quick", "true")
    daemon.until("quick", state="done")
    daemon.stop()


def test_checks_of_one_watch_never_overlap(daemon):
    probe = "mkdir lock || touch overlap; sleep 1.2; rmdir lock; false"
    daemon.add_probe("w", probe, interval=1)
    daemon.client.check("w")
    daemon.until("w", lambda watch: watch["checks"] >= 2)
    assert not (daemon.work / "overlap").exists()


@pytest.mark.own_daemon
def test_credentials_in_urls_are_not_shown(daemon):
    probe = "echo https://ana:hunter2@example.com/?api_key=hunter3"
    daemon.add("w", "--probe", probe, "--message", "{output}")
    assert daemon.until("w", delivery="delivered")["text"] == "https://***@example.com/?api_key=***"
    shown = [
        daemon.ctl(*each).stdout for each in (("watch", "list", "--json"), ("journal", "dump"))
    ]
    assert "hunter" not in "".join(shown) + daemon.log


def test_our_variables_replace_those_that_a_then_command_inherited(daemon):
    then = "env | grep ^PEPEWATCH_ID= >part; mv part seen"
    arguments = ("--probe", "true", "--then", then, "--shell", need("zsh"))
    daemon.add("w", *arguments, env={"PEPEWATCH_ID": "earlier"})
    eventually((daemon.work / "seen").exists, "the --then command")
    assert (daemon.work / "seen").read_text() == "PEPEWATCH_ID=w\n"
