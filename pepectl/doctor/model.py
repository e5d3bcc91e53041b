"""Does the model's server answer, and does it have the model? No model is run, so it is free."""

from collections.abc import Iterator

from pepectl.client import Client, Refusal, Unreachable
from pepectl.doctor.findings import Facts, Finding
from pepewatchd.protocol.errors import did_you_mean

_SETUP = "pepectl model setup"
_ANSWER_SECONDS = 15  # The daemon gives the server ten.


def model(facts: Facts) -> Iterator[Finding]:
    if not facts.status:
        return
    settings = facts.config.get("model", {})
    try:
        with Client(timeout=_ANSWER_SECONDS) as client:
            status = client.call("model.status")
            if status["configured"]:
                yield _served(status["name"], client.call("model.list")["models"])
            elif settings.get("base_url") and settings.get("name"):
                yield Finding("fail", "The daemon does not have your model yet.", "pepectl reload")
            else:
                yield Finding("ok", f"None is configured. For --ask and chat: {_SETUP}")
    except Unreachable:
        return
    except Refusal as refusal:
        yield Finding("fail", refusal.message, _SETUP)


def _served(name: str, names: list[str] | None) -> Finding:
    if names is None:
        text = f"The server lists no models, so {name} is unconfirmed. Does base_url end in /v1?"
        return Finding("warn", text, _SETUP)
    if {name, f"{name}:latest", f"models/{name}"} & set(names):  # Ollama's and Gemini's forms.
        return Finding("ok", f"The server answers and has {name}.")
    # Only a warning: llama.cpp takes any name, and hosted servers leave aliases out.
    return Finding("warn", f"The server does not list {name}.{did_you_mean(name, names)}", _SETUP)
