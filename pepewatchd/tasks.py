"""Background tasks that are neither garbage-collected nor left to fail in silence."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any

log = logging.getLogger(__name__)


class Tasks:
    def __init__(self) -> None:
        self._running: dict[asyncio.Task[Any], None] = {}
        self._closed = False

    def start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._running[task] = None
        task.add_done_callback(self._done)
        if self._closed:
            task.cancel()
        return task

    async def close(self, timeout: float = 0.5, *, grace: float = 0) -> None:
        """Cancel those that do not end within `grace` seconds, and any started later."""
        if grace and self._running:
            await asyncio.wait(list(self._running), timeout=grace)
        self._closed = True
        for task in list(self._running):
            task.cancel()
        if self._running:
            await asyncio.wait(list(self._running), timeout=timeout)

    def _done(self, task: asyncio.Task[Any]) -> None:
        del self._running[task]
        if not task.cancelled() and (error := task.exception()):
            log.error("A background task failed.", exc_info=error)
