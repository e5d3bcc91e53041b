"""Turn the options of a watch, in the order they were typed, into a request's arguments."""

import os
from typing import Any

import click

from pepectl.client import Refusal, working_directory
from pepectl.commands.watch.parser import Stated
from pepectl.options import Moment
from pepewatchd.catalog import JOINS, OPTIONS, RULES, TRIGGERS, Kind, Option
from pepewatchd.catalog.triggers import EVIDENCE
from pepewatchd.paths import PLAIN_PATH
from pepewatchd.protocol.limits import TEXT_BYTES

MAX_READ = 64 * TEXT_BYTES + 1  # Of an @FILE: more than the daemon takes.

_KINDS = {kind.subject.flag: kind for kind in TRIGGERS.values()}


def build_request(stated: Stated, given: dict[str, Any]) -> dict[str, Any]:
    request = condition_arguments(stated) | watch_arguments(given)
    if "evidence" in request and "compose" not in request:
        raise click.UsageError("--evidence is for a model to read. Use it with --ask or --compose.")
    return request if "cwd" in request else request | {"cwd": working_directory()}


def watch_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments for the options of the whole watch."""
    request = {name: given[name] for name in given.keys() & OPTIONS.keys()}
    request |= {name: str(value) for name, value in request.items() if isinstance(value, Moment)}
    request["environment"] = _environment(given.get("env", ()), "clean_env" in given)
    if "cwd" in given:
        request["cwd"] = _directory(given["cwd"])
    if "allow_duplicate" in given:
        request["allow_duplicate"] = True
    if given.get("shell"):
        request["shell"] = _shell(given["shell"])
    return request


def as_typed(given: dict[str, Any]) -> dict[str, Any]:
    """Return what a later --replace compares, and the request has only in a worked-out form."""
    times = {name: value.typed for name, value in given.items() if isinstance(value, Moment)}
    return times | {"env": list(assigned(given.get("env", ()))), "clean_env": "clean_env" in given}


def _environment(assignments: tuple[str, ...], clean: bool) -> dict[str, str]:
    variables = {"HOME": os.path.expanduser("~"), "PATH": PLAIN_PATH} if clean else {**os.environ}
    return variables | assigned(assignments)


def assigned(assignments: tuple[str, ...]) -> dict[str, str]:
    variables = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not name or not equals:
            raise click.UsageError(f"--env takes NAME=VALUE, not '{assignment[:80]}'.")
        variables[name] = value
    return variables


def _directory(given: str) -> str:
    path = os.path.expanduser(given)
    if not os.path.isdir(path):
        raise Refusal("invalid", f"--cwd {given} is not a directory. Create it first.")
    return os.path.realpath(path) if ".." in path else os.path.abspath(path)


def _shell(given: str) -> str:
    from shutil import which

    found = which(os.path.expanduser(given))
    if found is None:
        raise Refusal("invalid", f"--shell {given} was not found. Give a program in PATH.")
    return os.path.abspath(found)


def condition_arguments(stated: Stated) -> dict[str, Any]:
    """Return a `trigger` with its rules, or for several, `parts` and their `join`."""
    groups: list[tuple[str, Stated]] = [("", [])]
    for option, value in stated:
        if option in JOINS:
            groups.append((option.name, []))
        else:
            groups[-1][1].append((option, value))
    of_the_watch: dict[str, Any] = {}
    for _, options in groups:
        kinds = (_KINDS[option.flag] for option, _ in options if option.flag in _KINDS)
        of_the_watch |= _take_evidence(options, next(kinds, None))
    joins = [name for name, _ in groups]
    if "and" in joins and "or" in joins:
        raise click.UsageError(
            "--and and --or do not mix. Repeat a trigger to have both in a group."
        )
    if "unless" in joins and set(joins[joins.index("unless") :]) != {"unless"}:
        raise click.UsageError(
            "--and or --or after --unless could belong to either side. Put each --unless last."
        )
    parts: list[dict[str, Any]] = [
        part | {"group": number, "unless": join == "unless"}
        for number, (join, options) in enumerate(groups)
        for part in _parts(options, join or "".join(joins[1:2]))
    ]
    if len(parts) == 1:
        return of_the_watch | {"trigger": parts[0]["trigger"], **parts[0]["match"]}
    return of_the_watch | {"parts": parts, "join": "or" if "or" in joins else "and"}


def change_arguments(stated: Stated, kind: str) -> dict[str, Any]:
    """Return a whole new condition, or else changes to the rules and settings of one of `kind`."""
    if any(option.flag in _KINDS or option in JOINS for option, _ in stated):
        return condition_arguments(stated)
    if kind not in TRIGGERS:  # A job. The daemon says what it cannot have.
        return {"settings": {option.name: value for option, value in stated}}
    stated = [*stated]
    of_the_watch = _take_evidence(stated, TRIGGERS[kind])
    settings, rules = _settings_and_rules(stated, TRIGGERS[kind]) if stated else ({}, {})
    return of_the_watch | {"settings": settings, **rules}


def _take_evidence(stated: Stated, kind: Kind | None) -> dict[str, Any]:
    """Move an --evidence that is not the trigger's own from `stated` to the result."""
    if kind and EVIDENCE in kind.options:
        return {}
    taken = {option.name: value for option, value in stated if option == EVIDENCE}
    stated[:] = [each for each in stated if each[0] != EVIDENCE]
    return taken


