"""Learn at once that a shell has emptied a file, without looking on a tick."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from asyncinotify import Inotify, Mask, Watch


class Confirmations:
    """One inotify instance for all shells, since a user may have only 128."""

    def __init__(self) -> None:
        self._inotify: Inotify | None = None
        self._watched: dict[str, tuple[Watch, Callable[[], None]]] = {}

    def watch(self, directory: str, wake: Callable[[], None]) -> bool:
        """Return False if the caller has to poll."""
        try:
            if self._inotify is None:
                self._inotify = Inotify(sync_timeout=0)
                asyncio.get_running_loop().add_reader(self._inotify.fd, self._read, self._inotify)
            if directory not in self._watched:
                watch = self._inotify.add_watch(directory, Mask.CLOSE_WRITE)
                self._watched[directory] = watch, wake
        except OSError:
            return False
        return True

    def forget(self, directory: str) -> None:
        if self._inotify is None:
            return
        if watched := self._watched.pop(directory, None):
            with suppress(OSError):  # The directory is gone.
                self._inotify.rm_watch(watched[0])
        if not self._watched:
            asyncio.get_running_loop().remove_reader(self._inotify.fd)
            self._inotify.close()
            self._inotify = None

    def _read(self, inotify: Inotify) -> None:
        while event := inotify.sync_get():
            for watch, wake in self._watched.values():
                if event.watch is watch or Mask.Q_OVERFLOW in event.mask:
                    wake()
