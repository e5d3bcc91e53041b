"""A watch as a model states it: the catalog's long options as one flat map.

A model chooses no target, --then, environment, shell or @FILE. The values are only put in their
places here; the daemon checks them as it does any request's.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from pepewatchd.catalog import JOINS, OPTIONS, RULES, TRIGGERS, Kind, Option
from pepewatchd.catalog.text import well_formed
from pepewatchd.catalog.times import EXAMPLES
from pepewatchd.protocol.errors import Refusal, did_you_mean

Arguments = dict[str, Any]
Schema = dict[str, Any]

_WITHHELD = ("deliver", "then", "shell")
_FLAG = re.compile(r"--[a-z][a-z-]*")
_OTHER_WAY = re.compile(rf", or [\w ]+ with ({_FLAG.pattern})(?=\.)")
_FILE_FORM = re.compile(r",? or [^,]*@FILE")
_TYPES = {"flag": "boolean", "switch": "boolean", "integer": "integer"}
_FORMS = {"duration": " D is such as 90s, 5m or 2h.", "time": f" WHEN is such as {EXAMPLES}."}
JOIN_MEANINGS = {
    "and": "More conditions, all to be met too",
    "or": "Other conditions, of which one is enough",
    "unless": "Conditions that end the watch as failed",
}


def name_of(flag: str) -> str:
    return "negate" if flag == "--not" else flag.removeprefix("--").replace("-", "_")


def _named(options: Iterable[Option]) -> dict[str, Option]:
    return {name_of(option.flag): option for option in options}


KINDS = {name_of(kind.subject.flag): kind for kind in TRIGGERS.values()}
RULE_NAMES = _named(RULES.values())
_OF_A_PART = _named(option for kind in KINDS.values() for option in kind.settings) | RULE_NAMES
_OF_THE_WATCH = _named(option for option in OPTIONS.values() if option.name not in _WITHHELD)
OFFERED = _OF_A_PART | _OF_THE_WATCH


def option_schema(option: Option) -> Schema:
    """A repeatable option is offered as one value, unless it is no rule. Both forms are read."""
    text = in_argument_names(_FILE_FORM.sub("", option.help)) + _FORMS.get(option.type, "")
    if option.type == "words" or (option.repeatable and option.name not in RULES):
        return {"type": "array", "items": {"type": "string"}, "description": text}
    return {"type": _TYPES.get(option.type, "string"), "description": text}


def in_argument_names(text: str) -> str:
    """Reword help or a refusal for a model, which knows no flags, and lacks some options."""
    for name, option in OFFERED.items():
        if text.startswith(f"'{option.name}'"):
            text = text.replace(option.name, name, 1)
            break
    text = _OTHER_WAY.sub(lambda way: way[0] if name_of(way[1]) in OFFERED else "", text)
    return _FLAG.sub(lambda flag: name if (name := name_of(flag[0])) in OFFERED else flag[0], text)


def watch_request(arguments: Mapping[str, Any], kind: str | None = None) -> Arguments:
    """Return the arguments of `watch.add`, or raise a Refusal.

    With `kind`, the present trigger of a watch, they are those of `watch.edit`.
    """
    given = without_blanks(arguments, [*OFFERED, *JOIN_MEANINGS, "description"])
    joined = {join.name: _groups(join.name, given.pop(join.name, [])) for join in JOINS}
    if joined["and"] and joined["or"]:
        raise _mistake("and does not mix with or. Give one of them.")
    request = {"description": given.pop("description")} if "description" in given else {}
    if kind and kind not in TRIGGERS:  # A job. The daemon says what it cannot have.
        return request | _take(given, _OF_THE_WATCH) | given
    if kind and not given.keys() & KINDS.keys():
        if any(joined.values()):
            raise _mistake("To join conditions in an edit, give the whole condition again.")
        settings = _take(given, _named(TRIGGERS[kind].options))
        request |= {"settings": settings, **_take(given, RULE_NAMES), **_take(given, _OF_THE_WATCH)}
        _refuse_the_rest(given, TRIGGERS[kind])
        return request
    groups = [(name, group) for name, each in joined.items() for group in each]
    if given.keys() & KINDS.keys() or not groups:
        groups.insert(0, ("", given))
    # The trigger takes its own first, since one of them may also be an option of the watch.
    parts = [(name, *_part(group)) for name, group in groups]
    request |= _take(given, _OF_THE_WATCH)
    for (_, group), (_, trigger, _) in zip(groups, parts, strict=True):
        _refuse_the_rest(group, TRIGGERS[trigger["kind"]])
    if given and groups[0][1] is not given:
        raise _mistake(f"{next(iter(given))} must stand beside the trigger that it is for.")
    if len(parts) == 1 and not joined["unless"]:
        _, trigger, rules = parts[0]
        return request | {"trigger": trigger, **rules}
    request["join"] = "or" if joined["or"] else "and"
    request["parts"] = [
        {"trigger": trigger, "match": rules, "group": number, "unless": name == "unless"}
        for number, (name, trigger, rules) in enumerate(parts)
    ]
    return request


def without_blanks(arguments: Mapping[str, Any], known: list[str]) -> Arguments:
    """Models, and some clients, fill the arguments that they do not need with blanks."""
    given = {name: value for name, value in arguments.items() if not _is_blank(name, value)}
    if arguments.get("equals") == "" and not {"contains", "matches"} & arguments.keys():
        raise _mistake("equals cannot be empty. For no output, use matches '\\S' with negate.")
    if unknown := [name for name in given if name not in known]:
        name = well_formed(unknown[0][:80])
        raise _mistake(f"There is no argument '{name}'.{did_you_mean(name, known)}")
    return given


def _is_blank(name: str, value: Any) -> bool:
    """A 0 is one too, except where a rule compares with it."""
    if type(value) in (int, float) and name in RULE_NAMES:
        return not value and RULE_NAMES[name].type in _TYPES
    return not value


def as_groups(join: str, given: Any) -> list[Arguments]:
    groups = given if isinstance(given, list) else [given]
    if not all(isinstance(each, dict) for each in groups):
        raise _mistake(f"{join} must be a list of objects, each with one trigger.")
    return groups


def _groups(join: str, given: Any) -> list[Arguments]:
    groups = (without_blanks(each, list(_OF_A_PART)) for each in as_groups(join, given))
    return [group for group in groups if group]


def _part(given: Arguments) -> tuple[Arguments, Arguments]:
    """Take a trigger and its rules out of `given`."""
    names = [name for name in KINDS if name in given]
    if not names:
        raise _mistake(f"A watch needs a trigger. Give one of: {', '.join(KINDS)}.")
    if len(names) > 1:
        raise _mistake(f"Give one trigger, not {' and '.join(names)}. More go in: and, or, unless.")
    kind = KINDS[names[0]]
    return {"kind": kind.name, **_take(given, _named(kind.settings))}, _take(given, RULE_NAMES)


def _take(given: Arguments, options: dict[str, Option]) -> Arguments:
    return {
        option.name: _value(name, option, given.pop(name))
        for name, option in options.items()
        if name in given
    }


def _value(name: str, option: Option, value: Any) -> Any:
    """Mend the slips that have one meaning, such as a number where text belongs."""
    match option.type, value:
        case "integer", str() if value.isdecimal() and len(value) < 16:
            return int(value)
        case "string" | "pattern" | "text", int() | float() if not isinstance(value, bool):
            return str(value)
        case "words", str():
            return value.split(",")
    values = value if isinstance(value, list) else [value]
    if option.reads_file and any(str(each).startswith("@") for each in values):
        raise _mistake(f"{name} reads no @FILE here. Give the text itself.")
    return value


def _refuse_the_rest(given: Arguments, kind: Kind) -> None:
    for name in given:
        raise _mistake(f"The trigger {name_of(kind.subject.flag)} takes no {name}. Leave it out.")


def _mistake(message: str) -> Refusal:
    return Refusal("invalid", message)
