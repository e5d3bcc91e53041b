"""`pepectl watch history`"""

import time

import click

from pepectl.display import output, wording
from pepectl.display.table import print_table
from pepectl.options import json_option, watch_ids
from pepectl.transport.connecting import connect
from pepewatchd.protocol.views import HistoryView


@click.command(short_help="Show what a watch has seen.")
@click.argument("name", metavar="ID", shell_complete=watch_ids())
@json_option
def history(name: str, as_json: bool) -> None:
    """Show a watch's last 100 changes: new results, pauses, edits, its ending and deliveries."""
    with connect() as client:
        entries = client.history(name)
    if as_json:
        output.print_json(entries)
        return
    rows = [
        [
            time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(output.epoch(entry["at"]))),
            entry["event"],
            _detail(entry),
        ]
        for entry in entries
    ]
    print_table(("WHEN", "EVENT", "DETAIL"), rows, shrink=("DETAIL",))


def _detail(entry: HistoryView) -> str:
    if entry["event"] not in ("delivered", "held"):
        return entry["detail"]
    target, colon, why = entry["detail"].partition(": ")
    return wording.target(target) + colon + why
