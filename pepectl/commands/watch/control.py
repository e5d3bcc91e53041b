"""`pepectl watch pause | resume | cancel | check | prune`"""

from collections.abc import Callable, Sequence

import click

from pepectl import exits
from pepectl.client import Client, Refusal, Watch
from pepectl.completers import watch_ids
from pepectl.display import output
from pepectl.options import json_option, quiet_option
from pepectl.transport.connecting import connect
from pepewatchd.catalog.presenter import results
from pepewatchd.catalog.text import counted
from pepewatchd.protocol.views import PruneView

_Verb = Callable[..., int]


def _names(*states: str, required: bool = True) -> Callable[[_Verb], _Verb]:
    return click.argument(
        "names", metavar="ID...", nargs=-1, required=required, shell_complete=watch_ids(*states)
    )


@click.command()
@_names("pending")
@quiet_option
@json_option
def pause(names: tuple[str, ...], as_json: bool) -> int:
    """Stop checking, until resume. A running check is dropped."""
    return _change_each(Client.pause, "Paused {id}.".format_map, names, as_json)


@click.command()
@_names("paused")
@quiet_option
@json_option
def resume(names: tuple[str, ...], as_json: bool) -> int:
    """Go on checking, starting now."""
    return _change_each(Client.resume, "Resumed {id}.".format_map, names, as_json)


@click.command()
@_names("pending", "paused", required=False)
@click.option("--all", "every", is_flag=True, help="Every active watch.")
@click.option("--kill", is_flag=True, help="Also end a job: SIGTERM, and after 5s SIGKILL.")
@quiet_option
@json_option
def cancel(names: tuple[str, ...], every: bool, kill: bool, as_json: bool) -> int:
    """End watches for good, with no message. A job goes on, unless with --kill."""

    def end(client: Client, name: Watch | str) -> Watch:
        kills = kill and (isinstance(name, str) or results.is_job(name))
        return client.cancel(name, kill=kills)

    def done(watch: Watch) -> str:
        if not results.has_command(watch):
            return f"Cancelled {watch['id']}."
        left = f"Its command is left running. To end it: pepectl cancel --kill {watch['id']}"
        return f"Cancelled {watch['id']}. {'Its command has ended.' if kill else left}"

    if every == bool(names):
        raise click.UsageError("Name the watches to cancel, or give --all.")
    # The latest first, or one that follows another would expire, and say so.
    chosen = names or connect().watches(["active"])[::-1]
    return _change_each(end, done, chosen, as_json)


def _change_each(
    change: Callable[[Client, Watch | str], Watch],
    done: Callable[[Watch], str],
    names: Sequence[Watch | str],
    as_json: bool,
) -> int:
    """Change each watch. One bad id does not keep the others from being done."""
    status, changed = 0, []
    with connect() as client:
        for name in names:
            try:
                changed.append(change(client, name))
            except Refusal as refusal:
                # One that we listed ourselves may have ended since.
                if isinstance(name, str) or refusal.code != "wrong_state":
                    status = max(exits.complain(refusal), status)
            else:
                if not as_json:
                    output.notice(done(changed[-1]))
    if as_json:
        output.print_json(changed)
    return status


@click.command()
@click.argument("name", metavar="ID", shell_complete=watch_ids("pending", "paused"))
@json_option
def check(name: str, as_json: bool) -> None:
    """Check now, and print the result.

    It spends none of the budget. If the condition is met, the watch fires, unless it is paused.
    """
    with connect() as client:
        result = client.check(name)
    if as_json:
        output.print_json(result)
        return
    output.print_check(result)
    if result["state"] == "done":
        output.notice(f"{result['id']} fired.")
    elif result["state"] == "paused" and result["met"]:
        output.notice(f"It is paused, so it did not fire. See: pepectl watch resume {result['id']}")


@click.command()
@quiet_option
@json_option
def prune(as_json: bool) -> None:
    """Forget finished watches, but for those with a held message."""
    with connect() as client:
        counts: PruneView = client.call("watch.prune")
    if as_json:
        output.print_json(counts)
        return
    kept = f" Kept {counts['kept']:,} with a message held or --then running." * bool(counts["kept"])
    output.notice(f"Forgot {counted(counts['pruned'], 'watch', 'watches')}.{kept}")
