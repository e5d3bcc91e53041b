"""`--port`: a TCP port or a Unix socket accepts a connection and keeps it, and perhaps greets."""

import asyncio
import math
import re
from dataclasses import replace

from pepewatchd.catalog.durations import format_duration
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import KIB
from pepewatchd.triggers.base import SSH_GAP_SECONDS, Setup, Trigger
from pepewatchd.triggers.matching.values import output_for
from pepewatchd.triggers.network import addresses
from pepewatchd.triggers.network.connect import NOTHING_BEHIND, NotReached, unstalled
from pepewatchd.triggers.network.visits import DATABASE_GAP_SECONDS, Port, Ports, Visit
from pepewatchd.watches.condition import Cursor, Observation, Rules, Settings

_OPEN_SECONDS = 1  # For --stays-open.
# A proxy with nothing behind it hangs up within one of these times, and some round trips.
_AT_ONCE_SECONDS, _HURRIED_SECONDS, _ROUND_TRIPS = 0.25, 0.008, 4
_PAUSE_SECONDS = 1  # That ends a greeting.
_GREETING_BYTES = 64 * KIB
_SOCKET_PATH = re.compile(r"(?s)(?:\.{0,2}|~[^/]*)/.*|[^:]+\.sock(?:et)?")
_PLAIN = "tcp://"  # It stays in a stored address where it matters: before a database's port.


def port_trigger(setup: Setup, ports: Ports, *, hurries: bool) -> Trigger:
    address, rules = setup.settings["address"], setup.rules
    is_plain = address.startswith(_PLAIN) or setup.settings.get("stays_open") is False
    if is_plain or rules.negate or _reads_greeting(rules) or not _is_databases(address):
        return PortTrigger(setup, ports, hurries=hurries)
    from pepewatchd.triggers.database.trigger import DatabaseTrigger

    return DatabaseTrigger(setup)


class PortTrigger(Trigger):
    takes_quick_looks = True

    def __init__(self, setup: Setup, ports: Ports, *, hurries: bool = False) -> None:
        super().__init__(setup)
        self._address = self.settings["address"].removeprefix(_PLAIN)
        self._port = ports.setdefault(self._address, Port(self._address))
        self.is_local = self._port.is_local
        self._greets = _reads_greeting(self.rules)
        self._stays_open: bool | None = self.settings.get("stays_open")
        self._patience = _HURRIED_SECONDS if hurries else _AT_ONCE_SECONDS
        self._accepted_at = -math.inf
        text_rules = replace(self.rules, negate=False, after_false=False)
        self._question = repr((text_rules, self._stays_open, self.timeout, self.kept_bytes))

    @classmethod
    def normalize(cls, settings: Settings, rules: Rules, cwd: str) -> Settings:
        return settings | {"address": _address(settings["address"], cwd)}

    async def check(self, cursor: Cursor | None) -> Observation:
        if self._port.is_mysql or _is_databases(self._address):
            await asyncio.sleep(self._accepted_at + DATABASE_GAP_SECONDS - _now())
        return await unstalled(self._look, self.timeout)

    async def quick_look(self, cursor: Cursor | None) -> Observation:
        """Wait for the address's turn. One look serves all who wait with the same question."""
        port, asked_at = self._port, _now()
        if asked_at >= port.counted_at + SSH_GAP_SECONDS and not port.turn.locked():
            return await self.check(cursor)
        async with port.turn:
            began, seen = port.answers.get(self._question, (-math.inf, Observation()))
            if began < asked_at:
                await asyncio.sleep(port.counted_at + SSH_GAP_SECONDS - _now())
                began, seen = port.answers[self._question] = _now(), await self.check(cursor)
            return replace(seen)

    async def _look(self) -> Observation:
        if isinstance(visit := await self._port.visit(self.timeout), NotReached):
            return replace(visit.observation(), output="" if self._greets else self._address)
        self._accepted_at = _now()
        try:
            seen = await self._greeting(visit) if self._greets else Observation(True, self._address)
            if seen.holds:
                seen.note = f"connected to {visit.connection.peer}"
                if self._stays_open and await _hangs_up(visit, self._accepted_at + _OPEN_SECONDS):
                    seen.holds, seen.note = False, "it accepts, and hangs up"
            if await self._hangs_up_at_once(visit) and self._stays_open is None:
                return Observation(error=NOTHING_BEHIND)
            if complaint := visit.complaint():
                return Observation(error=f"MySQL: {complaint}")
            return seen
        finally:
            await visit.leave()

    async def _hangs_up_at_once(self, visit: Visit) -> bool:
        """The same wait hears a MySQL greeting."""
        if visit.first is None:
            seconds = self._patience + _ROUND_TRIPS * visit.connection.round_trip()
            await visit.read(_OPEN_SECONDS if self._port.is_mysql else min(seconds, _OPEN_SECONDS))
        if visit.first == b"":  # Of many hurried looks, one would find the proxy slow.
            self._patience = _AT_ONCE_SECONDS
        return visit.first == b""

    async def _greeting(self, visit: Visit) -> Observation:
        """Read until the rules have their answer, or the server pauses or hangs up."""
        output = output_for(self.rules, self.kept_bytes, self.timeout)
        deadline = _now() + self.timeout
        if (piece := await visit.read(self.timeout)) is None:
            return Observation(note=f"no greeting within {format_duration(self.timeout)}")
        if not piece:
            return Observation(note="it hangs up without a greeting")
        while piece and not await output.feed_patiently(piece):
            if output.size > _GREETING_BYTES or _now() > deadline:
                error = "the greeting does not end"
                return Observation(output=output.text, error=error, sources=(output.source,))
            piece = await visit.read(_PAUSE_SECONDS)
        await output.finish_patiently(complete=not piece)
        return Observation(
            output.found or not output.searches,
            output.text,
            error=output.error,
            failed=output.failed,
            note="the greeting does not match",
            sources=(output.source,),
        )


def _now() -> float:
    return asyncio.get_running_loop().time()


def _reads_greeting(rules: Rules) -> bool:
    return bool(rules.contains or rules.matches or rules.fail_matches or rules.equals is not None)


def _is_databases(address: str) -> bool:
    return addresses.port_of(address) in addresses.DATABASE_PORTS


async def _hangs_up(visit: Visit, until: float) -> bool:
    size = 0
    while piece := await visit.read(until - _now()):
        if (size := size + len(piece)) > _GREETING_BYTES:
            return False
    return piece is not None


def _address(given: str, cwd: str) -> str:
    if (path := given.removeprefix("unix://")) and (path != given or _SOCKET_PATH.fullmatch(path)):
        return addresses.socket_path(path, cwd)
    try:
        address, is_plain = re.subn(r"(?i)^tcp://(.*?)/?$", r"\1", given.strip())
        address = re.sub(r"^:?(?=[0-9]+$)", "localhost:", address)
        address = addresses.joined(*addresses.split(address))
        return _PLAIN + address if is_plain and _is_databases(address) else address
    except ValueError:
        is_url = re.match(r"(?i)(?!tcp:|unix:)\w+://", given)
        # The address is not repeated: it may be a URL with a password.
        raise Refusal(
            "invalid",
            "--port takes a port from 1 to 65535, HOST:PORT such as db:5432 or [::1]:22, or a Unix "
            "socket's path such as /run/app.sock or ./app."
            + (" For a web page or a database, use --url." if is_url else ""),
        ) from None
