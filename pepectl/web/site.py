"""What every handler shares."""

from dataclasses import dataclass

from aiohttp import web

from pepectl.asynchronous.daemon import Daemon
from pepectl.web.addresses import Addresses
from pepectl.web.credentials import Credentials
from pepectl.web.mirror import Mirror
from pepectl.web.receipts import Receipts
from pepectl.web.sockets import Sockets


@dataclass(frozen=True, slots=True)
class Site:
    addresses: Addresses
    credentials: Credentials
    daemon: Daemon
    mirror: Mirror
    receipts: Receipts
    sockets: Sockets


SITE = web.AppKey("site", Site)
