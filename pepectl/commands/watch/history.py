"""`pepectl watch history`"""

import time

import click

from pepectl import remote
from pepectl.completers import watch_ids
from pepectl.display import output
from pepectl.display.table import Cell, print_table
from pepectl.options import SINCE, json_option
from pepewatchd.catalog.presenter import delivery, moments
from pepewatchd.protocol.views import HistoryView


@click.command(short_help="Show what has happened, or what went wrong.")
@click.argument("name", metavar="[ID]", required=False, shell_complete=watch_ids())
@click.option(
    "--since", type=SINCE, metavar="D|WHEN", help="Only from then on: 7d, yesterday, 'mon 09:00'."
)
@click.option(
    "--failed",
    is_flag=True,
    help="Only failed endings, alerts, missed deadlines, spells of errors and failed --then.",
)
@json_option
def history(name: str | None, since: str | None, failed: bool, as_json: bool) -> int:
    """Show new results, pauses, edits, endings and deliveries, oldest first.

    It covers every watch and job that is kept, or all that have had this ID.

    \b
    Examples:
      pepectl history backup
      pepectl history --failed --since 7d
    """
    there = ["watch", "history", "--json", *["--failed"] * failed]
    there += [f"--since={since}"] * bool(since) + ([] if name is None else ["--", name])
    entries, status = remote.listing(
        lambda client: client.history(name, since=since, failed=failed),
        there,
        HistoryView.__required_keys__,
    )
    if has_hosts := bool(remote.hosts()):
        entries.sort(key=lambda entry: entry["at"])
    if as_json:
        output.print_json(entries)
    elif entries:
        named = name is None
        headings = ("WHEN", *["HOST"] * has_hosts, *["WATCH"] * named, "EVENT", "DETAIL")
        rows = [
            _row(each, [each.get("host")] * has_hosts + [each["watch"]] * named) for each in entries
        ]
        print_table(headings, rows, shrink=("DETAIL", "WATCH"))
    elif not status:
        what = "Nothing that went wrong" if failed else "Nothing"
        output.notice(f"{what} is on record{' since then' * bool(since)}.")
    return status


def _row(entry: HistoryView, source: list[Cell]) -> list[Cell]:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moments.epoch(entry["at"])))
    event = entry["event"], "red" if entry["failed"] else None
    return [when, *source, event, delivery.history_detail(entry)]
