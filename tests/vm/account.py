"""One user of the machine, and their Pepewatch."""

import json
import shlex

from tests.support.polling import eventually

PATIENCE_SECONDS = 300


class Account:
    def __init__(self, machine, name):
        self.machine = machine
        self.name = name
        self.home = "/root" if name == "root" else f"/home/{name}"
        self.state = (
            "/var/lib/pepewatch" if name == "root" else f"{self.home}/.local/state/pepewatch"
        )
        self.config = "/etc/pepewatch" if name == "root" else f"{self.home}/.config/pepewatch"
        self.scope = "--system" if name == "root" else "--user"

    def run(self, command, **options):
        """Run a shell command in a login of its own."""
        return self.machine.run(f"cd; {command}", user=self.name, **options)

    def ctl(self, *args, **options):
        return self.run(shlex.join(["pepectl", *map(str, args)]), **options)

    def json(self, *args):
        return json.loads(self.ctl(*args, "--json").stdout)

    def add(self, *args):
        return self.json("watch", "add", *args)

    def until(self, name, **fields):
        def look():
            watch = self.json("watch", "show", name)
            return all(watch[field] == value for field, value in fields.items()) and watch

        return eventually(look, f"{name} to have {fields}", PATIENCE_SECONDS)

    def systemctl(self, arguments, **options):
        return self.run(f"systemctl {self.scope} {arguments}", **options)

    def property(self, name, unit="pepewatchd.service"):
        return self.systemctl(f"show --value -p {name} {unit}").stdout.strip()

    def records(self, *matches):
        """Return the daemon's records in the system's journal, without logging in."""
        uid = 0 if self.name == "root" else 1000
        wanted = shlex.join([f"_UID={uid}", "SYSLOG_IDENTIFIER=pepewatchd", *matches])
        lines = self.machine.run(f"journalctl --all -o json {wanted}").stdout.splitlines()
        return [json.loads(line) for line in lines]
