"""The least that any durable notifier must do: inotify, one fdatasync, one socket write.

python bare_notifier.py DIRECTORY SOCKET_DESCRIPTOR
"""

import ctypes
import os
import sys

_IN_CREATE = 0x100


def main(directory, terminal):
    libc = ctypes.CDLL(None)
    events = libc.inotify_init()
    assert libc.inotify_add_watch(events, os.fsencode(f"{directory}/events"), _IN_CREATE) > 0
    journal = os.open(f"{directory}/journal", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.write(terminal, b"ready\n")
    while os.read(events, 4096):
        os.write(journal, bytes(300))
        os.fdatasync(journal)
        os.write(terminal, b"fired\n")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
