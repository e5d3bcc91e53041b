"""The Python client of the Pepewatch daemon.

    from pepectl.client import Client

    with Client() as client:
        watch = client.add("backup done", {"kind": "probe", "command": "test -f /srv/done"})
        print(client.wait(watch)["text"])

Watches, checks and notifications are dictionaries, the same as `pepectl --json` prints.
A request that the daemon will not carry out raises `Refusal`, whose `code` is stable; a daemon that
cannot be reached raises `Unreachable`. pepewatch-protocol(7) lists operations and their arguments.
A client is for one thread at a time.
"""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, cast

from pepectl.transport.wire import NotRunning, Unreachable, Wire, no_answer
from pepewatchd.linux import sockets
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.views import (
    CheckView,
    HistoryView,
    NotificationView,
    OutboxView,
    StatusView,
    WatchView,
)

__all__ = ["Check", "Client", "NotRunning", "Notification", "Refusal", "Unreachable", "Watch"]

Watch = WatchView
Check = CheckView
Notification = NotificationView


class Client:
    def __init__(self, socket_path: str | None = None, timeout: float = 30) -> None:
        """Connect to this user's daemon. `timeout` is how long a prompt answer may take."""
        self._wire = Wire(socket_path, timeout)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._wire.socket.close()

    def add(
        self, description: str | None, trigger: dict[str, Any] | None = None, **options: Any
    ) -> Watch:
        """Add a watch, and return it once it is on disk, with `created` and `notices`.

        `options` are the arguments of `watch.add`, such as `interval=30` or `deliver=["log"]`.
        Without a description, one is made from the condition.
        A joined condition is given as `parts` and `join`, without a `trigger`.
        Directory, environment and umask are this process's unless they are given.
        """
        options = self.from_here(options)
        watch: Watch = self.call("watch.add", description=description, trigger=trigger, **options)
        return watch

    def dry_run(
        self, description: str | None, trigger: dict[str, Any] | None = None, **options: Any
    ) -> Check:
        """Run one check of a watch that is not saved."""
        args = {"description": description, "trigger": trigger, **self.from_here(options)}
        return cast(Check, self.run("watch.dry_run", args))

    def edit(self, watch: Watch | str, **options: Any) -> Watch:
        """Change the named options of an active watch. They are those of `add`.

        A new `trigger` drops the old rules, and `settings` changes the old trigger's own.
        """
        options = {"new_environment": "environment" in options} | options
        return cast(Watch, self.call("watch.edit", **_naming(watch), **self.changing(options)))

    def again(self, watch: Watch | str, **options: Any) -> Watch:
        """Add a watch like a finished one, in its directory and this process's environment."""
        return cast(Watch, self.call("watch.again", **_naming(watch), **self.changing(options)))

    def history(
        self, watch: Watch | str | None = None, *, since: str | None = None, failed: bool = False
    ) -> list[HistoryView]:
        """Return what happened to a watch, or to all that are kept, oldest first.

        `since` is a duration such as `7d`, or a time. `failed` leaves only what went wrong.
        """
        naming = {} if watch is None else _naming(watch)
        return self.collect("watch.history", **naming, since=since, failed=failed)

    def watches(self, states: Sequence[str] = ()) -> list[Watch]:
        """Return the watches, oldest first: all, or those in one of `states`."""
        return self.collect("watch.list", states=list(states))

    def show(self, watch: Watch | str) -> Watch:
        """Return one watch.

        Here and below, a text is an id or a description; a dictionary names that very watch.
        """
        return self._on("watch.show", watch)

    def pause(self, watch: Watch | str) -> Watch:
        return self._on("watch.pause", watch)

    def resume(self, watch: Watch | str) -> Watch:
        return self._on("watch.resume", watch)

    def cancel(self, watch: Watch | str, *, kill: bool = False) -> Watch:
        """End a watch. With `kill` it must be a job, whose command is ended too."""
        return cast(Watch, self.call("watch.cancel", **_naming(watch), kill=kill or None))

    def output(self, watch: Watch | str, *, follow: bool = False) -> Iterator[bytes]:
        """Yield what a detached job has printed: so far, or with `follow` until it ends."""
        for piece in self.stream("watch.output", {**_naming(watch), "follow": follow}):
            yield piece["data"]

    def check(self, watch: Watch | str) -> Check:
        """Check now, spending no budget. If it is met, a pending watch fires."""
        return cast(Check, self.run("watch.check", _naming(watch)))

    def wait(
        self,
        watch: Watch | str,
        timeout: float | None = None,
        on_message: Callable[[Notification], None] | None = None,
    ) -> Watch:
        """Return the watch once it has ended or fired again, or raise TimeoutError.

        `on_message` gets the messages of a watch that this process added with `wait=True`;
        each is confirmed when it returns.
        """

        def take(notification: Notification) -> None:
            if on_message:
                on_message(notification)
                self.confirm(notification)

        waiting: dict[str, Any] = _naming(watch)
        if not isinstance(watch, str):  # One that repeats may have fired since the caller saw it.
            waiting["fires"] = 0 if watch.get("created") else watch.get("fires")
        return cast(Watch, self.run("watch.wait", waiting, timeout, take))

    def prune(self) -> int:
        """Forget the finished watches that hold no message, and return how many."""
        return int(self.call("watch.prune")["pruned"])

    def notifications(self, target: str = "terminal") -> Iterator[Notification]:
        """Yield a session's messages for ever. Each comes again until `confirm` is called."""
        for item in self.stream("session.attach", {"target": target}):
            if "id" in item:
                yield item

    def confirm(self, notification: Notification) -> None:
        """Say that a message has been shown. Returns once that is on disk."""
        self.call("session.confirm", id=notification["id"], target=notification["target"])

    def notify(self, text: str, deliver: Sequence[str] = (), wait: float = 0) -> OutboxView:
        """Queue a message, and wait up to `wait` seconds to see whether it is delivered."""
        args = {"text": text, "deliver": list(deliver), "wait": wait}
        return cast(OutboxView, self.run("outbox.notify", args))

    def outbox(self) -> list[OutboxView]:
        """Return the messages that some target has not confirmed."""
        return self.collect("outbox.list")

    def status(self) -> StatusView:
        return cast(StatusView, self.call("daemon.status"))

    def call(self, op: str, /, **args: Any) -> Any:
        """Return the result of any operation that answers promptly."""
        return self._promptly(op, args, None)

    def collect(self, op: str, /, **args: Any) -> list[Any]:
        """Return the items of any operation that answers promptly."""
        items: list[Any] = []
        self._promptly(op, args, items.append)
        return items

    def run(
        self,
        op: str,
        args: dict[str, Any],
        timeout: float | None = None,
        on_item: Callable[[Any], None] | None = None,
    ) -> Any:
        """Return the result of an operation that takes its time, or raise TimeoutError."""
        return _drain(self.stream(op, args, timeout), on_item)

    def stream(
        self, op: str, args: dict[str, Any], timeout: float | None = None
    ) -> Generator[Any, None, Any]:
        """Yield an operation's items and return its result. Closing early cancels it."""
        return self._wire.request(op, args, timeout)

    def _promptly(
        self, op: str, args: dict[str, Any], on_item: Callable[[Any], None] | None
    ) -> Any:
        try:  # The timeout is for each item, so that a listing of any length works.
            return _drain(self._wire.request(op, args, self._wire.timeout, per_item=True), on_item)
        except TimeoutError:
            raise no_answer(self._wire.timeout) from None

    def _on(self, op: str, watch: Watch | str) -> Watch:
        return cast(Watch, self.call(op, **_naming(watch)))

    def changing(self, options: dict[str, Any]) -> dict[str, Any]:
        """As `from_here`, but keep a watch's directory and umask. Paths still start from here."""
        here = self.from_here({"cwd": None, "umask": None} | options)
        return {"typed_in": options.get("cwd") or working_directory()} | here

    def from_here(self, options: dict[str, Any]) -> dict[str, Any]:
        """Fill in this process's directory, environment and umask, where they are not given."""
        if "umask" not in options:
            options["umask"] = umask()
        if "cwd" not in options:
            options["cwd"] = working_directory()
        options.setdefault("environment", dict(os.environ))
        if sockets.peer(self._wire.socket)[1] not in (0, os.geteuid()):
            options["environment"] = None  # Root's secrets are not for a user's daemon.
        return options


def umask() -> int:
    os.umask(mask := os.umask(0o077))
    return mask


def working_directory() -> str:
    """Return the directory as the shell names it, with its symbolic links."""
    try:
        named = os.environ.get("PWD", "")
        if os.path.isabs(named) and os.path.exists(named) and os.path.samefile(named, "."):
            return named
        return os.getcwd()
    except OSError:
        raise Refusal("invalid", "The current directory is gone. Change to another.") from None


def _drain(items: Generator[Any, None, Any], on_item: Callable[[Any], None] | None) -> Any:
    """Hand on each item, and return the result."""
    try:
        while True:
            item = next(items)
            if on_item:
                on_item(item)
    except StopIteration as end:
        return end.value
    finally:
        items.close()


def _naming(watch: Watch | str) -> dict[str, Any]:
    return {"id": watch} if isinstance(watch, str) else {"key": watch["key"]}
