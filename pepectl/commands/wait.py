"""`pepectl wait`"""

import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from pepectl import exits
from pepectl.client import umask
from pepectl.commands.watch.parser import CatalogCommand, Stated
from pepectl.commands.watch.request import build_request
from pepectl.display import output
from pepectl.display.table import cut, terminal_columns
from pepewatchd.catalog import SECTIONS
from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.presenter.results import missing, of_part
from pepewatchd.catalog.text import visible
from pepewatchd.catalog.triggers import NOT_CHECKED
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.views import PartView

if TYPE_CHECKING:
    from pepewatchd.monitor.waiting import Ending

# The options of `watch add` that a wait takes, with their help where it is another.
_TAKEN = {
    "--every": "Check at this fixed interval, with no quick looks between.",
    "--max-checks": "Exit 5 after N checks.",
    "--for": "Exit 5 after D, with one last check.",
    "--check-timeout": "",
    "--start": "",
    "--until": "Exit 5 at WHEN, with one last check.",
    "--shell": "",
    "--cwd": "",
    "--env": "",
    "--clean-env": "",
    "--timeout": "Exit 124 after D, even in the middle of a check. 0 checks once.",
    "--quiet": "",
    "--json": "Print the last check as JSON.",
}
_MOST_USED = (
    *("--probe", "--file", "--log", "--port", "--url", "--pid", "--contains", "--not", "--unless"),
    *("--timeout", "--every", "--quiet"),
)
_ADDS_FLAGS = {option.flag for options in SECTIONS.values() for option in options}
_SECTIONS = {
    heading: taken
    for heading, options in SECTIONS.items()
    if (taken := [o._replace(help=_TAKEN[o.flag] or o.help) for o in options if o.flag in _TAKEN])
}
_ERASE = "\r\x1b[K"
_SHORTEST_NAME = 20


