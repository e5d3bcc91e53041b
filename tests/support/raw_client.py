"""The socket protocol, spoken without our own client."""

import socket

import msgpack


class Raw:
    def __init__(self, daemon):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(daemon.socket))
        self.socket.settimeout(45)
        self.file = self.socket.makefile("rb")

    def send(self, **request):
        self.socket.sendall(frame({"v": 1, "id": 1} | request))

    def read(self):
        return msgpack.unpackb(self.file.read(int.from_bytes(self.file.read(4))))

    def close(self):
        self.file.close()
        self.socket.close()


def frame(value):
    body = value if isinstance(value, bytes) else msgpack.packb(value)
    return len(body).to_bytes(4) + body
