"""The one place where the daemon's parts are made and handed to each other.

A part that not every daemon needs is a cached property, which loads it at first use. Whoever may
need one later is handed a function that returns it.
"""

import logging
import os
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

from pepewatchd.admission.service import Admission
from pepewatchd.channels.base import Channel
from pepewatchd.channels.log import LogChannel
from pepewatchd.channels.sessions import WebSocketChannel
from pepewatchd.channels.targets import Channels
from pepewatchd.channels.terminal import TerminalChannel
from pepewatchd.config.live import LiveConfig
from pepewatchd.engine.actions import Actions
from pepewatchd.engine.changes import Changes
from pepewatchd.engine.control import Control
from pepewatchd.engine.delivery.outbox import Outbox
from pepewatchd.engine.retention import Retention
from pepewatchd.engine.scheduling.scheduler import Scheduler
from pepewatchd.engine.views import Views
from pepewatchd.linux.clock import Clock
from pepewatchd.linux.inotify import Inotify
from pepewatchd.processes.runner import Runner
from pepewatchd.store.ledger import Ledger
from pepewatchd.tasks import Tasks
from pepewatchd.triggers.wiring import Triggers
from pepewatchd.watches import events

if TYPE_CHECKING:
    from pepewatchd.agent.approvals import Approvals
    from pepewatchd.agent.chat import Chat
    from pepewatchd.agent.composer import Composer
    from pepewatchd.api.daemon import Process
    from pepewatchd.http import Http
    from pepewatchd.jobs.engine import Jobs
    from pepewatchd.jobs.supervisors import Supervisors
    from pepewatchd.llm.client import Model
    from pepewatchd.shells.shell import Shells
    from pepewatchd.telegram.dispatch import Dispatcher
    from pepewatchd.telegram.polling import Bot

log = logging.getLogger(__name__)


def random_key() -> str:
    return os.urandom(6).hex()


