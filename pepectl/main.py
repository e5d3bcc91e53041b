"""The `pepectl` command: its subcommands, and how a failure becomes an exit status."""

# ruff: noqa: E402
import gc

gc.disable()  # Imports leave no garbage, and looking for it takes a twentieth of a short command.

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from io import StringIO
from typing import Any, NoReturn

import click

from pepectl import exits, remote
from pepectl.display import output
from pepectl.transport.wire import Unreachable
from pepewatchd import __version__
from pepewatchd.protocol.errors import Refusal, did_you_mean

gc.freeze()
gc.enable()

# The commands in the order of the help, and where each is in `pepectl.commands`.
_COMMANDS = {
    "run": "run:run",
    "wait": "wait:wait",
    "attach": "attach:attach",
    "notify": "outbox:notify",
    "outbox": "outbox:outbox",
    "target": "target:target",
    "chat": "chat:chat",
    "approvals": "approvals:approvals",
    "mcp": "mcp:mcp",
    "serve": "serve:serve",
    "status": "daemon:status",
    "doctor": "doctor:doctor",
    "reload": "daemon:reload",
    "stop": "daemon:stop",
    "journal": "journal:journal",
    "service": "service:service",
    "shell-init": "shell_init:shell_init",
    "telegram": "telegram:telegram",
    "model": "model.setup:model",
}
_WATCH_COMMANDS = {
    "add": "watch.add:add",
    "list": "watch.listing:list_watches",
    "show": "watch.show:show",
    "history": "watch.history:history",
    "edit": "watch.change:edit",
    "again": "watch.change:again",
    "pause": "watch.control:pause",
    "resume": "watch.control:resume",
    "cancel": "watch.control:cancel",
    "check": "watch.control:check",
    "wait": "watch.wait:wait",
    "output": "watch.output:print_output",
    "prune": "watch.control:prune",
}
_WITHOUT_WATCH = ("add", "list", "show", "history", "edit", "again", "pause", "resume", "cancel")
# Each stands for that command of `watch`.
SHORT_FORMS = {name: name for name in _WITHOUT_WATCH} | {"ls": "list", "rm": "cancel"}


class _LazyGroup(click.Group):
    """Imports only the command that runs."""

    def __init__(self, *args: Any, places: Mapping[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._places = places

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *self._places]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self._places:
            module, name = self._places[cmd_name].split(":")
            command: click.Command = getattr(import_module(f"pepectl.commands.{module}"), name)
            return command
        if not (cmd_name in self.commands or cmd_name.startswith("-") or ctx.resilient_parsing):
            hint = did_you_mean(cmd_name, self.list_commands(ctx))
            ctx.fail(f"No such command '{cmd_name}'.{hint}")
        return self.commands.get(cmd_name)


class _Root(_LazyGroup):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Say where an option goes, since systemctl takes its own in any place."""
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            advice = f"{error.format_message()} A command's options go after its name."
            raise click.UsageError(advice, ctx) from None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if (hosts := ctx.params.get("hosts")) and not ctx.resilient_parsing:
            from pepectl.remote.near import run_on

            if len(hosts) == 1:
                ctx.exit(run_on(hosts[0], args))
            name = "".join(args[1:2]) if args[0] == "watch" else SHORT_FORMS.get(args[0])
            if name not in ("list", "history"):
                ctx.fail("Only list and history take several hosts. Give one -H.")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The short forms take one paragraph, not a row each."""
        _LazyGroup(commands=self.commands, places=_COMMANDS).format_commands(ctx, formatter)
        forms = (each if each == to else f"{each} ({to})" for each, to in SHORT_FORMS.items())
        with formatter.section("Short for 'watch COMMAND'"):
            formatter.write_text(", ".join(forms))


@click.group(
    cls=_Root,
    places=_COMMANDS | {short: _WATCH_COMMANDS[name] for short, name in SHORT_FORMS.items()},
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.option(
    "-H",
    "--host",
    "hosts",
    multiple=True,
    metavar="[USER@]HOST",
    help="Run the command there, through ssh. list and history take several.",
)
@click.version_option(__version__, message="pepectl %(version)s")
def pepectl(hosts: tuple[str, ...]) -> None:
    """Watch a condition, and be told once, the moment it happens.

    \b
    Examples:
      pepectl add api-up --url https://api.example.com/health --wait
      pepectl add backup --probe 'test -f /srv/done' --deliver terminal
      pepectl run --deliver phone -- make release
      pepectl list
      pepectl wait --port db:5432 --timeout 1m && ./migrate
      pepectl -H admin@db1 attach

    The manual is pepectl(1).
    """


@pepectl.group(cls=_LazyGroup, places=_WATCH_COMMANDS)
def watch() -> None:
    """Add, list and control watches.

    ID is a watch's id, or its description as typed.

    \b
    Examples:
      pepectl watch add 'db back' --port db:5432 --deliver terminal
      pepectl watch show db-back
      pepectl watch cancel 'db back'
    """


def main() -> NoReturn:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed by the caller.
            setattr(sys, name, open(os.devnull))  # noqa: SIM115
        getattr(sys, name).reconfigure(errors="backslashreplace")
    status = _run()
    with suppress(OSError):  # It has been told, since we flush whatever we print.
        sys.stdout.flush()
    os._exit(status)  # Tidying up would take a tenth of a short command, and a thread may be stuck.


def _run() -> int:
    try:
        args = sys.argv[1:]
        if remote.is_far_end():
            from pepectl.remote.far import take_request

            args = take_request(args[1:])
        return int(pepectl.main(args, prog_name="pepectl", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show(shown := StringIO())
        output.notice(shown.getvalue().rstrip("\n"))  # It may quote what was typed.
        return error.exit_code
    except click.Abort:
        return exits.INTERRUPTED
    except Refusal as refusal:
        return exits.complain(refusal)
    except Unreachable as error:
        output.notice(f"pepectl: {error}", "red")
        return exits.UNREACHABLE
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        output.notice(f"pepectl: {where}{error.strerror or error}", "red")
        return exits.FAILED
