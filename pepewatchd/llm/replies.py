"""Put a chat completion together, from one body or from a stream's chunks."""

import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pepewatchd.catalog.text import well_formed
from pepewatchd.protocol.errors import Refusal

Message = dict[str, Any]  # As the chat completions API has it.

# A provider wants these back, unchanged, with the message they came in. DeepSeek's and OpenRouter's
# are on the message. Gemini's is on a tool call, or on the message.
PROVIDER_FIELDS = ("reasoning_content", "reasoning_details", "extra_content")

_MAX_TOKENS = 10**9  # A count beyond this is nonsense, and might not fit the journal.
_THINK = re.compile(r"<(/?)(?:think|thinking|reasoning)>", re.IGNORECASE)
_JSON_OPENING = re.compile(r'(?:```[a-z]{0,20}\s*)?\{\s*"', re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # JSON, if the model got it right.
    provider_fields: dict[str, Any] = field(default_factory=dict)

    def echo(self) -> dict[str, Any]:
        """Return it as a history holds it. Broken JSON there would fail every later turn."""
        arguments = self.arguments if _is_plain_object(self.arguments) else "{}"
        function = {"name": self.name or "watch", "arguments": arguments}
        return {"id": self.id, "type": "function", "function": function, **self.provider_fields}

    def result(self, content: str) -> Message:
        return {"role": "tool", "tool_call_id": self.id, "content": content}


@dataclass(frozen=True, slots=True)
class Reply:
    text: str  # Without the model's reasoning.
    tool_calls: tuple[ToolCall, ...] = ()
    cut_short: bool = False  # By the token limit or a content filter.
    prompt_tokens: int = 0
    completion_tokens: int = 0
    provider_fields: dict[str, Any] = field(default_factory=dict)
    reasoned: bool = False  # The model thought first, whether or not the server shows it.

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def message(self, calls: Sequence[ToolCall] | None = None) -> Message:
        """Return the assistant's message to hand back in later requests, as plain JSON.

        `calls` are the ones that get a result, if not all do.
        """
        message = {"role": "assistant", "content": self.text, **self.provider_fields}
        echoed = [call.echo() for call in (self.tool_calls if calls is None else calls)]
        return message | {"tool_calls": echoed} if echoed else message


class _ProviderFields:
    """Feed it a message or a tool call, whole or in a stream's pieces."""

    def __init__(self) -> None:
        self._reasoning: list[str] = []
        self._details: list[dict[str, Any]] = []
        self._extra: dict[str, Any] = {}

    def add(self, piece: dict[str, Any], *, whole: bool) -> None:
        reasoning, details, extra = map(piece.get, PROVIDER_FIELDS)
        if isinstance(reasoning, str):
            self._reasoning.append(reasoning)
        if isinstance(extra, dict):
            self._extra |= extra
        for block in details if isinstance(details, list) else ():
            if isinstance(block, dict) and (whole or not self._extend_block(block)):
                self._details.append(block)

    def as_json(self) -> dict[str, Any]:
        """Return them without NaN or half a surrogate pair, which only Python would read back."""
        found = {"reasoning_details": self._details, "extra_content": self._extra}
        fields: dict[str, Any] = {name: value for name, value in found.items() if value}
        if self._reasoning:  # DeepSeek also wants an empty one back.
            fields["reasoning_content"] = "".join(self._reasoning)
        try:
            text = well_formed(json.dumps(fields, ensure_ascii=False))
            return dict(json.loads(text, parse_constant=lambda _: None))
        except RecursionError:
            return {}

    def _extend_block(self, piece: dict[str, Any]) -> bool:
        """Join a piece to the block that it continues: a signature covers a block's whole text."""
        last = self._details[-1] if self._details else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(str(piece.get("type")))
        if not key or any(last.get(name) != piece.get(name) for name in ("type", "index")):
            return False
        text = f"{last.get(key) or ''}{piece.get(key) or ''}"
        last |= {name: value for name, value in piece.items() if value} | {key: text}
        return True


@dataclass(slots=True)
class _CallSoFar:
    index: object
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    fields: _ProviderFields = field(default_factory=_ProviderFields)

    def is_continued_by(self, call_id: str, function: dict[str, Any]) -> bool:
        """Some servers give every call the index 0, or none, and some of those give no id."""
        if call_id and self.id:
            return call_id == self.id
        named = self.name and function.get("name") and function.get("arguments")
        return not (named and _is_plain_object("".join(self.arguments)))

    def finished(self) -> ToolCall:
        call_id = well_formed(self.id) or _new_id()
        arguments = well_formed("".join(self.arguments))
        return ToolCall(call_id, well_formed(self.name[:64]), arguments, self.fields.as_json())


class Assembly:
    """Servers leave out and set to null what they please, so only `choices` must be there."""

    def __init__(self) -> None:
        self.has_choice = False
        self.finish_reason = ""
        self._pieces: list[str] = []  # Of the text.
        self._half_pair = ""
        self._calls: list[_CallSoFar] = []
        self._usage: dict[str, Any] = {}
        self._fields = _ProviderFields()
        self._reasoned = False

    def add(self, chunk: dict[str, Any]) -> str:
        """Take a chunk or a whole completion, and return the text that can be shown at once."""
        self._usage = _map(chunk.get("usage")) or self._usage
        choices = chunk.get("choices")
        choice = _map(choices[0]) if isinstance(choices, list) and choices else {}
        self.finish_reason = _text(choice.get("finish_reason")) or self.finish_reason
        if self.finish_reason == "error":
            raise Refusal("failed", "The model failed while it replied. Check the server's log.")
        whole = _map(choice.get("message"))
        message = whole or _map(choice.get("delta"))
        self.has_choice |= bool(message)
        self._fields.add(message, whole=bool(whole))
        self._reasoned |= any(map(message.get, (*PROVIDER_FIELDS, "reasoning")))
        calls = message.get("tool_calls")
        for call in calls if isinstance(calls, list) else ():
            self._add_call(_map(call), whole=bool(whole))
        text, self._half_pair = self._half_pair + _content(message), ""
        if "\ud800" <= text[-1:] <= "\udbff":  # An emoji's other half is in the next chunk.
            text, self._half_pair = text[:-1], text[-1]
        if text := well_formed(text if self._pieces else text.lstrip()):
            self._pieces.append(text)
        return "" if self.holds_back else text

    @property
    def holds_back(self) -> bool:
        """A tag or a brace may open reasoning or a call, so such a text is shown once whole."""
        return bool(self._pieces) and self._pieces[0].startswith(("<", "{"))

    def reply(self) -> Reply:
        said = "".join(self._pieces).strip()
        text = without_reasoning(said)
        return Reply(
            text,
            tuple(call.finished() for call in self._calls),
            self.finish_reason in ("length", "content_filter"),
            _count(self._usage.get("prompt_tokens")),
            _count(self._usage.get("completion_tokens")),
            self._fields.as_json(),
            self._reasoned or text != said or _counts_reasoning(self._usage),
        )

    def _add_call(self, part: dict[str, Any], *, whole: bool) -> None:
        index, call_id = part.get("index"), _text(part.get("id"))
        call = next((each for each in reversed(self._calls[-16:]) if each.index == index), None)
        function = _map(part.get("function"))
        if whole or call is None or not call.is_continued_by(call_id, function):
            self._calls.append(call := _CallSoFar(index))
        call.fields.add(part, whole=whole)
        call.id = call.id or call_id
        call.name = call.name or _text(function.get("name"))
        given = function.get("arguments")
        call.arguments.append(json.dumps(given) if isinstance(given, dict) else _text(given))


def without_reasoning(text: str) -> str:
    """Take out the `<think>` block that a reply opens with. If never closed, it is all of it.

    A chat template may have opened the block, so that the reply only closes it. In JSON, a tag is
    in a string, such as a reason that quotes the evidence.
    """
    tag = None if _JSON_OPENING.match(text) else _THINK.search(text)
    if tag is None or not (tag[1] or tag.start() == 0):
        return text
    end = next((each.end() for each in _THINK.finditer(text) if each[1]), len(text))
    return text[end:].strip()


def with_written_call(reply: Reply, names: Sequence[str]) -> Reply:
    """Small models write a call as text, and some servers leave it so. It still counts."""
    _, brace, rest = reply.text.partition("{")
    try:
        written, _ = json.JSONDecoder().raw_decode(brace + rest)
    except (ValueError, RecursionError):
        return reply
    if reply.tool_calls or written.get("name") not in names or "arguments" not in written:
        return reply
    arguments = well_formed(json.dumps(written["arguments"], ensure_ascii=False))
    call = ToolCall(_new_id(), written["name"], arguments)
    return replace(reply, text="", tool_calls=(call,))


def _new_id() -> str:
    """Servers want one that is unique in the conversation, Mistral of 9 characters."""
    return f"c{secrets.token_hex(4)}"


def _is_plain_object(text: str) -> bool:
    """Python also reads NaN and half of a surrogate pair, which other parsers do not."""
    try:
        given = json.loads(text)
        json.dumps(given, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return False
    return isinstance(given, dict)


def _counts_reasoning(usage: dict[str, Any]) -> bool:
    """OpenAI counts hidden reasoning by name, and Gemini only in the total."""
    named = _count(_map(usage.get("completion_tokens_details")).get("reasoning_tokens"))
    shown = _count(usage.get("prompt_tokens")) + _count(usage.get("completion_tokens"))
    return named > 0 or _count(usage.get("total_tokens")) > shown


def _content(message: dict[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, list):
        parts = map(_map, content)
        return "".join(_text(part.get("text")) for part in parts if part.get("type") == "text")
    return _text(content)


def _map(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _count(value: object) -> int:
    return value if type(value) is int and 0 <= value <= _MAX_TOKENS else 0
