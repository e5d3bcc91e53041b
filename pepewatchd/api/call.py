"""An operation, and what it is given.

It returns the result or raises a Refusal, and is cancelled when the client leaves or cancels.
"""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pepewatchd.fields import Fields
from pepewatchd.protocol.errors import Refusal


@dataclass(frozen=True, slots=True)
class Call:
    args: Fields
    peer_pid: int  # 0 when the client is in another pid namespace.
    emit: Callable[[Any], Awaitable[None]]  # Sends one item, waiting while the client is behind.

    def settings(self, readers: Mapping[str, Callable[[str], object]]) -> dict[str, Any]:
        """Read all the arguments as the configuration's keys of the same names are read."""
        given = {}
        for name, read in readers.items():
            if (value := self.args.text(name)) is not None:
                try:
                    given[name] = read(value)
                except ValueError as error:
                    raise Refusal("invalid", f"The {name} {error}.") from None
        self.args.finish()
        return given


Operation = Callable[[Call], Awaitable[Any]]
Operations = dict[str, Operation]  # One group's, by what follows the dot.


def operations_of(group: object) -> Operations:
    """Each public coroutine method is one. A name such as `try_` loses its underscore."""
    methods = inspect.getmembers(group, inspect.iscoroutinefunction)
    return {name.rstrip("_"): method for name, method in methods if not name.startswith("_")}
