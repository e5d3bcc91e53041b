"""One turn of a conversation."""

from tests.support import model_server
from tests.support.polling import DEADLINE_SECONDS


def proposal(pepe, description, probe):
    """Return a model's call that proposes a watch. The release names the argument otherwise."""
    argument = "probe_command" if pepe.tree else "probe"
    return model_server.create(description=description, **{argument: probe})


def ask(client, text, **args):
    """Return the turn's items and result. A watch that the model proposes is left open."""
    usual = {"conversation": "ops", "target": "terminal:ops", "wait_for_approval": False}
    items = []
    result = client.run(
        "chat.prompt", usual | args | {"text": text}, DEADLINE_SECONDS, items.append
    )
    return {"items": items, "result": result}
