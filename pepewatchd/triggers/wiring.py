"""The one place where each kind of trigger is handed what it needs. A kind loads at first use."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from pepewatchd.config.live import LiveConfig
from pepewatchd.linux.clock import Clock
from pepewatchd.linux.inotify import Inotify
from pepewatchd.processes.environment import secrets_in
from pepewatchd.processes.runner import Runner
from pepewatchd.processes.script import Place
from pepewatchd.protocol.limits import MIB, OUTPUT_FOR_MODEL_BYTES, OUTPUT_KEPT_BYTES
from pepewatchd.triggers.base import Setup, Trigger
from pepewatchd.triggers.checker import ConditionChecker
from pepewatchd.watches.condition import Rules, Settings
from pepewatchd.watches.model import Spec

if TYPE_CHECKING:
    from pepewatchd.http import Http
    from pepewatchd.llm.client import Model
    from pepewatchd.triggers.network.visits import Ports
    from pepewatchd.triggers.unit.manager import Managers


class Triggers:
    def __init__(
        self,
        config: LiveConfig,
        clock: Clock,
        runner: Runner,
        inotify: Inotify,
        http: Callable[[], "Http"],
        model: Callable[[], "Model"],
        *,
        hurries: bool = False,  # A script is waiting, so milliseconds count.
    ) -> None:
        self._config = config
        self._clock = clock
        self._runner = runner
        self._inotify = inotify
        self._http = http
        self._model = model
        self._hurries = hurries

    def normalize(self, kind: str, settings: Settings, rules: Rules, cwd: str) -> Settings:
        trigger_class, _ = self._wire(kind)
        return {"kind": kind, **trigger_class.normalize(settings, rules, cwd)}

    def checker(self, spec: Spec, environment: bytes) -> ConditionChecker:
        place = Place.of(spec, environment)
        kept = OUTPUT_FOR_MODEL_BYTES if spec.compose else OUTPUT_KEPT_BYTES
        if self._hurries:  # The script is given what was found, whole.
            kept = MIB
        secrets = secrets_in(environment).union(spec.secrets)
        triggers = []
        for part in spec.condition.parts:
            _, make = self._wire(part.kind.name)
            alert, repeats = spec.alert and not part.unless, spec.repeat and not part.unless
            setup = Setup(
                part.trigger, part.rules, spec.check_timeout, place, kept, part.unless, alert,
                repeats, secrets,
            )  # fmt: skip
            triggers.append(make(setup))
        return ConditionChecker(spec.condition, triggers, self._clock, self._config, self._inotify)

    def _wire(self, kind: str) -> tuple[type[Trigger], Callable[[Setup], Trigger]]:
        """Return the kind's class, and what makes one."""
        match kind:
            case "probe":
                from pepewatchd.triggers.probe.trigger import ProbeTrigger

                return ProbeTrigger, lambda setup: ProbeTrigger(setup, self._runner)
            case "pid":
                from pepewatchd.triggers.pid import PidTrigger

                return PidTrigger, lambda setup: PidTrigger(setup, self._managers)
            case "process":
                from pepewatchd.triggers.process.trigger import ProcessTrigger

                return ProcessTrigger, lambda setup: ProcessTrigger(setup, self._managers)
            case "journald":
                from pepewatchd.triggers.journald.trigger import JournaldTrigger

                return JournaldTrigger, lambda setup: JournaldTrigger(setup, self._runner)
            case "unit":
                from pepewatchd.triggers.unit.trigger import UnitTrigger

                return UnitTrigger, lambda setup: UnitTrigger(setup, self._managers)
            case "agent":
                from pepewatchd.triggers.ask import AskTrigger

                return AskTrigger, lambda setup: AskTrigger(
                    setup, self._runner, self._model(), self._config, self._clock
                )
            case "file":
                from pepewatchd.triggers.file.trigger import FileTrigger, file_trigger

                return FileTrigger, lambda setup: file_trigger(setup, self._inotify, self._clock)
            case "log":
                from pepewatchd.triggers.log.trigger import LogTrigger, log_trigger

                return LogTrigger, lambda setup: log_trigger(setup, self._inotify)
            case "port":
                from pepewatchd.triggers.network.port import PortTrigger, port_trigger

                return PortTrigger, lambda setup: port_trigger(
                    setup, self._ports, hurries=self._hurries
                )
            case "cert":
                from pepewatchd.triggers.network.cert import CertTrigger

                return CertTrigger, CertTrigger
            case "url":
                from pepewatchd.triggers.network.url import UrlTrigger, url_trigger

                return UrlTrigger, lambda setup: url_trigger(setup, self._http)
        raise LookupError(f"The catalog's trigger '{kind}' is not wired.")

    @cached_property
    def _ports(self) -> "Ports":
        from pepewatchd.triggers.network.visits import Ports

        return Ports()

    @cached_property
    def _managers(self) -> "Managers":
        from pepewatchd.triggers.unit.manager import Managers

        return Managers()
