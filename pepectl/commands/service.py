"""`pepectl service`"""

import re

import click

_dry_run = click.option("--dry-run", is_flag=True, help="Print each step, and change nothing.")


@click.group()
def service() -> None:
    """Install or remove the systemd service.

    For root it is a system service, and for anyone else a user service.

    \b
    Examples:
      pepectl service install
      sudo pepectl service install --web --dry-run
    """


@service.command()
@click.option("--web", is_flag=True, help="Also run 'pepectl serve' as a service.")
@click.option("--web-host", metavar="H", help="Where that listens: 127.0.0.1. Implies --web.")
@click.option("--web-port", type=click.IntRange(1, 65535), metavar="P",
              help="Its port: 4000. Implies --web.")  # fmt: skip
@_dry_run
def install(web: bool, web_host: str | None, web_port: int | None, dry_run: bool) -> None:
    """Enable and start the service, with man pages and completions.

    It takes over the watches of a daemon that pepectl started. Run it again after an upgrade.
    """
    from pepectl.service import installing

    if web_host is not None and not re.fullmatch(r"[\w.:%-]+", web_host):
        raise click.BadParameter("give a host name or an address.", param_hint="--web-host")
    arguments = [
        *(["--host", web_host] if web_host else []),
        *(["--port", str(web_port)] if web_port else []),
    ]
    installing.install(installing.Steps(dry_run), arguments if web or arguments else None)


@service.command()
@_dry_run
def uninstall(dry_run: bool) -> None:
    """Stop and remove the service. Watches and configuration are kept."""
    from pepectl.service import installing

    installing.uninstall(installing.Steps(dry_run))
