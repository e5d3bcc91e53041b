"""`pepectl shell-init`"""

import click


@click.command()
def shell_init() -> None:
    """Print the code that registers a shell."""
    raise click.ClickException("This command is not built yet.")
