"""One daemon for many tests, since starting it and loading its libraries is most of their cost."""

import shutil
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from pepectl.client import Refusal
from tests.support.installation import Installation, close_pipes
from tests.support.polling import DEADLINE_SECONDS, eventually
from tests.support.telegram_server import TOKEN

_SECRET = TOKEN.partition(":")[2]
_SETTLING_SECONDS = 3


class Lender(Installation):
    def __init__(self, root, *options):
        super().__init__(root)
        self._options = options
        self._loans = count(1)
        self._connections = []

    @contextmanager
    def lend(self, config="", conversations=()):
        """Yield it with this configuration, and no watch, message, request, file or log line.

        The borrower may restart it, but must leave it running.
        """
        self.configure(config)
        if self.process is None or self.process.poll() is not None:
            self.start(*self._options)
        else:
            self.reload()
        self._flush_log()
        self.check_log()
        earlier = len(self._children)
        yield self
        self._end_children(earlier)
        self._disconnect()
        while self._connections:
            self._connections.pop().close()
        try:
            self.assert_hidden(_SECRET)
        finally:
            self._empty(conversations)
            self.check_log()

    def start(self, *args, **options):
        """Not in `work`, which goes with the borrower."""
        return super().start(*args, **{"cwd": self.root} | options)

    def connect(self):
        self._connections.append(client := super().connect())
        return client

    def assert_hidden(self, secret):
        """Look in listings, the state and the log."""
        client = self.client
        assert secret not in repr((client.watches(), client.outbox(), client.status()))
        self._flush_log()
        assert secret not in self.log
        for path in filter(lambda path: path.is_file(), self.state.iterdir()):
            with suppress(FileNotFoundError):  # A compaction has renamed it.
                assert secret.encode() not in path.read_bytes(), path

    def check_log(self):
        """Empty the log, which must show no fault."""
        log = self.log
        self.log_file.write_text("")
        assert "Traceback" not in log and _SECRET not in log, log

    def _flush_log(self):
        """Its lines are written in order."""
        assert self.client.notify("Flushed.", ["log"], wait=40)["delivery"] == "delivered"

    def _end_children(self, earlier):
        for child in self._children[earlier:]:
            if child is not self.process:
                child.kill()
                child.wait(DEADLINE_SECONDS)
                close_pipes(child)
                self._children.remove(child)

    def _empty(self, conversations):
        client = self.client
        for conversation in conversations:
            client.call("chat.reset", conversation=conversation)
        for request in client.collect("approvals.list"):
            client.call("approvals.answer", id=request["id"], allow=False)
        eventually(self._forget_watches, "every watch to be forgotten")
        client.collect("outbox.drop_all")
        shutil.rmtree(self.work, ignore_errors=True)  # A probe may not be dead yet.
        self.work = self.root / f"work{next(self._loans)}"  # Some things are cached by their path.
        self.work.mkdir()
        self.configure("")  # Its servers are about to go.
        self.reload()

    def _forget_watches(self):
        client = self.client
        for watch in client.watches():
            if not watch["ended_at"]:
                with suppress(Refusal):  # It has just ended.
                    client.cancel(watch)
        client.collect("outbox.drop_all")
        client.prune()
        return not client.watches()


class Pool:
    """Lends each daemon for as long as it comes back as good as new."""

    def __init__(self, new_directory):
        self._new_directory = new_directory
        self._spares = []

    @contextmanager
    def lend(self, config="", conversations=()):
        pepe = self._spares.pop() if self._spares else self._new_lender()
        environment = dict(pepe.env)
        try:
            with pepe.lend(config, conversations):
                yield pepe
            if pepe.env == environment and _settles(pepe):
                self._spares.append(pepe)
        finally:
            if pepe not in self._spares:
                _retire(pepe)

    def close(self):
        with ExitStack() as stack:
            for pepe in self._spares:
                stack.callback(_retire, pepe)

    def _new_lender(self):
        pepe = Lender(self._new_directory())
        pepe.divert_system_bus()
        return pepe


def _settles(pepe):
    """Say whether the last of a borrower's processes, shells, jobs and messages goes soon."""

    def is_bare():
        for each in pepe.home.iterdir():
            shutil.rmtree(each) if each.is_dir() else each.unlink()
        tasks = Path(f"/proc/{pepe.pid}/task").iterdir()
        return not (
            any((task / "children").read_text() for task in tasks)
            or any(pepe.state.glob("jobs/*"))
            or any(Path(f"{pepe.socket}.shells").glob("*"))
            or pepe.client.outbox()
        )

    with suppress(AssertionError, OSError):
        return eventually(is_bare, timeout=_SETTLING_SECONDS)
    return False


def _retire(pepe):
    pepe.close()
    pepe.check_log()
