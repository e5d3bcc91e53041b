"""`pepectl watch edit | again`"""

from typing import Any

import click

from pepectl.client import Client
from pepectl.commands.watch.add import answering, check_waiting, follow, report_dry_run, report_new
from pepectl.commands.watch.confirmation import confirm, warn
from pepectl.commands.watch.parser import CatalogCommand, Stated
from pepectl.commands.watch.request import as_typed, assigned, change_arguments, watch_arguments
from pepectl.completers import watch_ids
from pepectl.transport.connecting import connect
from pepewatchd.catalog import SECTIONS

_SECTIONS = {
    heading: [option for option in options if option.name not in ("if_absent", "replace")]
    for heading, options in SECTIONS.items()
}
_CHANGE_NOTHING = {option.name for option in SECTIONS["For scripts"]}


@click.command(cls=CatalogCommand, sections=_SECTIONS, short_help="Change an active watch.")
@click.argument("name", metavar="ID", shell_complete=watch_ids("pending", "paused"))
def edit(name: str, stated: Stated, given: dict[str, Any]) -> int:
    """Change an active watch. It keeps its id, its history and whatever is not named.

    \b
    Examples:
      pepectl edit api-up --every 30 --deliver phone
      pepectl edit deploy --contains FINISHED --wait
      pepectl edit api-up --url https://api.example.com/healthz

    A new trigger drops the old rules, and a changed condition starts afresh.
    """
    check_waiting(given)
    if not (stated or given.keys() - _CHANGE_NOTHING):
        raise click.UsageError("Name what to change, as in: pepectl edit ID --every 5m")
    request = watch_arguments(given) | {"new_environment": "clean_env" in given}
    if "env" in given:
        request["add_environment"] = assigned(given["env"])
    client = connect()
    old = client.show(name)
    request |= change_arguments(stated, old["trigger"]["kind"])
    if "dry_run" in given:
        return _dry_run(client, request | {"edit": old["key"]}, given)
    watch = client.edit(old, **request)
    warn(watch.pop("notices"))
    del watch["created"]
    confirm(watch, verb="Changed")
    return follow(client, watch, given)


@click.command(
    cls=CatalogCommand, sections=_SECTIONS, short_help="Add a watch like a finished one."
)
@click.argument("name", metavar="ID", shell_complete=watch_ids("done", "expired", "cancelled"))
def again(name: str, stated: Stated, given: dict[str, Any]) -> int:
    """Add a watch like a finished one, in its directory and this environment.

    \b
    Examples:
      pepectl again deploy
      pepectl again backup --until 06:00 --wait

    Options change it as they do with edit. --start, --after and a past --until are left out.
    """
    check_waiting(given)
    request = watch_arguments(given) | {"typed": as_typed(given)}
    client = connect()
    old = client.show(name)
    request |= change_arguments(stated, old["trigger"]["kind"])
    if "dry_run" in given:
        return _dry_run(client, request | {"again": old["key"]}, given)
    watch = client.again(old, **request, **answering(given))
    return report_new(client, watch, given)


def _dry_run(client: Client, request: dict[str, Any], given: dict[str, Any]) -> int:
    return report_dry_run(client.run("watch.dry_run", client.changing(request)), given)
