"""The life of the process: listen, say where, reload, stop."""

import asyncio
import errno
import logging
import os
import signal
import sys
from contextlib import suppress
from urllib.parse import quote

import sdnotify
from aiohttp import WSCloseCode, web
from aiohttp.http import HttpProcessingError

from pepectl.client import Refusal, Unreachable
from pepectl.display import output
from pepectl.transport.connecting import connect
from pepectl.transport.daemon import Daemon
from pepectl.web.addresses import Addresses
from pepectl.web.app import application
from pepectl.web.credentials import TICKET_SECONDS, Credentials, load_token
from pepectl.web.keys import ADDRESSES, CREDENTIALS, DAEMON, RECEIPTS, SOCKETS
from pepectl.web.listener import Listener, bind, raise_descriptor_limit
from pepectl.web.sockets import Sockets
from pepewatchd import paths
from pepewatchd.catalog.credentials import HIDDEN
from pepewatchd.catalog.text import visible

_STOP_SECONDS = 1
_IDLE_CONNECTION_SECONDS = 75
# aiohttp logs these with the bytes that the client sent. The client has had its 400.
_CLIENTS_FAULTS = (HttpProcessingError, web.RequestPayloadError, ConnectionError)

log = logging.getLogger(__name__)


def run(addresses: Addresses, port: int, token: str) -> None:
    credentials = Credentials(token, paths.state_directory())
    _start_logging(credentials)
    with suppress(Unreachable):  # Start the daemon where any command would.
        connect().close()
    max_connections = raise_descriptor_limit()
    listener = Listener(max_connections)
    app = application(addresses, credentials, Sockets(max_connections))
    app.middlewares.insert(0, listener.track)
    asyncio.run(_serve(app, listener, port))


async def _serve(app: web.Application, listener: Listener, port: int) -> None:
    addresses, credentials = app[ADDRESSES], app[CREDENTIALS]
    loop, systemd = asyncio.get_running_loop(), sdnotify.SystemdNotifier()
    signals: asyncio.Queue[int] = asyncio.Queue()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, signals.put_nowait, number)
    runner = web.AppRunner(
        app,
        access_log=None,
        handler_cancellation=True,  # A client that leaves stops its model call.
        keepalive_timeout=_IDLE_CONNECTION_SECONDS,
        shutdown_timeout=_STOP_SECONDS,
    )
    await runner.setup()
    assert runner.server
    listening = await bind(addresses.host, port)
    port = listening[0].getsockname()[1]
    async with asyncio.TaskGroup() as group:
        duties = _feed_watchdog(systemd), _stay_connected(app[DAEMON])
        tasks = [group.create_task(each) for each in duties]
        accepting = [group.create_task(listener.accept(each, runner.server)) for each in listening]
        _announce(addresses, credentials, port)
        systemd.notify(f"READY=1\nSTATUS=Serving {addresses.link(port)}")
        while await signals.get() == signal.SIGHUP and not _terminal_is_gone():
            await _reload(credentials, app[SOCKETS])
        systemd.notify("STOPPING=1")
        for acceptor in accepting:
            acceptor.cancel()
        await app[SOCKETS].close_all(WSCloseCode.GOING_AWAY, "The server is stopping.")
        await runner.cleanup()
        await app[RECEIPTS].close(_STOP_SECONDS)
        for task in tasks:
            task.cancel()
    app[DAEMON].close()


async def _stay_connected(daemon: Daemon) -> None:
    """Reconnecting starts a daemon that has crashed, which must not wait for a page to be open."""
    while True:
        await daemon.gone()
        await daemon.returned()
        log.info("The daemon is back.")


def _announce(addresses: Addresses, credentials: Credentials, port: int) -> None:
    """Print the link. Only a terminal is shown the token: a pipe or a file may be a log."""
    again = "For a lasting link: pepectl serve --link"
    if sys.stdout.isatty():
        output.say(f"Dashboard: {addresses.link(port, token=credentials.token)}")
        output.notice("The link holds the token; keep it to yourself. Ctrl-C stops.", "dim")
    elif _stdout_is_journal():
        output.say(f"Dashboard: {addresses.link(port)}")
        output.notice("For a link that logs in: pepectl serve --link")
    else:
        output.say(f"Dashboard: {addresses.link(port, ticket=credentials.new_ticket())}")
        output.notice(f"The link logs in once, within {TICKET_SECONDS // 60} minutes. {again}")
    if not addresses.is_loopback:
        output.notice(
            f"Listening on {addresses.host} without TLS: whoever can see the traffic gets the "
            "token, and can run commands as you. Prefer an ssh tunnel or a reverse proxy.",
            "yellow",
        )


def _stdout_is_journal() -> bool:
    stat = os.fstat(sys.stdout.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{stat.st_dev}:{stat.st_ino}"


def _terminal_is_gone() -> bool:
    """Say whether a SIGHUP came from the terminal. One that has hung up answers with EIO."""
    try:
        os.tcgetpgrp(sys.stdout.fileno())
    except OSError as error:
        return error.errno == errno.EIO
    return False


async def _reload(credentials: Credentials, sockets: Sockets) -> None:
    try:
        token = await asyncio.to_thread(load_token)
    except Refusal as refusal:
        log.error("%s The old token stays in force.", refusal.message)
        return
    if not credentials.is_token(token):
        credentials.replace_token(token)
        await sockets.close_all(WSCloseCode.POLICY_VIOLATION, "The token has changed.")
        log.info("The token has changed; every client must log in again.")


async def _feed_watchdog(systemd: sdnotify.SystemdNotifier) -> None:
    while microseconds := int(os.environ.get("WATCHDOG_USEC", "0")):
        systemd.notify("WATCHDOG=1")
        await asyncio.sleep(microseconds / 2e6)


def _start_logging(credentials: Credentials) -> None:
    """Requests are not logged: their addresses may hold the token."""

    class Formatter(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            token, text = credentials.token, super().format(record)
            text = text.replace(token, HIDDEN).replace(quote(token, safe=""), HIDDEN)
            return visible(text, keep_lines=True)

    handler = logging.StreamHandler()
    handler.setFormatter(Formatter())
    handler.addFilter(
        lambda record: not (record.exc_info and isinstance(record.exc_info[1], _CLIENTS_FAULTS))
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("pepectl").setLevel(logging.INFO)
