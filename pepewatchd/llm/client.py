"""A client of any OpenAI-compatible chat completions server."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pepewatchd import http
from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.text import well_formed
from pepewatchd.config import settings
from pepewatchd.config.live import LiveConfig
from pepewatchd.http.bodies import LongBody, UnreadableBody, body_pieces
from pepewatchd.llm.dialect import Dialect
from pepewatchd.llm.errors import Rejection, refusal_for
from pepewatchd.llm.replies import Assembly, Message, Reply, with_written_call
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import MIB

if TYPE_CHECKING:
    import httpx

OnText = Callable[[str], Awaitable[None]]

_LARGEST_BODY_BYTES = 4 * MIB  # A stream spends some 300 bytes on each token.
_PATH = "/chat/completions"
_LIST_SECONDS = 10
_MAX_LISTED = 2000


class Model:
    def __init__(self, config: LiveConfig, clients: http.Http) -> None:
        self._config = config
        self._clients = clients
        self._dialects: dict[object, Dialect] = {}

    async def complete(
        self,
        messages: Sequence[Message],
        *,
        tools: Sequence[dict[str, Any]] = (),
        schema: dict[str, Any] | None = None,
        on_text: OnText | None = None,
    ) -> Reply:
        """Make one call, or raise a Refusal. With `on_text` the reply streams to it.

        A failed call is not repeated: it may have been paid for.
        """
        config = self._config.current
        config.require_model("This")
        request: dict[str, Any] = {"model": config.model.name, "messages": list(messages)}
        if tools:
            request["tools"] = list(tools)
        if schema:
            described = {"name": "answer", "strict": True, "schema": schema}
            request["response_format"] = {"type": "json_schema", "json_schema": described}
        if on_text:
            request |= {"stream": True, "stream_options": {"include_usage": True}}
        try:
            async with asyncio.timeout(config.model.timeout):
                return await self._negotiate(config.model, request, on_text)
        except TimeoutError:
            raise Refusal(
                "timeout",
                f"The model did not answer within {format_duration(config.model.timeout)}. "
                "Raise timeout under [model], or use a faster model.",
            ) from None
        except Rejection as rejection:
            raise refusal_for(rejection, config) from None

    async def names(self) -> list[str] | None:
        """Return the server's models, or None if it gives no list. This runs no model."""
        config = self._config.current
        try:
            async with asyncio.timeout(_LIST_SECONDS):
                found = await self._listing(config.model)
        except TimeoutError:
            late = f"The model server did not list its models within {_LIST_SECONDS}s."
            raise Refusal("timeout", f"{late} Check the server's log.") from None
        except (ValueError, RecursionError):
            return None
        except Rejection as rejection:
            raise refusal_for(rejection, config) from None
        # Together sends a bare list, and Ollama without a model sends null.
        models = found.get("data", False) if isinstance(found, dict) else found
        if not isinstance(models, list | None):
            return None
        names = (each.get("id") for each in models or () if isinstance(each, dict))
        return [well_formed(name[:200]) for name in names if isinstance(name, str)][:_MAX_LISTED]

    async def _listing(self, model: settings.Model) -> Any:
        """Return the list as it came, or False. A key may be good for completions alone."""
        for as_anthropic in (False, True):
            try:
                async with self._request(model, "/models", as_anthropic=as_anthropic) as response:
                    return json.loads(await _whole(response))
            except Rejection as rejection:
                if rejection.status in (403, 404, 405):
                    return False
                if not (rejection.is_of_the_key or as_anthropic):
                    raise
        try:  # A server checks the key first, and runs no model on an empty conversation.
            async with self._request(model, _PATH, {"model": model.name or "", "messages": []}):
                pass
        except Rejection as rejection:
            if rejection.is_of_the_key:
                raise
        return False

    async def _negotiate(
        self, model: settings.Model, request: dict[str, Any], on_text: OnText | None
    ) -> Reply:
        known_as = model.base_url, model.name, repr(model.extra)
        dialect = self._dialects.setdefault(known_as, Dialect(dict(model.extra or {})))
        while True:
            sent = dialect.fit(request)
            try:
                async with self._request(model, _PATH, sent) as response:
                    reply = await _read_reply(response, request, on_text)
            except Rejection as rejection:
                if not dialect.learn(sent, rejection) or dialect.fit(request) == sent:
                    raise
            else:
                dialect.observe(reply)
                return reply

    @asynccontextmanager
    async def _request(
        self,
        model: settings.Model,
        path: str,
        request: dict[str, Any] | None = None,
        *,
        as_anthropic: bool = False,
    ) -> AsyncIterator["httpx.Response"]:
        """Yield the successful response to a POST of `request`, or without one to a GET."""
        base, mark, query = str(model.base_url).partition("?")
        url = base.rstrip("/").removesuffix(_PATH) + path + mark + query
        http.check_url(url, "base_url under [model]")
        client = await self._clients.client(url)
        import httpx

        headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
        if model.api_key and as_anthropic:  # It takes a bearer for completions alone.
            headers |= {"x-api-key": model.api_key, "anthropic-version": "2023-06-01"}
        elif model.api_key:
            headers["Authorization"] = f"Bearer {model.api_key}"
        method, body = ("POST", json.dumps(request).encode()) if request else ("GET", None)
        try:
            async with client.stream(method, url, content=body, headers=headers) as response:
                if not response.is_success:
                    raise Rejection(response.status_code, await _whole(response))
                yield response
        except LongBody:
            long = f"The model's reply is over {_LARGEST_BODY_BYTES // MIB} MiB."
            raise Refusal("too_large", f"{long} Check the server's log.") from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, UnreadableBody) as error:
            server = urlsplit(url).netloc.rpartition("@")[2]
            raise Refusal(
                "failed",
                f"No answer from the model server at {server}: "
                f"{self._config.hide_secrets(http.explain(error))}. "
                "Check that it runs, and base_url under [model].",
            ) from None


