"""Real bash, zsh and fish get their messages."""

import os
import pty
import resource
import select
import signal
import time
from pathlib import Path

import pytest

from pepectl.client import Refusal
from tests.shells.terminal import PROMPT, SHELLS
from tests.support.installation import Installation
from tests.support.polling import eventually
from tests.support.programs import need

every_shell = pytest.mark.parametrize("kind", SHELLS)


def spools(pepe):
    return sorted(Path(f"{pepe.socket}.shells").iterdir())


def spool(pepe, terminal):
    (directory,) = Path(f"{pepe.socket}.shells").glob(f"shell.{terminal.pid}.*")
    return directory


def tell(pepe, terminal, text):
    return pepe.client.notify(text, [f"terminal:{spool(pepe, terminal).name}"])


def settle(pepe, terminal):
    """The daemon lists a message just after writing it, and only then can a prompt confirm it."""
    index = spool(pepe, terminal) / "index"
    eventually(lambda: index.exists() and index.read_text(), "the index")


def until_delivered(pepe):
    eventually(lambda: not pepe.client.outbox(), "an empty outbox")


@every_shell
def test_a_watch_answers_at_an_idle_prompt_and_spares_the_line(daemon, open_terminal, kind):
    terminal, other = open_terminal(kind), open_terminal("bash")
    terminal.run("pepectl watch add job --probe 'test -e flag' --every 1")
    assert "goes to this shell" in terminal.text
    assert terminal.children() == []
    terminal.type("echo half-typed\x02\x02\x02\x02\x02")
    terminal.see("half-typed")
    terminal.until(lambda: terminal.before_cursor.endswith("half-"), "the cursor")
    (daemon.work / "flag").touch()
    terminal.see("pepewatch: ✅ job")
    terminal.until(lambda: terminal.cursor_row == f"{PROMPT} echo half-typed", "the line")
    assert daemon.client.show("job")["delivery"] == "held"  # Nobody may be looking.

    settle(daemon, terminal)
    terminal.type("re")
    terminal.until(lambda: terminal.cursor_row == f"{PROMPT} echo half-retyped", "the edit")
    terminal.type("\r")
    daemon.until("job", delivery="delivered")
    terminal.run()
    other.run()
    assert "half-retyped" in terminal.rows
    assert terminal.text.count("✅ job") == 1
    assert "job" not in other.text


@every_shell
def test_a_line_that_wraps_survives_a_long_message_at_the_foot_of_the_screen(
    daemon, open_terminal, kind
):
    terminal = open_terminal(kind, lines=20)
    terminal.run("seq 30")
    word = "w" * 100
    terminal.type(f"echo {word} > typed")
    terminal.see("> typed")
    tell(daemon, terminal, f"{'long ' * 30}🚨 tail\n\x1b[2Jsecond line")
    terminal.see("\\x1b[2Jsecond line")
    terminal.until(lambda: terminal.cursor_row.endswith("> typed"), "the line")
    assert terminal.text.replace("\n", "").count("long") == 30
    assert "30" in terminal.rows
    settle(daemon, terminal)
    terminal.type("\r")
    until_delivered(daemon)
    assert (daemon.work / "typed").read_text() == f"{word}\n"


@every_shell
def test_what_a_dead_connection_swallowed_is_repeated_by_the_next_shell(
    daemon, open_terminal, kind
):
    first = open_terminal(kind)
    tell(daemon, first, "unseen")
    first.see("unseen")
    first.hang_up()
    eventually(lambda: daemon.client.outbox()[0]["held"][0]["target"] == "terminal")
    second = open_terminal(kind)
    second.see("pepewatch: unseen")
    eventually(lambda: (spool(daemon, second) / "index").exists(), "the index")
    second.run()
    until_delivered(daemon)
    second.type("exit\r")
    eventually(lambda: not second.text or not second.child.isalive(), "the shell to exit")
    eventually(lambda: spools(daemon) == [], "the directories to go")


@every_shell
def test_a_shell_registers_and_confirms_while_the_daemon_is_down(pepe, open_terminal, kind):
    terminal = open_terminal(kind)
    pepe.start()
    tell(pepe, terminal, "once only")
    terminal.see("once only")
    settle(pepe, terminal)
    pepe.kill()
    terminal.run()
    terminal.hang_up()
    witness = open_terminal("bash")
    pepe.start()
    until_delivered(pepe)
    pepe.client.notify("afterwards", ["terminal"])
    witness.see("afterwards")
    assert "once only" not in witness.text


