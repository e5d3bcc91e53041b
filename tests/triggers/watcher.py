"""Watches whose interval is an hour, so that whatever a test sees came from an event."""

import os
import signal
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from tests.support.polling import eventually


class Watcher:
    def __init__(self, pepe):
        self.pepe = pepe
        self.work = pepe.work

    def add(self, trigger, name="w", **options):
        """Add a watch, and return it after its first check, with the notices of the add."""
        notices = self.pepe.client.add(name, trigger, **self._options(options))["notices"]
        return self.pepe.until(name, lambda watch: watch["checks"]) | {"notices": notices}

    def dry_run(self, trigger, **options):
        return self.pepe.client.dry_run("dry", trigger, **self._options(options))

    def shell(self, command):
        """Run a command where the daemon is, in its namespaces."""
        check = self.dry_run({"kind": "probe", "command": command})
        assert check["met"], check

    def fired(self, name="w"):
        return self.pepe.until(name, state="done")

    def fired_at(self, name):
        """Return when the check was that fired it, in whole seconds."""
        return datetime.fromisoformat(self.fired(name)["last_check"]["at"]).timestamp()

    def output(self, name="w"):
        return self.fired(name)["last_check"]["output"]

    def unmet(self, name="w"):
        """Check now. Return the check, having made sure that the watch still waits."""
        check = self.pepe.client.check(name)
        assert (check["met"], check["state"]) == (False, "pending"), check
        return check

    def noted(self, words, name="w"):
        """Wait, without asking for a check, until one has these words in its note or error."""

        def has_them(watch):
            check = watch["last_check"] or {}
            return words in (check.get("note") or check.get("error") or "")

        return self.pepe.until(name, has_them)

    @contextmanager
    def frozen(self):
        """Have all that happens inside come between two checks."""
        os.kill(self.pepe.pid, signal.SIGSTOP)
        eventually(lambda: self.status("State").startswith("T"))
        try:
            yield
        finally:
            os.kill(self.pepe.pid, signal.SIGCONT)

    @contextmanager
    def down(self):
        self.pepe.kill()
        yield
        self.pepe.start()

    def status(self, field):
        lines = Path(f"/proc/{self.pepe.pid}/status").read_text().splitlines()
        return dict(line.split(":\t", 1) for line in lines)[field].strip()

    def peak_megabytes(self):
        return int(self.status("VmHWM").split()[0]) / 1024

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.pepe.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def open_files(self):
        descriptors = Path(f"/proc/{self.pepe.pid}/fd").iterdir()
        return {each.name: os.path.realpath(each) for each in descriptors}

    def inotify_watches(self):
        numbers = [number for number, name in self.open_files().items() if "inotify" in name]
        infos = (Path(f"/proc/{self.pepe.pid}/fdinfo/{number}").read_text() for number in numbers)
        return sum(info.count("inotify wd:") for info in infos) - 1  # That of the socket.

    def _options(self, options):
        environment = self.pepe.env | options.pop("env", {})
        return {"interval": 3600, "cwd": str(self.work), "environment": environment} | options


def append(path, data):
    with open(path, "ab") as file:
        file.write(data.encode() if isinstance(data, str) else data)
