"""`pepectl -H` against a real sshd on loopback."""

import json
import os
import shlex
import signal
import socket
import subprocess
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import pexpect
import pytest

from pepewatchd import paths
from tests.support.installation import BIN, Installation
from tests.support.network import reserved_port
from tests.support.polling import DEADLINE_SECONDS, eventually
from tests.support.programs import missing, need


def _with_own_run(host):
    """As root, sshd wants the empty directory in /run that its unit would make."""
    if os.geteuid() != 0:
        return []
    script = 'mount -t tmpfs -o mode=755 tmpfs /run && mkdir -m 755 /run/sshd && exec "$@"'
    under = [need("unshare"), "-m", "sh", "-c", script, "sh"]
    if host.run(*under, "true", status=None).returncode:
        missing("the right to mount a tmpfs")
    return under


class Hosts:
    """`far` has the daemon and the sshd. `near` has only pepectl and an ssh configuration."""

    def __init__(self, near, far, port):
        self.near, self.far, self.port = near, far, port
        for key in ("host", "user"):
            far.run(need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", near.root / key)
        self.log_in_with("/bin/sh")
        (near.root / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {near.root}/host\nPidFile none\n"
            f"AuthorizedKeysFile {near.root}/user.pub\nStrictModes no\nUsePAM no\n"
            f"PasswordAuthentication no\nForceCommand /bin/sh {near.root}/login\n"
            f"SetEnv HOME={far.home}\n"
        )
        (near.root / "ssh_config").write_text(
            f"Host db1\n HostName 127.0.0.1\n Port {port}\n"
            f"Host *\n IdentityFile {near.root}/user\n IdentitiesOnly yes\n BatchMode yes\n"
            " KexAlgorithms curve25519-sha256\n"  # The default takes most of a connection's CPU.
            f" StrictHostKeyChecking no\n UserKnownHostsFile {near.root}/known\n LogLevel ERROR\n"
        )
        wrapper = near.home / "ssh"
        wrapper.write_text(f'#!/bin/sh\nexec {need("ssh")} -F {near.root}/ssh_config "$@"\n')
        wrapper.chmod(0o755)
        near.env["PATH"] = f"{near.home}:{near.env['PATH']}"
        far.spawn(*_with_own_run(far), need("sshd"), "-D", "-e", "-f", near.root / "sshd_config")
        eventually(self._listens, "sshd")

    def log_in_with(self, shell, first="", **variables):
        """Stand in for the account's home and login shell, which are not the test's to change."""
        login = self.far.env | {"PATH": f"{BIN}:/usr/bin:/bin", "WHERE": "far"} | variables
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in login.items())
        (self.near.root / "login").write_text(
            f'{exports}cd {self.far.work}\n{first}\nexec {shell} -c "$SSH_ORIGINAL_COMMAND"\n'
        )

    def ctl(self, *args, **options):
        return self.near.ctl("-H", "db1", *args, **options)

    def background(self, *args, **options):
        return self.near.background("-H", "db1", *args, **options)

    def far_ends(self):
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                here = (process / "cwd").readlink() == self.far.work
                if here and (process / "comm").read_text() == "pepectl\n":
                    found.append(int(process.name))
        return found

    @contextmanager
    def losing(self, near_end):
        """Lose the connection, and with it what the block has made the far end print."""
        (far_end,) = self.far_ends()

        def writes():
            return int(Path(f"/proc/{far_end}/io").read_text().partition("wchar:")[2].split()[0])

        os.killpg(near_end.pid, signal.SIGSTOP)
        before = writes()
        yield
        eventually(lambda: writes() > before, "the far end to print")
        os.killpg(near_end.pid, signal.SIGKILL)
        eventually(lambda: not self.far_ends(), "the far end to exit")

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def hosts(daemon, tmp_path):
    near = Installation(tmp_path / "near")
    try:
        with reserved_port() as port:
            yield (hosts := Hosts(near, daemon, port))
    finally:
        near.close()
    for pid in hosts.far_ends():  # One that stayed would take the next test's messages.
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_remote_watch_gets_its_text_as_typed_and_the_remote_logins_surroundings(hosts, shell):
    hosts.log_in_with(need(shell), first="echo Welcome to db1")
    message = 'it\'s "$HOME" \\ `id` !x *\nñ 🚨: {output}'
    done = hosts.ctl(
        "watch", "add", "año #2", "--probe", 'echo "$WHERE $PWD $ONLY_NEAR."', "--message", message,
        "--wait", "--json", env={"WHERE": "near", "ONLY_NEAR": "secret"},
    )  # fmt: skip
    assert json.loads(done.stdout)["text"] == message.replace("{output}", f"far {hosts.far.work} .")
    assert "Welcome to db1" in done.stderr
    hosts.far.until("año #2", delivery="delivered")


