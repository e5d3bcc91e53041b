"""`pepectl attach`"""

import sys
import time

import click

from pepectl.client import Notification, Unreachable
from pepectl.display import output
from pepectl.options import json_option
from pepectl.transport.connecting import RecentIds, connect, reconnect
from pepewatchd.catalog.presenter import delivery


@click.command()
@click.option("--session", default="default", metavar="NAME", help="Read terminal:NAME.")
@click.option("--count", type=click.IntRange(1), metavar="N", help="Exit after N messages.")
@json_option
def attach(session: str, count: int | None, as_json: bool) -> None:
    """Print notifications as they come.

    Those that were held come first. A message counts as delivered once it is printed.

    \b
    Examples:
      pepectl attach
      pepectl attach --session ops --json | jq --unbuffered -r .text
    """
    client = connect()
    if sys.stdout.isatty() and not as_json:
        output.notice("Waiting for messages; Ctrl-C stops.", "dim")
    shown = RecentIds()
    printed = 0
    while True:
        try:
            for notification in client.notifications(f"terminal:{session}"):
                if notification["id"] not in shown:
                    _print(notification, as_json)
                    shown.add(notification["id"])
                    printed += 1
                client.confirm(notification)
                if printed == count:
                    return
        except Unreachable:
            client = reconnect()
            if printed == count:
                client.confirm(notification)
                return


def _print(notification: Notification, as_json: bool) -> None:
    if as_json:
        fields = {name: value for name, value in notification.items() if name != "target"}
        output.print_json(fields, one_line=True)
    else:
        output.say(delivery.message(notification, time.time()))
