"""`--ask`: a model answers a yes/no question, about the output of `--evidence` if there is one."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from pepewatchd.catalog.durations import format_duration
from pepewatchd.config.live import LiveConfig
from pepewatchd.linux.clock import Clock
from pepewatchd.llm import prompts
from pepewatchd.llm.client import Model
from pepewatchd.llm.errors import ContextOverflow
from pepewatchd.llm.verdict import Verdict, judge
from pepewatchd.processes.runner import Runner
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import KIB, OUTPUT_FOR_MODEL_BYTES
from pepewatchd.triggers.base import Preparation, Setup, Trigger
from pepewatchd.triggers.matching.output import as_text
from pepewatchd.triggers.probe.trigger import gather_evidence
from pepewatchd.watches.condition import Cursor, Observation, Rules, Settings

REUSE_SECONDS = 3600

_BLIND = (
    "Without an evidence command the model can see nothing of this host or the world, only the "
    "time. Give it something to judge with --evidence CMD."
)


class _No(NamedTuple):
    case: int  # A hash of the model's name and the evidence.
    verdict: Verdict
    good_until: float  # By the uptime.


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
        self._last_no: _No | None = None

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
        seen, mask = Observation(), self._config.mask(self.secrets)
        if command := self.settings["evidence"]:
            seen = await gather_evidence(self._runner, command, self.place, self.timeout, mask)
        if seen.error:
            return seen
        try:
            async with asyncio.timeout_at(deadline):
                return await self._judge(mask(self.settings["question"]), seen, cursor)
        except TimeoutError:
            limit = format_duration(self.timeout)
            return replace(seen, error=f"timed out after {limit}, waiting for the model")
        except Refusal as refusal:
            return replace(seen, error=refusal.message)

    async def _judge(self, question: str, seen: Observation, cursor: Cursor | None) -> Observation:
        model = self._config.current.model.name
        fitting = cursor["bytes"] if cursor and cursor["model"] == model else OUTPUT_FOR_MODEL_BYTES
        output = as_text(seen.long_output.encode(), fitting)
        is_cut = seen.is_cut or len(seen.long_output.encode()) > fitting
        shown = output if self.settings["evidence"] else None
        evidence = prompts.Evidence(shown, seen.exit_code, is_cut)
        seen = replace(seen, long_output=output)
        case, uptime, last = hash((model, evidence)), self._clock.uptime(), self._last_no
        if last and last.case == case and uptime < last.good_until:
            return self._with_verdict(replace(seen, call_spared=True), last.verdict, is_cut)
        self._last_no, now = None, prompts.local_time(self._clock.now())
        try:
            verdict, reply = await judge(self._model, question, evidence, now)
        except ContextOverflow as overflow:
            if (half := len(output.encode()) // 2) < KIB // 2:
                raise
            error = f"{overflow.message} Later checks show it the last {half:,} bytes only."
            return replace(seen, error=error, cursor={"model": model, "bytes": half})
        seen = replace(seen, tokens=reply.tokens)
        if verdict.answer == "unclear":
            said = verdict.reason or "it said nothing"
            return replace(seen, error=f"unclear answer{', cut short' * reply.cut_short}: {said}")
        # With no command the time is all the evidence. Under --not, a no is what fires.
        if verdict.answer == "no" and shown is not None and not self.rules.negate:
            self._last_no = _No(case, verdict, uptime + REUSE_SECONDS)
        return self._with_verdict(seen, verdict, is_cut)

    def _with_verdict(self, seen: Observation, verdict: Verdict, is_cut: bool) -> Observation:
        reason = verdict.reason
        if is_cut:
            cut = f"the evidence was cut to its last {len(seen.long_output.encode()):,} bytes"
            reason = f"{reason.rstrip('.')}; {cut}" if reason else cut
        if verdict.answer == "cannot tell":  # An error, so that not even --not fires on it.
            return replace(seen, error=f"the model cannot tell: {reason or 'it gave no reason'}")
        holds = verdict.answer == "yes"
        return replace(seen, holds=holds, note=reason or verdict.answer, remark=reason or None)
