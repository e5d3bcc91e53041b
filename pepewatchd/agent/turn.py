"""One turn of a conversation: the model and its tool, by turns, until the model has answered."""

import json
import os
from dataclasses import dataclass

from pepewatchd.agent import history, prompts
from pepewatchd.agent.arguments import as_object
from pepewatchd.agent.asking import Asking
from pepewatchd.agent.tool import WatchTool
from pepewatchd.catalog.arguments import Arguments
from pepewatchd.catalog.text import visible, well_formed
from pepewatchd.config.live import LiveConfig
from pepewatchd.linux.clock import Clock
from pepewatchd.llm.client import Model
from pepewatchd.llm.errors import ContextOverflow
from pepewatchd.llm.prompts import explaining, local_time
from pepewatchd.llm.replies import Message, Reply
from pepewatchd.protocol.limits import TEXT_BYTES

MAX_ROUNDS = 5
MAX_CALLS_PER_ROUND = 50  # Enough for "cancel them all".
_MAX_EXPLAINED = 4


@dataclass(repr=False, eq=False)
class Turn:
    _config: LiveConfig
    _clock: Clock
    _host: str
    _model: Model
    tool: WatchTool
    _asking: Asking
    _earlier: list[Message]

    def __post_init__(self) -> None:
        self._earlier = history.bounded(self._earlier)
        self._added: list[Message] = []
        self._began = self._clock.now()
        self._news = self.tool.reports.news()
        self.content = ""  # All that the model has said.
        self.usage = {"prompt_tokens": 0, "completion_tokens": 0}
        self._separator = ""

    @property
    def messages(self) -> list[Message] | None:
        """Return the conversation as any server will take it, however the turn ended.

        None means that the model never answered, so the turn is best forgotten.
        """
        if not self._added:
            return None
        added = [{"role": "user", "content": self._asking.text}, *self._added]
        if added[-1]["role"] == "tool":  # Some servers refuse a user's message right after one.
            added.append({"role": "assistant", "content": "…"})
        if len(json.dumps(added, ensure_ascii=False)) > history.MAX_CHARACTERS // 2:
            said = history.withheld(self.content) if self.tool.to_explain else None
            added = [added[0], said or {"role": "assistant", "content": self.content or "…"}]
        return self._earlier + added

    async def run(self) -> None:
        for _ in range(MAX_ROUNDS):
            reply = await self._ask_model()
            if not reply.tool_calls:
                await self._end_with(reply, reply.message())
                break
            await self._use_tool(reply)
            if self.tool.to_explain:
                await self._explain()
            if self.tool.left_open or self.tool.to_explain or self.tool.is_stuck:
                break
        else:
            await self._asking.tell(f"Stopped after {MAX_ROUNDS} rounds of tool calls.")
        if self.tool.last_error:  # The model may well have said that it worked.
            await self._asking.tell(
                "The model's last request was not carried out. "
                + visible(self.tool.last_error)  # It may quote the model, which gets no line here.
            )

    async def _ask_model(self) -> Reply:
        has_tool = "watch" in self._config.current.agent.tools
        while True:
            opening = prompts.opening(
                history.for_model(self._earlier),
                self._asking.text,
                has_tool=has_tool,
                host=self._host,
                cwd=well_formed(self._asking.cwd or os.path.expanduser("~")),
                now=self._began,
                news=self._news if has_tool else (),
            )
            try:
                return await self._call(opening + self._added, has_tool=has_tool)
            except ContextOverflow:
                if not self._earlier:
                    raise
                self._earlier = history.later_half(self._earlier)

    async def _explain(self) -> None:
        """Answer from what watches saw. The reply may repeat it, so later calls do not get that."""
        reports = self.tool.reports
        seen = [
            (reports.details(watch), reports.evidence(watch))
            for watch in self.tool.to_explain[:_MAX_EXPLAINED]
        ]
        messages = explaining(self._asking.text, seen, local_time(self._began))
        reply = await self._call(messages, has_tool=False)
        await self._end_with(reply, history.withheld(reply.text))

    async def _call(self, messages: list[Message], *, has_tool: bool) -> Reply:
        self._separator = "\n\n" if self.content else ""
        tools = [prompts.WATCH_TOOL] if has_tool else []
        reply = await self._model.complete(messages, tools=tools, on_text=self._say)
        self.usage["prompt_tokens"] += reply.prompt_tokens
        self.usage["completion_tokens"] += reply.completion_tokens
        return reply

    async def _say(self, text: str) -> None:
        text, self._separator = self._separator + text, ""
        self.content += text
        for start in range(0, len(text), TEXT_BYTES):
            await self._asking.emit({"event": "delta", "text": text[start : start + TEXT_BYTES]})

    async def _end_with(self, reply: Reply, message: Message) -> None:
        if reply.text:
            self._added.append(message)
        if reply.cut_short:
            await self._asking.tell("The model's reply was cut short.")
        elif not self.content and not self._added:
            await self._asking.tell("The model said nothing. Try again, in other words.")

    async def _use_tool(self, reply: Reply) -> None:
        calls = reply.tool_calls[:MAX_CALLS_PER_ROUND]
        results = [call.result("Interrupted; the outcome is unknown.") for call in calls]
        self._added += [reply.message(calls), *results]
        for call, result in zip(calls, results, strict=True):
            shown = self._without_secrets(as_object(call.echo()["function"]["arguments"]) or {})
            await self._asking.emit({"event": "tool_call", "name": call.name, "arguments": shown})
            output = result["content"] = await self.tool.run(call)
            await self._asking.emit({"event": "tool_result", "name": call.name, "output": output})

    def _without_secrets(self, arguments: Arguments) -> str:
        hide = self._config.hide_secrets
        safe = {name: hide(each) if type(each) is str else each for name, each in arguments.items()}
        return json.dumps(safe, ensure_ascii=False)