async def _read_reply(
    response: "httpx.Response", request: dict[str, Any], on_text: OnText | None
) -> Reply:
    assembly = Assembly()

    async def show(text: str) -> None:
        if text and on_text:
            await on_text(text)

    # By what came, not by what was asked for: not every server can stream.
    if "event-stream" in response.headers.get("content-type", ""):
        async for data in _events(response):
            if data == b"[DONE]":
                break
            await show(assembly.add(_decode(data)))
        else:
            if not assembly.finish_reason:
                raise Refusal("failed", "The model's reply broke off. Check the server's log.")
    else:
        await show(assembly.add(_decode(await _whole(response))))
    if not assembly.has_choice:
        raise _not_a_completion()
    tools = [each["function"]["name"] for each in request.get("tools", ())]
    reply = with_written_call(assembly.reply(), tools)
    if assembly.holds_back:
        await show(reply.text)
    return reply


def _decode(data: bytes) -> dict[str, Any]:
    try:
        chunk = json.loads(data.decode(errors="replace"), strict=False)
    except (ValueError, RecursionError):
        raise _not_a_completion() from None
    if not isinstance(chunk, dict):
        raise _not_a_completion()
    if chunk.get("error"):  # How a failure is told once the status has gone out.
        raise Rejection(200, data)
    return chunk


def _not_a_completion() -> Refusal:
    return Refusal(
        "failed",
        "The model server's answer is not a chat completion. "
        "Check base_url under [model]; it usually ends in /v1.",
    )


async def _events(response: "httpx.Response") -> AsyncIterator[bytes]:
    """Yield each `data:` line. httpx's own lines would also end at a U+2028 inside the JSON."""
    unfinished = b""
    async for piece in body_pieces(response, _LARGEST_BODY_BYTES):
        *lines, unfinished = (unfinished + piece).split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and (data := line[5:].strip()):
                yield data
    if unfinished.split() == [b"data:", b"[DONE]"]:
        yield b"[DONE]"


async def _whole(response: "httpx.Response") -> bytes:
    return b"".join([piece async for piece in body_pieces(response, _LARGEST_BODY_BYTES)])
