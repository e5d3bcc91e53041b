"""Tab completion for each shell. click asks pepectl itself for the candidates."""

import click
from click.shell_completion import get_completion_class

SHELLS = ("bash", "zsh", "fish")


def script(shell: str) -> str:
    kind = get_completion_class(shell)
    assert kind is not None
    completer = kind(click.Command("pepectl"), {}, "pepectl", "_PEPECTL_COMPLETE")
    # Not its `source`, which starts a bash to ask for its version.
    return completer.source_template % completer.source_vars()
