"""Who may ask what. Every request passes here, and a route is closed unless it says otherwise."""

import enum
from collections.abc import Mapping

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from pepectl.client import Refusal, Unreachable
from pepectl.web.keys import ADDRESSES, CREDENTIALS
from pepectl.web.problems import Problem, wants_page
from pepectl.web.rendering import page

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With no-referrer, a form's Origin would be "null".
    "Server": "pepewatch",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Access(enum.Enum):
    """What a route asks for. The token in an Authorization header opens them all."""

    ANYONE = enum.auto()  # Under any host name, for load balancers.
    VISITOR = enum.auto()  # Nothing but our host name.
    PAGE = enum.auto()  # The cookie.
    SOCKET = enum.auto()  # The token in the query, for a browser cannot set a header there.
    API = enum.auto()


def guard(rules: Mapping[Handler, Access]) -> Middleware:
    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        access = rules.get(request.match_info.handler, Access.PAGE)  # Or it is no route.
        try:
            if access is not Access.ANYONE:
                _check_place(request)
            if not _admits(request, access):
                if access is Access.PAGE and wants_page(request):
                    return login_page(request)
                raise _unauthorized(access)
            return await handler(request)
        except web.HTTPMethodNotAllowed as error:
            allowed = ", ".join(sorted(error.allowed_methods))
            problem = Problem(405, "invalid", f"Use {allowed} here.", {"Allow": allowed})
        except web.HTTPNotFound:
            problem = Problem(404, "not_found", "There is no such route. Try /watches.")
        except (Refusal, Unreachable) as error:
            problem = Problem.of(error)
        except Problem as raised:
            problem = raised
        return problem.response(request)

    return guarded


async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")


def cookie_name(request: web.Request) -> str:
    """Name the cookie after the port, so that tunnels to two hosts do not log each other out."""
    port = request.headers.get("Host", "").rpartition(":")[2]
    return f"pepewatch-{port}" if port.isdigit() else "pepewatch"


def cookie(request: web.Request) -> str:
    return request.cookies.get(cookie_name(request), "")


def is_logged_in(request: web.Request) -> bool:
    return _has_bearer(request) or request.app[CREDENTIALS].is_cookie(cookie(request))


def login_page(request: web.Request, complaint: str | None = None) -> web.Response:
    return page(request, "login.html", 401, complaint=complaint)


def _has_bearer(request: web.Request) -> bool:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return scheme.lower() == "bearer" and request.app[CREDENTIALS].is_token(token.strip())


def _check_place(request: web.Request) -> None:
    addresses, host = request.app[ADDRESSES], request.headers.get("Host", "")
    remedy = "If that is this server's address, start it with: pepectl serve --origin URL"
    if not addresses.allows_host(host):
        raise Problem(403, "forbidden", f"The request names a foreign Host. {remedy}")
    for origin in request.headers.getall("Origin", ()):
        if not addresses.allows_origin(origin, host):
            raise Problem(403, "forbidden", f"The request comes from a foreign Origin. {remedy}")


def _admits(request: web.Request, access: Access) -> bool:
    if access in (Access.ANYONE, Access.VISITOR) or _has_bearer(request):
        return True
    if access is Access.SOCKET:
        return request.app[CREDENTIALS].is_token(request.query.get("token", ""))
    if access is Access.PAGE and is_logged_in(request):
        # A browser adds the cookie to anyone's request, but tells whose it is when it matters.
        only_reads = request.method in ("GET", "HEAD") and "Upgrade" not in request.headers
        if not only_reads and "Origin" not in request.headers:
            raise Problem(403, "forbidden", "With a cookie, this request needs an Origin header.")
        return True
    return False


def _unauthorized(access: Access) -> Problem:
    how = "?token=TOKEN" if access is Access.SOCKET else "'Authorization: Bearer TOKEN'"
    message = f"The token is missing or wrong. Send {how}; see: pepectl serve --print-token"
    return Problem(401, "invalid_api_key", message, {"WWW-Authenticate": "Bearer"})