def test_exit_statuses_and_stdin_come_through(hosts):
    assert "nothing" in hosts.ctl("watch", "show", "nothing", status=4).stderr
    bad_header = ("--url", f"127.0.0.1:{hosts.port}", "--header", "@-", "--timeout", "0")
    assert "--header" in hosts.ctl("wait", *bad_header, input="no colon", status=2).stderr
    hosts.far.add_probe("slow", "false")
    hosts.ctl("watch", "wait", "slow", "--timeout", "0.1", status=124)
    address = f"{paths.user_name()}@127.0.0.1:{hosts.port}"
    hosts.near.ctl("--host", address, "notify", "-", "--deliver", "terminal", input="piped")
    assert hosts.ctl("attach", "--count", "1").stdout.startswith("piped")
    assert hosts.far.client.outbox() == []


def test_ssh_gets_the_same_command_line_whatever_the_arguments(hosts):
    seen = hosts.near.root / "seen"
    hosts.log_in_with("/bin/sh", first=f'echo "$SSH_ORIGINAL_COMMAND" >> {seen}')
    bulk = [f"--env=V{number}={os.urandom(20_000).hex()}" for number in range(2)]  # Over a pipeful.
    hosts.ctl("watch", "add", "w", "--probe", 'test "$KEY" = s3cret', "--env", "KEY=s3cret", *bulk)
    hosts.far.until("w", state="done")
    hosts.ctl("notify", "-", "--deliver", "terminal:ops", input="señal 🚨")
    assert hosts.ctl("attach", "--session", "ops", "--count", "1").stdout.startswith("señal 🚨")
    first, *others = seen.read_text().splitlines()
    assert others == [first, first]


def test_a_command_that_keeps_stdin_for_the_user_still_gets_its_arguments(hosts):
    hosts.ctl("chat", "--frobnicate", status=2)
    assert "--session" in hosts.ctl("chat", "--help").stdout


def test_wait_outlasts_a_restart_of_the_remote_daemon(hosts):
    waiting = hosts.background(
        "watch", "add", "job", "--probe", "test -e flag", "--every", "1", "--wait"
    )
    assert "Watching job" in waiting.stderr.readline()
    hosts.far.crash_and_restart()
    (hosts.far.work / "flag").touch()
    assert waiting.communicate(timeout=DEADLINE_SECONDS)[0].startswith("✅ job")
    assert waiting.returncode == 0


def test_a_message_that_went_into_a_dead_connection_stays_held(hosts):
    attached = hosts.background("attach", start_new_session=True)
    hosts.far.client.notify("first", ["terminal"])
    assert attached.stdout.readline().startswith("first")
    eventually(lambda: not hosts.far.client.outbox(), "the confirmation")
    with hosts.losing(attached):
        hosts.far.client.notify("second", ["terminal"])
    assert hosts.ctl("attach", "--count", "1").stdout.startswith("second")


@pytest.mark.parametrize("is_lost", [False, True], ids=["printed", "lost"])
def test_a_waiters_message_about_errors_is_confirmed_only_once_it_is_printed(hosts, is_lost):
    command = ("add", "db", "--probe", "pg_isreddy", "--wait", "--json", "-q")
    waiting, far = hosts.background(*command, start_new_session=True), hosts.far.client
    eventually(far.watches, "the watch")
    with hosts.losing(waiting) if is_lost else nullcontext():
        for _ in range(5):
            far.check("db")
    if is_lost:
        assert [each["outcome"] for each in far.outbox()] == ["error"]
        return
    assert "have been errors" in waiting.stderr.readline()
    eventually(lambda: not far.outbox(), "the confirmation")
    far.cancel("db")
    assert waiting.stdout.read().startswith("{")


