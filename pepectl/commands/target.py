"""`pepectl target`"""

import sys
from typing import Any

import click

from pepectl import completers, exits
from pepectl.client import Client, Refusal
from pepectl.config_file import editing
from pepectl.display import output
from pepectl.display.table import print_table
from pepectl.options import json_option
from pepectl.transport.connecting import connect
from pepewatchd.linux.process import hide_command_line
from pepewatchd.protocol.errors import did_you_mean
from pepewatchd.protocol.limits import TARGET_BYTES

_TEST_SECONDS = 20


@click.group()
def target() -> None:
    """Name the places that messages go to.

    \b
    Examples:
      pepectl target add phone ntfys://ntfy.sh/my-topic
      pepectl target add team - < slack-url.txt
      pepectl add api-up --port 8080 --deliver phone
    """


@target.command()
@click.argument("name")
@click.argument("url")
@click.option("--replace", is_flag=True, help="Give a name that exists this URL.")
@json_option
def add(name: str, url: str, replace: bool, as_json: bool) -> int:
    """Save a target under [targets], and send it a test message.

    URL is anything that --deliver takes. With -, it is read from stdin, which keeps it out of
    your shell's history.
    """
    hide_command_line()
    url = _read_url() if url == "-" else url.strip()
    with connect() as client:
        client.call("target.check", name=name, url=url)
        with editing(client) as config, config.section("targets") as targets:
            if str(targets.get(name, url)).strip() != url and not replace:
                raise Refusal(
                    "id_taken", f"The target '{name}' has another URL. To change it, add --replace."
                )
            targets[name] = url
        delivered, error = _test(client, name)
        saved = _find(client, name)
    if as_json:
        output.print_json(saved | {"delivered": delivered, "error": error})
    if error:
        output.notice(
            f"Saved {name}, but the test message did not arrive: {error.rstrip('.')}.\n"
            f"To mend it: pepectl target add {name} URL --replace",
            "red",
        )
        return exits.FAILED
    result = "was delivered" if delivered else "is not confirmed yet (see: pepectl outbox list)"
    output.notice(f"Saved {name}, and a test message {result}. Use it with: --deliver {name}")
    return 0


@target.command("list")
@json_option
def list_targets(as_json: bool) -> None:
    """List the named targets, without their secrets."""
    with connect() as client:
        targets = client.collect("target.list")
    if as_json:
        output.print_json(targets)
    elif not targets:
        output.notice("No named targets. See: pepectl target add --help")
    else:
        rows = [
            [each["name"], each["url"], "yes" * each["default"], ", ".join(each["watches"])]
            for each in targets
        ]
        print_table(("NAME", "URL", "DEFAULT", "WATCHES"), rows, shrink=("WATCHES", "URL"))


@target.command()
@click.argument("name", shell_complete=completers.target_names)
@json_option
def remove(name: str, as_json: bool) -> None:
    """Take a target out of [targets]. Messages for it are held until it is back."""
    with connect() as client, editing(client) as config:
        removed = _find(client, name)
        if removed["default"]:
            raise Refusal(
                "wrong_state",
                f"'{name}' is named under [defaults] in {config.path}. Take it out there first.",
            )
        del config.document["targets"][name]
    if as_json:
        output.print_json(removed)
    output.notice(f"Removed {name}.")
    if watches := removed["watches"]:
        output.notice(
            f"It is still the target of {', '.join(watches)}. "
            "Give each another: pepectl edit ID --deliver TARGET",
            "yellow",
        )


def _read_url() -> str:
    if sys.stdin.isatty():
        typed: str = click.prompt("URL", hide_input=True, err=True)
    else:
        typed = sys.stdin.buffer.read(TARGET_BYTES + 2).decode("utf-8-sig", errors="replace")
    if len(lines := typed.strip().splitlines()) != 1:
        raise Refusal("invalid", f"Standard input has {len(lines)} lines. Give one, the URL.")
    return lines[0].strip("'\"")


def _test(client: Client, name: str) -> tuple[bool, str | None]:
    """Return whether it was delivered, or why it failed. One that failed is not tried again."""
    text = f"Pepewatch on {client.status()['host']} can reach you here, as '{name}'."
    sent = client.notify(text, [name], _TEST_SECONDS)
    if error := next((each["error"] for each in sent["held"] if each["error"]), None):
        client.call("outbox.drop", id=sent["id"])
    return not sent["held"], error


def _find(client: Client, name: str) -> dict[str, Any]:
    targets: dict[str, dict[str, Any]] = {t["name"]: t for t in client.collect("target.list")}
    if name not in targets:
        hint = did_you_mean(name, list(targets)) or " See: pepectl target list"
        raise Refusal("not_configured", f"There is no target '{name.partition(':')[0]}'.{hint}")
    return targets[name]
