"""Candidates for arguments and options. None starts a daemon, or prints a secret."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import click

from pepectl.client import Client, Refusal, Unreachable
from pepewatchd import paths
from pepewatchd.catalog.text import visible

Completer = Callable[[click.Context, click.Parameter, str], list[Any]]
Candidates = Iterable[tuple[str, str | None]]  # Each with its help.

_PATIENCE_SECONDS = 1


def _completer(find: Callable[[click.Context, str], Candidates]) -> Completer:
    """Offer what begins as typed. A failure only ends the list: a prompt is no place to say why."""

    def complete(context: click.Context, _parameter: click.Parameter, typed: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        items = []
        with suppress(Unreachable, Refusal, OSError):
            for name, note in find(context, typed):
                if name.startswith(typed):
                    items.append(CompletionItem(name, help=note))
        return items

    return complete


def watch_ids(*states: str) -> Completer:
    """Return a completer for the watches in `states`, or all."""

    def find(*_: object) -> Candidates:
        return ((name, state) for name, state in _ask("watch.ids") if state in states or not states)

    return _completer(find)


@_completer
def approval_ids(*_: object) -> Candidates:
    return ((each["id"], visible(each["description"])) for each in _ask("approvals.list"))


@_completer
def target_names(*_: object) -> Candidates:
    return ((name, None) for name in _configured()[0])


@_completer
def targets(*_: object) -> Candidates:
    names, chats = _configured()
    kinds = ("log", "terminal", "desktop", *(chats or ["telegram:"]), "webhook:", "ws:")
    return ((name, None) for name in (*names, *kinds))


@_completer
def units(context: click.Context, typed: str) -> Candidates:
    """Return the units that are loaded or installed, but for templates."""
    import subprocess

    scope = "--user" if context.params.get("_user_unit") else "--system"
    options = ("--all", "--full", "--plain", "--no-legend", scope)
    names: set[str] = set()
    for verb in ("list-units", "list-unit-files"):
        with suppress(subprocess.TimeoutExpired):
            listed = subprocess.run(
                ["systemctl", verb, *options, "--", f"{typed}*"],
                stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace",
                timeout=_PATIENCE_SECONDS,
            )  # fmt: skip
            names.update(line.split()[0] for line in listed.stdout.splitlines() if line.strip())
    return ((name, None) for name in sorted(names) if "@." not in name)


def _ask(op: str) -> list[Any]:
    with Client(timeout=_PATIENCE_SECONDS) as client:
        return client.collect(op)


def _configured() -> tuple[list[str], list[str]]:
    """Return the names under [targets], and the chats of Telegram's allowed users."""
    from pepectl.config_file import ConfigFile

    names, chats = [], []
    with suppress(Refusal, OSError, AttributeError, TypeError):  # `reload` says what is wrong.
        config = ConfigFile(paths.config_file()).document
        names = [name for name in config.get("targets", {}).keys() if "://" not in name]  # noqa: SIM118
        users = config.get("telegram", {}).get("allowed_users", [])
        chats = [f"telegram:{user}" for user in users if isinstance(user, int)]
    return names, chats
