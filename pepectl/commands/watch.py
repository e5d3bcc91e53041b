"""`pepectl watch`"""

import click

from pepectl.lazy import LazyGroup

COMMANDS = {
    "add": "watch_add:add",
    "list": "watch_list:list_watches",
    "show": "watch_show:show",
    "pause": "watch_control:pause",
    "resume": "watch_control:resume",
    "cancel": "watch_control:cancel",
    "check": "watch_control:check",
    "wait": "watch_wait:wait",
    "prune": "watch_control:prune",
}


@click.group(cls=LazyGroup, references=COMMANDS)
def watch() -> None:
    """Add, list and control watches.

    ID is a watch's id, or its description as typed.

    \b
    Examples:
      pepectl watch add 'db back' --port db:5432 --deliver terminal
      pepectl watch show db-back
      pepectl watch cancel 'db back'
    """
