"""One user of the machine, and their Pepewatch."""

import json
import shlex
import time

from tests.support.polling import eventually
from tests.vm.payload import PREFIX

PATIENCE_SECONDS = 300
# It polls in the guest, because a login and a Python for each look would starve the daemon.
UNTIL = """
import json, sys, time
from pepectl.client import Client, Unreachable
socket, name, fields, patience = json.load(sys.stdin)
deadline = time.monotonic() + patience
while True:
    try:
        with Client(socket, timeout=patience) as client:
            seen = client.show(name)
        if fields.items() <= seen.items():
            break
    except Unreachable as error:
        seen = error
    if time.monotonic() > deadline:
        sys.exit(f"Waited for {name} to have {fields}; last saw {seen}")
    time.sleep(0.5)
print(json.dumps(seen))
"""


def patiently(look, what):
    """Return the first true value of `look()`, leaving the guest's one CPU some time between."""
    return eventually(lambda: look() or time.sleep(1), what, PATIENCE_SECONDS)


class Account:
    def __init__(self, machine, name):
        self.machine = machine
        self.name = name
        self.home = "/root" if name == "root" else f"/home/{name}"
        self.state = (
            "/var/lib/pepewatch" if name == "root" else f"{self.home}/.local/state/pepewatch"
        )
        self.config = "/etc/pepewatch" if name == "root" else f"{self.home}/.config/pepewatch"
        self.runtime = "/run" if name == "root" else "/run/user/1000"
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
        """Return the watch once it has these fields, without logging in."""
        wanted = json.dumps([f"{self.runtime}/pepewatch/socket", name, fields, PATIENCE_SECONDS])
        command = shlex.join([f"{PREFIX}/bin/python", "-c", UNTIL])
        done = self.machine.run(command, input=wanted.encode(), timeout=2 * PATIENCE_SECONDS)
        return json.loads(done.stdout)

    def messages(self, name):
        """Return the texts that are held for a watch."""
        return [each["text"] for each in self.json("outbox", "list") if each["watch"] == name]

    def systemctl(self, arguments, **options):
        return self.run(f"systemctl {self.scope} {arguments}", **options)

    def property(self, name, unit="pepewatchd.service"):
        return self.systemctl(f"show --value -p {name} {unit}").stdout.strip()

    def job_scopes(self):
        units = self.systemctl("list-units --quiet --plain 'pepewatch-job-*'").stdout
        return [line.split()[0] for line in units.splitlines()]

    def records(self, *matches):
        """Return the daemon's records in the system's journal, without logging in."""
        uid = 0 if self.name == "root" else 1000
        wanted = shlex.join([f"_UID={uid}", "SYSLOG_IDENTIFIER=pepewatchd", *matches])
        lines = self.machine.run(f"journalctl --all -o json {wanted}").stdout.splitlines()
        return [json.loads(line) for line in lines]
