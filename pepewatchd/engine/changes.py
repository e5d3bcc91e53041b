"""Tell waiting clients which watches have changed."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from pepewatchd.watches import events
from pepewatchd.watches.model import Notification


class Feed:
    """Changes pile up as a set of keys, so a slow reader costs bounded memory."""

    def __init__(self) -> None:
        self._keys: dict[str, None] = {}
        self._ready = asyncio.Event()

    def add(self, key: str) -> None:
        self._keys[key] = None
        self._ready.set()

    async def take(self) -> list[str]:
        await self._ready.wait()
        self._ready.clear()
        keys, self._keys = self._keys, {}
        return list(keys)


class Changes:
    def __init__(self) -> None:
        self._feeds: dict[str | None, list[Feed]] = {}

    @contextmanager
    def feed(self, key: str | None = None) -> Iterator[Feed]:
        """Follow one watch, or all."""
        feed = Feed()
        feeds = self._feeds.setdefault(key, [])
        feeds.append(feed)
        try:
            yield feed
        finally:
            feeds.remove(feed)
            if not feeds:
                del self._feeds[key]

    def touch(self, *keys: str) -> None:
        for key in keys if self._feeds else ():
            for feed in (*self._feeds.get(key, ()), *self._feeds.get(None, ())):
                feed.add(key)

    def follow(self, committed: list[events.Event]) -> None:
        for event in committed if self._feeds else ():
            if isinstance(event, events.WatchEvent):
                self.touch(event.key)
            elif isinstance(event, events.Added):
                self.touch(event.watch.key)

    def follow_message(self, notification: Notification) -> None:
        self.touch(notification.watch_key or notification.id)
