"""One daemon for many tests, since starting it and loading its libraries is most of their cost."""

import shutil
from contextlib import contextmanager, suppress

from pepectl.client import Refusal
from tests.support.installation import Installation
from tests.support.polling import DEADLINE_SECONDS
from tests.support.telegram_server import TOKEN

_SECRET = TOKEN.partition(":")[2]


class Lender(Installation):
    @contextmanager
    def lend(self, config="", conversations=()):
        """Yield it with this configuration, and no watch, message, request, file or log line.

        The borrower may restart it, but must leave it running.
        """
        self.configure(config)
        if self.process is None or self.process.poll() is not None:
            self.start("--debug")
        else:
            self.reload()
        self.check_log()
        earlier = len(self._children)
        yield self
        for child in self._children[earlier:]:
            if child is not self.process:
                child.kill()
                child.wait(DEADLINE_SECONDS)
        try:
            self.assert_hidden(_SECRET)
        finally:
            self._empty(conversations)
            self.check_log()

    def assert_hidden(self, secret):
        """Look in listings, the state and the log, whose lines are written in order."""
        client = self.client
        assert secret not in repr((client.watches(), client.outbox(), client.status()))
        assert client.notify("Flushed.", ["log"], wait=40)["delivery"] == "delivered"
        assert secret not in self.log
        for path in filter(lambda path: path.is_file(), self.state.iterdir()):
            assert secret.encode() not in path.read_bytes(), path

    def check_log(self):
        """Empty the log, which must show no fault."""
        log = self.log
        self.log_file.write_text("")
        assert "Traceback" not in log and _SECRET not in log, log

    def _empty(self, conversations):
        client = self.client
        for conversation in conversations:
            client.call("chat.reset", conversation=conversation)
        for request in client.collect("approvals.list"):
            client.call("approvals.answer", id=request["id"], allow=False)
        while watches := client.watches():
            for watch in watches:
                if not watch["ended_at"]:
                    with suppress(Refusal):  # It has just ended.
                        client.cancel(watch)
            client.collect("outbox.drop_all")
            client.prune()
        client.collect("outbox.drop_all")
        shutil.rmtree(self.work)  # The daemon was started there, and must not mind.
        self.work.mkdir()
        self.configure("")  # Its servers are about to go.
        self.reload()
