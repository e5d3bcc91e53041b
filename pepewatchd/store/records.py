"""A commit as msgpack: its format version, then each event as `[name, {field: value}]`.

Fields that have their default are left out. Where a field may hold one of several records, all but
the first name their `type`. The version is in each commit, and not only in its file's header,
because an upgrade on a full disk must go on in the files that it finds.
"""

from collections.abc import Callable, Iterable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pepewatchd.catalog import TRIGGERS
from pepewatchd.protocol.frames import pack, unpack
from pepewatchd.store import migration
from pepewatchd.store.frames import FORMAT_VERSION
from pepewatchd.watches.condition import Part
from pepewatchd.watches.events import Event

_EVENT_TYPES: dict[str, type[Event]] = {kind.__name__: kind for kind in get_args(Event)}

_Converter = Callable[[Any], Any]


class Unknown(Exception):
    """A record has something that only a later release can have written. The text says what."""


def encode_events(events: Iterable[Event]) -> bytes:
    return pack([FORMAT_VERSION, *([type(event).__name__, to_plain(event)] for event in events)])


def decode_events(payload: bytes) -> list[Event]:
    """Raise Unknown, or ValueError unless the payload is a list of events."""
    try:
        version, stored = _split(unpack(payload))
        records = (migration.upgraded(version, *record) for record in stored)
        return [_from_plain(_known("event", _EVENT_TYPES, name), plain) for name, plain in records]
    except (TypeError, LookupError, AttributeError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from error


def _split(commit: Any) -> tuple[int, list[Any]]:
    """Return a commit's format version and its events."""
    match commit:
        case [int(version), *_] if version > FORMAT_VERSION:
            raise Unknown(f"format version {version}")
        case [int(version), *events]:
            return version, events
        case [*events]:  # Formats 1 and 2 state none, and the first step takes both.
            return 1, events
    raise TypeError("the commit is not a list")


def to_plain(record: Any) -> dict[str, Any]:
    plain = {}
    for name, (default, encode, _) in _layout(record.__class__).items():
        value = getattr(record, name)
        if value != default:
            plain[name] = encode(value) if encode and value is not None else value
    return plain


def _from_plain(kind: Any, plain: dict[str, Any]) -> Any:
    layout, values = _layout(kind), {}
    for name, value in plain.items():
        decode = _known("field", layout, name)[2]
        values[name] = decode(value) if decode and value is not None else value
    if kind is Part:
        _check_trigger(values["trigger"])
    return kind(**values)


def _to_one_of(usual: type, record: Any) -> dict[str, Any]:
    return to_plain(record) | ({} if type(record) is usual else {"type": type(record).__name__})


def _from_one_of(usual: type, others: list[type], plain: dict[str, Any]) -> Any:
    kinds = {each.__name__: each for each in (usual, *others)}
    return _from_plain(_known("record", kinds, plain.pop("type", usual.__name__)), plain)


def _check_trigger(trigger: dict[str, Any]) -> None:
    """Ignoring a setting would make the wrong watch, which might give a false yes."""
    kind = _known("trigger", TRIGGERS, trigger["kind"])
    settings = {each.name: each for each in kind.settings}
    for name in trigger.keys() - {"kind", *kind.derived}:
        _known("setting", settings, name)


def _known(what: str, table: dict[str, Any], name: object) -> Any:
    if not isinstance(name, str):
        raise TypeError(f"the name of the {what} is not text")
    if name not in table:
        raise Unknown(f"the {what} {name[:80]!a}")
    return table[name]


@cache
def _layout(kind: Any) -> dict[str, tuple[object, _Converter | None, _Converter | None]]:
    """Return each field's default, encoder and decoder."""
    return {
        field.name: (
            field.default if field.default_factory is MISSING else field.default_factory(),
            *_converters(field.type),
        )
        for field in fields(kind)
    }


def _converters(annotation: Any) -> tuple[_Converter | None, _Converter | None]:
    if get_origin(annotation) in (Union, UnionType):
        annotation, *others = (each for each in get_args(annotation) if each is not NoneType)
        if others:
            return partial(_to_one_of, annotation), partial(_from_one_of, annotation, others)
    if is_dataclass(annotation):
        return to_plain, partial(_from_plain, annotation)
    if get_origin(annotation) is Literal:
        return None, partial(_known, "value", {each: each for each in get_args(annotation)})
    if get_origin(annotation) is tuple:
        encode, decode = _converters(get_args(annotation)[0])
        if encode and decode:
            return (
                lambda items: [encode(item) for item in items],
                lambda items: tuple(decode(item) for item in items),
            )
        return None, tuple
    return None, None
