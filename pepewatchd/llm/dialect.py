"""What a server and its model want in a request. No list of them stays true, so it is learned."""

import re
from typing import Any

from pepewatchd.llm.errors import Rejection
from pepewatchd.llm.replies import PROVIDER_FIELDS, Message, Reply

# It includes a reasoning model's thoughts, so it is far more than any answer needs.
TOKEN_LIMIT = 4096

_LIMITS = ("max_tokens", "max_completion_tokens")
# vLLM keeps room for the whole limit. Without one, it gives the reply what the prompt leaves.
_NO_ROOM = ("in the completion", "output tokens and your prompt")
# Each optional parameter, and the words by which a server that refuses it names it.
_OPTIONAL = {
    "max_tokens": ("max_tokens", *_NO_ROOM),
    "max_completion_tokens": ("max_completion_tokens", *_NO_ROOM),
    "response_format": ("response_format", "json_schema"),
    "stream_options": ("stream_options",),
    "temperature": ("temperature",),
}
_WANTS_REASONING = re.compile(
    r"reasoning_content.{0,60}(?:passed back|is missing)|missing .?reasoning_content"
)


class Dialect:
    def __init__(self, extra: dict[str, Any]) -> None:
        self._extra = extra  # The user's parameters, which are never dropped.
        self._refused: set[str] = set()  # Parameters, and fields of a message.
        self._reasons: bool | None = None  # None until the model has answered.
        self._wants_reasoning_back = False
        self._tools_need_no_effort = False

    def fit(self, request: dict[str, Any]) -> dict[str, Any]:
        """Return the request with a token limit and `extra`, in the form that the server takes."""
        wanted = request | {"messages": list(map(self._fit_message, request["messages"]))}
        if self._extra.keys().isdisjoint(_LIMITS):
            # Ollama ignores the newer name, and OpenAI's reasoning models refuse the older.
            limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
            wanted[limit] = TOKEN_LIMIT
        # A sampled verdict, asked hundreds of times, is a yes in the end. But at 0 a model that
        # reasons can loop, so it keeps its own default.
        if "response_format" in request and self._reasons is False:
            wanted["temperature"] = 0
        fitted = self._without_refused(wanted) | self._extra
        if "tools" in request and self._tools_need_no_effort:
            fitted["reasoning_effort"] = "none"
        return fitted

    def observe(self, reply: Reply) -> None:
        self._reasons = bool(self._reasons) or reply.reasoned

    def learn(self, sent: dict[str, Any], rejection: Rejection) -> bool:
        """Say whether the server named what it refuses. Such a request ran no model."""
        body = rejection.body.lower() if rejection.status in (400, 422) else ""
        if "tools with reasoning_effort" in body:
            self._tools_need_no_effort = True
        elif _WANTS_REASONING.search(body):
            self._wants_reasoning_back = True
        elif refused := self._named_in(body, sent):
            self._refused.add(refused)
        else:
            return False
        return True

    def _named_in(self, body: str, sent: dict[str, Any]) -> str | None:
        for name, mentions in _OPTIONAL.items():
            if name in sent.keys() - self._extra and any(each in body for each in mentions):
                return name
        # A kept conversation may hold the fields of the provider that it began with.
        parts = [each for m in sent["messages"] for each in (m, *m.get("tool_calls", ()))]
        held = set().union(*parts)
        return next((name for name in PROVIDER_FIELDS if name in body and name in held), None)

    def _fit_message(self, message: Message) -> Message:
        if message["role"] != "assistant":
            return message
        if self._wants_reasoning_back:  # Also on the messages that it did not write itself.
            message = {"reasoning_content": ""} | message
        if calls := message.get("tool_calls"):
            message = message | {"tool_calls": list(map(self._without_refused, calls))}
        return self._without_refused(message)

    def _without_refused(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if name not in self._refused}
