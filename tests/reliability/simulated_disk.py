"""A directory that tracks what has been synced, and can lose the rest."""

import errno
import os
import random
from dataclasses import dataclass, field
from itertools import product

SECTOR = 64  # Small, so that short frames tear too.
KEPT, LOST, TORN = "kept", "lost", "torn"


class Crash(KeyboardInterrupt):
    """The process ends here. As a KeyboardInterrupt it passes every handler, and asyncio too."""


@dataclass(eq=False)
class File:
    synced: bytes = b""
    cache: bytearray = field(default_factory=bytearray)
    unsynced: list = field(default_factory=list)  # (offset, data), or (size, None) to truncate.


class SimulatedDisk:
    directory = "/state"

    def __init__(self, contents=None):
        self.files = {name: File(data, bytearray(data)) for name, data in (contents or {}).items()}
        self._synced_names = dict(self.files)
        self._unsynced_names = []  # (old name or None, new name or None, file)
        self.calls = []
        self.full = False  # Files cannot be made or grow, but can be overwritten.
        # Given each call's name before it is made. Raises, or returns true for a short write.
        self.fault = lambda call: None

    def names(self):
        self._call("names")
        return list(self.files)

    def read(self, name):
        self._call("read")
        return bytes(self._file(name).cache)

    def create(self, name):
        self._call("create")
        if name in self.files:
            self._change(self.files[name], 0, None)
        elif self.full:
            raise error(errno.ENOSPC)
        else:
            self.files[name] = File()
            self._unsynced_names.append((None, name, self.files[name]))

    def write(self, name, offset, data):
        if self._call("write"):
            data = data[: max(len(data) // 2, 1)]
        file = self._file(name)
        if self.full:  # What fits in the file's last sector is still written.
            data = data[: max(len(file.cache) + -len(file.cache) % SECTOR - offset, 0)]
            if not data:
                raise error(errno.ENOSPC)
        self._change(file, offset, bytes(data))
        return len(data)

    def truncate(self, name, size):
        self._call("truncate")
        self._change(self._file(name), size, None)

    def sync(self, name):
        file = self._file(name)
        try:
            self._call("sync")
        except OSError:
            file.unsynced.clear()  # As Linux does: still in the cache, and never to be written.
            raise
        file.synced = _stored(file, [KEPT] * len(file.unsynced), None)
        file.unsynced.clear()

    def rename(self, old, new):
        self._call("rename")
        self.files[new] = self._file(old)
        self._unsynced_names.append((old, new, self.files.pop(old)))

    def remove(self, name):
        self._call("remove")
        self._unsynced_names.append((name, None, self._file(name)))
        del self.files[name]

    def sync_directory(self):
        self._call("sync_directory")
        self._synced_names, self._unsynced_names = dict(self.files), []

    def close(self, name):
        pass

    def contents(self):
        return {name: bytes(file.cache) for name, file in self.files.items()}

    def power_cuts(self, most=400):
        """Yield the disk after a power cut, for each subset of the unsynced changes, and with
        writes torn. Where there are more than `most`, a seeded sample."""
        choices = self._choices()
        rng = random.Random(len(self.calls))
        total = 1
        for each in choices:
            total *= len(each)
        if total <= most:
            for fates in product(*choices):
                yield self._after(fates, rng)
        else:
            for _ in range(most):
                yield self.power_cut(rng)

    def power_cut(self, rng=None):
        """Return the disk after one power cut: a random one, or one that loses all it can."""
        return self._after([rng.choice(each) if rng else LOST for each in self._choices()], rng)

    def _dirty_files(self):
        known = [*self._synced_names.values(), *(file for _, _, file in self._unsynced_names)]
        return [file for file in dict.fromkeys(known) if file.unsynced]

    def _choices(self):
        changes = [data for file in self._dirty_files() for _, data in file.unsynced]
        return [(KEPT, LOST)] * len(self._unsynced_names) + [
            (KEPT, LOST, TORN) if data else (KEPT, LOST) for data in changes
        ]

    def _after(self, fates, rng):
        fates, names = iter(fates), dict(self._synced_names)
        for old, new, file in self._unsynced_names:
            if next(fates) == KEPT:
                if names.get(old) is file:
                    del names[old]
                if new:
                    names[new] = file
        stored = {
            file: _stored(file, [next(fates) for _ in file.unsynced], rng)
            for file in self._dirty_files()
        }
        return SimulatedDisk({name: stored.get(file, file.synced) for name, file in names.items()})

    def _call(self, call):
        self.calls.append(call)
        return self.fault(call)

    def _file(self, name):
        if name not in self.files:
            raise error(errno.ENOENT)
        return self.files[name]

    def _change(self, file, offset, data):
        _apply(file.cache, offset, data)
        file.unsynced.append((offset, data))


def error(number):
    return OSError(number, os.strerror(number))


def _apply(content, offset, data):
    content.extend(bytes(max(offset - len(content), 0)))
    if data is None:
        del content[offset:]
    else:
        content[offset : offset + len(data)] = data


def _stored(file, fates, rng):
    content = bytearray(file.synced)
    for (offset, data), fate in zip(file.unsynced, fates, strict=True):
        if fate == KEPT:
            _apply(content, offset, data)
        elif fate == TORN:
            # The size may arrive without the data, showing zeros or what the blocks held before.
            grown = max(offset + len(data) - max(len(content), offset), 0)
            filler = rng.choice([bytes(grown), rng.randbytes(grown), b""])
            _apply(content, max(len(content), offset), filler)
            for start in range(-(offset % SECTOR), len(data), SECTOR):
                if rng.random() < 0.5:
                    _apply(content, offset + max(start, 0), data[max(start, 0) : start + SECTOR])
    return bytes(content)
