"""The end of `pepectl -H` where the user is."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any

import click

from pepectl import exits
from pepectl.client import Refusal, Unreachable
from pepectl.commands.watch.request import MAX_READ
from pepectl.display import output
from pepectl.remote.request import ON_STDIN, PING, START, Invocation
from pepewatchd.linux.process import hide_command_line

# Quoted so that sh, csh and fish agree on it. ssh's PATH often lacks pipx's directory.
_LAUNCHER = (
    "exec /bin/sh -c 'for p in pepectl ~/.local/bin/pepectl /usr/local/bin/pepectl; "
    'do command -v "$p" >/dev/null && exec "$p" --remote-end "$0"; done; '
    '[ -z "$1" ] || echo "$1" >&2; exit 127\''
)
_NOT_FOUND, _SSH_FAILED = 127, 255
_HOST_AND_PORT = re.compile(r"(.+@)?(?:\[(.+)\]|([^:]+))(?::(\d+))?")
_FROM_STDIN = re.compile(r"(--[\w-]+=)?@-")
_KEEP_ALIVE = ["-o", "ServerAliveInterval=30"]  # Or a wait would outlast a dead connection.
# Among several hosts, prompts would be mixed up, and one that is down would hold up the rest.
_UNATTENDED = ["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", *_KEEP_ALIVE]
_AT_ONCE = 32
_NO_PEPECTL = "has no pepectl in its PATH or ~/.local/bin. Install it there."
_READ_BYTES = 64 * 1024
_MAX_PREAMBLE_BYTES = 1024 * 1024


def run_on(host: str, args: list[str]) -> int:
    if args[0] == "shell-init":
        raise click.UsageError("shell-init is for this host. Use: pepectl -H HOST attach")
    destination = _destination(host)
    hide_command_line()
    converses = _runs_a_command(args) or args[0] in ("chat", "model", "telegram")
    status = (_converse if converses else _relay)(destination, args)
    if _runs_a_command(args):  # Any status may be the command's, and who failed has said so.
        return status if status >= 0 else _SSH_FAILED
    if status == _NOT_FOUND:
        raise Unreachable(f"{host} {_NO_PEPECTL}")
    if status == _SSH_FAILED or status < 0:
        raise Unreachable(f"The connection to {host} failed or was lost. Try: ssh {host}")
    return status


def gather(hosts: list[str], args: Sequence[str], keys: Set[str]) -> tuple[list[Any], int]:
    """Return what a command lists as JSON on each host, and the status. Name those that fail."""
    commands = [_ssh(_UNATTENDED, _destination(host), ON_STDIN) for host in hosts]
    items, status = [], 0
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        answers = [pool.submit(_fetch, command, args, keys) for command in commands]
        for host, answer in zip(hosts, answers, strict=True):
            try:
                items += [each | {"host": host} for each in answer.result()]
            except (Refusal, Unreachable) as error:
                output.notice(f"pepectl: {host}: {error}", "red")
                is_down = isinstance(error, Unreachable)
                status = status or (exits.UNREACHABLE if is_down else exits.FAILED)
    return items, status


def _fetch(command: list[str], args: Sequence[str], keys: Set[str]) -> list[Any]:
    request = f"{Invocation(list(args)).encode()}\n".encode()
    done = subprocess.run(command, input=request, capture_output=True)
    if done.returncode == 0:
        with suppress(ValueError):
            items = list(json.loads(done.stdout.partition(START)[2]))
            if all(each.keys() >= keys for each in items):
                return items
            raise Refusal("failed", "Its pepectl is older. Upgrade it, or ask that host alone.")
    said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    said = said.removeprefix("pepectl: ") or f"It gave no listing (exit {done.returncode})."
    if done.returncode == _NOT_FOUND:
        raise Unreachable(f"It {_NO_PEPECTL}")
    if done.returncode in (_SSH_FAILED, exits.UNREACHABLE):
        raise Unreachable(said)
    raise Refusal("failed", said)


def _runs_a_command(args: list[str]) -> bool:
    return args[0] == "run" or (args[0] == "wait" and "--" in args[:-1])


def _destination(host: str) -> list[str]:
    if not host or host.startswith("-") or not host.isprintable() or " " in host:
        raise click.UsageError(f"-H takes [USER@]HOST[:PORT], not '{host[:80]}'.")
    if found := _HOST_AND_PORT.fullmatch(host):
        user, bracketed, plain, port = found.groups()
        return [*(["-p", port] if port else []), "--", (user or "") + (bracketed or plain)]
    return ["--", host]  # An IPv6 address, or an ssh:// URI.


def _ssh(options: list[str], destination: list[str], word: str) -> list[str]:
    if not shutil.which("ssh"):
        raise Refusal("failed", "-H needs ssh, which is not in PATH. Install it.")
    return ["ssh", "-x", *options, *destination, f"{_LAUNCHER} {word}"]


def _converse(destination: list[str], args: list[str]) -> int:
    on_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    word = Invocation(args, colour=output.wants_colour()).encode()
    if _runs_a_command(args):
        on_terminal &= sys.stderr.isatty()  # A terminal there would merge the two streams.
        word += f" 'pepectl: that host {_NO_PEPECTL}'"
    options = ["-t" if on_terminal else "-T", *(_KEEP_ALIVE if args[0] == "wait" else [])]
    return subprocess.run(_ssh(options, destination, word)).returncode


def _relay(destination: list[str], args: list[str]) -> int:
    waits = args[0] == "attach" or "wait" in args[:2] or "--wait" in args
    waits |= args[:2] == ["watch", "output"] and bool({"-f", "--follow"} & set(args))
    reads_stdin = args[0] in ("notify", "target") and "-" in args
    reads_stdin |= any(map(_FROM_STDIN.fullmatch, args))
    request = Invocation(
        args,
        stdin=sys.stdin.buffer.read(MAX_READ).decode("latin-1") if reads_stdin else "",
        acknowledged=waits,
        terminals=(sys.stdout.isatty(), sys.stderr.isatty()),
        columns=os.get_terminal_size().columns if sys.stdout.isatty() else 0,
        colour=output.wants_colour(),
        takes_pings="--wait" in args or args[:2] == ["watch", "wait"],
    )
    options = ["-T", *(_KEEP_ALIVE if waits else [])]
    command = _ssh(options, destination, ON_STDIN)
    with subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as ssh:
        assert ssh.stdin and ssh.stdout
        try:
            if _await_start(ssh.stdout):
                _send(ssh.stdin, f"{request.encode()}\n".encode())
                _print_output(ssh.stdout, ssh.stdin, request)
            return ssh.wait()
        except BaseException:
            ssh.terminate()
            raise


def _await_start(source: IO[bytes]) -> bool:
    preamble = b""
    while START not in preamble and (data := source.read(_READ_BYTES)):
        preamble = preamble[-_MAX_PREAMBLE_BYTES:] + data
    noise, started, _ = preamble.partition(START)
    if noise.strip():
        output.notice(noise.decode(errors="replace").rstrip("\n"))
    return bool(started)


def _print_output(source: IO[bytes], receipts: IO[bytes], request: Invocation) -> None:
    printed = 0
    while data := source.read(_READ_BYTES):
        sys.stdout.buffer.write(data.replace(PING, b"") if request.takes_pings else data)
        sys.stdout.flush()
        printed += len(data)
        if request.acknowledged:
            _send(receipts, b"%d\n" % printed)


def _send(pipe: IO[bytes], data: bytes) -> None:
    with suppress(BrokenPipeError):  # ssh's exit status says why.
        while data:
            data = data[pipe.write(data) :]
