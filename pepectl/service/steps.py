"""The changes that install and uninstall make. In a dry run each is only printed."""

import shlex
from contextlib import suppress
from pathlib import Path

from pepectl.client import Client, Refusal, Unreachable
from pepectl.display import output
from pepectl.service import files, manager
from pepectl.transport.lifecycle import stop_daemon


class Steps:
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
