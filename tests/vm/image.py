"""Build the disk of a Debian machine. It takes a few minutes and needs root, so it is cached."""

import contextlib
import fcntl
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

SUITE = "bookworm"
PACKAGES = (
    "systemd,systemd-sysv,udev,dbus,dbus-user-session,libpam-systemd,python3,python3-venv,"
    "man-db,curl,procps,e2fsprogs,linux-image-cloud-amd64"
)
MASKED = (
    "apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer fstrim.timer "
    "man-db.timer e2scrub_reap.service getty.target getty-static.service ldconfig.service "
    "serial-getty@ttyS0.service systemd-pstore.service systemd-udev-trigger.service "
    "systemd-hwdb-update.service systemd-journal-catalog-update.service systemd-binfmt.service "
    "modprobe@.service dev-hugepages.mount sys-kernel-debug.mount sys-kernel-tracing.mount"
)
# Runs in the guest. Output goes to files, not pipes, so background jobs cannot block a reply.
SERVER = """\
import base64, glob, json, os, signal, subprocess, time

def serve(request):
    files = [open(os.memfd_create("io"), "w+b") for _ in range(3)]
    with files[0] as stdin, files[1] as stdout, files[2] as stderr:
        stdin.write(base64.b64decode(request["input"]))
        stdin.seek(0)
        child = subprocess.Popen(
            request["argv"], stdin=stdin, stdout=stdout, stderr=stderr, process_group=0)
        try:
            status = child.wait(request["timeout"])
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            status = None
        stdout.seek(0), stderr.seek(0)
        output = [file.read().decode(errors="replace") for file in (stdout, stderr)]
    return {"id": request["id"], "status": status, "output": output}

while not (ports := glob.glob("/dev/vport*")):
    time.sleep(0.1)
port = os.open(ports[0], os.O_RDWR)
reader, writer = open(port, "rb", 65536), open(port, "wb", closefd=False)
while True:
    try:
        reply = serve(json.loads(reader.readline()))
    except (ValueError, OSError):  # The host is not connected, or left in mid-request.
        time.sleep(0.05)
        continue
    writer.write(b"\\n" + json.dumps(reply).encode() + b"\\n")
    writer.flush()
"""
FILES = {
    "etc/hostname": "testvm\n",
    "etc/hosts": "127.0.0.1 localhost testvm\n::1 localhost\n",
    "etc/resolv.conf": "",
    "etc/modules-load.d/testvm.conf": "virtio_pci\nvirtio_console\nvirtio_rng\n",
    "usr/local/lib/testvm.py": SERVER,
    "etc/systemd/system/testvm.service": (
        "[Service]\nExecStart=/usr/bin/python3 -IS /usr/local/lib/testvm.py\nRestart=always\n"
        "OOMPolicy=continue\nEnvironment=HOME=/root LANG=C.UTF-8\n"
        "[Install]\nWantedBy=multi-user.target\n"
    ),
}
SETUP = f"""\
useradd --create-home --uid 1000 --shell /bin/bash alice
echo LANG=C.UTF-8 > /etc/default/locale
systemd-machine-id-setup
systemctl --root=/ --quiet enable testvm.service
systemctl --root=/ --quiet set-default multi-user.target
systemctl --root=/ --quiet mask {MASKED}
touch /etc/.updated /var/.updated
mv /boot/vmlinuz-* /kernel
rm -rf /boot/* /vmlinuz* /initrd.img* /var/cache/apt/archives/*.deb /var/lib/apt/lists/*
"""


class VMError(RuntimeError):
    """The image could not be built, or the machine is not in the state a call needs."""


def host(*argv: str | Path) -> str:
    env = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin", "LC_ALL": "C"}
    done = subprocess.run(argv, capture_output=True, text=True, env=env, check=False)
    if done.returncode:
        raise VMError(f"{argv[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def make_disk(tree: Path, disk: Path, size: str) -> None:
    eager = ("-E", "lazy_itable_init=0,lazy_journal_init=0")
    host("mke2fs", "-q", "-t", "ext4", *eager, "-d", tree, disk, size)


def build(directory: str | Path) -> Path:
    """Build the base image in `directory`, unless it is there and current. Needs root."""
    image = Path(directory).resolve()
    image.mkdir(parents=True, exist_ok=True)
    recipe = hashlib.sha256(repr((SUITE, PACKAGES, FILES, SETUP)).encode()).hexdigest()
    stamp = image / "recipe"
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, lock := os.open(image, os.O_RDONLY))
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists() and stamp.read_text() == recipe:
            return image
        if os.geteuid():
            raise VMError("building the image needs root")
        query = ("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
        if not (mirrors := host(*query).split()):
            raise VMError("apt knows no Debian mirror; run 'apt-get update'")
        stamp.unlink(missing_ok=True)
        root = Path(tempfile.mkdtemp(prefix="root-", dir=image))
        try:
            root.chmod(0o755)
            options = ("--arch=amd64", "--variant=minbase", f"--include={PACKAGES}")
            host("debootstrap", *options, SUITE, root, mirrors[0])
            for name, text in FILES.items():
                (root / name).unlink(missing_ok=True)  # A symlink could lead out of the tree.
                (root / name).write_text(text)
            host("chroot", root, "/bin/sh", "-ec", SETUP)
            (root / "kernel").replace(image / "kernel")
            (image / "base.img").unlink(missing_ok=True)
            make_disk(root, image / "base.img", "3G")
        finally:
            host("rm", "-rf", "--one-file-system", root)
        stamp.write_text(recipe)
    return image
