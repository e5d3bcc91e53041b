"""What a check reports, and the facts that several checks need."""

import os
from typing import Any, Literal, NamedTuple

from pepectl import offline
from pepectl.client import Client, Refusal, Unreachable
from pepewatchd import paths
from pepewatchd.protocol.views import StatusView, TelegramView

Result = Literal["ok", "warn", "fail"]

_ANSWER_SECONDS = 10


class Finding(NamedTuple):
    result: Result
    text: str
    fix: str | None = None


class Facts:
    """What the daemon and its files say, each asked once. It starts no daemon; systemd may."""

    def __init__(self, timeout: float = _ANSWER_SECONDS) -> None:
        self.status: StatusView | None = None
        self.telegram: TelegramView | None = None
        self.probe_failure: str | TimeoutError | None = None  # Why a trial probe did not run.
        self.failure: Unreachable | Refusal | None = None
        try:
            with Client(timeout=timeout) as client:
                self.telegram = client.call("telegram.status")  # An older daemon refuses this.
                self.status = client.status()
                self.probe_failure = _try_probe(client)
        except (Unreachable, Refusal) as error:
            self.failure = error
        if paths.unit_installed():  # Read the configuration as the service would.
            os.environ["CREDENTIALS_DIRECTORY"] = paths.credentials_directory()
        self.config, self.config_error = _offline("config")
        has_state = os.path.exists(paths.state_directory())
        self.journal, self.journal_error = _offline("verify") if has_state else ({}, None)


def _offline(job: str) -> tuple[dict[str, Any], str | None]:
    """Return its answer, or nothing and the reason."""
    try:
        return offline.answer(job), None
    except Refusal as refusal:
        return {}, refusal.message


def configured_targets(config: dict[str, Any]) -> list[str]:
    defaults = config["defaults"]
    return [*defaults["deliver"], *defaults["away"], *config["targets"].values()]


def _try_probe(client: Client) -> str | TimeoutError | None:
    trial = {
        "description": "doctor",
        "trigger": {"kind": "probe", "command": "echo alive"},
        "contains": "alive",
        "check_timeout": _ANSWER_SECONDS / 2,
        "cwd": "/",
        "deliver": ["log"],
    }
    try:
        check = client.run("watch.dry_run", trial, _ANSWER_SECONDS)
    except TimeoutError as error:
        return error
    except (Unreachable, Refusal) as error:
        return str(error)
    return None if check["met"] else check["error"] or f"`echo alive` printed {check['output']!r}"
