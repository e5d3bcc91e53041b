"""A systemd manager on its bus, shared by the watches that need it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pepewatchd.triggers.unit.bus import BUS, BUS_PATH, Bus, BusError, bus_addresses

REBOOTED = "the machine has rebooted, so it may not have finished"

_SHUTTING_DOWN = "the machine is shutting down, so it may not have finished"
_REMARK_SECONDS = 0.5
_SYSTEMD, _PATH = "org.freedesktop.systemd1", "/org/freedesktop/systemd1"
_MANAGER, _UNIT = f"{_SYSTEMD}.Manager", f"{_SYSTEMD}.Unit"
_PROPERTIES = "org.freedesktop.DBus.Properties"
_OWNER_RULE = f"type='signal',sender='{BUS}',member='NameOwnerChanged',arg0='{_SYSTEMD}'"
_RELOAD_RULE = f"type='signal',sender='{_SYSTEMD}',interface='{_MANAGER}',member='Reloading'"

Properties = dict[str, Any]
Listener = Callable[[Properties | None], None]  # Gets what changed, or None for "ask again".


class Managers:
    """The connections in use. Each lasts as long as it has users."""

    def __init__(self) -> None:
        self._users: dict[object, Manager] = {}

    def take(self, user: object, addresses: tuple[str, ...] = ()) -> "Manager":
        """Without addresses it is the system's."""
        if user not in self._users:
            addresses = addresses or bus_addresses({}, user=False)
            same = (each for each in self._users.values() if each.bus.addresses == addresses)
            self._users[user] = next(same, None) or Manager(addresses)
        return self._users[user]

    def release(self, user: object) -> None:
        manager = self._users.pop(user, None)
        if manager and manager not in self._users.values():
            manager.bus.close()


class Manager:
    """But for `shutdown_remark`, its calls raise BusError and have no timeout."""

    def __init__(self, addresses: tuple[str, ...]) -> None:
        self.bus = Bus(addresses, self._signalled, self._lost)
        self._listeners: dict[Listener, str] = {}  # To the object path of each one's unit.
        self._owner: str | None = None  # The bus name of the manager that we are subscribed to.

    async def unit_path(self, name: str) -> str:
        """For an alias it is the real unit's, which is where the signals come from."""
        return str((await self._call(_PATH, _MANAGER, "LoadUnit", name))[0])

    async def properties(self, path: str) -> Properties:
        return _plain((await self._call(path, _PROPERTIES, "GetAll", _UNIT))[0])

    async def loaded_names(self) -> list[str]:
        (loaded,) = await self._call(_PATH, _MANAGER, "ListUnits")
        return sorted(unit[0] for unit in loaded if unit[2] != "not-found")

    async def installed_names(self) -> list[str]:
        """This reads every unit file, which takes many seconds on a slow machine."""
        (files,) = await self._call(_PATH, _MANAGER, "ListUnitFiles")
        return sorted(path.rpartition("/")[2] for path, _ in files)

    async def shutdown_remark(self) -> str | None:
        """Return what to say if the machine is stopping, which ends a job before it ends us."""
        with suppress(BusError, TimeoutError):  # There may be no systemd.
            async with asyncio.timeout(_REMARK_SECONDS):
                ((_, state),) = await self._call(_PATH, _PROPERTIES, "Get", _MANAGER, "SystemState")
                return _SHUTTING_DOWN if state == "stopping" else None
        return None

    async def follow(self, path: str, listener: Listener) -> None:
        """Call it before each look at the unit: it renews whatever has been lost."""
        await self.bus.connect()
        if self._listeners.get(listener) != path:
            self.unfollow(listener)
            self._listeners[listener] = path
        for rule in (_OWNER_RULE, _RELOAD_RULE, _unit_rule(path)):
            await self.bus.add_rule(rule)
        if self._owner is None:
            (owner,) = await self.bus.call(BUS, BUS_PATH, BUS, "GetNameOwner", _SYSTEMD)
            try:
                await self._call(_PATH, _MANAGER, "Subscribe")
            except BusError as error:
                if error.name != "AlreadySubscribed":
                    raise
            self._owner = owner

    def unfollow(self, listener: Listener) -> None:
        path = self._listeners.pop(listener, None)
        if path and path not in self._listeners.values():
            self.bus.remove_rule(_unit_rule(path))

    async def _call(self, path: str, interface: str, method: str, *texts: str) -> Any:
        await self.bus.connect()
        return await self.bus.call(_SYSTEMD, path, interface, method, *texts)

    def _signalled(self, sender: str, path: str, member: str, body: Any) -> None:
        if sender == BUS and member == "NameOwnerChanged":
            self._lost()
        elif sender != self._owner:  # Anyone can address a signal to us, whatever our rules are.
            return
        elif member == "Reloading" and not body[0]:
            self._tell_everyone()
        elif member == "PropertiesChanged":
            for listener in [each for each, its in self._listeners.items() if its == path]:
                listener(_plain(body[1]))

    def _lost(self) -> None:
        self._owner = None
        self._tell_everyone()

    def _tell_everyone(self) -> None:
        for listener in list(self._listeners):
            listener(None)


def _plain(properties: dict[str, tuple[str, Any]]) -> Properties:
    return {name: value for name, (_, value) in properties.items()}


def _unit_rule(path: str) -> str:
    return (
        f"type='signal',sender='{_SYSTEMD}',path='{path}',interface='{_PROPERTIES}',"
        f"member='PropertiesChanged',arg0='{_UNIT}'"
    )
