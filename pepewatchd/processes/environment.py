"""The environment that a watch's commands run in."""

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache

from pepewatchd.catalog.credentials import SECRET_VARIABLES, secret_values
from pepewatchd.fields import os_bytes
from pepewatchd.paths import PLAIN_PATH
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import ENVIRONMENT_BYTES, KIB, check_size

MARKER_VARIABLE = "PEPEWATCH_PROBE"

_KERNEL_VARIABLE_BYTES = 128 * KIB - 1  # MAX_ARG_STRLEN
_SYSTEMD_VARIABLES = """
    CACHE_DIRECTORY CONFIGURATION_DIRECTORY CREDENTIALS_DIRECTORY INVOCATION_ID JOURNAL_STREAM
    LISTEN_FDNAMES LISTEN_FDS LISTEN_PID LOGS_DIRECTORY MAINPID MANAGERPID MEMORY_PRESSURE_WATCH
    MEMORY_PRESSURE_WRITE NOTIFY_SOCKET RUNTIME_DIRECTORY STATE_DIRECTORY SYSTEMD_EXEC_PID
    WATCHDOG_PID WATCHDOG_USEC
"""
_WITHHELD = frozenset((*SECRET_VARIABLES, *_SYSTEMD_VARIABLES.split(), MARKER_VARIABLE))
_LOGIN_VARIABLES = ("HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TZ", "USER", "XDG_RUNTIME_DIR")


def pack(variables: object, secrets: Sequence[str], left_out: list[str] | None = None) -> bytes:
    """Return what is stored: sorted, so that equal environments are kept once.

    The names of the user's variables that hold one of our `secrets` are added to `left_out`.
    """
    if not isinstance(variables, Mapping):
        raise Refusal("invalid", "'environment' must be a map of names to texts.")
    entries = []
    for name, value in variables.items():
        if not (isinstance(name, str) and isinstance(value, str)) or not name or "=" in name:
            raise Refusal("invalid", "'environment' must be a map of names to texts.")
        if name in _WITHHELD:
            continue
        if secrets and any(secret in value for secret in secrets):
            if left_out is not None:
                left_out.append(name)
        else:
            entries.append(os_bytes(f"{name}={value}", f"The variable {name[:80]}") + b"\0")
    check_size("The environment", sum(map(len, entries)), ENVIRONMENT_BYTES)
    if entries and len(longest := max(entries, key=len)) > _KERNEL_VARIABLE_BYTES:
        name = os.fsdecode(longest.partition(b"=")[0][:80])
        raise Refusal(
            "too_large", f"The variable {name} is over Linux's limit of 128 KiB. Unset it."
        )
    return b"".join(sorted(entries))


def merged(packed: bytes, variables: object, secrets: Sequence[str]) -> bytes:
    """Return a stored environment with these variables set."""
    return pack(variables_of(packed) | variables_of(pack(variables, secrets)), ())


@lru_cache(maxsize=16)
def unpack(packed: bytes) -> dict[bytes, bytes]:
    """The result is shared, so it must not be changed."""
    entries = (entry.partition(b"=") for entry in packed.split(b"\0") if entry)
    return {name: value for name, _, value in entries}


def variables_of(packed: bytes) -> dict[str, str]:
    return {os.fsdecode(name): os.fsdecode(value) for name, value in unpack(packed).items()}


@lru_cache(maxsize=16)
def secrets_in(packed: bytes) -> frozenset[str]:
    return frozenset(secret_values(variables_of(packed)))


def login_environment() -> dict[str, str]:
    """Return the environment of a watch that was not added at a prompt."""
    inherited = {name: os.environ[name] for name in _LOGIN_VARIABLES if name in os.environ}
    return {"HOME": os.path.expanduser("~"), "PATH": PLAIN_PATH} | inherited
