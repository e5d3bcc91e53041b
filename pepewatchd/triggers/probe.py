"""`--probe`: a shell command."""

from pepewatchd.fields import Fields
from pepewatchd.processes.diagnosis import diagnose
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import OUTPUT_FOR_MODEL_BYTES, OUTPUT_KEPT_BYTES
from pepewatchd.triggers.base import CONDITION_OPTIONS, OUTPUT_OPTIONS, Cursor, Settings, Trigger
from pepewatchd.triggers.output import Output, as_text
from pepewatchd.watches.model import Match, Observation


class ProbeTrigger(Trigger):
    option = "--probe"
    match_options = CONDITION_OPTIONS | OUTPUT_OPTIONS

    @classmethod
    def parse(cls, fields: Fields, match: Match, cwd: str) -> Settings:
        command = fields.required("command", "The probe command")
        if not command.strip():
            raise Refusal("invalid", "The probe command is empty. Is a shell variable unset?")
        return {"command": command}

    @classmethod
    def describe(cls, settings: Settings) -> str:
        return str(settings["command"])

    @classmethod
    def commands(cls, settings: Settings) -> list[str]:
        return [settings["command"]]

    async def check(self, cursor: Cursor | None) -> Observation:
        spec, place = self.spec, self.place
        output = Output(spec.match, OUTPUT_FOR_MODEL_BYTES if spec.compose else OUTPUT_KEPT_BYTES)
        ending = await self.resources.runner.check(
            spec.trigger["command"], place, output.feed, spec.check_timeout
        )
        exit_code = ending.status if ending.status is not None and ending.status >= 0 else None
        output.finish(complete=exit_code is not None)
        text = output.text
        return Observation(
            holds=output.found if output.searches else exit_code == 0,
            output=as_text(text.encode()) if spec.compose else text,
            long_output=text if spec.compose else "",
            exit_code=exit_code,
            error=None if output.found else diagnose(ending, text, place, spec.check_timeout),
            failed=output.failed,
            digest=output.digest,
        )
