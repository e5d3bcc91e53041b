"""`pepectl watch show`"""

import time

import click

from pepectl.completers import watch_ids
from pepectl.display import output
from pepectl.options import json_option
from pepectl.transport.connecting import connect
from pepewatchd.catalog.presenter.facts import facts
from pepewatchd.catalog.text import visible


@click.command()
@click.argument("name", metavar="ID", shell_complete=watch_ids())
@json_option
def show(name: str, as_json: bool) -> None:
    """Show one watch in full.

    \b
    Example:
      pepectl watch show api-up --json | jq .last_check
    """
    with connect() as client:
        watch = client.show(name)
    if as_json:
        output.print_json(watch)
        return
    title = ": ".join(dict.fromkeys((watch["id"], watch["description"])))
    output.write(output.paint(visible(title), "bold"))
    now = time.time()
    fields: list[tuple[str, str | None]] = [
        (fact.name, fact.in_words(now)) for fact in facts(watch, now)
    ]
    if watch["trigger"].get("detached"):
        fields.append(("Output", f"pepectl watch output {watch['id']}"))
    output.print_fields(fields)
