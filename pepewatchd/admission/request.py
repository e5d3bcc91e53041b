"""Read a request, and merge it into an earlier one.

What can only be understood where and when it was typed is settled here, once: a time such as
`2h`, and a relative path.
"""

import math
import os
from dataclasses import replace

from pepewatchd.admission.conditions import Normalize, read_condition
from pepewatchd.catalog import OPTIONS
from pepewatchd.catalog.credentials import HIDDEN, Mask
from pepewatchd.channels.terminal import ends_with_a_process
from pepewatchd.config.settings import Config
from pepewatchd.fields import Fields
from pepewatchd.processes.script import default_shell
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import DESCRIPTION_CHARACTERS
from pepewatchd.watches.commands import watch_id
from pepewatchd.watches.messages import PLACEHOLDER, PLACEHOLDERS
from pepewatchd.watches.model import Options, Request

_BUDGETS = {"max_checks", "duration"}
_SCHEDULE = {"start_at", "after", "after_key"}
_TIMES = {name for name, option in OPTIONS.items() if option.type == "time"}


def blank(config: Config) -> Request:
    """Return what an add is merged into: nothing asked for, and today's defaults."""
    configured = {name: value for name, value in vars(config.defaults).items() if name in OPTIONS}
    del configured["deliver"]  # The origin goes before it.
    place = {"shell": default_shell(), "cwd": os.path.expanduser("~"), "umask": 0o022}
    return Request(context=configured | place)


def renewed(old: Request, now: float) -> Request:
    """Return a finished watch's request, without what was tied to its time."""
    stale = _SCHEDULE | ({"until"} if old.options.get("until", math.inf) <= now else set())
    targets = [each for each in old.values["deliver"] if not ends_with_a_process(each)]
    context = _without(old.context, stale) | {"deliver": targets}
    return replace(old, options=_without(old.options, stale), context=context, typed={})


def merge(old: Request, new: Request) -> Request:
    """What `new` names replaces the old, and whatever was looked up for that."""
    named = set(new.options)
    return Request(
        new.description or old.description,
        new.condition or old.condition,
        _without(old.options, _BUDGETS if named & _BUDGETS else set()) | new.options,
        _without(old.context, named) | new.context,
        old.typed | new.typed,
    )


def in_place_of(old: Request, new: Request) -> Request:
    """Return `new`, in which a time or an --after that is typed as before means what it did."""
    times = {name for name in _TIMES & new.typed.keys() if new.typed[name] == old.typed.get(name)}
    context = new.context
    if "after" in new.options and new.options["after"] == old.options.get("after"):
        context = context | {name: old.context[name] for name in ("after", "after_key")}
    options = new.options | {name: old.options[name] for name in times}
    return replace(new, options=options, context=context)


def read_request(
    fields: Fields, old: Request, config: Config, normalize: Normalize, notices: list[str]
) -> Request:
    """Return what `fields` ask to have merged into `old`. Warnings go to `notices`."""
    description, options = read_description(fields), fields.options(OPTIONS.values())
    for name in options.keys() & {"cwd", "shell"}:
        if not os.path.isabs(path := options[name]):
            raise Refusal("invalid", f"--{name} '{path[:200]}' must be an absolute path.")
    if "deliver" in options:
        options["deliver"] = list(options["deliver"])  # As the store gives it back.
    if "message" in options:
        options["message"] = checked_message(options["message"], notices)
    if "after" in options:
        options["after"] = config.mask(options["after"])
    directory = fields.os_text("typed_in") or options.get("cwd") or old.values["cwd"]
    umask = fields.integer("umask", 0, 0o777)
    return Request(
        description,
        read_condition(fields, old.condition, normalize, directory),
        options,
        {} if umask is None else {"umask": umask},
        _read_typed(fields, options),
    )


def _read_typed(fields: Fields, options: Options) -> Options:
    """A client that reads times in its own zone, or sets variables itself, says what was typed."""
    said = Fields(fields.raw("typed") or {}, "typed")
    typed = {name: said.text(name) or fields.text(name) for name in _TIMES & options.keys()}
    place = {"env": sorted(set(said.texts("env"))), "clean_env": said.flag("clean_env")}
    said.finish()
    return typed | {name: value for name, value in place.items() if value}


def without_secrets(text: str, what: str, mask: Mask, notices: list[str]) -> str:
    hidden = mask(text)
    if hidden != text:
        notices.append(f"A token or password in the {what} was replaced by {HIDDEN}.")
    return hidden


def read_description(fields: Fields) -> str | None:
    if (given := fields.raw("description")) is None:
        return None
    if isinstance(given, str) and len(given) > DESCRIPTION_CHARACTERS:
        raise Refusal(
            "too_large",
            f"The description has {len(given):,} characters; the limit is "
            f"{DESCRIPTION_CHARACTERS}. Put the rest in --message.",
        )
    description = (fields.text("description") or "").strip()
    if not watch_id(description):
        raise Refusal("invalid", "The description needs a letter or a digit, to make an id from.")
    return description


def refuse_renaming(edit: Fields) -> None:
    if edit.raw("description") is not None:
        raise Refusal("invalid", "An edit keeps the description, since the id comes from it.")


def checked_message(text: str, notices: list[str]) -> str:
    if unknown := [name for name in PLACEHOLDER.findall(text) if name not in PLACEHOLDERS]:
        known = ", ".join(f"{{{name}}}" for name in PLACEHOLDERS)
        notices.append(f"{{{unknown[0]}}} in the message is plain text. Filled in are {known}.")
    return text


def _without(values: Options, names: set[str]) -> Options:
    return {name: value for name, value in values.items() if name not in names}
