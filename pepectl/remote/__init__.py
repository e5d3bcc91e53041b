"""`pepectl -H`: the whole command runs on the other host, so its paths and environment apply.

A bare `ssh HOST pepectl attach` would confirm a message once it was in sshd's pipe, and lose it
with the connection. So the near end answers output with the number of bytes that it has printed,
and the far end's flush waits for that.
"""

import sys
from collections.abc import Callable, Sequence, Set
from typing import Any

import click

from pepectl.client import Client
from pepectl.transport.connecting import connect

FAR_END = "--remote-end"


def is_far_end() -> bool:
    return sys.argv[1:2] == [FAR_END]


def hosts() -> list[str]:
    """Return the hosts of several `-H`. With one, the command would be running there."""
    return list(dict.fromkeys(click.get_current_context().find_root().params["hosts"]))


def listing(
    here: Callable[[Client], list[Any]], there: Sequence[str], keys: Set[str]
) -> tuple[list[Any], int]:
    """Ask our own daemon, or else run the command `there` on each of `hosts`.

    Return the items, which all have `keys`, and the exit status.
    """
    if hosts():
        from pepectl.remote.near import gather

        return gather(hosts(), there, keys)
    with connect() as client:
        return here(client), 0
