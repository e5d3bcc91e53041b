"""Turn a user's command into what is executed.

The command travels in a variable, so that `ps` and `pgrep -f` do not see it. The shell changes
directory itself, so that a hung directory blocks the shell and not the daemon.
"""

import os
import re
from functools import lru_cache
from shlex import quote
from typing import NamedTuple

from pepewatchd.processes.spawn import Launch
from pepewatchd.watches.model import BaseSpec

NO_DIRECTORY = "pepewatch: cannot enter the directory"
QUOTED = re.compile(r"""(?s)\\.|'[^']*'?|"(?:[^"\\]|\\.)*"?""")

_NIXOS_BASH = "/run/current-system/sw/bin/bash"
BOURNE_FAMILY = frozenset(("ash", "bash", "dash", "ksh", "mksh", "sh", "zsh"))


class Place(NamedTuple):
    """Where and with what a command runs."""

    shell: str = "/bin/sh"
    cwd: str = "/"
    umask: int = 0o022
    environment: bytes = b""

    @classmethod
    def of(cls, spec: BaseSpec, environment: bytes) -> "Place":
        return cls(spec.shell, spec.cwd, spec.umask, environment)


def default_shell() -> str:
    installed = ("/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", _NIXOS_BASH)
    return next((path for path in installed if os.access(path, os.X_OK)), "/bin/sh")


@lru_cache(maxsize=16)
def is_bash(shell: str) -> bool:
    """On some systems /bin/sh is."""
    return os.path.basename(os.path.realpath(shell)) == "bash"


def launch(command: str, place: Place, setup: str, added: bytes = b"") -> Launch:
    """`setup` is shell code that runs first, and ends in a semicolon. `added` are new variables."""
    shell = place.shell
    if shell.rpartition("/")[2] not in BOURNE_FAMILY:
        shell, command = "/bin/sh", as_file(f"exec {quote(shell)}", command)
    # All on one line, so that the shell's messages count lines as the user does.
    variable = (
        f"_PW=unset _PW;{setup}umask {place.umask:03o};"
        f"cd {quote(place.cwd)} 2>&-||{{ echo {NO_DIRECTORY} >&2;exit 126;}}; {command}"
    )
    # With SSH_CLIENT set, bash would take us for sshd and read ~/.bashrc.
    arguments = shell, *["--norc"] * is_bash(shell), "-c", 'eval "$_PW"'
    return Launch(arguments, place.environment + added, os.fsencode(variable))


def as_file(interpreter: str, text: str) -> str:
    end = f"END_{os.urandom(8).hex()}"
    return f"{interpreter} /dev/fd/3 3<<'{end}'\n{text}\n{end}\n"
