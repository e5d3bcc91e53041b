"""Tab completion for each shell. click asks pepectl itself for the candidates."""

import click
from click.shell_completion import get_completion_class

SHELLS = ("bash", "zsh", "fish")
_MENDED = {
    # click's functions would overwrite the user's variables of these names.
    "local response\n": "local response completion type value\n",
    "local -a response\n": "local -a response\n    local type key descr\n",
    # More follows a target such as `webhook:`, so it gets no space. fish knows that by itself.
    "COMPREPLY+=($value)": "COMPREPLY+=($value); [[ $value != *: ]] || compopt -o nospace",
    'completions+=("$key")': (
        'if [[ $key == *: ]]; then compadd -U -V unsorted -S "" -- "$key"; '
        'else completions+=("$key"); fi'
    ),
}


def script(shell: str) -> str:
    kind = get_completion_class(shell)
    assert kind is not None
    completer = kind(click.Command("pepectl"), {}, "pepectl", "_PEPECTL_COMPLETE")
    # Not its `source`, which starts a bash to ask for its version.
    text = completer.source_template % completer.source_vars()
    for old, new in _MENDED.items():
        text = text.replace(old, new)
    return text
