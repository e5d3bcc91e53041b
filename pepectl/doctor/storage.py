"""Are the files private, is there room for them, and are they intact?"""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from glob import escape, glob
from shlex import quote
from typing import Any

from pepectl.client import Refusal
from pepectl.config_file import ConfigFile
from pepectl.doctor.findings import Facts, Finding, configured_targets
from pepewatchd import paths
from pepewatchd.catalog.credentials import hide_credentials
from pepewatchd.catalog.text import counted
from pepewatchd.protocol.limits import MIB

_LOW_BYTES = 50 * MIB
_SECRETS = (("telegram", "token"), ("model", "api_key"), ("web", "token"))


def permissions(facts: Facts) -> Iterator[Finding]:
    state = paths.state_directory()
    folders = (paths.credentials_directory(), state)
    files = [path for each in folders for path in sorted(glob(os.path.join(escape(each), "*")))]
    private = [(state, stat.S_IFDIR), *((path, stat.S_IFSOCK) for path in paths.sockets())]
    private += ((path, stat.S_IFREG) for path in files)
    faults = [fault for path, kind in private if (fault := _exposure(path, kind, 0o077))]
    for path, forbidden in _named_files(facts):
        if fault := _exposure(path, stat.S_IFREG, forbidden, root_too=True):
            faults.append(fault)
    yield from faults or [Finding("ok", "State, socket and secrets are yours alone.")]


def _exposure(path: str, kind: int, forbidden: int, root_too: bool = False) -> Finding | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    if stat.S_IFMT(status.st_mode) != kind:  # Such as /dev/null or /tmp: not ours to close.
        return None
    if status.st_uid != os.geteuid() and not (root_too and status.st_uid == 0):
        fix = f"sudo chown {paths.user_name()} {quote(path)}"
        return Finding("fail", f"{path} belongs to uid {status.st_uid}.", fix)
    needed = 0o700 if stat.S_ISDIR(status.st_mode) else 0o600
    if status.st_mode & forbidden:
        text = f"{path} is open to others (mode {stat.S_IMODE(status.st_mode):o})."
        return Finding("fail", text, f"chmod {needed:o} {quote(path)}")
    if not status.st_mode & 0o400 or (needed == 0o700 and status.st_mode & needed != needed):
        return Finding("fail", f"{path} is closed to you.", f"chmod {needed:o} {quote(path)}")
    return None


def _named_files(facts: Facts) -> Iterator[tuple[str, int]]:
    """Yield the configuration and the files of its secrets, each with the modes it must lack."""
    path, text = paths.config_file(), ""
    if config := facts.config:
        with suppress(Refusal, OSError):
            document = ConfigFile(path).document
            text = document.as_string()
            for section, key in _SECRETS:
                if name := document.get(section, {}).get(f"{key}_file"):
                    file = os.path.join(os.path.dirname(path), os.path.expanduser(str(name)))
                    yield file, 0o026  # Root may share it with a group of the daemon's user.
    # Whoever can write the configuration can allow themselves to run commands through the bot.
    has_secret = config and any(each in text for each in _secrets(config))
    yield path, 0o066 if has_secret else 0o022


def _secrets(config: dict[str, Any]) -> list[str]:
    addresses = (config["telegram"]["proxy"], config["model"]["base_url"])
    return [
        *(secret for section, key in _SECRETS if (secret := config[section][key])),
        *(target for target in configured_targets(config) if "://" in target),
        *(url for url in addresses if url and hide_credentials(url) != url),
    ]


def space(facts: Facts) -> Iterator[Finding]:
    place = paths.state_directory()
    while not os.path.exists(place):
        place = os.path.dirname(place)
    disk = os.statvfs(place)
    free = (disk.f_bfree if os.geteuid() == 0 else disk.f_bavail) * disk.f_frsize
    text = f"{free // MIB:,} MiB are free for {paths.state_directory()}."
    while not os.path.ismount(place):
        place = os.path.dirname(place)
    find = f"-x -d 3 {quote(place)} | sort -n | tail"
    if disk.f_flag & os.ST_RDONLY:
        yield Finding("fail", f"{place} is read-only.", f"sudo mount -o remount,rw {quote(place)}")
    elif disk.f_files and not disk.f_favail:
        yield Finding("fail", f"{place} has no free inodes.", f"du --inodes {find}")
    elif (facts.status and facts.status["disk_full"]) or free < MIB:
        yield Finding("fail", f"{text} New watches are refused.", f"du -m {find}")
    elif free < _LOW_BYTES:
        yield Finding("warn", text, f"du -m {find}")
    else:
        yield Finding("ok", text)


def journal(facts: Facts) -> Iterator[Finding]:
    report = facts.journal
    if facts.journal_error:
        yield Finding("fail", facts.journal_error, f"ls -la {quote(paths.state_directory())}")
    elif not report:
        yield Finding("ok", "Nothing is stored yet.")
    elif report["damage"]:
        yield Finding("fail", report["damage"]["message"], "pepectl journal repair")
    elif report["torn"] and not facts.status:  # A running daemon may be in the middle of a write.
        text = "Its last commit is torn. The next start sets that aside."
        yield Finding("warn", text, "pepectl watch list")
    else:
        yield Finding("ok", f"Intact, with {counted(report['watches'], 'watch', 'watches')}.")
