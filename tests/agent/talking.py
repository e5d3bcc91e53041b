"""Hold a conversation through the socket."""

from tests.support.polling import DEADLINE_SECONDS


class Turn:
    """One `chat.prompt`, on a connection of its own, read as far as a test wants."""

    def __init__(self, pepe, text="Watch it.", **args):
        usual = {"conversation": "ops", "target": "terminal:ops", "cwd": str(pepe.work)}
        self.client = pepe.connect()
        self.events = []
        self.result = None
        request = usual | {"text": text} | args
        self._items = self.client.stream("chat.prompt", request, DEADLINE_SECONDS)

    def until(self, kind):
        """Return the next event of this kind."""
        for event in self._items:
            self.events.append(event)
            if event["event"] == kind:
                return event
        raise AssertionError(f"The turn ended with no {kind}: {self.events}")

    def finish(self):
        with self.client:
            try:
                while True:
                    self.events.append(next(self._items))
            except StopIteration as end:
                self.result = end.value
        return self

    def all(self, kind, field):
        return [event[field] for event in self.events if event["event"] == kind]

    @property
    def notices(self):
        return "\n".join(self.all("notice", "text"))


def talk(pepe, text="Watch it.", **args):
    return Turn(pepe, text, **args).finish()


def answer(pepe, request, allow=True, **args):
    return pepe.client.call("approvals.answer", id=request["id"], allow=allow, **args)


def approved(pepe, text="Watch it.", **args):
    """Take a turn in which the model proposes one watch, and approve it."""
    turn = Turn(pepe, text, **args)
    answer(pepe, turn.until("permission"))
    return turn.finish()


def open_requests(pepe):
    return pepe.client.collect("approvals.list")
