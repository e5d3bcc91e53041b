"""Turn a user's command into what is executed.

The command travels in a variable, so that `ps` and `pgrep -f` do not see it. The shell changes
directory itself, so that a hung directory blocks the shell and not the daemon.
"""

import os
import re
from dataclasses import dataclass
from shlex import quote

from pepewatchd.processes import environment

NO_DIRECTORY = "pepewatch: cannot enter the directory"

_VARIABLE = "_PW"
_BOURNE_FAMILY = frozenset(("ash", "bash", "dash", "ksh", "mksh", "sh", "zsh"))
_PLAIN_WORDS = re.compile(r"[\w ./:=,@%+-]*")
_KEYWORD = re.compile(r" *(case|do|done|elif|else|esac|fi|for|if|in|then|until|while)( |$)")


@dataclass(frozen=True, slots=True)
class Place:
    """Where and with what a command runs."""

    shell: str = "/bin/sh"
    cwd: str = "/"
    umask: int = 0o022
    environment: bytes = b""


@dataclass(frozen=True, slots=True)
class Launch:
    arguments: list[str]
    variables: dict[bytes, bytes]


def launch(command: str, place: Place, setup: str = "") -> Launch:
    """`setup` is shell code that runs first, and ends in a semicolon."""
    shell = place.shell
    if os.path.basename(shell) not in _BOURNE_FAMILY:
        shell, command = "/bin/sh", _as_file(f"exec {quote(shell)}", command)
    # All on one line, so that the shell's messages count lines as the user does.
    script = (
        f"unset {_VARIABLE};{setup}umask {place.umask:03o};"
        f"cd {quote(place.cwd)} 2>/dev/null||{{ echo {NO_DIRECTORY};exit 126;}}; {command}"
    )
    variables = environment.unpack(place.environment) | {_VARIABLE.encode(): os.fsencode(script)}
    return Launch([shell, "-c", f'eval "${_VARIABLE}"'], variables)


def syntax_check(command: str, shell: str) -> str | None:
    """Return a command for /bin/sh that parses `command` and runs none of it, if one is needed."""
    name = os.path.basename(shell)
    if name not in _BOURNE_FAMILY and name != "fish":
        return None
    if name == "sh" and _PLAIN_WORDS.fullmatch(command) and not _KEYWORD.match(command):
        return None
    return _as_file(f"exec {quote(shell)} -n", command)


def _as_file(interpreter: str, text: str) -> str:
    end = f"END_{os.urandom(8).hex()}"
    return f"{interpreter} /dev/fd/3 3<<'{end}'\n{text}\n{end}\n"
