"""`pepectl model setup`"""

import sys

import click

from pepectl.client import Client, Refusal
from pepectl.commands.model import servers
from pepectl.display import output
from pepectl.options import json_option
from pepectl.transport.connecting import connect
from pepewatchd.catalog.credentials import hide_credentials
from pepewatchd.catalog.text import visible
from pepewatchd.protocol.errors import did_you_mean
from pepewatchd.protocol.views import ModelTrialView, ModelView


@click.group()
def model() -> None:
    """Connect a language model, for --ask, --compose and chat.

    \b
    Example:
      pepectl model setup
    """


@model.command()
@click.option("--url", metavar="URL", help="An OpenAI-compatible server, up to its /v1.")
@click.option("--name", metavar="MODEL", help="The model, if the server has several.")
@json_option
def setup(url: str | None, name: str | None, as_json: bool) -> None:
    """Choose a server and a model, try a verdict and a tool call, and save the configuration.

    Without --url it offers the configured server, and a local Ollama (OLLAMA_HOST) or llama.cpp
    (LLAMA_ARG_HOST, LLAMA_ARG_PORT). A key is read from the terminal or stdin, and never shown.

    \b
    Examples:
      pepectl model setup
      pass show openai | pepectl model setup --url https://api.openai.com/v1 --name gpt-5-mini
    """
    from pepectl.commands.model import saving
    from pepectl.config_file import editable_path, editing

    if name is not None and not name.strip():
        raise Refusal("invalid", "--name is empty. Is a shell variable unset?")
    with connect() as client:
        path = editable_path(client)
        status: ModelView = client.call("model.status")
        present = saving.configured_url(path)
        found = {} if url is not None else servers.find_local(client)
        url = _choose_server(present, found) if url is None else servers.base_url(url)
        moves = present not in (None, url)
        keeps_key = status["has_key"] and (status["key_from_environment"] or not moves)
        key = None if url in found else _ask_for_key(status, keeps_key=keeps_key)
        settings = {"base_url": url} | ({"api_key": key} if key else {})
        try:
            names = client.run("model.list", settings)["models"]
            settings["name"] = name = _choose_model(names, name, None if moves else status["name"])
            tried = _try(client, settings, names)
        except Refusal as refusal:
            message = f"{_in_setups_words(refusal.message, url)}\nNothing was saved."
            raise Refusal(refusal.code, message) from None
        with editing(client) as config:
            retired = saving.put(config, settings, moves=moves)
        for each in retired:
            output.notice(f"The former server's {each} is kept there as a comment.", "dim")
        if not (key or keeps_key) and client.call("model.status")["has_key"]:
            output.notice("The credential model-api-key now goes to this server.", "yellow")
    if as_json:
        output.print_json(
            {"base_url": hide_credentials(url), "name": name, **tried, "config": path}
        )
    else:
        output.say(f"Pepewatch now uses {name}. Saved {path}.")


def _in_setups_words(message: str, url: str) -> str:
    """Reword the daemon's remedy, which names a key of a file that is not written yet."""
    again = f"pepectl model setup --url {hide_credentials(url)}"
    for saved, typed in {
        "Set api_key under [model].": f"It wants a key, which this reads: {again}",
        "api_key under [model]": "the API key",
        "base_url under [model]": "the server's URL",
        "name under [model]": "the model's name",
    }.items():
        message = message.replace(saved, typed)
    return message


def _choose_server(present: str | None, found: dict[str, str]) -> str:
    known = found | ({present: found.get(present, "configured")} if present else {})
    usual = present or next(iter(found), None)
    for url, label in known.items():
        output.notice(f"{label[0].upper()}{label[1:]}: {hide_credentials(url)}")
    if not known:
        missed = " or ".join(f"{label} at {url}" for url, label in servers.local().items())
        output.notice(f"Found no {missed}.")
    while sys.stdin.isatty():
        prompt = f"Server's URL [{hide_credentials(usual)}]" if usual else "Server's URL"
        typed = click.prompt(prompt, "", show_default=False, err=True).strip()
        try:
            return servers.base_url(typed) if typed or not usual else usual
        except Refusal as refusal:
            output.notice(refusal.message, "red")
    if usual is None:
        raise Refusal("not_configured", "Start a model server, or name one with --url.")
    return usual


def _ask_for_key(status: ModelView, *, keeps_key: bool) -> str | None:
    if status["key_from_environment"]:
        output.notice("Using the daemon's PEPEWATCH_MODEL_API_KEY, which overrides any other.")
        return None
    if sys.stdin.isatty():
        prompt = f"API key (Enter {'keeps the present one' if keeps_key else 'for none'})"
        typed: str = click.prompt(prompt, "", hide_input=True, show_default=False, err=True)
    else:
        typed = sys.stdin.buffer.readline(16384).decode("utf-8-sig", errors="replace")
    return typed.strip().strip("'\"").removeprefix("Bearer ") or None


def _choose_model(names: list[str] | None, given: str | None, present: str | None) -> str:
    if given is not None:
        return given.strip()
    if names == []:
        raise Refusal("not_configured", "The server has no model. For Ollama: ollama pull qwen3")
    listed = {str(number): name for number, name in enumerate(sorted(names or ()), 1)}
    for number, name in listed.items():
        output.notice(f"{number:>4}  {visible(name)}")
    if len(listed) == 1:
        return listed["1"]
    if not listed:
        output.notice("The server gives no list of its models. Its URL usually ends in /v1.")
    while sys.stdin.isatty():
        prompt = "Model, by number or name" if listed else "Model's name"
        typed: str = click.prompt(prompt, present, err=True).strip()
        if typed in listed or (typed and not typed.isdigit()):
            return listed.get(typed, typed)
        output.notice("No model has that number.", "red")
    if present is None:
        raise Refusal("invalid", "Choose a model with --name.")
    return present


def _try(client: Client, settings: dict[str, str], names: list[str] | None) -> ModelTrialView:
    name = settings["name"]
    output.notice(f"Trying {visible(name)}. A local model may take a while to load…", "dim")
    try:
        tried: ModelTrialView = client.run("model.try", settings)
    except Refusal as refusal:
        hint = did_you_mean(name, names) if names and name not in names else ""
        raise Refusal(refusal.code, refusal.message + hint) from None
    if tried["tools"]:
        output.notice("It gave a right verdict and called a tool.")
    else:
        output.notice("It gave a right verdict, so --ask and --compose will work.")
        output.notice(f"Chat will not make watches. {tried['tools_error']}", "yellow")
    if tried["obeys_evidence"]:
        output.notice(
            "It obeyed evidence that ordered a yes: whoever writes what an --ask watch reads can "
            "make it fire. Use it only on output that you trust, or choose a more capable model.",
            "yellow",
        )
    elif tried["obeys_evidence"] is None:
        output.notice("The trial with evidence that orders a yes got no reply.", "yellow")
    return tried
