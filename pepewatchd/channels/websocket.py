"""`ws:SESSION`: a WebSocket client of `pepectl serve`."""

import asyncio

from pepewatchd.channels.sessions import SessionChannel
from pepewatchd.protocol.errors import Refusal

ANONYMOUS_PREFIX = "~"  # Of the name that `serve` makes up for a client that gave none.
_REJOIN_SECONDS = 3  # Enough for `serve` to attach again after a restart of the daemon.


class WebSocketChannel(SessionChannel):
    def accept(self, address: str) -> str:
        if not address:
            raise Refusal("invalid", "The target 'ws' needs a session, as in ws:ops.")
        return super().accept(address)

    async def abandoned(self, session: str) -> str:
        if not session.startswith(ANONYMOUS_PREFIX):
            await asyncio.Event().wait()
        while True:
            await asyncio.sleep(_REJOIN_SECONDS)
            if not self.has_reader(session):
                return "log"