class _WaitCommand(CatalogCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed = list(args)
        try:
            rest = super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if error.option_name.replace("--no-", "--") not in _ADDS_FLAGS - {*_TAKEN}:
                raise
            ctx.fail(
                f"wait takes no {error.option_name}: it stores no watch and sends no message, "
                "as pepectl add does. A command to run follows --."
            )
        command = [*(ctx.params.get("command") or ())]
        if ctx.resilient_parsing:
            return rest
        # A stray word, such as half of an unquoted probe, must never be run.
        if command and typed[-len(command) - 1 :] != ["--", *command]:
            ctx.fail(
                f"'{command[0][:80]}' belongs to no option. Quote a value that has spaces or a *, "
                "and put a command to run after --. For a stored watch, use: pepectl watch wait ID"
            )
        if command[:1] == [""]:
            ctx.fail("The command after -- is empty. Is a shell variable unset?")
        return rest


@click.command(
    cls=_WaitCommand,
    sections=_SECTIONS,
    most_used=_MOST_USED,
    short_help="Block until a condition is met, then go on.",
)
@click.argument("command", nargs=-1, metavar="[-- CMD...]")
def wait(command: tuple[str, ...], stated: Stated, given: dict[str, Any]) -> int:
    """Block until a condition is met, then exit or become CMD. It needs no daemon.

    \b
    Examples:
      pepectl wait --port db:5432 --port cache:6379 --timeout 1m -- ./server
      pepectl wait --url localhost:8080/health --unless --pid "$!" && ./test
      pepectl wait --log build.log --contains DONE --fail-matches ERROR

    Exits 0 if it is met, 5 if --until, --for or --max-checks ran out, 6 after a failed ending,
    and 124 after --timeout. A duration D is seconds, or has units: 90s, 5m, 1h30m, 2d.
    """
    from pepewatchd.monitor.waiting import wait_here

    for name, words in (("start_at", "Starts at"), ("until", "Gives up at")):
        if name in given:
            output.notice(f"{words} {output.moment(given[name])}.")
    progress = Progress(quiet="quiet" in given)
    try:
        request = build_request(stated, given) | {"umask": umask()}
        ending = wait_here(request, given.get("timeout"), progress, for_exec=bool(command))
    except Refusal as refusal:
        if refusal.code in exits.USAGE_CODES:
            raise click.UsageError(refusal.message) from None
        raise
    except KeyboardInterrupt:
        return exits.INTERRUPTED
    finally:
        progress.erase()
    status = _tell(ending, progress)
    if not sys.stdout.writable():  # The caller has closed it, and wants the status alone.
        pass
    elif "as_json" in given:
        output.print_json(_as_json(ending))
    elif ending.findings and (status or not command):
        _print_exactly("\n".join(ending.findings))
    if command and not status:
        from pepectl.jobs.command import become, complain

        status = complain([*command], become([*command])).status or exits.FAILED
    return status


def _print_exactly(text: str) -> None:
    if sys.stdout.isatty():  # It would obey control characters.
        output.say(text)
    else:
        sys.stdout.buffer.write(os.fsencode(text) + b"\n")
        sys.stdout.buffer.flush()


def _as_json(ending: "Ending") -> dict[str, Any] | None:
    if ending.check is None:
        return None
    for index, text in ending.outputs.items():
        if check := ending.parts[index]["last_check"]:
            if ending.check["met"] and ending.check["output"] == check["output"]:
                ending.check["output"] = text
            check["output"] = text
    return {**ending.check, "parts": ending.parts}


def _tell(ending: "Ending", progress: "Progress") -> int:
    """Say how it ended unless all is well, and return the exit status."""
    waited = format_duration(round(ending.waited, 1))
    lacking = _results(missing(ending.parts))
    why = "." if progress.has_said(lacking) else f" of waiting until {lacking}"
    checked = [(part, check) for part in ending.parts if (check := part["last_check"])]
    match ending.outcome:
        case "met":
            for part, check in checked:
                kind = part["trigger"]["kind"]
                if kind == "pid" and check["met"] and check["exit_code"] is None:
                    output.notice(f"Process {part['trigger']['pid']} has ended; {check['note']}.")
                elif kind in ("port", "url") and NOT_CHECKED in str(check["note"]):
                    output.notice(f"{check['note']}.")
            return 0
        case "failed":
            causes = [
                p for p, check in checked if check["failed"] or (p["unless"] and check["met"])
            ]
            output.notice(f"Failed after {waited}: {_results(causes)}", "red")
            return exits.FIRED_BY_FAILURE
        case "expired":
            output.notice(f"Gave up after {waited}{why}", "red")
            return exits.NOT_FIRED
    output.notice(f"Timed out after {waited}{why}", "red")
    return exits.TIMED_OUT


class Progress:
    """How it stands: one line that is redrawn on a terminal, and elsewhere a line per change."""

    def __init__(self, *, quiet: bool) -> None:
        self.has_clock = not quiet and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._is_quiet = quiet
        self._said = ""
        self._is_drawn = False

    def notice(self, text: str) -> None:
        self.erase()
        output.notice(text)

    def progress(self, parts: list[PartView], waited: float) -> None:
        if not self.has_clock:
            said, self._said = self._said, _results(missing(parts))
            if said != self._said and not self._is_quiet:
                output.notice(f"Waiting until {self._said}")
        elif _in_foreground():
            self._is_drawn = True
            line = _fitted(f"[{format_duration(int(waited))}] Waiting until ", missing(parts))
            _draw(f"{_ERASE}{line}")

    def has_said(self, lacking: str) -> bool:
        """Say whether the last line that stays on stderr has these results."""
        return lacking == self._said and not self._is_quiet

    def erase(self) -> None:
        if self._is_drawn:
            _draw(_ERASE)
        self._is_drawn = False


def _results(parts: list[PartView], width: int = sys.maxsize) -> str:
    """Name each part, in at most `width` characters, with its last result."""
    return "; ".join(
        f"{'unless ' * part['unless']}{cut(part['condition'], width)}: "
        f"{of_part(part, time.time()).text}"
        for part in parts
    )


def _fitted(start: str, parts: list[PartView]) -> str:
    """The conditions are cut first: the user has typed those, and the results are the news."""
    room = terminal_columns(2) - len("^C ")
    share = (room - len(start + _results(parts, 1))) // len(parts) + 1
    return cut(visible(start + _results(parts, max(share, _SHORTEST_NAME))), room)


def _in_foreground() -> bool:
    """A job in the background must not draw over the prompt."""
    try:
        return os.tcgetpgrp(2) == os.getpgrp()
    except OSError:  # It is not our controlling terminal, as under -H.
        return True


def _draw(text: str) -> None:
    with suppress(OSError):
        sys.stderr.write(text)
        sys.stderr.flush()
