"""The dashboard's pages, its login and its buttons: plain forms, which its script improves."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from pepectl.client import Refusal, Unreachable
from pepectl.transport.daemon import Daemon
from pepectl.web.access import cookie, cookie_name, is_logged_in, login_page
from pepectl.web.bodies import read_form
from pepectl.web.credentials import COOKIE_SECONDS
from pepectl.web.dashboard.details import asked_for, read_output
from pepectl.web.dashboard.listing import Filter, page_of, rows, watch_key
from pepectl.web.dashboard.snapshot import Snapshot
from pepectl.web.keys import ADDRESSES, CREDENTIALS, DAEMON, OPEN_PAGES
from pepectl.web.problems import wants_page
from pepectl.web.rendering import filter_query, page
from pepewatchd.catalog.presenter import delivery, overview, results, states
from pepewatchd.catalog.text import visible
from pepewatchd.protocol.views import AnswerView, CheckView, OutboxView, WatchView

_DONE = {"pause": "Paused", "resume": "Resumed", "cancel": "Cancelled"}
_RETRY_SECONDS = 10
_FROZEN_SECONDS = 5
_OUTPUT_BYTES = 1 << 20


async def arrive(request: web.Request) -> web.Response:
    """Show the page to one who is logged in, and log in one who follows the link."""
    credentials, query = request.app[CREDENTIALS], request.query
    if "token" not in query and "ticket" not in query:
        return await _show_watches(request) if is_logged_in(request) else login_page(request)
    if credentials.is_token(query.get("token", "")) or (
        request.method == "GET" and credentials.spend_ticket(query.get("ticket", ""))
    ):
        return _logged_in(request)
    if is_logged_in(request):
        return _back_to_watches(request)
    return login_page(request, "That link is wrong, used or too old.")


async def log_in(request: web.Request) -> web.Response:
    token = (await read_form(request)).get("token", "").strip()
    if request.app[CREDENTIALS].is_token(token):
        return _logged_in(request)
    return login_page(request, "That is not the token.")


async def log_out(request: web.Request) -> web.Response:
    await asyncio.to_thread(request.app[CREDENTIALS].revoke, cookie(request))
    for changed in request.app[OPEN_PAGES]:  # Each then finds out if its login was this one.
        changed.set()
    response = _back_to_watches(request)
    response.del_cookie(cookie_name(request))
    return response


def _logged_in(request: web.Request) -> web.Response:
    """Set the cookie, and redirect, which takes the token out of the address bar."""
    response = _back_to_watches(request)
    response.set_cookie(
        cookie_name(request),
        request.app[CREDENTIALS].new_cookie(cookie(request)),
        max_age=COOKIE_SECONDS,
        httponly=True,
        samesite="Lax",  # Strict would drop it when the link is followed from another site.
        secure=request.app[ADDRESSES].is_tls(request.headers["Host"])
        or request.headers.get("X-Forwarded-Proto") == "https",
    )
    return response


async def _show_watches(request: web.Request) -> web.Response:
    wanted, snapshot = Filter.parse(request.query), Snapshot(request.app[DAEMON])
    await snapshot.read()
    shown = asked_for(request.app[DAEMON], wanted)
    if not shown:
        return page(
            request, "watches.html", snapshot=snapshot, page=page_of(rows(snapshot), wanted)
        )
    await shown.refresh(snapshot.watches)
    status = 404 if snapshot.has_loaded and wanted.watch and not shown.watch else 200
    return page(request, f"{shown.template}.html", status, snapshot=snapshot, shown=shown)


async def show_output(request: web.Request) -> web.Response:
    output = await read_output(request.app[DAEMON], request.match_info["key"], _OUTPUT_BYTES)
    mark = "[Only the last MiB is shown. For all of it: pepectl watch output ID]\n"
    return web.Response(text=mark * output.is_cut + output.text)


async def go_to_watches(request: web.Request) -> web.Response:
    query = request.rel_url.raw_query_string
    return _redirect(f"/watches?{query}" if query else "/watches")


def _back_to_watches(request: web.Request) -> web.Response:
    return _redirect(f"/watches{filter_query(request)}")


async def change_watch(request: web.Request) -> web.Response:
    """Act on a button. A key is never reused, so a stale page cannot hit a later watch."""
    key, verb = request.match_info["key"], request.match_info["verb"]
    async with _acting(request.app[DAEMON]) as daemon:
        if verb == "check":
            return await _check(request, key)
        if verb == "retry":
            if reasons := await _retry(daemon, key):
                return _answer(request, f"Not delivered. {'. '.join(reasons)}.", failed=True)
            return _answer(request, "Delivered.")
        watch: WatchView = await daemon.call(f"watch.{verb}", key=key)
    return _answer(request, f"{_DONE[verb]} {watch['id']}.")


async def answer_approval(request: web.Request) -> web.Response:
    form = await read_form(request)
    if "id" not in form:
        raise Refusal("invalid", "Name the permission request in the form's 'id'.")
    allow = request.match_info["verb"] == "approve"
    async with _acting(request.app[DAEMON]) as daemon:
        answer: AnswerView = await daemon.call("approvals.answer", id=form["id"], allow=allow)
    return _answer(request, answer["text"])


@asynccontextmanager
async def _acting(daemon: Daemon) -> AsyncIterator[Daemon]:
    """Send a frozen daemon nothing: it would act when it wakes, long after the page said no."""
    try:
        async with asyncio.timeout(_FROZEN_SECONDS):
            await daemon.call("daemon.status")
    except TimeoutError:
        raise Unreachable(
            "The daemon does not answer, so nothing was done. Try: pepectl doctor"
        ) from None
    try:
        yield daemon
    except Unreachable as error:
        raise Unreachable(f"This may have happened, or may yet. {error}") from None


async def _check(request: web.Request, key: str) -> web.Response:
    daemon = request.app[DAEMON]
    async with daemon.stream("watch.check", key=key) as check:  # It has a time limit of its own.
        async for _ in check:
            pass
    result: CheckView = check.result
    watch: WatchView = await daemon.call("watch.show", key=key)
    if result["state"] == "done":
        return _answer(request, states.ending(watch), failed=overview.is_bad_news(watch))
    why = "is paused" if result["state"] == "paused" else "has not begun" * watch["waiting"]
    unfired = f" It {why}, so it did not fire." if why and result["met"] else ""
    said = results.of_check(result).text.rstrip(".")
    return _answer(request, f"{result['id']}: {said}.{unfired}")


async def _retry(daemon: Daemon, key: str) -> list[str]:
    """Retry a row's held messages, and return why any of them is still held."""

    async def retry(message_id: str) -> list[str]:
        try:
            after: OutboxView = await daemon.call(
                "outbox.retry", id=message_id, wait=_RETRY_SECONDS
            )
        except Refusal as refusal:
            if refusal.code != "not_found":
                raise
            return []  # It went out behind another.
        return [delivery.held(each) for each in after["held"]]

    ids = [each["id"] for each in await daemon.collect("outbox.list")]
    held = [each for each in ids if key in (each, watch_key(each))]
    if not held:
        raise Refusal("not_found", "That message is not held any more.")
    retried = await asyncio.gather(*map(retry, held))
    return list(dict.fromkeys(reason for reasons in retried for reason in reasons))


def _answer(request: web.Request, notice: str, *, failed: bool = False) -> web.Response:
    if not wants_page(request):
        return web.json_response({"notice": visible(notice), "failed": failed})
    if failed:
        return page(request, "problem.html", message=notice)
    return _back_to_watches(request)


def _redirect(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})
