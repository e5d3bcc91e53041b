"""Write a model's settings to the configuration, and lose none of the former ones."""

from typing import Any
from urllib.parse import urlsplit

import tomlkit
from tomlkit.items import Table

from pepectl.config_file import ConfigFile

_OF_ONE_SERVER = ("api_key", "api_key_file", "extra")


def configured_url(path: str) -> str | None:
    url = ConfigFile(path).document.get("model", {}).get("base_url")
    return str(url).strip().rstrip("/") if url else None


def put(config: ConfigFile, settings: dict[str, str], *, moves: bool) -> list[str]:
    """Return the keys that became comments, since the model `moves` to another server."""
    with config.section("model") as section:
        retired = {name: section[name] for name in _OF_ONE_SERVER if moves and name in section}
        written = dict(settings)
        if "api_key" in settings and (key_file := section.get("api_key_file")):
            if moves:
                server = urlsplit(settings["base_url"]).netloc.rpartition("@")[2]
                key_file = written["api_key_file"] = f"{server}.key"
            config.save_secret(key_file, written.pop("api_key"))
        section.update(written)
        for name, value in retired.items():
            home = section if isinstance(section, Table) else config.document
            home.add(tomlkit.comment(_one_line(name, value)))
    for name in retired.keys() - written.keys():
        del config.document["model"][name]  # Afresh: tomlkit's view of dotted keys goes stale.
    return list(retired)


def _one_line(name: str, value: Any) -> str:
    table = tomlkit.inline_table()
    table[name] = value.unwrap()
    return table.as_string()[1:-1].strip()
