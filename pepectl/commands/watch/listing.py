"""`pepectl watch list`"""

import sys
import time

import click

from pepectl import remote
from pepectl.client import Watch
from pepectl.display import output
from pepectl.display.table import Cell, print_table
from pepectl.options import json_option
from pepewatchd.catalog.presenter import moments, results, states
from pepewatchd.protocol.views import STATE_FILTERS

_FINISHED_SHOWN = 5


@click.command("list")
@click.option(
    "--state",
    "filters",
    multiple=True,
    metavar="STATE",
    help=f"Only watches in this state: {', '.join(STATE_FILTERS)}. Repeatable.",
    shell_complete=lambda _c, _p, typed: [name for name in STATE_FILTERS if name.startswith(typed)],
)
@click.option("-a", "--all", "every", is_flag=True, help="On a terminal too, list every watch.")
@json_option
def list_watches(filters: tuple[str, ...], every: bool, as_json: bool) -> int:
    """List the watches.

    A terminal gets the active ones and held messages first, and then the latest finished ones.

    \b
    Examples:
      pepectl watch list --state pending,paused
      pepectl watch list --json | jq -r '.[].id'
    """
    wanted = [name.strip().lower() for given in filters for name in given.split(",")]
    for name in wanted:
        if name not in STATE_FILTERS:
            raise click.UsageError(f"--state is one of {', '.join(STATE_FILTERS)}; not '{name}'.")
    there = ["watch", "list", "--json", *(f"--state={name}" for name in wanted)]
    watches, status = remote.listing(
        lambda client: client.watches(wanted), there, Watch.__required_keys__
    )
    has_hosts = bool(remote.hosts())
    if as_json:
        output.print_json(watches)
    elif not (watches or status):
        output.notice("No such watches." if wanted else "No watches. See: pepectl watch add --help")
    elif watches:
        left_out = 0
        if sys.stdout.isatty() and not wanted:
            watches, left_out = _by_interest(watches, None if every else _FINISHED_SHOWN)
        print_table(
            (*["HOST"] * has_hosts, "ID", "STATE", "CHECKS", "NEXT", "CONDITION", "LAST RESULT"),
            [[*[str(w.get("host"))] * has_hosts, *_row(w, time.time())] for w in watches],
            shrink=("CONDITION", "LAST RESULT", "ID"),
            omit="CONDITION",
        )
        if left_out:
            output.notice(f"{left_out:,} more have finished. See: pepectl list --all", "dim")
    return status


def _by_interest(watches: list[Watch], most_finished: int | None) -> tuple[list[Watch], int]:
    """Return those to show, and how many are left out."""
    current = [watch for watch in watches if watch["held"] or not watch["ended_at"]]
    finished = [watch for watch in reversed(watches) if watch["ended_at"] and not watch["held"]]
    latest = sorted(finished, key=lambda watch: watch["ended_at"] or "", reverse=True)
    shown = latest[:most_finished]
    return current + shown, len(finished) - len(shown)


def _row(watch: Watch, now: float) -> list[Cell]:
    last = results.in_one_line(watch, now)
    if troubles := states.troubles(watch):
        last = results.Words("; ".join([*troubles, last.text]), "red")
    checks = None if results.is_job(watch) else f"{watch['checks']}/{watch['max_checks']}"
    due = watch["next_check_at"] and checks and moments.due(watch["next_check_at"], now)
    return [watch["id"], states.state(watch), checks, due, states.subject(watch), last]
