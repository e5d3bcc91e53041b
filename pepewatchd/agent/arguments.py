"""The arguments of the `watch` tool: their schema, and how a call is read.

They are the catalog's, but a small model does better with one `trigger` and its `subject` than with
an argument for each trigger. A Refusal's message is meant for the model.
"""

import json
import re
from typing import Any

from pepewatchd.catalog import OPTIONS
from pepewatchd.catalog import arguments as flat
from pepewatchd.catalog.arguments import JOIN_MEANINGS, KINDS, OFFERED, Arguments, Schema
from pepewatchd.catalog.text import well_formed
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import TEXT_BYTES

ACTIONS = ("create", "list", "pause", "resume", "cancel", "edit", "explain", "show", "look")

_LONGEST_CALL = 4 * TEXT_BYTES
_SUBJECTS = {kind.name: name for name, kind in KINDS.items()}  # The argument of each trigger.
# Not offered: these, and the switches whose defaults the configuration sets.
_RARE = {"cwd", "max_checks", "check_timeout"}
_RARE |= {name for name, option in OPTIONS.items() if option.type == "switch"}
_RARE -= {"alert", "repeat"}
# A server's grammar may hold a model to this order, and a small model tends to fill in whatever
# comes next. So what suits only one trigger comes last.
_OWN: Schema = {
    "action": {"type": "string", "enum": list(ACTIONS)},
    "id": {"type": "string", "description": "An existing watch"},
    "trigger": {"type": "string", "enum": sorted(_SUBJECTS, key=lambda name: name == "agent")},
    "subject": {"type": "string", "description": "The path, pid, name, HOST:PORT, URL or command"},
    "description": {"type": "string", "description": "Short name of a new watch"},
    "every": {"type": "string", "description": "Time between checks, such as 90s or 5m"},
    "contains": {"type": "string", "description": "Text to wait for"},
    "after_false": {"type": "boolean", "description": "It must go down first, as in a reboot"},
    "negate": {"type": "boolean", "description": "Wait for the opposite of what the trigger says"},
    "message": {"type": "string", "description": "Text to send when it fires"},
    "compose": {"type": "string", "description": "What a model should write then"},
}
_LAST: Schema = {
    "repeat": {"type": "boolean", "description": "Only if asked to tell every time"},
    "alert": {"type": "boolean", "description": "With repeat: it is bad news"},
    "ask": {"type": "string", "description": "With agent: a yes/no question"},
    "evidence": {"type": "string", "description": "sh command for a model to read"},
}
_PART = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in ("subject", "trigger")},
    "additionalProperties": True,
}
PARAMETERS: Schema = {
    **_OWN,
    **{
        name: flat.option_schema(option)
        for name, option in OFFERED.items()
        if name not in (*_OWN, *KINDS, *_LAST, *_RARE)
    },
    **{
        name: {"type": "array", "items": _PART, "description": f"{meaning}, each with its rules"}
        for name, meaning in JOIN_MEANINGS.items()
    },
    **_LAST,
}
_KNOWN = {name: flat.option_schema(option) for name, option in OFFERED.items()} | PARAMETERS


def as_object(text: str) -> Arguments | None:
    """Return the arguments as the model wrote them, if they are a JSON object."""
    try:
        given = json.loads(text) if len(text) <= _LONGEST_CALL else None
    except (ValueError, RecursionError):
        return None
    return given if isinstance(given, dict) else None


def read_arguments(text: str) -> Arguments:
    """Return them with their types checked."""
    given = as_object(text)
    if given is None:
        raise _mistake("The arguments are not one whole JSON object. Call the tool again.")
    arguments = _read(given)
    for name in arguments.keys() & JOIN_MEANINGS:
        arguments[name] = [_read(each) for each in flat.as_groups(name, arguments[name])]
    if "action" not in arguments:
        raise _mistake(f"action is missing. Use one of: {', '.join(ACTIONS)}.")
    return arguments


def watch_request(arguments: Arguments, kind: str | None = None) -> Arguments:
    """Return a `create` call as arguments of `watch.add`.

    With `kind`, the present trigger of a watch, return an `edit` call as those of `watch.edit`.
    """
    given = _with_subject_named(arguments, kind)
    del given["action"]
    name = given.pop("id", None)
    given["description"] = None if kind else given.get("description", name)
    for join in given.keys() & JOIN_MEANINGS:
        given[join] = [_with_subject_named(each, None) for each in given[join]]
    return flat.watch_request(given, kind)


def _read(given: Arguments) -> Arguments:
    given = {name: "" if str(value).isspace() else value for name, value in given.items()}
    filled = flat.without_blanks(given, list(_KNOWN))
    return {name: _typed(name, value) for name, value in filled.items()}


def _with_subject_named(arguments: Arguments, present: str | None) -> Arguments:
    """Turn `trigger` and `subject` into the catalog's one argument, such as `file`."""
    given = dict(arguments)
    kind, subject = given.pop("trigger", None), given.pop("subject", None)
    if subject is None and kind in (None, present):
        return given
    if (kind := kind or present) is None:
        if given.keys() & KINDS.keys():
            return given
        raise _mistake(f"subject needs a trigger. Use one of: {', '.join(_SUBJECTS)}.")
    if kind == "process" and str(subject).isdecimal():
        kind = "pid"
    if kind == "port" and re.match(r"(?!tcp:|unix:)\w+://", str(subject)):
        kind = "url"
    if kind == "agent" and subject is not None:  # What is looked at is the evidence.
        given, subject = {"evidence": subject} | given, None
    if (name := _SUBJECTS.get(kind)) is None:
        raise _mistake(f"A watch of the kind {kind} has no subject to change.")
    for other in given.keys() & KINDS.keys() - {name}:
        raise _mistake(f"The trigger {kind} takes no {other}. Leave it out, or change trigger.")
    if given.setdefault(name, subject) is None:
        lacking = "ask, a yes/no question; probe needs none" if kind == "agent" else "subject"
        raise _mistake(f"The trigger {kind} needs {lacking}. Call the tool again.")
    if kind == "pid" and not str(given[name]).isdecimal():
        raise _mistake("For the trigger pid, subject must be a process id, such as 4242.")
    if kind == "pid":
        given.pop("negate", None)  # It can only mean "gone", which the trigger says already.
    return given


def _typed(name: str, value: Any) -> Any:
    schema = _KNOWN[name]
    if schema["type"] == "boolean":
        if str(value).lower() not in ("true", "false"):
            raise _mistake(f"{name} must be true or false.")
        return str(value).lower() == "true"
    if schema["type"] != "string":
        return value
    if type(value) in (int, float):
        value = str(value)
    if not isinstance(value, str):
        raise _mistake(f"{name} must be a string.")
    if "enum" in schema and (value := value.strip().lower()) not in schema["enum"]:
        raise _mistake(f"{name} must be one of: {', '.join(schema['enum'])}.")
    return well_formed(value)


def _mistake(message: str) -> Refusal:
    return Refusal("invalid", message)
