"""Refuse a command that its shell cannot parse, without running any of it."""

import os
import re
from shlex import quote

from pepewatchd.processes import script
from pepewatchd.processes.diagnosis import USE_BASH
from pepewatchd.processes.runner import Runner
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import OUTPUT_KEPT_BYTES

_PARSE_SECONDS = 5
_PLAIN_WORDS = re.compile(r"[\w ./:=,@%+-]*")
_KEYWORD = re.compile(
    r" *(case|coproc|do|done|elif|else|esac|fi|for|function|if|in|select|then|until|while)( |$)"
)


async def check_syntax(runner: Runner, command: str, shell: str) -> None:
    """The refusal may quote the command, secrets included."""
    if not os.access(shell, os.X_OK) or os.path.isdir(shell):
        raise Refusal("invalid", f"The shell {shell} cannot be run. Check --shell.")
    is_dash = "&>" in command and os.path.realpath(shell).endswith("/dash")
    if is_dash and "&>" in script.QUOTED.sub("_", command).replace("&&", "_"):
        raise Refusal(
            "invalid",
            f"{shell} reads '&>' as 'run in the background', which always succeeds. "
            "Write >/dev/null 2>&1, or add --shell bash.",
        )
    complaint = await _complaint(runner, command, shell)
    if complaint is None:
        return
    remedy = "Check the quoting."
    usual = script.default_shell()
    if shell == "/bin/sh" != usual and await _complaint(runner, command, usual) is None:
        remedy = USE_BASH
    raise Refusal("invalid", f"{shell} cannot parse the command: {complaint}. {remedy}")


async def _complaint(runner: Runner, command: str, shell: str) -> str | None:
    name = os.path.basename(shell)
    if name not in script.BOURNE_FAMILY and name != "fish":
        return None
    if name in ("sh", "bash") and _PLAIN_WORDS.fullmatch(command) and not _KEYWORD.match(command):
        return None
    parser, output = script.as_file(f"exec {quote(shell)} -n", command), bytearray()

    def keep(data: bytes) -> bool:
        output.extend(data[: max(OUTPUT_KEPT_BYTES - len(output), 0)])
        return False

    ending = await runner.check(parser, script.Place(), keep, _PARSE_SECONDS)
    # `zsh -n` exits 1 in silence for `! true`. An unclosed here-document would take in our code.
    if not (ending.status and output) and b"here-document" not in output:
        return None
    line = output.decode(errors="replace").partition("\n")[0].replace("/dev/fd/3", "").lstrip(": ")
    return (f"line {line}" if line[:1].isdigit() else line).rstrip(".")
