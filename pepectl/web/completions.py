"""`/v1`: the agent, in OpenAI's shapes. It keeps no history; the client sends what it wants."""

import json
import secrets
import time
from collections.abc import AsyncIterator
from typing import Any

from aiohttp import web

from pepectl.client import Refusal, Unreachable
from pepectl.transport.daemon import Request
from pepectl.web.bodies import read_json
from pepectl.web.keys import DAEMON
from pepectl.web.problems import Problem
from pepewatchd.protocol.chat import ChatEvent
from pepewatchd.protocol.views import TurnView

_Turn = Request[ChatEvent, TurnView]
_MODEL = {"id": "pepewatch", "object": "model", "created": 0, "owned_by": "pepewatch"}
_MAX_MODEL_CHARACTERS = 256
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


async def list_models(_request: web.Request) -> web.Response:
    return web.json_response({"object": "list", "data": [_MODEL]})


async def show_model(request: web.Request) -> web.Response:
    if request.match_info["name"] != _MODEL["id"]:
        raise Refusal("not_found", "The only model is 'pepewatch'.")
    return web.json_response(_MODEL)


async def complete(request: web.Request) -> web.StreamResponse:
    """Sampling options and tools are the daemon's affair."""
    body = await read_json(request)
    history, text = read_messages(body)
    if body.get("n") not in (None, 1):
        raise Refusal("invalid", "'n' must be 1: the agent gives one answer.")
    is_streamed = _field(body, "stream", bool, "true or false")
    options = _field(body, "stream_options", dict, "an object") or {}
    include_usage = bool(_field(options, "include_usage", bool, "true or false"))
    model = (_field(body, "model", str, "text") or "pepewatch")[:_MAX_MODEL_CHARACTERS]
    head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
    async with request.app[DAEMON].stream(
        "chat.prompt",
        conversation=None,
        target=None,
        text=text,
        history=history,
        wait_for_approval=False,
    ) as turn:
        if is_streamed:
            return await _stream(request, turn, head, include_usage)
        message = {"role": "assistant", "content": "".join([each async for each in _texts(turn)])}
    choices = [{"index": 0, "message": message, "finish_reason": "stop", "logprobs": None}]
    return web.json_response(
        head | {"object": "chat.completion", "choices": choices, "usage": _usage(turn)}
    )


async def _stream(
    request: web.Request, turn: _Turn, head: dict[str, Any], include_usage: bool
) -> web.StreamResponse:
    async def send(value: object) -> None:
        await response.write(f"data: {json.dumps(value)}\n\n".encode())

    async def send_delta(delta: dict[str, str], finish_reason: str | None = None) -> None:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        await send(head | {"choices": choices})

    head = head | {"object": "chat.completion.chunk"}
    texts = _texts(turn)
    first = await anext(texts, "")  # Until then, a failure can still have its own status.
    response = web.StreamResponse(headers={"X-Accel-Buffering": "no"})
    response.content_type, response.charset = "text/event-stream", "utf-8"
    await response.prepare(request)
    try:
        await send_delta({"role": "assistant", "content": first})
        async for text in texts:
            await send_delta({"content": text})
        await send_delta({}, "stop")
        if include_usage:
            await send(head | {"choices": [], "usage": _usage(turn)})
    except (Refusal, Unreachable) as error:
        await send(Problem.of(error).body())
    await response.write_eof(b"data: [DONE]\n\n")
    return response


async def _texts(turn: _Turn) -> AsyncIterator[str]:
    """Yield the model's words, then the daemon's: how to approve is not left to a model."""
    separator, notices = "", []
    async for item in turn:
        if item["event"] == "delta":
            separator = "\n\n"
            yield item["text"]
        elif item["event"] == "permission":
            notices.append(f"This watch needs your approval:\n{item['summary']}")
        elif item["event"] == "notice":
            notices.append(item["text"])
    if notices:
        yield separator + "\n\n".join(notices)


def _usage(turn: _Turn) -> dict[str, int]:
    usage = turn.result["usage"]
    return usage | {"total_tokens": usage["prompt_tokens"] + usage["completion_tokens"]}


def read_messages(body: dict[str, Any]) -> tuple[list[dict[str, str]], str]:
    """Return the history, and the user's new words."""
    messages = _field(body, "messages", list, "a list")
    if not messages:
        raise Refusal("invalid", "'messages' must be a list with at least one message.")
    *history, last = (_message(each, f"messages[{at}]") for at, each in enumerate(messages))
    if last["role"] != "user" or not last["content"].strip():
        raise Refusal("invalid", "The last of 'messages' must be the user's, and not empty.")
    return history, last["content"]


def _field(values: dict[str, Any], name: str, kind: type, expected: str) -> Any:
    value = values.get(name)
    if value is not None and not isinstance(value, kind):
        raise Refusal("invalid", f"'{name}' must be {expected}.")
    return value


def _message(message: object, name: str) -> dict[str, str]:
    if not isinstance(message, dict) or message.get("role") not in _ROLES:
        raise Refusal("invalid", f"{name} must be an object with a 'role': {', '.join(_ROLES)}.")
    content = message.get("content")
    if isinstance(content, list) and all(_is_text_part(part) for part in content):
        content = "\n".join(part["text"] for part in content)
    if not isinstance(content, str | None):
        raise Refusal("invalid", f"The 'content' of {name} must be text, or a list of text parts.")
    return {"role": message["role"], "content": content or ""}


def _is_text_part(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and type(part.get("text")) is str
