"""`pepectl service`"""

import click


@click.command()
def service() -> None:
    """Install or remove the systemd service."""
    raise click.ClickException("This command is not built yet.")