class Wiring:
    def __init__(
        self,
        ledger: Ledger,
        config: LiveConfig,
        clock: Clock,
        runner: Runner,
        host: str,
        new_key: Callable[[], str] = random_key,
        job_directories: Sequence[str] = (),
    ) -> None:
        self.ledger = ledger
        self.config = config
        self.clock = clock
        self.host = host
        self.new_key = new_key
        self._runner = runner
        self._job_directories = job_directories
        self.tasks = Tasks()  # For the parts that load late. Cancelled at the stop.
        self.inotify = Inotify()
        self.terminal = TerminalChannel()
        self.channels = Channels(config, cache(self.channel))
        self.triggers = Triggers(
            config, clock, runner, self.inotify, lambda: self.http, lambda: self.model
        )
        self.changes = Changes()
        self.scheduler = Scheduler(
            ledger, config, clock, self.triggers, host, self.channels.is_machine, self.changes.touch
        )
        self.outbox = Outbox(ledger, config, clock, self.channels, host)
        self.actions = Actions(ledger, config, clock, runner)
        self.retention = Retention(ledger, config, clock)
        self.admission = Admission(
            ledger,
            config,
            clock,
            runner,
            self.triggers,
            self.channels,
            self.scheduler.listening,
            new_key,
        )
        self.control = Control(ledger, config, clock, new_key)
        self.views = Views(
            ledger, config, clock, host, self.scheduler, self.outbox, self.channels, self.changes
        )

    def start(self) -> None:
        for follow in (self.changes.follow_message, self.retention.follow):
            self.outbox.subscribe(follow)
        for part in (self.outbox, self.scheduler, self.actions, self.retention):
            part.start()
        self.ledger.subscribe(self.changes.follow)
        self.ledger.subscribe(self._follow_fires)
        state = self.ledger.durable
        for notification in list(state.outbox.values()):
            if notification.composing:  # The last daemon died during the model's call.
                self.outbox.send_fallback(notification.id, model_calls=1)
        if state.jobs or any(map(os.path.exists, self._job_directories)):
            _ = self.jobs
        if state.approvals:  # They must expire, whether or not anyone asks.
            _ = self.approvals
        # A reload may take a watch's target away, or bring it back.
        self.config.subscribe(lambda: self.changes.touch(*self.ledger.durable.tracked))
        self.config.subscribe(self._start_bot)
        self._start_bot()

    async def close(self) -> None:
        for part in (self.scheduler, self.tasks, self.actions, self.retention, self.outbox):
            await part.close()
        await self.ledger.close()

    def channel(self, kind: str) -> Channel:
        match kind:
            case "log":
                return LogChannel(self.clock)
            case "terminal":
                return self.terminal
            case "ws":
                return WebSocketChannel()
            case "telegram":
                from pepewatchd.telegram.channel import TelegramChannel

                return TelegramChannel(self.config, self.clock, self.http)
            case "desktop":
                from pepewatchd.channels.desktop import DesktopChannel

                return DesktopChannel(self.clock)
            case "webhook":
                from pepewatchd.channels.webhook import WebhookChannel

                return WebhookChannel(self.clock, self.host, self.http)
            case "apprise":
                from pepewatchd.channels.apprise import AppriseChannel

                return AppriseChannel(self.clock, self.host)
        raise LookupError(f"The channel '{kind}' is not wired.")

    def api(self, process: "Process", group: str) -> object:
        """Return what has the socket's operations whose names begin with `group`, if any."""
        ledger, config, clock, views = self.ledger, self.config, self.clock, self.views
        channels, outbox = self.channels, self.outbox
        match group:
            case "watch":
                from pepewatchd.api.watches import WatchApi

                return WatchApi(
                    ledger, config, self.admission, self.control, self.scheduler, self.changes,
                    self.terminal, views, lambda: self.jobs,
                )  # fmt: skip
            case "outbox":
                from pepewatchd.api.outbox import OutboxApi

                return OutboxApi(ledger, clock, channels, self.control, outbox, self.changes, views)
            case "target":
                from pepewatchd.api.targets import TargetApi

                return TargetApi(ledger, config, channels)
            case "session":
                from pepewatchd.api.sessions import SessionApi

                return SessionApi(channels, outbox, views)
            case "daemon":
                from pepewatchd.api.daemon import DaemonApi

                return DaemonApi(process, ledger, config, self.host, outbox, views)
            case "shell":
                from pepewatchd.api.shells import ShellApi

                return ShellApi(self.shells)
            case "telegram":
                from pepewatchd.api.telegram import BotApi

                return BotApi(config, self.bot)
            case "model":
                from pepewatchd.api.model import ModelApi

                return ModelApi(config, clock, self.http)
            case "chat":
                from pepewatchd.api.chat import ChatApi

                return ChatApi(ledger, config, channels, self.chat, self.new_key)
            case "approvals":
                from pepewatchd.api.approvals import ApprovalApi

                return ApprovalApi(ledger, self.admission, self.approvals, views, lambda: self.jobs)
        return None

    @cached_property
    def http(self) -> "Http":
        from pepewatchd.http import Http

        return Http()

    @cached_property
    def model(self) -> "Model":
        from pepewatchd.llm.client import Model

        return Model(self.config, self.http)

    @cached_property
    def supervisors(self) -> "Supervisors":
        from pepewatchd.jobs.supervisors import Supervisors

        return Supervisors(self._job_directories)

    @cached_property
    def jobs(self) -> "Jobs":
        from pepewatchd.jobs.admission import JobAdmission
        from pepewatchd.jobs.engine import Jobs

        ledger, config, clock = self.ledger, self.config, self.clock
        admission = JobAdmission(ledger, config, clock, self.channels, self.admission, self.new_key)
        jobs = Jobs(ledger, config, clock, self.host, self.supervisors, admission, self.tasks)
        jobs.start()
        return jobs

    @cached_property
    def composer(self) -> "Composer":
        from pepewatchd.agent.composer import Composer

        return Composer(
            self.ledger, self.config, self.clock, self.host, self.model, self._runner, self.tasks
        )

    @cached_property
    def approvals(self) -> "Approvals":
        from pepewatchd.agent.approvals import Approvals

        approvals = Approvals(
            self.ledger, self.config, self.clock, self.admission, self.control, self.views,
            self.tasks, self.new_key, lambda: self.jobs.admission,
        )  # fmt: skip
        approvals.start()
        return approvals

    @cached_property
    def chat(self) -> "Chat":
        from pepewatchd.agent.asking import Asking
        from pepewatchd.agent.chat import Chat
        from pepewatchd.agent.reports import Reports
        from pepewatchd.agent.tool import WatchTool
        from pepewatchd.agent.turn import Turn
        from pepewatchd.llm.replies import Message

        def new_turn(asking: Asking, earlier: list[Message]) -> Turn:
            reports = Reports(self.ledger, self.clock, self.views, asking)
            tool = WatchTool(
                self.ledger, self.config, self.clock, self.admission, self.control,
                self.approvals, reports, asking, self.jobs.admission,
            )  # fmt: skip
            return Turn(self.config, self.clock, self.host, self.model, tool, asking, earlier)

        return Chat(self.ledger, self.config, self.channels, new_turn)

    @cached_property
    def shells(self) -> "Shells":
        from pepewatchd.shells.shell import Shells

        return Shells(self.clock, self.terminal, self.outbox, self.inotify, self.tasks)

    @cached_property
    def bot(self) -> "Bot":
        from pepewatchd.telegram.polling import Bot

        return Bot(self.config, self.clock, self.http, lambda: self.dispatcher, self.tasks)

    @cached_property
    def dispatcher(self) -> "Dispatcher":
        from pepewatchd.telegram.chat import Answer, Prompts
        from pepewatchd.telegram.dispatch import Dispatcher
        from pepewatchd.telegram.watch_list import WatchList

        prompts = Prompts(self.config, self.approvals, self.control, self.tasks)
        answer_in = partial(Answer, self.config, self.chat, prompts, self.tasks)
        watches = WatchList(self.ledger, self.clock, self.host, self.control, self.views)
        return Dispatcher(self.ledger, self.config, watches, prompts, answer_in, self.tasks)

    def _follow_fires(self, committed: list[events.Event]) -> None:
        for event in committed:
            if isinstance(event, events.Fired) and event.notification.composing:
                try:
                    if event.key in self.ledger.durable.jobs:
                        self.composer.compose(event, self.jobs.long_outputs.get(event.key, ""), b"")
                    else:
                        self.composer.compose(event, *self.scheduler.unsaved(event.key))
                except Exception as error:  # Loading it needs descriptors, for one.
                    log.warning("Cannot compose (%s), so the fallback message is sent.", error)
                    self.outbox.send_fallback(event.notification.id)

    def _start_bot(self) -> None:
        """Once it has been loaded, it follows the configuration by itself, also to stop."""
        telegram = self.config.current.telegram
        if telegram.token and telegram.allowed_users:
            self.bot.follow_config()
