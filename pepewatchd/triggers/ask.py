"""`--ask`: a model answers a yes/no question, about the output of `--evidence` if there is one."""

import asyncio
from dataclasses import replace

from pepewatchd.config.live import LiveConfig
from pepewatchd.linux.clock import Clock
from pepewatchd.llm import prompts
from pepewatchd.llm.client import Model
from pepewatchd.llm.errors import ContextOverflow
from pepewatchd.llm.verdict import parse_verdict
from pepewatchd.processes.diagnosis import diagnose
from pepewatchd.processes.runner import Runner
from pepewatchd.protocol.durations import format_duration
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import KIB, OUTPUT_FOR_MODEL_BYTES
from pepewatchd.triggers.base import Preparation, Setup, Trigger
from pepewatchd.triggers.matching.output import Output, as_text
from pepewatchd.watches.condition import Cursor, Observation, Rules, Settings

_BLIND = (
    "Without an evidence command the model can see nothing of this host or the world, only the "
    "time. Give it something to judge with --evidence CMD."
)


class AskTrigger(Trigger):
    """Its cursor says how much of the evidence fits the model's context, once all did not."""

    def __init__(
        self, setup: Setup, runner: Runner, model: Model, config: LiveConfig, clock: Clock
    ) -> None:
        super().__init__(setup)
        self._runner = runner
        self._model = model
        self._config = config
        self._clock = clock

    @classmethod
    def normalize(cls, settings: Settings, rules: Rules, cwd: str) -> Settings:
        return {"question": settings["question"].strip(), "evidence": settings.get("evidence")}

    async def prepare(self) -> Preparation:
        return Preparation(notices=() if self.settings["evidence"] else (_BLIND,))

    async def check(self, cursor: Cursor | None) -> Observation:
        try:
            self._config.current.require_model("--ask")
        except Refusal as refusal:
            return Observation(error=refusal.message, call_spared=True)
        deadline = asyncio.get_running_loop().time() + self.timeout
        seen = await self._gather_evidence()
        if seen.error:
            return seen
        try:
            async with asyncio.timeout_at(deadline):
                return await self._judge(seen, cursor)
        except TimeoutError:
            limit = format_duration(self.timeout)
            return replace(seen, error=f"timed out after {limit}, waiting for the model")
        except Refusal as refusal:
            return replace(seen, error=refusal.message)

    async def _gather_evidence(self) -> Observation:
        """A broken command is an error: a model shown "not found" might well find a yes in it."""
        command, timeout = self.settings["evidence"], self.timeout
        if not command:
            return Observation()
        output = Output(Rules(), OUTPUT_FOR_MODEL_BYTES)
        ending = await self._runner.check(command, self.place, output.feed, timeout)
        output.finish()
        text = self._config.hide_secrets(output.text)
        error = diagnose(ending, text, self.place, timeout)
        return Observation(
            output=as_text(text.encode()),
            long_output=text,
            exit_code=ending.exit_code,
            error=error and f"evidence: {error}",
            call_spared=error is not None,
        )

    async def _judge(self, seen: Observation, cursor: Cursor | None) -> Observation:
        settings, model = self.settings, self._config.current.model.name
        fitting = cursor["bytes"] if cursor and cursor["model"] == model else OUTPUT_FOR_MODEL_BYTES
        evidence = as_text(seen.long_output.encode(), fitting)
        request = prompts.judging(
            settings["question"],
            evidence if settings["evidence"] else None,
            seen.exit_code,
            prompts.local_time(self._clock.now()),
        )
        try:
            reply = await self._model.complete(request, schema=prompts.VERDICT_SCHEMA)
        except ContextOverflow as overflow:
            if (half := len(evidence.encode()) // 2) < KIB // 2:
                raise
            error = f"{overflow.message} Later checks show it the last {half:,} bytes only."
            return replace(seen, error=error, cursor={"model": model, "bytes": half})
        verdict = parse_verdict(reply.text, cut_short=reply.cut_short)
        seen = replace(seen, long_output=evidence, tokens=reply.tokens)
        if verdict.answer == "unclear":  # An error, so that not even --not fires on it.
            said = verdict.reason or "it said nothing"
            return replace(seen, error=f"unclear answer{', cut short' * reply.cut_short}: {said}")
        return replace(seen, holds=verdict.answer == "yes", note=verdict.reason or verdict.answer)
