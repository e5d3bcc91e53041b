"""`/api/watches` and `/healthz`"""

from aiohttp import web

from pepectl.web.keys import DAEMON

_HEALTH_SECONDS = 5


async def list_watches(request: web.Request) -> web.Response:
    states = [name for given in request.query.getall("state", ()) for name in given.split(",")]
    return web.json_response(await request.app[DAEMON].collect("watch.list", states=states))


async def show_watch(request: web.Request) -> web.Response:
    watch = await request.app[DAEMON].call("watch.show", id=request.match_info["id"])
    return web.json_response(watch)


async def show_history(request: web.Request) -> web.Response:
    history = await request.app[DAEMON].collect("watch.history", id=request.match_info["id"])
    return web.json_response(history)


async def change_watch(request: web.Request) -> web.Response:
    name, verb = request.match_info["id"], request.match_info["verb"]
    return web.json_response(await request.app[DAEMON].call(f"watch.{verb}", id=name))


async def health(request: web.Request) -> web.Response:
    """Say whether the daemon answers, and not just this process."""
    if not await request.app[DAEMON].answers(_HEALTH_SECONDS):
        return web.json_response({"status": "unavailable"}, status=503)
    return web.json_response({"status": "ok"})
