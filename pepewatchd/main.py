"""The `pepewatchd` command."""

import logging
import os
import sys

import click

from pepewatchd import __version__, logs, threads
from pepewatchd.api.listeners import CannotListen
from pepewatchd.config.loading import BadConfig
from pepewatchd.daemon import Daemon
from pepewatchd.store.errors import Locked, StoreError, Unreadable

log = logging.getLogger(__name__)


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--debug", is_flag=True, envvar="PEPEWATCH_DEBUG", help="Log more.")
@click.option(
    "--log-file",
    type=click.Path(dir_okay=False),
    help="Log to this file instead of stderr, keeping two generations of 1 MiB.",
)
@click.version_option(__version__, message="pepewatchd %(version)s")
def main(debug: bool, log_file: str | None) -> None:
    """Run the Pepewatch daemon in the foreground.

    SIGHUP reloads the configuration. Use pepectl to add watches; see pepewatchd(8).
    """
    os.umask(0o077)
    log_file = log_file and os.path.realpath(os.path.expanduser(log_file))
    try:
        handler = logs.start(log_file, debug=debug)
    except OSError as error:
        raise click.ClickException(f"Cannot open {log_file}: {error.strerror}.") from None
    loop = threads.EventLoop()
    status = loop.run_until_complete(_run(handler))
    handler.drain(timeout=0.5)
    # Everything is on disk. An ordinary exit would wait for threads stuck in DNS or on NFS.
    sys.stdout.flush()
    os._exit(status)


async def _run(handler: logs.Handler) -> int:
    try:
        await Daemon(handler).run()
    except (BadConfig, CannotListen, Unreadable) as error:
        log.error("%s", error)
        return os.EX_CONFIG  # It needs a person, so the unit does not restart.
    except StoreError as error:
        log.error("%s", error)
        return os.EX_TEMPFAIL if isinstance(error, Locked) else 1
    except Exception:
        log.exception("The daemon failed.")
        return 1
    return 0
