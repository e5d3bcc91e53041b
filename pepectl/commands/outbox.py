"""`pepectl outbox` and `pepectl notify`"""

import sys
import time

import click

from pepectl import completers, exits
from pepectl.display import output
from pepectl.display.table import print_table
from pepectl.options import DURATION, json_option, origin
from pepectl.transport.connecting import connect
from pepewatchd.catalog import OPTIONS
from pepewatchd.catalog.presenter import delivery, moments
from pepewatchd.protocol.limits import TEXT_BYTES
from pepewatchd.protocol.views import OutboxView

_deliver_option = click.option(
    "--deliver", multiple=True, metavar="TARGET", shell_complete=completers.targets,
    help=OPTIONS["deliver"].help,
)  # fmt: skip
_timeout_option = click.option(
    "--timeout", type=DURATION, default="10", metavar="D",
    help="How long to wait for the first attempt's outcome: 10s.",
)  # fmt: skip


@click.command(short_help="Send a message now, or try a target.")
@click.argument("text")
@_deliver_option
@_timeout_option
@json_option
def notify(text: str, deliver: tuple[str, ...], timeout: float, as_json: bool) -> int:
    """Send TEXT now, through the outbox. With -, read it from stdin.

    A message that cannot be delivered yet is held and retried. The exit status is 1 if a target
    refused it for a reason that only you can mend.

    \b
    Examples:
      pepectl notify 'Does this reach my phone?' --deliver telegram:123456789
      df -h | pepectl notify - --deliver phone
    """
    if text == "-":
        text = sys.stdin.buffer.read(TEXT_BYTES + 1).decode(errors="replace")
        text = text if len(text.encode()) > TEXT_BYTES else text.rstrip("\n")
    args = {"text": text, "deliver": deliver, "origin": origin(), "wait": timeout}
    with connect() as client:
        return _report(client.run("outbox.notify", args), as_json)


@click.group()
def outbox() -> None:
    """See and manage the messages that are not delivered yet.

    ID is a message's id, or the id of its watch.

    \b
    Examples:
      pepectl outbox list
      pepectl outbox retry api-up --deliver terminal
    """


@outbox.command("list")
@json_option
def list_held(as_json: bool) -> None:
    """List the held messages, and why each is held."""
    with connect() as client:
        notifications = client.outbox()
    if as_json:
        output.print_json(notifications)
    elif not notifications:
        output.notice("No messages are held.")
    else:
        rows = [
            [each["id"], each["watch"], moments.relative(each["fired_at"], time.time()),
             delivery.target(held["target"]), each["text"]]
            for each in notifications
            for held in each["held"]
        ]  # fmt: skip
        headings = ("ID", "WATCH", "FIRED", "TARGET", "TEXT")
        print_table(headings, rows, shrink=("TEXT", "TARGET", "WATCH"))
        reasons = (
            delivery.held(held, time.time()) for each in notifications for held in each["held"]
        )
        output.say("\n" + "\n".join(dict.fromkeys(reasons)))


@outbox.command()
@click.argument("name", metavar="ID")
@_deliver_option
@_timeout_option
@json_option
def retry(name: str, deliver: tuple[str, ...], timeout: float, as_json: bool) -> int:
    """Try a held message again now, or send it elsewhere instead."""
    with connect() as client:
        args = {"id": name, "deliver": deliver, "wait": timeout}
        return _report(client.run("outbox.retry", args), as_json)


@outbox.command()
@click.argument("name", metavar="[ID]", required=False)
@click.option("--all", "every", is_flag=True, help="Give up on every held message.")
@json_option
def drop(name: str | None, every: bool, as_json: bool) -> None:
    """Give up on a held message."""
    if every == (name is not None):
        raise click.UsageError("Give either an ID or --all.")
    with connect() as client:
        dropped = (
            client.collect("outbox.drop_all") if every else [client.call("outbox.drop", id=name)]
        )
    if as_json:
        output.print_json(dropped if every else dropped[0])
    else:
        lines = "\n".join(f"Dropped {each['id']}: {each['text']}" for each in dropped)
        output.notice(lines or "No messages are held.")


def _report(notification: OutboxView, as_json: bool) -> int:
    if as_json:
        output.print_json(notification)
    elif delivered := notification.get("delivered"):
        output.notice(f"Delivered to {', '.join(map(delivery.target, delivered))}.")
    for held in notification["held"]:
        style = "red" if held["lasting"] else "yellow"
        output.notice(f"Held as {notification['id']} for {delivery.held(held, time.time())}", style)
    if away := notification.get("away"):
        when = moments.due(notification["away_at"], time.time())
        output.notice(f"Unless it is seen there first, it also goes to {', '.join(away)} {when}.")
    return exits.FAILED if any(held["lasting"] for held in notification["held"]) else 0