def test_zsh_completes_when_compinit_comes_after_us(daemon, open_terminal):
    daemon.add_probe("nightly export", "false")
    init = 'eval "$(pepectl shell-init zsh)"; autoload compinit; compinit -u -D'
    terminal = open_terminal("zsh", init=init)
    terminal.type("pepectl watch show nig\t")
    terminal.see("show nightly-export")
    terminal.type("\x15pepectl add --deliver webh\tx")
    terminal.see("webhook:x")


@every_shell
def test_a_prompt_starts_no_process_and_keeps_the_status(daemon, open_terminal, kind):
    strict = {
        "bash": "set -u -f -C; IFS=:; PROMPT_COMMAND='last=$?'",
        "zsh": "setopt nounset noclobber ksharrays shwordsplit; precmd() { last=$? }",
        "fish": "function note --on-event fish_prompt; set -g last $status; end",
    }
    terminal = open_terminal(kind, before=strict[kind])
    terminal.run()

    def faults_of_children():
        return Path(f"/proc/{terminal.pid}/stat").read_text().rpartition(")")[2].split()[8]

    before = faults_of_children()
    tell(daemon, terminal, "by builtins")
    terminal.see("by builtins")
    settle(daemon, terminal)
    terminal.type("false\r")
    until_delivered(daemon)
    terminal.type("printf 'was %s\\n' $last\r")
    terminal.see("was 1")
    assert faults_of_children() == before


def test_the_users_prompt_command_sees_a_whole_pipelines_statuses(open_terminal):
    terminal = open_terminal("bash", before="""PROMPT_COMMAND='echo "saw ${PIPESTATUS[*]}";'""")
    terminal.type("false | (exit 7) | true\r")
    terminal.see("saw 1 7 0")


@pytest.mark.parametrize("where", ["before", "after"])
def test_an_exported_prompt_command_sees_the_status_in_a_child(open_terminal, where):
    export = """export PROMPT_COMMAND=${PROMPT_COMMAND:+$PROMPT_COMMAND;}'echo "saw $?"'"""
    lines = [export, 'eval "$(pepectl shell-init bash)"']
    terminal = open_terminal("bash", init="\n".join(lines[:: 1 if where == "before" else -1]))
    terminal.type("PS1='child> ' bash --norc\r")
    terminal.until(lambda: terminal.cursor_row == "child>", "the child's prompt")
    terminal.type("(exit 7)\r")
    terminal.see("saw 7")
    assert "127" not in terminal.text
    assert "not found" not in terminal.text


def test_zsh_takes_the_code_under_any_options(daemon, open_terminal):
    for options in (
        "setopt no_unset warn_create_global rc_quotes ignore_braces sh_glob",
        "setopt ksh_arrays; first() { :; }; precmd_functions=(first)",
        "emulate ksh",
        "emulate sh",
    ):
        terminal = open_terminal("zsh", before=options)
        assert terminal.text == f"top line\n{PROMPT}", options
        tell(daemon, terminal, options)
        terminal.see(f"pepewatch: {options[:50]}")
        settle(daemon, terminal)
        terminal.run()
        until_delivered(daemon)


def test_every_shell_shows_plain_terminal_even_if_attach_is_quicker(daemon, open_terminal):
    terminals = [open_terminal(kind) for kind in SHELLS]
    with daemon.connect() as reader:
        daemon.client.notify("for all", ["terminal"])
        reader.confirm(next(reader.notifications()))
    for terminal in terminals:
        terminal.see("pepewatch: for all")


@pytest.mark.own_daemon
def test_a_stuck_daemon_holds_up_no_shell_and_catches_up(daemon, open_terminal):
    daemon.client.notify("held", ["terminal"])
    os.kill(daemon.pid, signal.SIGSTOP)
    terminal = open_terminal("bash")
    os.kill(daemon.pid, signal.SIGCONT)
    terminal.see("pepewatch: held")


