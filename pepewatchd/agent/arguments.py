"""Read the arguments of a `watch` tool call. A Refusal's message is meant for the model."""

import json
import os
from typing import Any

from pepewatchd.agent.prompts import ACTIONS, PARAMETERS, TRIGGERS
from pepewatchd.protocol.durations import parse_duration
from pepewatchd.protocol.errors import Refusal, did_you_mean
from pepewatchd.protocol.limits import TEXT_BYTES
from pepewatchd.protocol.text import well_formed

Arguments = dict[str, Any]

_LONGEST_CALL = 4 * TEXT_BYTES
# For each trigger, the arguments that become its settings. The first is required.
_SETTINGS = {
    "file": {"subject": "path"},
    "log": {"subject": "path"},
    "pid": {"subject": "pid"},
    "port": {"subject": "address"},
    "url": {"subject": "url"},
    "unit": {"subject": "name"},
    "probe": {"probe_command": "command"},
    "agent": {"check_prompt": "question", "evidence_command": "evidence"},
}
_WITH_OUTPUT = ("probe", "log", "url")


def as_object(text: str) -> Arguments | None:
    """Return the arguments as the model wrote them, if they are a JSON object."""
    try:
        given = json.loads(text) if len(text) <= _LONGEST_CALL else None
    except (ValueError, RecursionError):
        return None
    return given if isinstance(given, dict) else None


def read_arguments(text: str) -> Arguments:
    """Return them with their types checked. Models fill unused ones with blanks, which go."""
    given = as_object(text)
    if given is None:
        raise _mistake("The arguments are not one whole JSON object. Call the tool again.")
    arguments = {}
    for name, value in given.items():
        counts_down = name == "probe_contains" and type(value) is int  # "Until it says 0."
        if not counts_down and (not value or (isinstance(value, str) and not value.strip())):
            continue
        if name not in PARAMETERS:
            name = well_formed(name[:80])
            raise _mistake(f"There is no argument '{name}'.{did_you_mean(name, list(PARAMETERS))}")
        arguments[name] = _typed(name, value)
    if "action" not in arguments:
        raise _mistake(f"action is missing. Use one of: {', '.join(ACTIONS)}.")
    return arguments


def watch_request(arguments: Arguments) -> dict[str, Any]:
    """Return a `create` call as arguments of `watch.add`. A model never gives a target."""
    description = arguments.get("description") or arguments.get("id")
    if description is None:
        raise _mistake("create needs a description: a short name for the watch.")
    trigger = _trigger(arguments)
    if "probe_contains" in arguments and trigger["kind"] not in _WITH_OUTPUT:
        raise _mistake(f"probe_contains goes with the triggers {', '.join(_WITH_OUTPUT)} only.")
    if trigger["kind"] == "log" and "probe_contains" not in arguments:
        raise _mistake("The trigger log needs probe_contains: the text to wait for.")
    if arguments.get("notify") == "agent" and "compose_prompt" not in arguments:
        raise _mistake("notify agent needs compose_prompt: what the message should say.")
    return {
        "description": description,
        "trigger": trigger,
        "contains": arguments.get("probe_contains"),
        "negate": arguments.get("negate"),
        "after_false": arguments.get("after_false"),
        "interval": arguments.get("interval_s"),
        "message": arguments.get("message"),
        "compose": None
        if arguments.get("notify") == "template"
        else arguments.get("compose_prompt"),
    }


def _trigger(arguments: Arguments) -> dict[str, Any]:
    implied = [kind for kind in ("probe", "agent") if arguments.keys() & _SETTINGS[kind].keys()]
    kind = arguments.get("trigger") or (implied[0] if len(implied) == 1 else None)
    if kind is None:
        raise _mistake(f"create needs a trigger. Use one of: {', '.join(TRIGGERS)}.")
    settings = _SETTINGS[kind]
    if (required := next(iter(settings))) not in arguments:
        raise _mistake(f"The trigger {kind} needs {required}.")
    for name in ("probe_command", "check_prompt", "evidence_command"):
        if name in arguments and name not in settings:
            raise _mistake(f"The trigger {kind} takes no {name}. Leave it out, or change trigger.")
    trigger = {field: arguments[name] for name, field in settings.items() if name in arguments}
    if trigger.get("path", "").startswith("~/"):  # No shell will expand it.
        trigger["path"] = os.path.expanduser(trigger["path"])
    if kind == "pid":
        if not (trigger["pid"].isdecimal() and len(trigger["pid"]) < 10):
            raise _mistake("For the trigger pid, subject must be a process id, such as 4242.")
        trigger["pid"] = int(trigger["pid"])
    return {"kind": kind, **trigger}


def _typed(name: str, value: Any) -> Any:
    schema = PARAMETERS[name]
    if schema["type"] == "integer":
        try:
            return parse_duration(value if isinstance(value, str | int | float) else "")
        except ValueError:
            raise _mistake(f"{name} must be a number of seconds, such as 300.") from None
    if schema["type"] == "boolean":
        if str(value).lower() not in ("true", "false"):
            raise _mistake(f"{name} must be true or false.")
        return str(value).lower() == "true"
    if type(value) is int:
        value = str(value)
    if not isinstance(value, str):
        raise _mistake(f"{name} must be a string.")
    if "enum" in schema and (value := value.strip().lower()) not in schema["enum"]:
        raise _mistake(f"{name} must be one of: {', '.join(schema['enum'])}.")
    return well_formed(value)


def _mistake(message: str) -> Refusal:
    return Refusal("invalid", message)
