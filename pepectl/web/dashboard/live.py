"""Keep an open page current. It sends its filter, and gets the parts of itself that changed.

This is a WebSocket because browsers allow six event streams to a host, and people open more tabs.
"""

import asyncio
import time
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

from aiohttp import WSCloseCode, WSMsgType, web

from pepectl.client import Refusal
from pepectl.web.access import is_logged_in
from pepectl.web.dashboard.details import POLL_SECONDS, Asked, asked_for
from pepectl.web.dashboard.listing import Filter, Row, page_of, rows
from pepectl.web.dashboard.snapshot import Snapshot
from pepectl.web.keys import DAEMON, OPEN_PAGES, SOCKETS
from pepectl.web.rendering import fragment
from pepectl.web.sockets import Socket
from pepewatchd.catalog.presenter.overview import is_bad_news, news
from pepewatchd.catalog.text import visible

_GAP_SECONDS = 0.15
_PULSE_SECONDS = 15  # A page cannot see pings, and must be able to tell quiet from cut off.
_MAX_QUERY_CHARACTERS = 16384
_MAX_NEWS = 20


async def follow(request: web.Request) -> web.WebSocketResponse:
    wanted, changed = Filter.parse(request.query), asyncio.Event()
    snapshot = Snapshot(request.app[DAEMON])
    view = _View(snapshot, wanted, asked_for(request.app[DAEMON], wanted))
    request.app[OPEN_PAGES].add(changed)
    async with request.app[SOCKETS].accept(request) as socket, asyncio.TaskGroup() as group:
        following = group.create_task(snapshot.follow(changed))
        sending = group.create_task(_send_changes(request, view, socket, changed))
        try:
            async for message in socket.messages():
                if message.type is WSMsgType.TEXT:
                    query = dict(parse_qsl(message.data[:_MAX_QUERY_CHARACTERS]))
                    view.filter, view.kept = Filter.parse(query), query.get("keep", "").split()
                    changed.set()
        except Refusal as refusal:
            await socket.close(WSCloseCode.POLICY_VIOLATION, refusal.message)
        following.cancel()
        sending.cancel()
    return socket.response


class _View:
    """What one page shows."""

    def __init__(self, snapshot: Snapshot, wanted: Filter, details: Asked | None) -> None:
        self.filter = wanted
        self.kept: list[str] = []  # Rows that have left the filter, but that the page holds still.
        self.details = details  # On any page but the list.
        self.snapshot = snapshot
        self._parts: dict[str, str] = {}
        self._rows: dict[str, Row] = {}

    async def changes(self) -> dict[str, Any]:
        snapshot, details, every = self.snapshot, self.details, rows(self.snapshot)
        listed: dict[str, Row]
        if details:
            await details.refresh(snapshot.watches)
            listed = {details.watch["key"]: details.watch} if details.watch else {}
            parts = {"details": fragment(f"{details.template}_details", snapshot, details)}
        else:
            page = page_of(every, self.filter)
            listed = page.rows
            parts = {name: fragment(name, snapshot, page) for name in ("summary", "foot")}
            parts["tabs"] = fragment("tabs", page)
        parts |= {name: fragment(name, snapshot) for name in ("status", "approvals")}
        kept = {key: every[key] for key in self.kept if key in every}
        fresh = [html for name, html in parts.items() if self._parts.get(name) != html]
        fresh += [
            fragment("row", new, "", bool(details))
            for key, new in (listed | kept).items()
            if self._rows.get(key) != new
        ]
        self._parts, self._rows = parts, listed  # The page may drop a kept row at any time.
        return {
            "now": time.time(),
            "filter": self.filter.query(),
            "html": fresh,
            "order": [f"watch-{key}" for key in listed],
            "gone": [f"watch-{key}" for key in self.kept if key not in kept],
            "attention": len(snapshot.approvals) + sum(bool(row["held"]) for row in every.values()),
            "news": _news(snapshot),
        }


def _news(snapshot: Snapshot) -> list[dict[str, object]]:
    """Return the latest fires and endings. A page skips those that it knows, so it can catch up."""
    told = [(words, each) for each in snapshot.watches.values() if (words := news(each))]
    told.sort(key=lambda pair: pair[0].at or "")
    latest = (
        pair
        for is_bad in (True, False)  # Apart, so that a burst of good news hides no bad.
        for pair in [pair for pair in told if is_bad_news(pair[1]) == is_bad][-_MAX_NEWS:]
    )
    return [
        {
            "id": f"{watch['key']} {words.at} {words.text}",
            "key": watch["key"],
            "at": words.at,
            "failed": is_bad_news(watch),
            "fired": watch["state"] != "expired",
            "text": visible(words.text),
        }
        for words, watch in latest
    ]


async def _send_changes(
    request: web.Request, view: _View, socket: Socket, changed: asyncio.Event
) -> None:
    """Send the page its changes while its login lasts. A slow one skips states: nothing queues."""
    while is_logged_in(request):
        changed.clear()
        if view.snapshot.has_loaded or view.snapshot.is_away:
            await socket.send(await view.changes())
            await asyncio.sleep(_GAP_SECONDS)
        polls = view.details and view.details.polls
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS if polls else _PULSE_SECONDS):
                await changed.wait()
    await socket.close(WSCloseCode.POLICY_VIOLATION, "The login has ended.")
