"""One user of the machine, and their Pepewatch."""

import json
import shlex
import time

from tests.support.polling import eventually
from tests.vm.image import VMError
from tests.vm.payload import GUEST_CLIENT

PATIENCE_SECONDS = 300
_CALL = (
    f"[ -p /run/call ] || {{ mkfifo /run/call /run/reply; setsid -f {GUEST_CLIENT}; }}; "
    "cat > /run/call; exec cat /run/reply"
)
# A login on a terminal of its own: type each argument at a prompt, then log out.
_LOGIN = r"""
import os, sys
pid, terminal = os.forkpty()
if not pid:
    os.execvpe("runuser", ["runuser", "-l", sys.argv[1]], {**os.environ, "TERM": "xterm"})
for line in [*sys.argv[2:], "exit"]:
    seen = b""
    while b"PROMPT> " not in seen:
        seen += os.read(terminal, 4096)
    sys.stdout.buffer.write(seen)
    os.write(terminal, line.encode() + b"\n")
os.waitpid(pid, 0)
"""
# It counts its starts, and ends with the status that is written to /run/NAME.
_JOB = b"""
echo started >> "$1.starts"; sync "$1.starts" .
trap 'exit 0' TERM
echo working; touch "$1.working"
until [ -s "/run/$1" ]; do sleep 2; done
echo finishing
exit "$(cat "/run/$1")"
"""


def patiently(look, what):
    """Return the first true value of `look()`, leaving the guest's one CPU some time between."""
    return eventually(lambda: look() or time.sleep(2), what, PATIENCE_SECONDS)


class Account:
    """root, or a user who lingers."""

    def __init__(self, machine, name):
        self.machine = machine
        self.name = name
        self.uid = int(machine.run(f"id -u {name}").stdout)
        self.home = f"/home/{name}" if self.uid else "/root"
        self.state = f"{self.home}/.local/state/pepewatch" if self.uid else "/var/lib/pepewatch"
        self.config = f"{self.home}/.config/pepewatch" if self.uid else "/etc/pepewatch"
        self.runtime = f"/run/user/{self.uid}" if self.uid else "/run"
        self.scope = "--user" if self.uid else "--system"

    def run(self, command, **options):
        """Run a shell command at home. A login would take several times as long."""
        if self.uid:
            command = (
                f"HOME={self.home} USER={self.name} XDG_RUNTIME_DIR={self.runtime} exec setpriv "
                f"--reuid {self.uid} --regid {self.uid} --clear-groups sh -c {shlex.quote(command)}"
            )
        return self.machine.run(f"cd {self.home}; {command}", **options)

    def log_in(self, *lines, profile=""):
        """Type the lines in a login on a terminal, log out, and return what was shown."""
        self.run("cat > .bash_profile", input=f"PS1='PROMPT> '\n{profile}\n".encode())
        return self.machine.run(shlex.join(["python3", "-ISc", _LOGIN, self.name, *lines])).stdout

    def start_job(self, name, *also):
        """Detach a job in a login, type `also`, and return what was shown."""
        self.run("cat > job", input=_JOB)
        command = f"pepectl run --detach --name {name} --deliver terminal:{name} sh job {name}"
        shown = self.log_in(command, *also)
        assert f"Started {name}" in shown
        self.run(f"until [ -e {name}.working ]; do sleep 1; done")
        return shown

    def ctl(self, *args, **options):
        return self.run(shlex.join(["pepectl", *map(str, args)]), **options)

    def json(self, *args):
        return json.loads(self.ctl(*args, "--json").stdout)

    def add(self, *args):
        return self.json("watch", "add", *args)

    def call(self, method, *arguments):
        """Return the result of a method of today's Python client."""
        request = json.dumps([f"{self.runtime}/pepewatch/socket", method, arguments])
        reply = json.loads(self.machine.run(_CALL, input=request.encode()).stdout)
        if "error" in reply:
            raise VMError(reply["error"])
        return reply["result"]

    def until(self, name, **fields):
        """Return the watch once it has these fields. After a boot, there is no socket at first."""
        seen = None

        def look():
            nonlocal seen
            try:
                seen = self.call("show", name)
            except VMError as error:
                seen = error
                return False
            return fields.items() <= seen.items()

        try:
            patiently(look, f"{name} to have {fields}")
        except AssertionError as error:
            raise AssertionError(f"{error}\n{seen}") from None
        return seen

    def messages(self, name):
        """Return the texts that are held for a watch."""
        return [each["text"] for each in self.call("outbox") if each["watch"] == name]

    def systemctl(self, arguments, **options):
        return self.run(f"systemctl {self.scope} {arguments}", **options)

    def property(self, name, unit="pepewatchd.service"):
        return self.systemctl(f"show --value -p {name} {unit}").stdout.strip()

    def job_scopes(self):
        units = self.systemctl("list-units --quiet --plain 'pepewatch-job-*'").stdout
        return [line.split()[0] for line in units.splitlines()]

    def until_jobs(self, count):
        patiently(lambda: len(self.job_scopes()) == count, f"{count} jobs to be left")

    def records(self, *matches):
        """Return the daemon's records in the system's journal."""
        wanted = shlex.join([f"_UID={self.uid}", "SYSLOG_IDENTIFIER=pepewatchd", *matches])
        lines = self.machine.run(f"journalctl --all -o json {wanted}").stdout.splitlines()
        return [json.loads(line) for line in lines]
