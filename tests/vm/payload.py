"""A virtual environment for the guest, and the wheels of this checkout and of each release.

All is installed and compiled here, since under emulation that would take minutes.
"""

import hashlib
import shutil
import subprocess
import sys

from tests.promises.release import RELEASES, ROOT, unpack
from tests.support.programs import need
from tests.vm.image import host, make_disk

PREFIX = "/opt/pepewatch"
TODAY = "today"
_SITE = "lib/python3.11/site-packages"
GUEST_CLIENT = f"{PREFIX}/bin/python {PREFIX}/versions/{TODAY}/{_SITE}/guest_client.py"
_MOUNTING = f"""\
[Unit]
DefaultDependencies=no
Before=local-fs.target
[Service]
Type=oneshot
ExecStart=mount /dev/nvme0n2 {PREFIX}
[Install]
WantedBy=local-fs.target
"""


def build_payload(cache, scratch):
    """Return a disk to mount at PREFIX. It has no Pepewatch until `install`."""
    wheel = _wheel(ROOT, scratch / "wheel")
    lock = ROOT / "requirements.lock"
    dependencies = cache / f"dependencies-{hashlib.sha256(lock.read_bytes()).hexdigest()[:12]}"
    if not dependencies.exists():
        unfinished = scratch / "dependencies"
        _pip(unfinished, "--constraint", lock, wheel)
        for ours in (*unfinished.glob("pepe*"), unfinished / "bin"):
            shutil.rmtree(ours)
        shutil.move(unfinished, dependencies)
    for commit in RELEASES.values():
        if not (cache / commit).exists():
            (source := scratch / f"source-{commit}").mkdir()
            released = _wheel(unpack(commit, source), source / "wheel")
            shutil.move(_installed(released, scratch / commit), cache / commit)

    tree = scratch / "tree"
    shutil.copytree(dependencies, tree / _SITE)
    _installed(wheel, tree / "versions" / TODAY)
    for commit in RELEASES.values():
        shutil.copytree(cache / commit, tree / "versions" / commit)
    (tree / "bin").mkdir()
    (tree / "bin/python").symlink_to("/usr/bin/python3")
    (tree / "pyvenv.cfg").write_text("home = /usr/bin\n")
    shutil.copy(ROOT / "tests/vm/guest_client.py", tree / "versions" / TODAY / _SITE)
    host("chmod", "-R", "a+rX", tree)
    make_disk(tree, scratch / "payload.img", "400M")
    return scratch / "payload.img"


def mount(machine):
    """Now and at each boot. fstab would wait for udev, which the image does not run."""
    machine.run(
        f"mkdir {PREFIX} && cat > /etc/systemd/system/payload.service && "
        "systemctl enable --now payload.service",
        input=_MOUNTING.encode(),
    )


def install(machine, version):
    """Do what `pipx install --force` does: replace our files in place, whatever is running."""
    machine.run(
        f"cd {PREFIX} && rm -rf bin/pepe* {_SITE}/pepe* && cp -alf versions/{version}/* . && "
        f"ln -sf {PREFIX}/bin/pepe* /usr/local/bin && sync"
    )


def _wheel(source, directory):
    _run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", directory, cwd=source)
    (wheel,) = directory.glob("*.whl")
    return wheel


def _installed(wheel, tree):
    """Return `tree`, with the wheel's files laid out as they are under PREFIX."""
    _pip(tree / _SITE, "--no-deps", wheel)
    (tree / _SITE / "bin").rename(tree / "bin")
    for script in (tree / "bin").iterdir():
        script.write_text(f"#!{PREFIX}/bin/python\n{script.read_text().partition(chr(10))[2]}")
    return tree


def _pip(target, *arguments):
    """With the guest's version of Python, so that its extensions and bytecode fit."""
    pip = (sys.executable, "-m", "pip", "--python", need("python3.11"))
    _run(*pip, "install", "--quiet", "--target", target, *arguments)


def _run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
