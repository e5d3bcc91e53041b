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
from pepectl.web.openai.request import MODEL, ChatRequest
from pepectl.web.problems import Problem
from pepewatchd.protocol.chat import ChatEvent
from pepewatchd.protocol.views import TurnView

_Turn = Request[ChatEvent, TurnView]
_MODEL = {"id": MODEL, "object": "model", "created": 0, "owned_by": "pepewatch"}


async def list_models(_request: web.Request) -> web.Response:
    return web.json_response({"object": "list", "data": [_MODEL]})


async def show_model(request: web.Request) -> web.Response:
    if request.match_info["name"] != MODEL:
        raise Refusal("not_found", f"The only model is '{MODEL}'.")
    return web.json_response(_MODEL)


async def complete(request: web.Request) -> web.StreamResponse:
    asked = ChatRequest.parse(await read_json(request))
    head = {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "created": int(time.time()),
        "model": asked.model,
    }
    async with request.app[DAEMON].stream(
        "chat.prompt",
        conversation=None,
        target=None,
        text=asked.text,
        history=asked.history,
        wait_for_approval=False,
    ) as turn:
        if asked.stream:
            return await _stream(request, turn, head, asked.include_usage)
        message = {"role": "assistant", "content": "".join([text async for text in _texts(turn)])}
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
