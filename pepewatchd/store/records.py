"""Events as msgpack: `[name, {field: value}]`, leaving out fields that have their default."""

from collections.abc import Callable, Iterable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from pepewatchd.protocol.frames import pack, unpack
from pepewatchd.watches.events import Event

_EVENT_TYPES: dict[str, type[Event]] = {kind.__name__: kind for kind in get_args(Event)}

_Converter = Callable[[Any], Any]


def encode_events(events: Iterable[Event]) -> bytes:
    return pack([[type(event).__name__, to_plain(event)] for event in events])


def decode_events(payload: bytes) -> list[Event]:
    """Raise ValueError unless the payload is a list of known events."""
    try:
        return [_from_plain(_EVENT_TYPES[name], plain) for name, plain in unpack(payload)]
    except (TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from error


def to_plain(record: Any) -> dict[str, Any]:
    plain = {}
    for name, (default, encode, _) in _layout(record.__class__).items():
        value = getattr(record, name)
        if value != default:
            plain[name] = encode(value) if encode else value
    return plain


def _from_plain(kind: Any, plain: dict[str, Any]) -> Any:
    layout = _layout(kind)
    for name, value in plain.items():
        if (decode := layout[name][2]) and value is not None:
            plain[name] = decode(value)
    return kind(**plain)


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
    if isinstance(annotation, UnionType):
        (annotation,) = (each for each in get_args(annotation) if each is not NoneType)
    if is_dataclass(annotation):
        return to_plain, lambda plain: _from_plain(annotation, plain)
    if get_origin(annotation) is tuple:
        encode, decode = _converters(get_args(annotation)[0])
        if encode and decode:
            return (
                lambda items: [encode(item) for item in items],
                lambda items: tuple(decode(item) for item in items),
            )
        return None, tuple
    return None, None
