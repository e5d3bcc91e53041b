"""`pepectl run`"""

import os
import sys
from contextlib import suppress
from functools import partial
from typing import Any

import click

from pepectl import remote
from pepectl.client import Refusal, Watch, working_directory
from pepectl.commands.watch.confirmation import places, warn
from pepectl.commands.watch.parser import CatalogCommand, Stated
from pepectl.display import output
from pepectl.jobs import running
from pepectl.jobs.command import die_of, open_standard_streams
from pepectl.jobs.registration import SHORTAGES
from pepectl.options import origin
from pepewatchd.catalog.jobs import JOB_SECTIONS, NEEDS_NAME
from pepewatchd.linux.process import read_ok_status, shell_status


@click.command(
    cls=CatalogCommand,
    sections=JOB_SECTIONS,
    takes_condition=False,
    context_settings={"allow_interspersed_args": False},
    short_help="Run a command, and tell how it ended.",
)
@click.argument("words", metavar="[--] CMD...", nargs=-1, type=click.UNPROCESSED)
def run(words: tuple[str, ...], stated: Stated, given: dict[str, Any]) -> int:
    """Run CMD, and tell how it ended: its status, the time taken, and after a failure its last
    lines. It exits as CMD does.

    \b
    Examples:
      pepectl run --deliver phone -- make release
      pepectl run --detach --name backup --ok-status 0,24 -- rsync -a /srv vault:
      pepectl run --only-failure --until +2h -- sh -c 'pg_dump db | gzip > db.gz'
      pepectl run --name backup --only-failure --expect-every 26h -- /srv/backup.sh

    CMD is not given to a shell, and its arguments are neither stored nor sent.
    """
    if not (words and words[0]):
        raise click.UsageError("Name the command, as in: pepectl run -- make test")
    if "as_json" in given and "detached" not in given:
        raise click.UsageError("--json goes with --detach. Here stdout is the command's.")
    if "expect_every" in given and "description" not in given:
        raise click.UsageError(NEEDS_NAME)
    request = {name: value for name, value in given.items() if name not in ("quiet", "as_json")}
    request |= {"program": _program(words[0]), "origin": origin(), "cwd": _directory()}
    request.setdefault("detached", False)
    try:
        _check(request)
    except Refusal as refusal:
        raise click.UsageError(refusal.message) from None
    open_standard_streams()
    start = running.detached if request["detached"] else running.in_foreground
    status = start(list(words), request, partial(_announce, given))
    if status < 0 and not remote.is_far_end():  # ssh would take that for its own failure.
        die_of(-status)
    return shell_status(status)


def _check(request: dict[str, Any]) -> None:
    """This process needs these itself, whether or not a daemon answers."""
    if "ok_status" in request:
        request["ok_status"] = read_ok_status(",".join(request["ok_status"]).split(","))
    for pattern in request.get("fail_matches", ()):
        with suppress(*SHORTAGES):
            from pepewatchd.triggers.matching.patterns import compile_pattern

            compile_pattern(pattern)


def _program(word: str) -> str:
    """A whole command line that was quoted, or an assignment, may hold a secret."""
    if os.path.isfile(word):
        return os.path.basename(word)
    return os.path.basename(word.partition("=")[0].strip().partition(" ")[0]) or "job"


def _directory() -> str:
    try:
        return working_directory()
    except Refusal:  # A command can run in one that is gone.
        return "/"


def _announce(given: dict[str, Any], watch: Watch) -> None:
    """In the foreground all is the command's, and cron would mail any line of ours."""
    warn(watch.pop("notices"))
    del watch["created"]
    if "detached" in given:
        output.notice(
            f"Started {watch['id']}. The answer goes to {places(watch)}.\n"
            f"For its output: pepectl watch output {watch['id']} --follow"
        )
    elif sys.stderr.isatty() and watch["deliver"] == ["log"] and "deliver" not in given:
        output.notice(f"The answer goes to {places(watch)}.", "dim")
    if "as_json" in given:
        output.print_json(watch)
