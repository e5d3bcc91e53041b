"""A real daemon and the real pepectl, confined to a temporary directory."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from pepectl.client import Client, Unreachable
from tests.support.polling import DEADLINE_SECONDS, eventually

BIN = Path(sys.executable).parent
QUICK = "[limits]\nmin_probe_interval = 1\nmin_agent_interval = 1\n"


def close_pipes(process):
    for stream in (process.stdin, process.stdout, process.stderr):
        if stream:
            with suppress(OSError):
                stream.close()


class Installation:
    def __init__(self, root):
        self.root = Path(root)
        self.work = self.root / "work"  # Where commands are typed, and probes run.
        self.home = self.root / "home"
        self.state = self.root / "state"
        self.socket = self.root / "socket"
        self.config = self.root / "config.toml"
        self.system_bus = self.root / "system-bus"
        self.log_file = self.root / "stderr.log"
        self.work.mkdir(parents=True)
        self.home.mkdir()
        self.env = {
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "PEPEWATCH_CONFIG": str(self.config),
            "PEPEWATCH_STATE_DIR": str(self.state),
            "PEPEWATCH_SOCKET": str(self.socket),
            "PEPEWATCH_AUTOSTART": "0",
        }
        self.process = None
        self._children = []
        self._client = None
        self.configure("")

    def configure(self, text, limits=""):
        """Write the configuration: one-second intervals, more `limits` lines, and `text`."""
        self.config.write_text(f"{QUICK}{limits}\n{text}")

    def divert_system_bus(self):
        """Keep the daemon off this machine's own."""
        self.env["DBUS_SYSTEM_BUS_ADDRESS"] = f"unix:path={self.system_bus}"

    def start(self, *args, under=(), env=None, **popen):
        """Start the daemon, perhaps `under` a program such as strace, and wait until it answers."""
        with self.log_file.open("ab") as log:
            self.process = self.spawn(
                *under, BIN / "pepewatchd", *args, env=env, stdout=log, stderr=log, **popen
            )
        eventually(self._answers, "the daemon to answer")
        return self

    def stop(self):
        os.kill(self.pid, signal.SIGTERM)
        assert self.process.wait(DEADLINE_SECONDS) == 0, self.log
        self._disconnect()

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        self.process.wait(DEADLINE_SECONDS)
        self._disconnect()

    def crash_and_restart(self):
        self.kill()
        self.start()

    def reload(self):
        self.client.call("daemon.reload")

    @property
    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    @property
    def client(self):
        """A Python client of the running daemon, for looking at it quickly."""
        if self._client is None:
            self._client = self.connect()
        return self._client

    def connect(self):
        return Client(str(self.socket), timeout=DEADLINE_SECONDS)

    def spawn(self, *command, env=None, **popen):
        """Start a process that ends with the test. Its output is piped unless told otherwise."""
        defaults = {
            "cwd": self.work,
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            "errors": "surrogateescape",
        }
        environment = {k: v for k, v in (self.env | (env or {})).items() if v is not None}
        process = subprocess.Popen(list(map(str, command)), env=environment, **defaults | popen)
        self._children.append(process)
        return process

    def background(self, *args, **options):
        return self.spawn(BIN / "pepectl", *args, **options)

    def run(self, *command, status=0, input=None, **options):
        """Run a command to its end, and check its exit status unless that is None."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.spawn(*command, **options)
        stdout, stderr = process.communicate(input, timeout=DEADLINE_SECONDS)
        assert status in (None, process.returncode), (process.returncode, stdout, stderr)
        assert "Traceback" not in (stderr or ""), stderr
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def ctl(self, *args, **options):
        return self.run(BIN / "pepectl", *args, **options)

    def json(self, *args, **options):
        return json.loads(self.ctl(*args, "--json", **options).stdout)

    def add(self, *args, **options):
        """Run `pepectl watch add`, and return the watch."""
        return self.json("watch", "add", *args, **options)

    def add_probe(self, description, command, **options):
        """Add through the Python client, which is quicker than a process."""
        options = {"cwd": str(self.work), "environment": self.env} | options
        return self.client.add(description, {"kind": "probe", "command": command}, **options)

    def until(self, name, test=None, **fields):
        """Return the watch once `test(watch)` is true and it has these field values."""
        seen = None

        def look():
            nonlocal seen
            seen = self.client.show(name)
            return all(seen[k] == v for k, v in fields.items()) and (test is None or test(seen))

        try:
            eventually(look, f"{name} to have {fields}")
        except AssertionError as error:
            raise AssertionError(f"{error}\n{seen}\n{self.log}") from None
        return seen

    def checked(self, name):
        """Return the watch's last check, once it has one."""
        return self.until(name, lambda watch: watch["last_check"])["last_check"]

    def close(self):
        self._disconnect()
        for process in reversed(self._children):
            if process.poll() is None:
                process.send_signal(signal.SIGCONT)
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(10)
                process.kill()
            process.wait()
            close_pipes(process)
        # One that pepectl started is nobody's child.
        with suppress(Unreachable), self.connect() as client:
            client.call("daemon.stop")

    def _answers(self):
        assert self.process.poll() is None, self.log
        self._disconnect()
        with suppress(Unreachable):
            self.pid = self.client.status()["pid"]
            return True
        return False

    def _disconnect(self):
        if self._client:
            self._client.close()
            self._client = None
