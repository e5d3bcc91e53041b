"""What is said once a watch has been added or changed."""

import os
import re
import time
from contextlib import suppress

from pepectl.client import Client, Refusal, Unreachable, Watch
from pepectl.display import output
from pepectl.display.table import cut
from pepectl.options import origin
from pepectl.transport.connecting import advise_on_service
from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.presenter import results

_CONDITION_CHARACTERS = 60
_NEEDS_AGENT = r"\b(ssh|scp|sftp|rsync|git)\b"
_FEW_CHECKS = 500  # A longer budget need not mention that the first check is at once.


def warn(warnings: list[str]) -> None:
    for warning in warnings:
        output.notice(warning, "yellow")


def confirm(watch: Watch, *, waiting: bool = False, verb: str = "Watching") -> None:
    """Say what is watched, where the answer goes, and when it gives up."""
    condition = cut(watch["condition"].replace("\n", " "), _CONDITION_CHARACTERS)
    begins = f", after {watch['after']}" * bool(watch["after"])
    begins += f", from {output.moment(watch['start_at'])}" * bool(watch["start_at"])
    output.notice(
        f"{verb} {watch['id']}: {condition}{begins}\n"
        f"The answer goes to {places(watch, waiting)}. {_ending(watch)}".rstrip()
    )


def advise(client: Client, watch: Watch) -> None:
    """Point out what may keep the watch from working."""
    with suppress(Unreachable):  # The watch is on disk, which is what counts.
        if sum(client.status()["watches"].values()) == 1:  # With the first watch only.
            advise_on_service()
    agent = os.environ.get("SSH_AUTH_SOCK", "")
    ends_with_login = "/ssh-" in agent or "/.ssh/agent/" in agent
    if ends_with_login and re.search(_NEEDS_AGENT, f"{watch['condition']} {watch['then']}"):
        text = "Your ssh agent ends with this login, and the watch will lose its keys."
        warn([f"{text} Name a key with ssh -i, or use an agent that stays."])
    if os.geteuid() == 0 and os.environ.get("SUDO_USER", "root") != "root":
        warn(["Under sudo this is root's daemon: see the watch with sudo pepectl."])


def show_first_check(client: Client, watch: Watch, patience: float) -> None:
    """Wait that long for the first check, so that a mistake shows while its author is there."""
    if results.is_job(watch):
        return
    with suppress(Unreachable, Refusal):  # The watch is on disk, which is what counts.
        try:
            watch = client.run("watch.wait", {"key": watch["key"], "until_checked": True}, patience)
        except TimeoutError:
            output.notice(f"First check: still running. See: pepectl show {watch['id']}", "dim")
            return
    if watch["last_check"]:
        text, style = results.in_one_line(watch, time.time())
        which = "First" if watch["checks"] <= 1 else "Last"  # An edit may keep the old result.
        ending = {"done": "; the watch has fired", "expired": "; the watch has expired"}
        if watch["fires"] and watch["checks"] <= 1 and watch["last_check"]["met"]:
            ending["pending"] = "; the watch has fired, and goes on"
        output.notice(f"{which} check: {text.rstrip('.')}{ending.get(watch['state'], '')}.", style)


def places(watch: Watch, waiting: bool = False) -> str:
    places = {"terminal": "any registered shell or attach", "log": "the log"}
    if watch["deliver"] == ["log"]:
        return "the log (see --deliver)"
    if here := origin():
        places[here] = "this shell"
    return " and ".join(
        "this terminal" if waiting and name.startswith("terminal:wait.") else places.get(name, name)
        for name in watch["deliver"]
    )


def _ending(watch: Watch) -> str:
    if results.is_job(watch):
        return f"It is late from {output.moment(watch['until'])}." if watch["until"] else ""
    if watch["until"]:
        return f"The deadline is {output.moment(watch['until'])}."
    checks, life = watch["max_checks"], watch["duration"]
    if life is None:
        life = watch["interval"] * (checks - (checks <= _FEW_CHECKS))
    silently = "" if watch["notify_expiry"] else " silently"
    return f"It gives up{silently} after {format_duration(life)}."
