"""The keys under which a handler finds each part that it needs, in aiohttp's application."""

from asyncio import Event
from weakref import WeakSet

from aiohttp import web

from pepectl.transport.daemon import Daemon
from pepectl.web.addresses import Addresses
from pepectl.web.credentials import Credentials
from pepectl.web.relay import Receipts
from pepectl.web.sockets import Sockets

ADDRESSES = web.AppKey("addresses", Addresses)
CREDENTIALS = web.AppKey("credentials", Credentials)
DAEMON = web.AppKey("daemon", Daemon)
OPEN_PAGES = web.AppKey("open pages", WeakSet[Event])  # What wakes each one.
RECEIPTS = web.AppKey("receipts", Receipts)
SOCKETS = web.AppKey("sockets", Sockets)
