"""Every route, and what it takes to use it."""

from weakref import WeakSet

from aiohttp import web
from aiohttp.typedefs import Handler

from pepectl.transport.daemon import Daemon
from pepectl.web import completions, phoenix, rendering, watch_api
from pepectl.web.access import Access, add_headers, guard
from pepectl.web.addresses import Addresses
from pepectl.web.credentials import Credentials
from pepectl.web.dashboard import live, page
from pepectl.web.keys import ADDRESSES, CREDENTIALS, DAEMON, OPEN_PAGES, RECEIPTS, SOCKETS
from pepectl.web.relay import Receipts
from pepectl.web.sockets import Sockets

_ID = "{id:[^/]+}"  # aiohttp's own pattern stops at braces, which a description may have.
_CHANGE = "{verb:pause|resume|cancel}"
_BUTTON = "{verb:pause|resume|cancel|check|retry}"

ROUTES: list[tuple[str, str, Handler, Access]] = [
    ("GET", "/healthz", watch_api.health, Access.ANYONE),
    ("GET", "/", page.go_to_watches, Access.VISITOR),
    ("GET", "/static/{version}/{name}", rendering.static_file, Access.VISITOR),
    ("GET", "/watches", page.arrive, Access.VISITOR),
    ("GET", "/login", page.go_to_watches, Access.VISITOR),
    ("POST", "/login", page.log_in, Access.VISITOR),
    ("POST", "/logout", page.log_out, Access.PAGE),
    ("GET", "/watches/live", live.follow, Access.PAGE),
    ("GET", "/watches/{key}/output", page.show_output, Access.PAGE),
    ("POST", f"/watches/{{key}}/{_BUTTON}", page.change_watch, Access.PAGE),
    ("POST", "/approvals/{verb:approve|deny}", page.answer_approval, Access.PAGE),
    ("GET", "/socket/websocket", phoenix.connect, Access.SOCKET),
    ("GET", "/api/history", watch_api.show_history, Access.API),
    ("GET", "/api/watches", watch_api.list_watches, Access.API),
    ("GET", f"/api/watches/{_ID}", watch_api.show_watch, Access.API),
    ("GET", f"/api/watches/{_ID}/history", watch_api.show_history, Access.API),
    ("POST", f"/api/watches/{_ID}/{_CHANGE}", watch_api.change_watch, Access.API),
    ("GET", "/v1/models", completions.list_models, Access.API),
    ("GET", "/v1/models/{name}", completions.show_model, Access.API),
    ("POST", "/v1/chat/completions", completions.complete, Access.API),
]


def application(
    addresses: Addresses, credentials: Credentials, sockets: Sockets
) -> web.Application:
    """Make the server's parts, and hand them to the routes."""
    app = web.Application(middlewares=[guard({handler: rule for _, _, handler, rule in ROUTES})])
    app[ADDRESSES] = addresses
    app[CREDENTIALS] = credentials
    app[DAEMON] = daemon = Daemon()
    app[OPEN_PAGES] = WeakSet()
    app[RECEIPTS] = Receipts(daemon)
    app[SOCKETS] = sockets
    app.add_routes(web.route(method, path, handler) for method, path, handler, _ in ROUTES)
    app.on_response_prepare.append(add_headers)
    return app
