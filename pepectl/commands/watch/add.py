"""`pepectl watch add`"""

import math
import os
import time
from typing import Any

import click

from pepectl import exits
from pepectl.client import Check, Client, Watch
from pepectl.commands.watch.confirmation import advise, confirm, show_first_check, warn
from pepectl.commands.watch.parser import CatalogCommand, Stated
from pepectl.commands.watch.request import as_typed, build_request
from pepectl.display import output
from pepectl.options import origin
from pepectl.transport.connecting import connect
from pepewatchd.catalog import SECTIONS

_FIRST_CHECK_SECONDS = 1
_QUOTE_IT = "If the shell expanded a pattern, quote it: --file '*.done'"
_MOST_USED = (
    *("--probe", "--file", "--log", "--port", "--url", "--pid", "--contains", "--not"),
    *("--every", "--deliver", "--alert", "--repeat"),
)


@click.command(
    cls=CatalogCommand, sections=SECTIONS, most_used=_MOST_USED, short_help="Add a watch."
)
@click.argument("words", metavar="[DESCRIPTION]", nargs=-1)
def add(words: tuple[str, ...], stated: Stated, given: dict[str, Any]) -> int:
    """Add a watch: check a condition until it is met, say so once, and stop.

    \b
    Examples:
      pepectl add api-up --url https://api.example.com/health
      pepectl add 'web1 is back' --port web1:22 --after-false --wait
      pepectl add deploy --log deploy.log --contains DONE --fail-matches ERROR
      pepectl add drained --probe 'redis-cli llen jobs' --below 1 --until 06:00
      pepectl add disk --probe 'df --output=pcent /' --above 90 --alert --repeat
      pepectl add --port 8080 --unless --pid 4242 --deliver telegram:123456789

    Without a DESCRIPTION, one is made from the condition. A duration D is seconds, or has units:
    90s, 5m, 1h30m, 2d.
    """
    check_waiting(given)
    description, request = _description(words, stated), build_request(stated, given)
    client = connect()
    if "dry_run" in given:
        return report_dry_run(client.dry_run(description, **request), given)
    request |= {"typed": as_typed(given), "replace": "replace" in given or None}
    watch = client.add(description, **request, **answering(given))
    return report_new(client, watch, given)


def check_waiting(given: dict[str, Any]) -> None:
    if "timeout" in given and "wait" not in given:
        raise click.UsageError("--timeout goes with --wait. Did you mean --for or --check-timeout?")


def answering(given: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments that say who is asking, and how."""
    return {"origin": origin(), "wait": "wait" in given, "if_absent": "if_absent" in given}


def report_dry_run(check: Check, given: dict[str, Any]) -> int:
    warn(check.pop("notices"))
    (output.print_json if "as_json" in given else output.print_check)(check)
    if check["failed"]:
        return exits.FIRED_BY_FAILURE
    return 0 if check["met"] else exits.FAILED


def report_new(client: Client, watch: Watch, given: dict[str, Any]) -> int:
    warn(watch.pop("notices"))
    created = watch["created"] if given.keys() & {"if_absent", "replace"} else watch.pop("created")
    if created:
        confirm(watch, waiting="wait" in given)
        advise(client, watch)
    elif watch.get("changed"):
        confirm(watch, waiting="wait" in given, verb="Changed")
        warn(["It stays paused."] * (watch["state"] == "paused"))
    else:
        output.notice(f"{watch['id']} is already {watch['state']}.")
    return follow(client, watch, given, is_new=created)


def follow(client: Client, watch: Watch, given: dict[str, Any], *, is_new: bool = False) -> int:
    """Show its first check, then wait for the watch or print it. Return the exit status."""
    began, timeout = time.monotonic(), given.get("timeout")
    if not given.keys() & {"quiet", "as_json"} and timeout != 0 and watch.get("changed", True):
        show_first_check(client, watch, min(timeout or math.inf, _FIRST_CHECK_SECONDS))
    if "wait" in given:
        from pepectl.commands.watch.wait import wait_for

        fires = 0 if is_new else watch["fires"]  # Its first may have come already.
        left = timeout and max(timeout - (time.monotonic() - began), 0)
        return wait_for(client, watch, left, "as_json" in given, fires)
    if "as_json" in given:
        output.print_json(watch)
    return 0


def _description(words: tuple[str, ...], stated: Stated) -> str | None:
    """An unquoted pattern leaves its further files here, where one would pass for a name."""
    paths = [value for option, value in stated if option.type == "path" and os.path.lexists(value)]
    expanded = [
        word
        for word in words
        if os.path.lexists(word)
        and any(
            word > path and os.path.splitext(word)[1] == os.path.splitext(path)[1] for path in paths
        )
    ]
    if len(words) > 1:
        hint = _QUOTE_IT if expanded else "Quote a description of several words."
        raise click.UsageError(f"Got unexpected extra argument ({words[1]}). {hint}")
    if expanded:
        warn([f"'{words[0]}' is taken for the description. {_QUOTE_IT}"])
    return words[0] if words else None
