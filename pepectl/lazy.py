"""A command group that imports only the command that runs."""

from importlib import import_module
from typing import Any

import click


class LazyGroup(click.Group):
    def __init__(self, *args: Any, references: dict[str, str], **kwargs: Any) -> None:
        """`references` gives each command as `module:name`, within pepectl.commands."""
        super().__init__(*args, **kwargs)
        self._references = references

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._references)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._references:
            return None
        module, _, name = self._references[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"pepectl.commands.{module}"), name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in self._references and not name.startswith("-") and not ctx.resilient_parsing:
            from pepewatchd.protocol.errors import did_you_mean

            ctx.fail(f"No such command '{name}'.{did_you_mean(name, list(self._references))}")
        return super().resolve_command(ctx, args)
