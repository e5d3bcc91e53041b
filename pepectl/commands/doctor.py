"""`pepectl doctor`"""

import click


@click.command()
def doctor() -> None:
    """Look for faults, and say how to mend each."""
    raise click.ClickException("This command is not built yet.")
