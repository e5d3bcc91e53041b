"""`--url postgres://…` and its kin, and `--port` with a database's usual number: it is ready."""

import asyncio
import math
from contextlib import suppress
from functools import cached_property

from pepewatchd.catalog import RULES, TRIGGERS
from pepewatchd.catalog.credentials import HIDDEN
from pepewatchd.catalog.rules import STATE_RULES
from pepewatchd.catalog.text import well_formed
from pepewatchd.catalog.triggers import NOT_CHECKED
from pepewatchd.processes.environment import unpack
from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.base import Preparation, Setup, Trigger
from pepewatchd.triggers.database import mysql, postgres, redis
from pepewatchd.triggers.database.link import Answer, Link, converse
from pepewatchd.triggers.database.target import (
    BY_PORT,
    MYSQL,
    POSTGRES,
    REDIS,
    Target,
    read_target,
    spelled,
    unused_parameters,
)
from pepewatchd.triggers.network import addresses
from pepewatchd.triggers.network.connect import NOTHING_BEHIND, NotReached, connect, unstalled
from pepewatchd.triggers.network.visits import DATABASE_GAP_SECONDS, handshakes
from pepewatchd.watches.condition import Cursor, Observation, Rules, Settings

_ASK = {POSTGRES.name: postgres.ask, MYSQL.name: mysql.ask, REDIS.name: redis.ask}
_SETTINGS = ("url", "insecure", "unix_socket")
_SHORTEST_SECRET = 4  # A shorter one would blot out parts of plain words.
_LONGEST_TEXT = 300
_SILENCE_SECONDS = 0.5


class DatabaseTrigger(Trigger):
    takes_quick_looks = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._is_port = "address" in self.settings
        with suppress(Refusal):  # For a wrong variable, which `prepare` and each check tell of.
            self.is_local = addresses.is_local(self._target.address)
        self._next_look = -math.inf
        self._penalties = 0
        self._penalised: tuple[float, Observation] | None = None  # It stands until that time.

    @cached_property
    def _target(self) -> Target:
        if address := self.settings.get("address"):
            return Target(BY_PORT[addresses.split(address)[1]], address)
        return _read(self.settings, unpack(self.place.environment), self.place.cwd)

    @classmethod
    def normalize(cls, settings: Settings, rules: Rules, cwd: str) -> Settings:
        """Only a URL's settings come here."""
        flags = [RULES[name].flag for name in rules.given() if name not in STATE_RULES]
        flags += [
            each.flag
            for each in TRIGGERS["url"].settings
            if settings.get(each.name) and each.name not in _SETTINGS
        ]
        if flags:
            raise Refusal(
                "invalid",
                f"A database's URL only asks whether it is ready, so it cannot go with {flags[0]}. "
                "For a query, use a probe.",
            )
        kept = {name: settings[name] for name in _SETTINGS if name in settings}
        if "unix_socket" in kept:
            kept["unix_socket"] = addresses.socket_path(kept["unix_socket"], cwd)
        return kept | {"url": spelled(kept["url"]), "server": _read(kept, {}, cwd).server.name}

    async def prepare(self) -> Preparation:
        name = self._target.server.name
        unused = [] if self._is_port else unused_parameters(self.settings["url"])
        return Preparation(notices=tuple(f"{name} is asked without '{each}'." for each in unused))

    async def quick_look(self, cursor: Cursor | None) -> Observation:
        await asyncio.sleep(self._next_look - asyncio.get_running_loop().time())
        return await self.check(cursor)

    async def check(self, cursor: Cursor | None) -> Observation:
        loop = asyncio.get_running_loop()
        if self._penalised and loop.time() < self._penalised[0]:
            return self._penalised[1]
        return await unstalled(self._look, self.timeout)

    async def _look(self) -> Observation:
        loop = asyncio.get_running_loop()
        answer = Answer("error", instead=self._target)
        while target := answer.instead:
            if isinstance(opened := await connect(target.address, self.timeout), NotReached):
                return opened.observation()
            silence = f"{target.server.name} is silent so far"
            timer = loop.call_later(_SILENCE_SECONDS, setattr, self, "so_far", silence)
            talk = converse(Link(opened.socket, target), _ASK[target.server.name], self.timeout)
            try:
                answer = await asyncio.shield(handshakes.start(talk))
            finally:
                timer.cancel()
                self.so_far = None
                self._next_look = loop.time() + DATABASE_GAP_SECONDS
        seen = self._observation(answer)
        if answer.is_penalised:  # With a pause that doubles, the count never reaches the limit.
            self._penalties += 1
            self._penalised = loop.time() + 2**self._penalties, seen
        elif answer.state == "ready":  # A login clears the server's count.
            self._penalties = 0
        return seen

    def _observation(self, answer: Answer) -> Observation:
        target, text = self._target, self._shown(answer.text)
        name, address = target.server.name, self.settings.get("address", "")
        match answer.state:
            case "ready":
                return Observation(True, address, note=f"{name} answers a read")
            case "no password":
                note = f"{name} takes clients, but {self._unchecked()}"
                return Observation(True, address, note=f"{note} ({text})" if text else note)
            case "not ready":
                return Observation(note=f"{name} is not ready: {text}")
            case "hung up" if self._is_port and "stays_open" not in self.settings:
                return Observation(error=NOTHING_BEHIND)
            case "hung up":
                return Observation(note="it accepts, and hangs up")
            case "other protocol" if self._is_port:
                return Observation(True, address, note=f"it is open, and is not {name}")
            case "other protocol":
                return Observation(error=f"what answers there is not {name}; check the port")
            case "error":
                return Observation(error=f"{name}: {text}")

    def _unchecked(self) -> str:
        server = self._target.server
        what = "whether it is still loading was" if server is REDIS else "a login and a read were"
        how = f"set {server.variables['password']}"
        if self._is_port:
            how += f" and use --url {server.schemes[0]}://{self._target.address}"
            how += "" if server is REDIS else " with a user"
        return f"{what} {NOT_CHECKED}; for that, {how}"

    def _shown(self, text: str) -> str:
        """Return a server's words on one line, and without the password if it repeats that."""
        if len(password := self._target.password) >= _SHORTEST_SECRET:
            text = text.replace(password, HIDDEN)
        return well_formed(" ".join(text.split()))[:_LONGEST_TEXT]


def _read(settings: Settings, variables: dict[bytes, bytes], cwd: str) -> Target:
    insecure, unix_socket = "insecure" in settings, settings.get("unix_socket")
    return read_target(settings["url"], variables, cwd, insecure=insecure, unix_socket=unix_socket)
