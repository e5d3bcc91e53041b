"""`pepectl status | reload | stop`. None of them starts a daemon of its own."""

import time

import click

from pepectl.display import output
from pepectl.options import json_option
from pepectl.transport.connecting import connect, how_to_start
from pepectl.transport.wire import how_to_restart
from pepewatchd import __version__, paths
from pepewatchd.catalog.presenter import delivery, states
from pepewatchd.catalog.text import counted


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the daemon runs, and how it is doing.

    Exits 3 if it does not run.
    """
    with connect(start=False) as client:
        facts = client.status()
    if facts["version"] != __version__:
        text = f"The daemon is version {facts['version']}, and pepectl is {__version__}."
        output.notice(f"{text} Restart it: {how_to_restart()}", "yellow")
    if as_json:
        output.print_json(facts)
        return
    counts = ", ".join(f"{count:,} {name}" for name, count in facts["watches"].items() if count)
    held = [
        counted(facts["held"], "held message"),
        *(delivery.held(each, time.time()) for each in facts["troubles"]),
    ]
    problems = [*map(states.problem, facts.get("problems", ()))]
    if more := facts.get("more_problems"):
        problems.append(f"and {more:,} more; see: pepectl list")
    stored = (facts["journal_bytes"] + facts["snapshot_bytes"]) / 1024
    manager = "under systemd" if facts["under_systemd"] else "not under systemd"
    output.print_fields(
        [
            ("Daemon", f"running, pid {facts['pid']}, version {facts['version']}, {manager}"),
            ("Since", output.moment(facts["started_at"])),
            ("Watches", f"{counts or 'none'} (at most {facts['max_active']:,} active)"),
            ("Problems", "\n".join(problems)),
            ("Outbox", "\n".join(held)),
            ("State", f"{facts['state_dir']} ({stored:,.0f} KiB)"),
            ("Disk", "full: new watches are refused" if facts["disk_full"] else None),
            ("Socket", facts["sockets"][0]),
            ("Config", facts["config"]),
            ("Not loaded", facts["config_error"]),
        ]
    )


@click.command()
def reload() -> None:
    """Read the configuration again."""
    with connect(start=False) as client:
        client.call("daemon.reload")
    output.notice("Reloaded.")


@click.command()
def stop() -> None:
    """Stop the daemon. Its watches wait for the next start."""
    from pepectl.service import manager
    from pepectl.transport.lifecycle import connect_if_running, stop_daemon

    # Asked directly, systemd's daemon would be started again at once.
    if has_unit := paths.unit_installed() and not manager.unreachable():
        manager.systemctl("stop", paths.UNIT_NAME, paths.SOCKET_UNIT)
    if client := connect_if_running():
        stop_daemon(client)
        output.notice("Stopped. Nothing is checked until the daemon starts again.")
    elif has_unit:
        output.notice(f"Stopped. Nothing is checked until it starts again. {how_to_start()}")
    else:
        output.notice("The daemon is not running.")
