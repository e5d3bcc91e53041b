"""Change the configuration file as a careful person would: comments, encoding and links stay."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Table

from pepectl.client import Client
from pepewatchd.linux import files
from pepewatchd.protocol.errors import Refusal


class ConfigFile:
    """The file, which need not exist yet. Change a `section`, then `save`."""

    def __init__(self, path: str) -> None:
        self.path = path
        data = b""
        with suppress(FileNotFoundError), open(path, "rb") as file:
            data = file.read()
        self._encoding = json.detect_encoding(data)
        try:
            text = data.decode(self._encoding)
            self._newline = next((each for each in ("\r\n", "\r") if each in text), "\n")
            self.document = tomlkit.parse(text.replace("\r\n", "\n").replace("\r", "\n"))
        except (UnicodeError, TOMLKitError):  # Their text may quote a secret.
            raise Refusal(
                "invalid", f"{path} is not TOML. See where with: pepectl reload"
            ) from None

    @contextmanager
    def section(self, name: str) -> Iterator[Any]:
        """Yield a section. New keys follow its last key, for a comment after that is the next's."""
        if name not in self.document:
            self.document[name] = {}
        section, trailing = self.document[name], []
        if isinstance(section, Table):
            while section.value.body and section.value.body[-1][0] is None:
                trailing.append(section.value.body.pop())
        yield section
        if isinstance(section, Table):
            section.value.body.extend(reversed(trailing))

    def save(self) -> None:
        text = self.document.as_string().replace("\n", self._newline)
        _replace_file(self.path, text.encode(self._encoding))

    def save_secret(self, name: str, secret: str) -> None:
        """Write a file that the configuration names."""
        file = Path(self.path).parent / os.path.expanduser(name)
        if not file.exists() or file.read_bytes().strip() != secret.encode():  # May be read-only.
            _replace_file(str(file), f"{secret}\n".encode())


@contextmanager
def editing(client: Client) -> Iterator[ConfigFile]:
    """Yield the daemon's file, then save and reload it. Two commands at once take turns."""
    path = editable_path(client)
    directory = os.path.dirname(os.path.realpath(path))
    os.makedirs(directory, 0o700, exist_ok=True)
    lock = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        if directory != os.path.realpath(client.status()["state_dir"]):  # The daemon locks that.
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield (config := ConfigFile(path))
        config.save()
        client.call("daemon.reload")
    finally:
        os.close(lock)


def editable_path(client: Client) -> str:
    """Return the daemon's file. One that is broken or cannot be saved is refused, and left."""
    path = client.status()["config"]
    directory = os.path.dirname(os.path.realpath(path))
    while not os.path.exists(directory):
        directory = os.path.dirname(directory)
    if not os.path.isdir(directory) or not os.access(directory, os.W_OK):
        raise Refusal("forbidden", f"Cannot save {path}: {directory} is not a writable directory.")
    client.call("daemon.reload")
    return path


def _replace_file(path: str, data: bytes) -> None:
    """Write all of `data` or nothing, for the file's owner alone, through any symbolic link."""
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    files.save(path, data)
