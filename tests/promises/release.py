"""The released programs, taken from git and run with this environment's Python."""

import subprocess
import sys
import tarfile
from pathlib import Path

from tests.support.installation import BIN, Installation
from tests.support.programs import missing, need

RELEASES = {1: "a81489c", 2: "a10a0e1"}  # By the format that each stores.
LATEST = RELEASES[max(RELEASES)]
ROOT = Path(__file__).parents[2]
FIXTURES = Path(__file__).with_name("released")


def unpack(commit, directory):
    """Put the release's tree into `directory`, and return that."""
    paths = "pepectl", "pepewatchd", "systemd", "man", "pyproject.toml", "README.md", "LICENSE"
    archive = subprocess.run(
        [need("git"), "-C", ROOT, "archive", commit, *paths], capture_output=True
    )
    if archive.returncode:
        missing(f"the released commit {commit} (git fetch --unshallow)")
    subprocess.run([need("tar"), "-xC", directory], input=archive.stdout, check=True)
    return Path(directory)


def stored_files(commit):
    """Return the state directory that the release wrote, as each file's bytes by its path."""
    with tarfile.open(FIXTURES / commit / "state.tar.gz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


class Upgradable(Installation):
    """An installation of the release in `tree`, or of today's programs while that is None."""

    def __init__(self, root, tree=None):
        super().__init__(root)
        self.tree = tree
        # Keeps the daemon off this machine's own buses.
        for bus in ("SYSTEM", "SESSION"):
            self.env[f"DBUS_{bus}_BUS_ADDRESS"] = f"unix:path={self.root}/bus"

    def spawn(self, *command, env=None, **popen):
        for name in ("pepectl", "pepewatchd"):
            if self.tree and BIN / name in command:
                at = command.index(BIN / name)
                command = (*command[:at], sys.executable, "-P", "-m", name, *command[at + 1 :])
                env = {"PYTHONPATH": str(self.tree)} | (env or {})
        return super().spawn(*command, env=env, **popen)

    def restore(self, commit):
        self.state.mkdir(0o700)
        for name, data in stored_files(commit).items():
            (self.state / name).parent.mkdir(0o700, exist_ok=True)
            (self.state / name).write_bytes(data)

    def daemon_status(self):
        """Return the exit status of a daemon that cannot start."""
        return self.run(BIN / "pepewatchd", status=None).returncode

    def python(self, module, *args):
        """Run a module of the tests with the packages of this installation."""
        path = f"{self.tree or ROOT}:{ROOT}"
        return self.run(sys.executable, "-P", "-m", module, *args, env={"PYTHONPATH": path}).stdout
