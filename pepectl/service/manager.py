"""systemctl and loginctl, for whoever runs pepectl: the system's for root, else the user's."""

import os
import shlex
import subprocess

from pepewatchd import paths
from pepewatchd.protocol.errors import Refusal

BOOT_WITHOUT_SYSTEMD = (
    '(crontab -l; echo "@reboot $(command -v pepectl) watch list >/dev/null 2>&1") | crontab -'
)
_QUESTION_SECONDS = 20


def is_system() -> bool:
    return os.geteuid() == 0


def command(program: str, *arguments: str) -> list[str]:
    return [program, *([] if is_system() else ["--user"]), *arguments]


def typed(program: str, *arguments: str) -> str:
    """Return the command for a person to type."""
    return shlex.join(command(program, *arguments))


def booted() -> bool:
    return os.path.isdir("/run/systemd/system")


def systemctl(*arguments: str) -> None:
    done = _run(command("systemctl", "--no-ask-password", *arguments))
    if done.returncode:
        raise Refusal("failed", f"'{typed('systemctl', *arguments)}' failed: {done.stderr.strip()}")


def unreachable() -> str | None:
    """Return why the manager does not answer, if it does not."""
    done = _run(command("systemctl", "show", "--property=Version"), _QUESTION_SECONDS)
    return (done.stderr.strip().split("\n")[-1] or "no answer") if done.returncode else None


def properties(unit: str) -> dict[str, str]:
    done = _run(command("systemctl", "show", unit), _QUESTION_SECONDS)
    pairs = (line.partition("=") for line in done.stdout.splitlines())
    return {name: value for name, _, value in pairs}


def linger_command() -> list[str]:
    return ["loginctl", "enable-linger", paths.user_name()]


def linger_remedy() -> str:
    return f"sudo {shlex.join(linger_command())}"


def try_linger() -> bool:
    return _run([*linger_command(), "--no-ask-password"], _QUESTION_SECONDS).returncode == 0


def _run(arguments: list[str], timeout: float | None = None) -> subprocess.CompletedProcess[str]:
    environment = dict(os.environ)
    runtime = f"/run/user/{os.geteuid()}"
    # cron, su and sudo -u leave these unset, or pointing at the previous user's bus.
    if not is_system() and os.path.isdir(runtime) and not _is_ours(environment):
        environment["XDG_RUNTIME_DIR"] = runtime
        environment.pop("DBUS_SESSION_BUS_ADDRESS", None)
    try:
        return subprocess.run(
            arguments, env=environment, stdin=subprocess.DEVNULL, capture_output=True,
            text=True, errors="replace", timeout=timeout,
        )  # fmt: skip
    except OSError as error:
        complaint = f"cannot run {arguments[0]}: {error.strerror}"
    except subprocess.TimeoutExpired:
        complaint = f"{arguments[0]} did not answer within {timeout:g} s"
    return subprocess.CompletedProcess(arguments, 1, "", complaint)


def _is_ours(environment: dict[str, str]) -> bool:
    try:
        return os.stat(environment.get("XDG_RUNTIME_DIR", "")).st_uid == os.geteuid()
    except OSError:
        return False
