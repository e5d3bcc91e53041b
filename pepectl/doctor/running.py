"""Is there a daemon that works, and will there be one after a logout or a reboot?"""

import os
import shlex
from collections.abc import Iterator

from pepectl.client import NotRunning, Refusal
from pepectl.doctor.findings import Facts, Finding
from pepectl.service import manager
from pepectl.transport.wire import how_to_restart
from pepewatchd import __version__, paths
from pepewatchd.linux import sockets
from pepewatchd.paths import SOCKET_UNIT, UNIT_NAME, WEB_UNIT
from pepewatchd.protocol.views import StatusView

_INSTALL = "pepectl service install"


def service(facts: Facts) -> Iterator[Finding]:
    if not paths.unit_installed():
        text = "None is installed, so after a reboot the watches wait for the next pepectl."
        yield Finding("warn", text, _INSTALL if manager.booted() else manager.BOOT_WITHOUT_SYSTEMD)
        return
    if why := manager.unreachable():
        fix = "systemctl status" if paths.outlives_logout() else manager.linger_remedy()
        yield Finding("fail", f"systemd does not answer: {why}", fix)
        return
    faults = [fault for name in (SOCKET_UNIT, UNIT_NAME, WEB_UNIT) if (fault := _unit_fault(name))]
    if facts.status and not facts.status["under_systemd"]:
        faults.append(Finding("fail", "The daemon that answers runs outside systemd.", _INSTALL))
    yield from faults or [Finding("ok", "Enabled and running.")]


def _unit_fault(name: str) -> Finding | None:
    unit = manager.properties(name)
    loaded, active = unit.get("LoadState"), unit.get("ActiveState")
    if name == WEB_UNIT and loaded != "loaded":
        return None
    if loaded == "masked":
        return Finding("fail", f"{name} is masked.", manager.typed("systemctl", "unmask", name))
    if loaded != "loaded" or unit.get("ExecMainStatus") == "203":
        return Finding("fail", f"systemd cannot load {name}, or find its program.", _INSTALL)
    if unit.get("UnitFileState") != "enabled":
        enable = manager.typed("systemctl", "enable", "--now", name)
        return Finding("fail", f"{name} will not start at boot.", enable)
    if active not in ("active", "reloading"):
        log = manager.typed("journalctl", "-e", "-u", name)
        restart = manager.typed("systemctl", "restart", name)
        return Finding("fail", f"{name} is {active}. Its log: {log}", restart)
    return None


def linger(facts: Facts) -> Iterator[Finding]:
    if paths.outlives_logout() or not manager.booted():
        needed = manager.booted() and not manager.is_system()
        yield Finding("ok", "On: the service outlives your logins." if needed else "Not needed.")
    else:
        yield Finding(
            "fail" if paths.unit_installed() else "warn",
            "Off: a service stops when you log out, and does not start at boot.",
            manager.linger_remedy(),
        )


def socket(facts: Facts) -> Iterator[Finding]:
    status, installed = facts.status, paths.unit_installed()
    start = manager.typed("systemctl", "start", UNIT_NAME) if installed else "pepectl watch list"
    restart = how_to_restart()
    if isinstance(facts.failure, NotRunning):
        awaited = installed or facts.journal.get("watches") or facts.journal.get("held")
        yield Finding("fail" if awaited else "warn", str(facts.failure), start)
    elif isinstance(facts.failure, Refusal) and facts.failure.code == "unsupported_version":
        yield Finding("fail", f"The daemon is older than pepectl {__version__}.", restart)
    elif status is None:
        text = str(facts.failure).removesuffix(" Try: pepectl doctor")
        yield Finding("fail", text, _unstick(facts.failure, start))
    elif isinstance(facts.probe_failure, TimeoutError):
        text = "A trial probe is still waiting for its turn behind slow checks."
        yield Finding("warn", text, "pepectl watch list")
    elif facts.probe_failure:
        text = f"The daemon cannot run a probe: {facts.probe_failure.rstrip('.')}."
        yield Finding("fail", f"{text} Its log: {_log(status)}", restart)
    elif status["version"] != __version__:
        text = f"The daemon is version {status['version']}, and pepectl is {__version__}."
        yield Finding("warn", text, restart)
    elif status["state_dir"] != paths.state_directory():
        yield Finding(
            "warn",
            f"The daemon keeps its state in {status['state_dir']}, not where this login looks.",
            f"export PEPEWATCH_STATE_DIR={shlex.quote(status['state_dir'])}",
        )
    else:
        where = status["sockets"][0]
        yield Finding("ok", f"The daemon (pid {status['pid']}) answers on {where} and runs probes.")


def _log(status: StatusView) -> str:
    if status["under_systemd"]:
        return manager.typed("journalctl", "-e", "-u", UNIT_NAME)
    return paths.log_file() if os.path.exists(paths.log_file()) else "its standard error"


def _unstick(failure: Exception | None, start: str) -> str:
    if paths.unit_installed():
        return manager.typed("systemctl", "restart", UNIT_NAME)
    for path in () if isinstance(failure, Refusal) else paths.sockets():
        try:
            with sockets.connect(path, 1) as connection:
                pid, _ = sockets.peer(connection)
        except OSError:
            continue
        if pid:  # Zero in another pid namespace, and `kill 0` would hit the user's own shell.
            return f"kill -KILL {pid} && {start}"
    return f"ls -l {shlex.quote(paths.sockets()[0])}"
