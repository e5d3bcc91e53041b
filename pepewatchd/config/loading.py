"""Read the configuration file, and the secrets that are kept outside it."""

import json
import os
import re
import stat
from collections.abc import Callable, Mapping
from dataclasses import Field, fields
from typing import Any

from pepewatchd.config import values
from pepewatchd.config.settings import Config
from pepewatchd.protocol.errors import did_you_mean
from pepewatchd.protocol.limits import CONFIG_BYTES

_MANUAL = " See pepewatch.toml(5)."
_SECTIONS: dict[str, Any] = {
    section.name: section.type for section in fields(Config) if section.name != "targets"
}


class BadConfig(Exception):
    """A mistake in the file. It names the key and the remedy, never a value: that may be secret."""


def keys() -> dict[str, list[str]]:
    """Return the keys of each section."""
    return {
        section: [
            name
            for key in fields(kind)
            for name in ([key.name, f"{key.name}_file"] if "secret" in key.metadata else [key.name])
        ]
        for section, kind in _SECTIONS.items()
    }


def load(path: str, environ: Mapping[str, str] = os.environ) -> Config:
    try:
        document = _parse(read_text(path)) if os.path.lexists(path) else {}
        _refuse_unknown(document)
        sections = {
            name: _section(name, document.get(name, {}), os.path.dirname(path), environ)
            for name in _SECTIONS
        }
        return Config(**sections, targets=_targets(document.get("targets", {})))
    except ValueError as error:
        raise BadConfig(f"{path}: {error}") from None


def read_text(path: str) -> str:
    """Return a small file as any editor may have saved it, or raise ValueError."""
    try:
        # A FIFO with no writer must not hang the daemon.
        with open(path, "rb", opener=lambda name, _: os.open(name, os.O_NONBLOCK)) as file:
            is_fifo = stat.S_ISFIFO(os.fstat(file.fileno()).st_mode)
            data = None if is_fifo else file.read(CONFIG_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read it: {error.strerror}.") from None
    if data is None:
        raise ValueError("it is not a regular file.")
    if len(data) > CONFIG_BYTES:
        raise ValueError("it is over the limit of 1 MiB. Is it the right file?")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse(text: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{error}.{_syntax_hint(str(error), text)}{_MANUAL}") from None
    except RecursionError:
        raise ValueError(f"its values are nested too deeply.{_MANUAL}") from None


def _syntax_hint(error: str, text: str) -> str:
    number = re.search(r"line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    if "twice" in error or "overwrite" in error:
        return " Keep one of the two."
    if odd := re.search(r"[\xa0\u2000-\u200f\u202f\ufeff]", line):
        return f" The line has the invisible character U+{ord(odd[0]):04X}; type it again."
    return ' Text needs straight quotes, as in name = "value".' if "=" in line else ""


def _refuse_unknown(document: dict[str, Any]) -> None:
    known = keys()
    for section, table in document.items():
        if section not in known and section != "targets":
            hint = _belongs_under(section) or did_you_mean(section, [*known, "targets"])
            raise ValueError(f"unknown section or key '{section[:80]}'.{hint or _MANUAL}")
        if not isinstance(table, dict):
            raise ValueError(f"'{section}' must be a section. Write [{section}] on its own line.")
        for key in table if section in known else ():
            if key not in known[section]:
                hint = _belongs_under(key) or did_you_mean(key, known[section])
                raise ValueError(f"unknown key '{key[:80]}' under [{section}].{hint or _MANUAL}")


def _belongs_under(key: str) -> str:
    homes = [f"[{section}]" for section, names in keys().items() if key in names]
    return f" It belongs under {' or '.join(homes)}." if homes else ""


def _section(name: str, table: dict[str, Any], directory: str, environ: Mapping[str, str]) -> Any:
    found = {}
    for key in fields(_SECTIONS[name]):
        source, value = f"{key.name} under [{name}]", table.get(key.name)
        if "secret" in key.metadata:
            source, value = _find_secret(name, key, table, directory, environ) or (source, None)
        if value is not None:
            found[key.name] = _read(source, key.metadata["read"], value)
    return _SECTIONS[name](**found)


def _find_secret(
    section: str, key: Field[Any], table: dict[str, Any], directory: str, environ: Mapping[str, str]
) -> tuple[str, object] | None:
    """Return where a secret is and its value: the environment, this file, or a credential."""
    file_key = f"{key.name}_file"
    if key.name in table and file_key in table:
        raise ValueError(f"[{section}] has both {key.name} and {file_key}. Keep one.")
    variable = f"PEPEWATCH_{section}_{key.name}".upper()
    if environ.get(variable):
        return variable, environ[variable]
    if table.get(key.name, "") != "":
        return f"{key.name} under [{section}]", table[key.name]
    if file_key in table:
        path = os.path.join(directory, os.path.expanduser(str(table[file_key])))
        return path, _secret_file(path, f"{file_key} under [{section}]")
    if credentials := environ.get("CREDENTIALS_DIRECTORY"):
        path = os.path.join(credentials, f"{section}-{key.name}".replace("_", "-"))
        # A unit gives an absent credential a blank default, or it could not start.
        if os.path.exists(path) and (value := _secret_file(path, "a credential").strip()):
            return path, value
    return None


def _secret_file(path: str, source: str) -> str:
    try:
        return read_text(path)
    except ValueError as error:
        raise ValueError(f"{source} names {path}, but {error}") from None


def _targets(table: dict[str, Any]) -> dict[str, str]:
    for name in table:
        _read(f"the target name '{name[:80]}'", values.target_name, name)
    return {name: _read(f"{name} under [targets]", values.text, url) for name, url in table.items()}


def _read(source: str, reader: Callable[[Any], Any], value: object) -> Any:
    try:
        return reader(value)
    except ValueError as error:
        raise ValueError(f"{source} {error}.") from None
