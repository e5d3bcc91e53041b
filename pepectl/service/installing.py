"""From an installed package to a running service, and back."""

import os
import shlex
import time
from contextlib import suppress
from pathlib import Path

from pepectl import offline
from pepectl.client import Client, Refusal, Unreachable
from pepectl.display import output
from pepectl.service import files, manager
from pepectl.transport.lifecycle import start_daemon, stop_daemon
from pepewatchd import paths
from pepewatchd.catalog.text import counted
from pepewatchd.linux.files import sync_directory
from pepewatchd.paths import SOCKET_UNIT, UNIT_NAME, WEB_UNIT

_MANAGER_START_SECONDS = 30
_SECRETS = ("telegram-token", "model-api-key", "web-token")


class Steps:
    """The changes that install and uninstall make. In a dry run each is only printed."""

    def __init__(self, dry_run: bool) -> None:
        self.dry_run = dry_run

    def write(self, path: Path, text: str) -> None:
        if files.read(path) != text and self._announce(f"write {path}"):
            files.write(path, text)

    def remove(self, path: Path) -> None:
        if path.exists() and self._announce(f"remove {path}"):
            path.unlink()

    def systemctl(self, *arguments: str) -> None:
        if self._announce(f"run {manager.typed('systemctl', *arguments)}"):
            manager.systemctl(*arguments)

    def linger(self) -> None:
        if self._announce(f"run {shlex.join(manager.linger_command())}"):
            manager.try_linger()  # Where it is refused, the user is told whom to ask.

    def stop_own_daemon(self) -> bool:
        """Stop a daemon that systemd does not know, and say whether there was one."""
        with suppress(Unreachable, Refusal), Client() as client:
            if (status := client.status())["under_systemd"]:
                return False
            if self._announce(f"stop the daemon that runs outside systemd, pid {status['pid']}"):
                stop_daemon(client)
            return True
        return False

    def _announce(self, step: str) -> bool:
        if self.dry_run:
            output.say(f"Would {step}")
        else:
            output.notice(step[0].upper() + step[1:], "dim")
        return not self.dry_run


def install(steps: Steps, serve_arguments: list[str] | None) -> None:
    """With `serve_arguments` None, a web unit that is there keeps the arguments it has."""
    if serve_arguments is None:
        serve_arguments = _installed_serve_arguments()
    names = [SOCKET_UNIT, UNIT_NAME, *([] if serve_arguments is None else [WEB_UNIT])]
    units = {files.unit_path(name): files.unit(name, serve_arguments or []) for name in names}
    before = {path: files.read(path) for path in units}
    _check_that_it_can_start()
    _reach_manager(steps)

    was_installed = paths.unit_installed()
    had_own_daemon = False
    try:
        # The units come first: once they are there, no other pepectl starts a daemon.
        for path, text in units.items():
            steps.write(path, text)
        had_own_daemon = steps.stop_own_daemon()
        steps.systemctl("daemon-reload")
        # By path, which also links them if the manager has another XDG_CONFIG_HOME than we do.
        steps.systemctl("enable", *map(str, units))
        socket = files.unit_path(SOCKET_UNIT)
        if before[socket] not in (None, units[socket]):
            steps.systemctl("stop", UNIT_NAME, SOCKET_UNIT)
        steps.systemctl("restart", UNIT_NAME)
    except (Refusal, OSError) as error:
        if not was_installed and not steps.dry_run:
            _take_back(steps, had_own_daemon)
        if isinstance(error, OSError):
            raise
        log = manager.typed("journalctl", "-e", "-u", UNIT_NAME)
        raise Refusal("failed", f"{error.message}\nThe service's log: {log}") from None
    if serve_arguments is not None:
        steps.systemctl("restart", WEB_UNIT)
    _install_documents(steps)
    if not steps.dry_run:
        for links in Path(paths.unit_directory()).glob("*.target.wants"):
            sync_directory(links)
        _report(serve_arguments)


def uninstall(steps: Steps) -> None:
    present = _installed_units()
    if present and not steps.dry_run and manager.unreachable():
        if manager.booted() and not manager.is_system() and _daemon_runs():
            raise _no_manager()
        _remove_units(steps, present)
    elif present:
        steps.systemctl("stop", *present)
        steps.systemctl("disable", *present)
        _remove_units(steps, present)
        steps.systemctl("daemon-reload")
    for path in files.documents():
        if not path.is_symlink():  # pipx links the man pages, and removes them itself.
            steps.remove(path)
    if steps.dry_run:
        return
    if not present:
        output.notice(f"No service is installed in {paths.unit_directory()}.")
        return
    output.notice(
        f"Uninstalled. The watches are kept in {paths.state_directory()}, and nothing checks "
        "them until the next pepectl starts a daemon."
    )


