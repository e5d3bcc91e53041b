"""This checkout's wheel and its dependencies, as a virtual environment for the guest."""

import hashlib
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.support.programs import need

CHECKOUT = Path(__file__).parents[2]
PREFIX = "/opt/pepewatch"
_SITE = "lib/python3.11/site-packages"


def build_payload(cache, scratch):
    """Return a tar file to unpack at PREFIX. Installing under emulation would take minutes."""
    _run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", scratch, cwd=CHECKOUT)
    (wheel,) = scratch.glob("*.whl")
    lock = CHECKOUT / "requirements.lock"
    dependencies = cache / f"dependencies-{hashlib.sha256(lock.read_bytes()).hexdigest()[:12]}"
    if not dependencies.exists():
        unfinished = scratch / "dependencies"
        _install(unfinished, "--constraint", lock, wheel)
        for ours in (*unfinished.glob("pepe*"), unfinished / "bin"):
            shutil.rmtree(ours)
        shutil.move(unfinished, dependencies)

    tree = scratch / "tree"
    _install(tree / _SITE, "--no-deps", wheel)
    (tree / _SITE / "bin").rename(tree / "bin")
    for script in (tree / "bin").iterdir():
        script.write_text(f"#!{PREFIX}/bin/python\n{script.read_text().partition(chr(10))[2]}")
    (tree / "bin/python").symlink_to("/usr/bin/python3")
    (tree / "pyvenv.cfg").write_text("home = /usr/bin\n")
    with tarfile.open(scratch / "payload.tar", "w", format=tarfile.GNU_FORMAT) as tar:
        tar.add(tree, ".")
        tar.add(dependencies, _SITE)
    return scratch / "payload.tar"


def _install(target, *arguments):
    """With the guest's version of Python, so that its extensions and bytecode fit."""
    pip = (sys.executable, "-m", "pip", "--python", need("python3.11"))
    _run(*pip, "install", "--quiet", "--target", target, *arguments)


def _run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
