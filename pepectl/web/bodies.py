"""Read what a client sent, or refuse it in words."""

import asyncio
import json
from typing import Any
from urllib.parse import parse_qsl

from aiohttp import web
from aiohttp.http import HttpProcessingError

from pepectl.client import Refusal
from pepectl.web.problems import Problem
from pepewatchd.protocol.limits import FRAME_BYTES, KIB, check_size

_BODY_SECONDS = 30
_FORM_BYTES = 16 * KIB


def parse_json(text: str | bytes) -> Any:
    """Raise ValueError for anything but JSON."""

    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not a JSON number")

    try:
        return json.loads(text, parse_constant=refuse)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


async def read_json(request: web.Request) -> dict[str, Any]:
    try:
        body = parse_json(await _read(request, FRAME_BYTES))
    except ValueError as error:
        raise Refusal("invalid", f"The body is not JSON: {error}.") from None
    if not isinstance(body, dict):
        raise Refusal("invalid", "The body must be a JSON object.")
    return body


async def read_form(request: web.Request) -> dict[str, str]:
    return dict(parse_qsl((await _read(request, _FORM_BYTES)).decode(errors="replace")))


async def _read(request: web.Request, limit: int) -> bytes:
    check_size("The body", request.content_length or 0, limit)
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            return await request.clone(client_max_size=limit).read()
    except web.HTTPRequestEntityTooLarge:
        raise Refusal("too_large", f"The body is over the limit of {limit:,} bytes.") from None
    except TimeoutError:
        raise Problem(408, "timeout", f"The body did not come within {_BODY_SECONDS} s.") from None
    except (web.RequestPayloadError, HttpProcessingError):
        raise Refusal("invalid", "The body is not encoded as its headers say.") from None