def _installed_units() -> list[str]:
    return [name for name in (WEB_UNIT, UNIT_NAME, SOCKET_UNIT) if files.unit_path(name).exists()]


def _remove_units(steps: Steps, names: list[str]) -> None:
    for name in names:
        for link in Path(paths.unit_directory()).glob(f"*.target.wants/{name}"):
            steps.remove(link)
        steps.remove(files.unit_path(name))


def _installed_serve_arguments() -> list[str] | None:
    for line in (files.read(files.unit_path(WEB_UNIT)) or "").splitlines():
        if line.startswith("ExecStart="):
            return line.rpartition(" serve")[2].replace('"', "").replace("%%", "%").split()
    return None


def _check_that_it_can_start() -> None:
    """A daemon that works is not given up for one that cannot start."""
    offline.answer("config")
    if os.path.isdir(paths.state_directory()) and (damage := offline.answer("verify")["damage"]):
        raise Refusal("failed", damage["message"])


def _reach_manager(steps: Steps) -> None:
    if not steps.dry_run and not manager.booted() and manager.unreachable():
        raise Refusal(
            "failed",
            "This machine does not run systemd, so nothing was installed. pepectl starts the "
            "daemon itself; to have it back after a reboot, run pepewatchd from your init system, "
            f"or from cron: {manager.BOOT_WITHOUT_SYSTEMD}",
        )
    if not paths.outlives_logout():
        steps.linger()
    # Linger starts the manager of a user who came by su or sudo -u, which takes a moment.
    deadline = time.monotonic() + _MANAGER_START_SECONDS
    while not steps.dry_run and manager.unreachable():
        if manager.is_system() or not paths.outlives_logout() or time.monotonic() > deadline:
            raise _no_manager()
        time.sleep(0.2)


def _no_manager() -> Refusal:
    remedy = (
        "Check it with: systemctl status"
        if manager.is_system() or paths.outlives_logout()
        else f"Log in directly, or ask an administrator to run: {manager.linger_remedy()}"
    )
    return Refusal("failed", f"systemd does not answer ({manager.unreachable()}). {remedy}")


def _take_back(steps: Steps, had_own_daemon: bool) -> None:
    """A unit that does not work would keep pepectl from starting a daemon that does."""
    output.notice("That failed, so the installation is taken back.", "yellow")
    present = _installed_units()
    for arguments in (("stop", *present), ("disable", *present)) if present else ():
        with suppress(Refusal):
            steps.systemctl(*arguments)
    with suppress(Refusal, OSError):
        _remove_units(steps, present)
        steps.systemctl("daemon-reload")
    if had_own_daemon:
        with suppress(Unreachable):
            start_daemon().close()


def _install_documents(steps: Steps) -> None:
    for path, text in files.documents().items():
        try:
            steps.write(path, text)
        except OSError as error:
            output.notice(f"Left out {path}: {error.strerror}.", "yellow")


def _daemon_runs() -> bool:
    with suppress(Unreachable), Client():
        return True
    return False


def _report(serve_arguments: list[str] | None) -> None:
    with Client() as client:
        status = client.status()
    active = status["watches"]["pending"] + status["watches"]["paused"]
    output.notice(
        f"The service is enabled and running, with "
        f"{counted(active, 'active watch', 'active watches')}.",
        "green",
    )
    if serve_arguments is not None:
        output.notice(
            f"To log in to the dashboard: {' '.join(['pepectl serve --link', *serve_arguments])}"
        )
    if not paths.outlives_logout():
        output.notice(
            "It stops when you log out, and does not start at boot, until an administrator runs:\n"
            f"  {manager.linger_remedy()}",
            "yellow",
        )
    if manager.is_system() and (owner := os.stat(__file__).st_uid):
        output.notice(
            f"Root's service runs code that uid {owner} can change. Install Pepewatch as root "
            "instead, for example with pipx install --global, and run this again.",
            "yellow",
        )
    for name in _SECRETS:
        variable = f"PEPEWATCH_{name.upper().replace('-', '_')}"
        credential = os.path.join(paths.credentials_directory(), name)
        if os.environ.get(variable) and not os.path.exists(credential):
            output.notice(
                f"The service does not see {variable}. Put its value in {credential}, and run: "
                f"{manager.typed('systemctl', 'restart', 'pepewatchd')}",
                "yellow",
            )
