"""Replace a whole file, or leave the old one."""

from collections.abc import Iterable
from contextlib import suppress

from pepewatchd.store.disk import Disk, failure, sync, write_all
from pepewatchd.store.errors import DiskFull

UNFINISHED = "unfinished"


def save(disk: Disk, name: str, pieces: Iterable[bytes]) -> int:
    """Return the new file's size. On DiskFull the old file is still in place."""
    size = 0
    try:
        try:
            disk.create(UNFINISHED)
            for piece in pieces:
                write_all(disk, UNFINISHED, size, piece)
                size += len(piece)
            sync(disk, UNFINISHED)
            disk.rename(UNFINISHED, name)
        except OSError as error:
            raise failure(disk, error) from error
    except DiskFull:
        with suppress(OSError):
            disk.remove(UNFINISHED)
        raise
    sync(disk, None)
    return size


def set_aside(disk: Disk, prefix: str, data: bytes) -> str:
    """Keep `data` under the first free name that starts with `prefix`, and return that name."""
    try:
        taken = set(disk.names())
    except OSError as error:
        raise failure(disk, error) from error
    name = next(f"{prefix}.{n}" for n in range(1, len(taken) + 2) if f"{prefix}.{n}" not in taken)
    save(disk, name, [data])
    disk.close(name)
    return name
