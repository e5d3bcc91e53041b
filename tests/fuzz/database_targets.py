"""Fuzz targets for a database's URL, and for what its server says."""

import socket
from contextlib import suppress

from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.database import mysql, postgres, redis
from pepewatchd.triggers.database.link import Link, OtherProtocol
from pepewatchd.triggers.database.target import (
    MYSQL,
    POSTGRES,
    REDIS,
    Target,
    read_target,
    server_of,
    spelled,
)


def database_url(data):
    """As it is stored, a URL names what it did as it was typed. Nothing connects."""
    url = data.decode(errors="surrogateescape")
    if not server_of(url):
        return
    try:
        target = read_target(url, {}, "/")
    except Refusal:
        return
    assert read_target(spelled(url), {}, "/") == target


def database_greeting(data):
    """Without a password, anything that a server says and then hangs up on gives an answer."""
    mysql.complaint(data)
    for ask, server in ((postgres.ask, POSTGRES), (mysql.ask, MYSQL), (redis.ask, REDIS)):
        ours, theirs = socket.socketpair()
        with ours, theirs, suppress(EOFError, OtherProtocol):
            theirs.sendall(data[:4096])
            theirs.shutdown(socket.SHUT_WR)
            target = Target(server, "localhost:1", sslmode="disable")
            link = Link(ours, target)
            link.send = lambda _: None  # Nobody reads it, so the socket might fill.
            assert ask(link).state


TARGETS = {
    database_url: [
        b"postgres://me:p@ss/w?rd@db:5432/app?sslmode=require&host=/run",
        b"mysql://root:%41@[::1]/app?ssl-mode=verify_ca&ssl-ca=ca.pem",
        b"rediss://:pw@cache/2",
        b"postgres://me:\xc3%a9@db/app ?",
    ],
    database_greeting: [
        b"R\0\0\0\x08\0\0\0\0Z\0\0\0\x05IZ\0\0\0\x05I",
        b"E\0\0\0\x16C57P03\0Mstarting\0\0",
        b"\x14\0\0\0\x0a8.0\0" + bytes(15) + b"\x05\0\0\x02\xff\x15\x04no",
        b"\x0b\0\0\0\xff\x10\x04Too many",
        b":0\r\n$11\r\nrole:master\r\n",
        b"-LOADING wait\r\n",
    ],
}