@pytest.mark.own_daemon
def test_a_reused_terminal_device_gets_nothing(daemon, open_terminal):
    terminal = open_terminal("bash")
    session, device = spool(daemon, terminal).name, os.readlink(f"/proc/{terminal.pid}/fd/0")
    # The process lives on, as under nohup, so only the loss of its terminal can tell.
    terminal.type("trap '' HUP; exec sleep 600 <&- >&- 2>&-\r")
    eventually(lambda: Path(f"/proc/{terminal.pid}/comm").read_text() == "sleep\n")
    terminal.child.ptyproc.fileobj.close()
    # The kernel hands out the lowest free number, so it is among these unless a parallel test won.
    strangers = [pty.openpty() for _ in range(int(Path(device).name) + 1)]
    try:
        daemon.client.notify("private", [f"terminal:{session}"])
        eventually(lambda: (spool(daemon, terminal) / "index").exists())
        os.kill(terminal.pid, signal.SIGKILL)
        open_terminal("bash").see("pepewatch: private")
        assert select.select([master for master, _ in strangers], [], [], 0)[0] == []
    finally:
        for descriptor in sum(strangers, ()):
            os.close(descriptor)


def test_a_stalled_terminal_delays_no_other_and_loses_nothing(daemon, open_terminal):
    stalled, other = open_terminal("bash"), open_terminal("bash")
    stalled.type("\x13")
    tell(daemon, stalled, "after the thaw")
    tell(daemon, other, "at once")
    other.see("at once")
    stalled.type("\x11")
    settle(daemon, stalled)
    stalled.run()
    stalled.see("after the thaw")


def test_a_full_screen_program_is_disturbed_only_by_the_shells_own_watch(daemon, open_terminal):
    terminal = open_terminal("bash")
    terminal.type("sh -c 'stty -icanon; echo edit$0; head -c 1; stty icanon; clear' ing\r")
    terminal.see("editing")
    daemon.client.notify("for anyone", ["terminal"])
    tell(daemon, terminal, "for this shell")
    terminal.see("for this shell")
    assert "for anyone" not in terminal.text
    index = spool(daemon, terminal) / "index"
    eventually(lambda: index.exists() and index.read_text().count("\n") == 2, "both to be listed")
    terminal.type("q")
    terminal.see("for anyone")
    terminal.see("for this shell")
    until_delivered(daemon)


def test_a_dumb_terminal_gets_no_escape_sequences(daemon, open_terminal):
    terminal = open_terminal("bash", env={"TERM": "dumb"})
    tell(daemon, terminal, "plain")
    terminal.see("pepewatch: plain")
    assert b"\x1b" not in terminal.raw


@every_shell
def test_saved_output_registers_its_reader_which_completes_and_confirms_after_ctrl_c(
    daemon, open_terminal, kind
):
    daemon.add_probe("nightly export", "false")
    saved = daemon.ctl("shell-init", kind, start_new_session=True).stdout
    (daemon.work / "saved").write_text(saved)
    terminal = open_terminal(kind, init=f"source {daemon.work}/saved")
    if kind != "zsh":  # Which needs compinit for this.
        terminal.type("pepectl add --deliver webh\tx")
        terminal.see("webhook:x")
    terminal.type("\x15pepectl watch can\t")
    terminal.see("watch cancel")
    terminal.type("nig\t")
    terminal.see("cancel nightly-export")

    tell(daemon, terminal, "found")
    terminal.see("pepewatch: found")
    terminal.until(lambda: terminal.cursor_row.endswith("nightly-export"), "the line")
    settle(daemon, terminal)
    terminal.type("\x03")
    until_delivered(daemon)


@every_shell
def test_a_script_that_sources_the_startup_file_is_left_alone(pepe, kind):
    code = pepe.ctl("shell-init", kind, start_new_session=True).stdout
    done = pepe.run(need(kind), "-c", f'{code}\necho "[$PEPEWATCH_SESSION]"')
    assert (done.stdout, done.stderr) == ("[]\n", "")