def test_on_a_terminal_tables_fit_and_ctrl_c_ends_both_ends(hosts):
    hosts.far.add_probe("wide", f"false {'x' * 200}")
    command = f"{BIN}/pepectl -H db1 watch list; exec {BIN}/pepectl -H db1 attach"
    terminal = pexpect.spawn(
        "/bin/sh", ["-c", command], env=hosts.near.env | {"NO_COLOR": "1"}, dimensions=(24, 60),
        encoding="utf-8", timeout=DEADLINE_SECONDS,
    )  # fmt: skip
    with terminal:
        terminal.expect("Waiting for messages")
        assert "wide" in terminal.before
        assert "\x1b" not in terminal.before
        assert max(map(len, terminal.before.splitlines())) <= 60
        terminal.sendintr()
        terminal.expect(pexpect.EOF)
        assert terminal.wait() == 130
    eventually(lambda: not hosts.far_ends(), "the far end to exit")


def test_pepectl_is_found_where_pipx_puts_it(hosts):
    hosts.log_in_with("/bin/sh", PATH="/nowhere")
    if not os.path.exists("/usr/local/bin/pepectl"):
        assert "has no pepectl" in hosts.ctl("status", status=3).stderr
    (hosts.far.home / ".local/bin").mkdir(parents=True)
    (hosts.far.home / ".local/bin/pepectl").symlink_to(BIN / "pepectl")
    assert json.loads(hosts.ctl("status", "--json").stdout)["pid"] == hosts.far.pid


def test_a_bad_host_is_named(hosts):
    with reserved_port() as closed:
        refused = hosts.near.ctl("-H", f"127.0.0.1:{closed}", "status", status=3)
    assert "Connection refused" in refused.stderr
    for host in ("", "-oProxyCommand=touch x", "two words"):
        assert "-H takes" in hosts.near.ctl("-H", host, "status", status=2).stderr
    no_ssh = hosts.ctl("status", status=1, env={"PATH": "/nowhere"}, stdin=subprocess.DEVNULL)
    assert "needs ssh" in no_ssh.stderr


def test_a_command_runs_there_with_its_streams_and_status(hosts):
    script = 'cat; echo "$WHERE" >&2; exit 127'
    done = hosts.ctl("run", "--name", "here", "sh", "-c", script, input="typed\n", status=127)
    assert (done.stdout, done.stderr) == ("typed\n", "far\n")
    hosts.ctl("run", "sh", "-c", "kill $$", status=143)
    hosts.ctl("run", "--detach", "--name", "left", "sh", "-c", "sleep 1; echo later")
    assert hosts.ctl("watch", "output", "left", "--follow").stdout == "later\n"
    assert hosts.far.until("here", state="done")["last_check"]["exit_code"] == 127
    hosts.far.until("left", outcome="met")


def test_a_wait_becomes_its_command_there_or_ends_with_the_connection(hosts):
    command = ("--", "sh", "-c", 'cat; echo "$WHERE"; exit 127')
    done = hosts.ctl("wait", "--file", ".", *command, input="typed\n", status=127)
    assert (done.stdout, done.stderr) == ("typed\nfar\n", "")
    waiting = hosts.background("wait", "--file", "absent", *command, start_new_session=True)
    assert waiting.stderr.readline().startswith("Waiting until")
    assert hosts.far_ends()
    os.killpg(waiting.pid, signal.SIGINT)
    eventually(lambda: not hosts.far_ends(), "the far end to exit")


def test_several_hosts_are_listed_together_and_one_that_fails_is_named(hosts):
    hosts.far.add_probe("w", "echo ERROR", fail_matches="ERROR")
    hosts.far.until("w", state="done")
    twin = f"127.0.0.1:{hosts.port}"
    failed = json.loads(hosts.ctl("-H", twin, "history", "--failed", "--since=1h", "--json").stdout)
    assert [(each["host"], each["watch"]) for each in failed] == [("db1", "w"), (twin, "w")]
    with reserved_port() as closed:
        done = hosts.ctl("-H", f"127.0.0.1:{closed}", "ls", status=3)
    assert [line.split()[:2] for line in done.stdout.splitlines()] == [["HOST", "ID"], ["db1", "w"]]
    assert f"127.0.0.1:{closed}: " in done.stderr
    assert "several hosts" in hosts.ctl("-H", twin, "watch", "cancel", "w", status=2).stderr
