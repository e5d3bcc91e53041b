"""An emulated machine, for tests that need real systemd and real power cuts.

- Timed writeback is off, so a power cut loses whatever was not synced.
- Torn and reordered sectors are not simulated.
- Each command as a user is a logind login. Commands run one at a time; `&` jobs keep running.
"""

import base64
import contextlib
import json
import os
import select
import signal
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tests.vm.image import VMError, host

# NVMe and ext4 are built into the cloud kernel, so it boots without an initramfs.
# commit= and the writeback sysctl keep unsynced data in memory, where a power cut loses it.
# With norandmaps, qemu translates a library once, and not again for each process.
CMDLINE = (
    "root=/dev/nvme0n1 rootfstype=ext4 rootwait rw console=ttyS0 quiet panic=-1 mitigations=off "
    "no_timer_check tsc=reliable cryptomgr.notests norandmaps init_on_alloc=0 audit=0 "
    "rootflags=commit=3600 sysctl.vm.dirty_writeback_centisecs=0"
)


class VM:
    """One machine on a throw-away overlay of `image`, with `payload` as /dev/nvme0n2."""

    def __init__(self, image: Path, payload: Path, state: Path) -> None:
        self.image = image.resolve()
        if not (self.image / "recipe").exists():
            raise VMError(f"no image in {self.image}; build it first")
        self.payload = payload.resolve()
        self.state = state.resolve()
        self._child: subprocess.Popen[bytes] | None = None

    def boot(self, timeout: float = 600) -> None:
        """Start the machine, and wait until it has booted."""
        if self._pid():
            raise VMError("the machine is already running")
        self.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (disk := self.state / "disk.qcow2").exists():
            host("qemu-img", "create", "-fqcow2", "-Fraw", "-b", self.image / "base.img", disk)
        (self.state / "socket").unlink(missing_ok=True)
        with self._socket() as (listener, address), open(self.state / "console.log", "w") as log:
            listener.bind(address)
            listener.listen()
            options = (
                "qemu-system-x86_64 -accel tcg -cpu Nehalem -smp 1 -m 1024 -nodefaults -nic none "
                "-display none -no-reboot -serial stdio -drive file=disk.qcow2,if=none,id=disk "
                f"-drive file={os.path.relpath(self.payload, self.state)},if=none,id=payload,"
                "format=raw -device nvme,serial=disk -device nvme-ns,drive=disk "
                "-device nvme-ns,drive=payload -device virtio-rng -device virtio-serial "
                f"-chardev socket,id=ctl,fd={listener.fileno()},server=on,wait=off "
                "-device virtserialport,chardev=ctl"
            )
            self._child = subprocess.Popen(
                [*options.split(), "-kernel", self.image / "kernel", "-append", CMDLINE],
                cwd=self.state, pass_fds=[listener.fileno()],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            )  # fmt: skip
        (self.state / "pid").write_text(str(self._child.pid))
        self.run("systemctl is-system-running --wait", check=False, timeout=timeout)

    def run(
        self, command: str, *, user: str = "root", input: bytes = b"",
        check: bool = True, timeout: float = 300,
    ) -> subprocess.CompletedProcess[str]:  # fmt: skip
        """Run a shell command. Users other than root get a PAM login and a user manager."""
        if "\0" in command or len(command.encode()) > 100_000:
            raise ValueError("the command is too long or contains NUL; pass data as input")
        login = ["runuser", "-wLANG", "-l", user, "--session-command"]  # -c would escape killpg.
        argv = [*(["sh", "-c"] if user == "root" else login), command]
        token, data = os.urandom(8).hex(), base64.b64encode(input).decode()
        request = json.dumps({"id": token, "argv": argv, "input": data, "timeout": timeout})
        try:
            with self._socket() as (channel, address), channel.makefile("rb") as lines:
                channel.settimeout(timeout + 30)
                channel.connect(address)
                channel.sendall(f"\n{request}\n".encode())
                reply = json.loads(next(x for x in lines if token.encode() in x[:32]))
        except (OSError, StopIteration, ValueError) as error:
            raise VMError(f"no answer from the machine ({error!r})\n{self.console()}") from None
        if reply["status"] is None:
            raise subprocess.TimeoutExpired(command, timeout, *reply["output"])
        stdout, stderr = reply["output"]
        if check and reply["status"]:
            raise VMError(f"{command!r} exited with {reply['status']}\n{stdout}{stderr}")
        return subprocess.CompletedProcess(command, reply["status"], stdout, stderr)

    def console(self) -> str:
        """Return the end of what the kernel and qemu printed since the last boot."""
        log = self.state / "console.log"
        return log.read_text(errors="replace")[-4000:] if log.exists() else ""

    def power_cut(self) -> None:
        """Kill qemu, losing everything that the guest has not written to its disk."""
        self._stop(None, 30)

    def shutdown(self, timeout: float = 300) -> None:
        """Stop every unit and power off. The disk is kept."""
        self._stop("systemctl --no-block poweroff", timeout)

    def reboot(self) -> None:
        """Shut down cleanly and boot again."""
        self.shutdown()
        self.boot()

    def destroy(self) -> None:
        """Cut the power if it is on, and delete the overlay disk."""
        if self._pid():
            self.power_cut()
        for name in ("disk.qcow2", "console.log", "socket", "pid"):
            (self.state / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self.state.rmdir()

    def _pid(self) -> int | None:
        """Return the id of this machine's qemu, never of a process that inherited the number."""
        with contextlib.suppress(OSError, ValueError):
            pid = int((self.state / "pid").read_text())
            qemu = Path(f"/proc/{pid}/comm").read_text().startswith("qemu-system")
            if qemu and self.state.samefile(f"/proc/{pid}/cwd"):
                return pid
        return None

    def _stop(self, command: str | None, timeout: float) -> None:
        if not (pid := self._pid()):
            raise VMError("the machine is not running")
        with open(os.pidfd_open(pid), "rb", buffering=0) as process:
            if command is None:
                signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
            else:
                with contextlib.suppress(VMError):  # The guest may stop before it answers.
                    self.run(command)
            if not select.select([process], [], [], timeout)[0]:
                raise VMError(f"the machine did not stop\n{self.console()}")
        if self._child:
            self._child.wait()

    @contextlib.contextmanager
    def _socket(self) -> Iterator[tuple[socket.socket, str]]:
        """Yield a socket and an address that fits in sun_path however deep `state` is."""
        directory = os.open(self.state, os.O_PATH)
        try:
            with socket.socket(socket.AF_UNIX) as sock:
                yield sock, f"/proc/self/fd/{directory}/socket"
        finally:
            os.close(directory)