def test_only_a_shells_private_directory_can_be_registered(daemon):
    (daemon.work / "shell.1.1.x").mkdir(mode=0o755)
    (daemon.work / "shell.1.1.x/precious").touch()
    for directory in (daemon.work, daemon.work / "shell.1.1.x", daemon.work / "shell.2.2.gone"):
        with pytest.raises(Refusal, match="not a shell's directory"):
            daemon.client.call("shell.register", directory=str(directory))
    assert (daemon.work / "shell.1.1.x/precious").exists()


@every_shell
def test_after_su_the_shell_prints_what_the_daemon_cannot(pepe, open_terminal, kind):
    """Like another user's terminal, this one is open in the shell and cannot be opened again."""
    powerless = [need("setpriv"), "--bounding-set=-all"] if os.geteuid() == 0 else []
    pepe.start(under=powerless)
    terminal = open_terminal(kind, before="chmod 0 /proc/self/fd/0", under=powerless)
    terminal.type("echo half-typed")
    terminal.see("half-typed")
    tell(pepe, terminal, f"{'señal ' * 20}end")
    terminal.see("end")
    terminal.until(lambda: terminal.cursor_row == f"{PROMPT} echo half-typed", "the line")
    assert (spool(pepe, terminal) / "index").read_text().endswith(" new\n")
    terminal.type("\r")
    until_delivered(pepe)
    terminal.run()
    assert terminal.text.count("pepewatch: señal") == 1


def test_a_shell_that_replaces_itself_keeps_its_messages(daemon, open_terminal):
    terminal = open_terminal("zsh")
    terminal.type("exec sh -c 'echo re$0; read _' placed\r")
    terminal.see("replaced")
    tell(daemon, terminal, "still here")
    terminal.see("still here")
    assert terminal.child.isalive()


@every_shell
def test_a_message_shows_once_while_a_command_runs_or_a_prompt_races_with_it(
    daemon, open_terminal, kind
):
    terminal = open_terminal(kind)
    terminal.type("sh -c 'echo run$0; read _' ning\r")
    terminal.see("running")
    tell(daemon, terminal, "meanwhile")
    terminal.see("meanwhile")
    settle(daemon, terminal)
    assert daemon.client.outbox()
    terminal.type("\r")
    until_delivered(daemon)
    terminal.run()
    assert terminal.text.count("meanwhile") == 1

    for number in range(15):
        terminal.type("\r" * 3)
        tell(daemon, terminal, f"race {number}.")
    terminal.until(lambda: terminal.run() or not daemon.client.outbox(), "every confirmation")
    assert [terminal.raw.count(b"race %d." % number) for number in range(15)] == [1] * 15


def test_another_daemons_shell_is_not_taken_for_the_origin(daemon, open_terminal, tmp_path):
    inherited = {"PEPEWATCH_SESSION": spool(daemon, open_terminal("bash")).name}
    other = Installation(tmp_path / "other")
    try:
        other.start()
        added = other.ctl("watch", "add", "job", "--probe", "false", env=inherited)
        assert "goes to the log" in added.stderr
        assert other.client.show("job")["deliver"] == ["log"]
        other.ctl("notify", "hello", env=inherited)
        assert other.client.outbox() == []
    finally:
        other.close()


def test_a_job_that_outlives_its_shell_still_reaches_a_terminal(daemon, open_terminal):
    terminal = open_terminal("bash")
    inherited = {"PEPEWATCH_SESSION": spool(daemon, terminal).name}
    terminal.hang_up()
    eventually(lambda: spools(daemon) == [], "the directory to go")
    daemon.ctl("notify", "finished", "--timeout", "0.1", env=inherited)
    open_terminal("bash").see("pepewatch: finished")


@pytest.mark.own_daemon
def test_with_no_room_the_daemon_does_not_spin_and_catches_up(daemon, open_terminal):
    def writes():
        return int(Path(f"/proc/{daemon.pid}/io").read_text().partition("syscw:")[2].split()[0])

    daemon.client.notify("no room", ["terminal"])
    usual = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
    terminal = open_terminal("bash")
    terminal.see("pepewatch: no room")
    began, before = time.monotonic(), writes()
    eventually(lambda: writes() >= before + 12, "more attempts")
    assert time.monotonic() - began > 1
    assert not (spool(daemon, terminal) / "index").exists()

    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, usual)
    settle(daemon, terminal)
    terminal.run()
    until_delivered(daemon)
    assert terminal.text.count("no room") == 1