def _settings_and_rules(stated: Stated, kind: Kind) -> tuple[dict[str, Any], dict[str, Any]]:
    settings: dict[str, Any] = {}
    rules: dict[str, Any] = {}
    for option, value in stated:
        if option in kind.options:
            _collect(settings, option, value)
        elif option in RULES.values():
            _collect(rules, option, value)
        elif option != kind.subject:
            owners = [flag for flag, other in _KINDS.items() if option in other.options]
            raise click.UsageError(
                f"{option.flag} goes with {' or '.join(owners)}, not with {kind.subject.flag}."
            )
    return settings, rules


def _parts(stated: Stated, join: str) -> list[dict[str, Any]]:
    subjects = [(option.flag, value) for option, value in stated if option.flag in _KINDS]
    flags = list(dict.fromkeys(flag for flag, _ in subjects))
    if not flags:
        where = f" on each side of --{join}" if join else ""
        raise click.UsageError(f"Say what to watch{where}, with one of {', '.join(_KINDS)}.")
    if len(flags) > 1:
        raise click.UsageError(
            f"A group has one trigger, not {' and '.join(flags)}. Put --and or --or between them."
        )
    kind = _KINDS[flags[0]]
    _refuse_one_each(stated, kind.subject)
    settings, rules = _settings_and_rules(stated, kind)
    return [
        {"trigger": {"kind": kind.name, kind.subject.name: value, **settings}, "match": rules}
        for _, value in subjects
    ]


def _refuse_one_each(stated: Stated, subject: Option) -> None:
    """`--log a --contains x --log b --contains y` reads as one rule each, and would be both."""
    first_seen: dict[str, tuple[int, Any]] = {}
    subjects = 0
    for option, value in stated:
        subjects += option == subject
        place = max(subjects, 1)
        first_place, first_value = first_seen.setdefault(option.flag, (place, value))
        if option != subject and place != first_place and value != first_value:
            raise click.UsageError(
                f"Each {option.flag} would apply to every {subject.flag}. "
                "For one each, put --and between them."
            )


def _collect(values: dict[str, Any], option: Option, value: Any) -> None:
    earlier = values.get(option.name)
    if option.reads_file and value.startswith("@"):
        text = _read(option, os.path.expanduser(value[1:]))
        value = [line for line in text.splitlines() if line.strip()] if option.repeatable else text
    elif option.type == "value" and value.isascii() and value.isdecimal() and len(value) < 16:
        value = int(value)
    if option.type == "words":
        value = [*(earlier or []), *value.split(",")]
    elif option.repeatable and earlier is not None:
        value = [*_as_list(earlier), *_as_list(value)]
    elif earlier not in (None, value) and option in RULES.values() and option.name != "times":
        raise click.UsageError(
            f"{option.flag} is given twice. For both, repeat the trigger after --and or --or."
        )
    values[option.name] = value


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _read(option: Option, path: str) -> str:
    try:
        with click.open_file(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            return str(file.read(MAX_READ if option.repeatable else TEXT_BYTES + 1))
    except OSError as error:
        raise click.UsageError(f"{option.flag} @{path}: {error.strerror}.") from None
