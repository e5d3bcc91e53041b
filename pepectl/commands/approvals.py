"""`pepectl approvals`"""

import time

import click

from pepectl.completers import approval_ids
from pepectl.display import output
from pepectl.options import json_option
from pepectl.transport.connecting import connect
from pepewatchd.catalog.presenter import delivery, moments
from pepewatchd.catalog.text import visible
from pepewatchd.protocol.views import AnswerView, ApprovalView

_MARKS = {
    "check": "a check, ", "edit": "an edit, ", "cancel": "a cancellation, ", "pause": "a pause, ",
    "run": "a job, ",
}  # fmt: skip


@click.group(short_help="Answer the watches that a model has proposed.")
def approvals() -> None:
    """See and answer the watches that a model has proposed, in a chat or over MCP.

    Nothing of a proposed watch runs until it is approved. Silence for 30 minutes is a no.

    \b
    Examples:
      pepectl approvals list
      pepectl approvals approve 3f9a1c0b77de
    """


@approvals.command("list")
@json_option
def list_open(as_json: bool) -> None:
    """Show each open request in full."""
    with connect() as client:
        approvals: list[ApprovalView] = client.collect("approvals.list")
    if as_json:
        output.print_json(approvals)
    elif not approvals:
        output.notice("No requests are open.")
    else:
        # Not a table, which would cut the very command that is to be approved.
        for index, approval in enumerate(approvals):
            origin = visible(delivery.target(approval["conversation"] or "an API client"))
            action = _MARKS.get(approval["action"], "")
            expires = moments.relative(approval["expires_at"], time.time())
            heading = f"{action}from {origin}, expires {expires}"
            output.write("\n" * bool(index) + f"{output.paint(approval['id'], 'bold')} {heading}")
            output.say("\n".join(f"  {line}" for line in approval["summary"].split("\n")))


@approvals.command()
@click.argument("approval_id", metavar="ID", shell_complete=approval_ids)
@json_option
def approve(approval_id: str, as_json: bool) -> None:
    """Carry the request out, exactly as `list` shows it."""
    _answer(approval_id, True, as_json)


@approvals.command()
@click.argument("approval_id", metavar="ID", shell_complete=approval_ids)
@json_option
def deny(approval_id: str, as_json: bool) -> None:
    """Refuse the request."""
    _answer(approval_id, False, as_json)


def _answer(approval_id: str, allow: bool, as_json: bool) -> None:
    with connect() as client:
        answered: AnswerView = client.call("approvals.answer", id=approval_id, allow=allow)
    if as_json:
        output.print_json(answered)
    else:
        output.notice(answered["text"])
