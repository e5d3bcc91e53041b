"""Where the configuration, state and socket are. Both commands ask here, so they agree."""

import os
import pwd
import sys
from zlib import crc32

from xdg import BaseDirectory

PLAIN_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
UNIT_NAME = "pepewatchd.service"
SOCKET_UNIT = "pepewatchd.socket"
WEB_UNIT = "pepewatch-web.service"

_PATH_VARIABLES = (
    "PEPEWATCH_CONFIG", "PEPEWATCH_SOCKET", "PEPEWATCH_STATE_DIR", "CREDENTIALS_DIRECTORY",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE",
)  # fmt: skip


def config_file() -> str:
    if override := _override("PEPEWATCH_CONFIG"):
        return override
    return os.path.join(_config_home(), "pepewatch", "config.toml")


def state_directory() -> str:
    if override := _override("PEPEWATCH_STATE_DIR"):
        return override
    if _is_root():
        return "/var/lib/pepewatch"
    return os.path.join(_if_usable(BaseDirectory.xdg_state_home, ".local/state"), "pepewatch")


def sockets() -> list[str]:
    """Return the paths that the daemon listens on and a client tries, the usual one first.

    A runtime directory ends with its login and is unknown to cron, so a user's daemon also
    listens beside its state.
    """
    if override := _override("PEPEWATCH_SOCKET"):
        return [override]
    if _is_root():
        return ["/run/pepewatch/socket"]
    lasting = os.path.join(state_directory(), "socket")
    for runtime in (os.environ.get("XDG_RUNTIME_DIR", ""), f"/run/user/{os.geteuid()}"):
        if os.path.isabs(runtime) and _owner(runtime) == os.geteuid():
            return [os.path.join(runtime, "pepewatch", "socket"), lasting]
    return [lasting]


def job_directories(state_directory: str) -> list[str]:
    """Return where a job's files may be. The supervisor takes the first that has room."""
    name = f"pepewatch-{os.geteuid()}-{crc32(os.fsencode(state_directory)):08x}"
    shared = (os.path.join(each, name) for each in ("/var/tmp", "/tmp", "/dev/shm"))
    return [os.path.join(state_directory, "jobs"), f"{sockets()[-1]}.jobs", *shared]


def log_file() -> str:
    """Return the log of a daemon that `pepectl` started."""
    return os.path.join(state_directory(), "daemon.log")


def shell_directory(socket: str) -> str:
    """Return where shells register with the daemon that has this socket."""
    return f"{socket}.shells"


def credentials_directory() -> str:
    """Return where the units look for credentials."""
    return os.path.join(_config_home(), "pepewatch", "credentials")


def data_home() -> str:
    """Return the directory above man pages and completions that no package manager owns."""
    if _is_root():
        return "/usr/local/share"
    return _if_usable(BaseDirectory.xdg_data_home, ".local/share")


def unit_directory() -> str:
    """Return the directory that `pepectl service install` puts units in."""
    return os.path.join(_config_home(), "systemd", "system" if _is_root() else "user")


def unit_installed() -> bool:
    """Say whether systemd is in charge of the daemon at these paths."""
    scope = "system" if _is_root() else "user"
    shared = (f"{prefix}/systemd/{scope}" for prefix in ("/etc", "/usr/local/lib", "/usr/lib"))
    for directory in (unit_directory(), *shared):
        try:
            with open(os.path.join(directory, SOCKET_UNIT), errors="surrogateescape") as file:
                unit = file.read()
        except OSError:
            continue
        chosen = _override("PEPEWATCH_SOCKET")
        runtime = "/run" if _is_root() else f"/run/user/{os.geteuid()}"
        lines = unit.replace("=%t/", f"={runtime}/").replace("%%", "%").splitlines()
        return chosen is None or f"ListenStream={chosen}" in lines
    return False


def outlives_logout() -> bool:
    """Say whether systemd runs this user's services while they are not logged in."""
    return _is_root() or os.path.exists(f"/var/lib/systemd/linger/{user_name()}")


def user_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


def install_command(requirement: str) -> str:
    """Return what adds a library to this installation. PyPI's "pepewatch" is not ours."""
    from shlex import join

    if os.path.exists(os.path.join(sys.prefix, "pipx_metadata.json")):
        return join(("pipx", "inject", os.path.basename(sys.prefix), requirement))
    return join((sys.executable, "-m", "pip", "install", requirement))


def absolute_variables() -> dict[str, str]:
    """Return the variables that name the daemon's files, so that they hold in any directory."""
    return {name: path for name in _PATH_VARIABLES if (path := _override(name))}


def _config_home() -> str:
    return "/etc" if _is_root() else _if_usable(BaseDirectory.xdg_config_home, ".config")


def _is_root() -> bool:
    return os.geteuid() == 0


def _override(variable: str) -> str | None:
    value = os.environ.get(variable)
    return os.path.abspath(os.path.expanduser(value)) if value else None


def _owner(path: str) -> int | None:
    try:
        return os.stat(path).st_uid
    except OSError:
        return None


def _if_usable(directory: str, below_home: str) -> str:
    """Return `directory`, unless `su` or `sudo -u` left it pointing into someone else's home."""
    if os.path.isabs(directory):
        existing = directory
        while not os.path.exists(existing):
            existing = os.path.dirname(existing)
        if _owner(existing) == os.geteuid() or os.access(existing, os.W_OK):
            return directory
    try:
        return os.path.join(pwd.getpwuid(os.geteuid()).pw_dir, below_home)
    except KeyError:
        return directory
