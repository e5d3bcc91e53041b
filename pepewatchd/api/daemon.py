"""`daemon.*`"""

import os
from collections import Counter

from pepewatchd import __version__
from pepewatchd.api.call import Call, Operation
from pepewatchd.engine.views import View, held_view
from pepewatchd.protocol import frames
from pepewatchd.protocol.errors import Refusal
from pepewatchd.watches.messages import timestamp


async def status(call: Call) -> View:
    call.args.finish()
    core, process = call.core, call.process
    state, journal = core.ledger.durable, core.ledger.journal
    counts: Counter[str] = Counter(watch.state for watch in state.listed())
    return {
        "version": __version__,
        "protocol": frames.VERSION,
        "pid": os.getpid(),
        "uid": os.geteuid(),
        "host": core.resources.host,
        "started_at": timestamp(process.started_at),
        "under_systemd": "NOTIFY_SOCKET" in os.environ,
        "watches": {
            name: counts[name] for name in ("pending", "paused", "done", "expired", "cancelled")
        },
        "max_active": core.resources.config.limits.max_active,
        "held": len(state.outbox),
        "troubles": [held_view(core, target) for target in core.outbox.troubles()],
        "config": process.config_path,
        "config_error": process.config_error,
        "state_dir": process.state_directory,
        "sockets": process.socket_paths,
        "journal_bytes": journal.size,
        "snapshot_bytes": journal.snapshot_size,
        "disk_full": journal.full,
    }


async def reload(call: Call) -> None:
    call.args.finish()
    call.process.reload()
    if call.process.config_error:
        raise Refusal("invalid", f"{call.process.config_error} The old settings stay in force.")


async def stop(call: Call) -> View:
    call.args.finish()
    call.process.stop()
    return {"pid": os.getpid()}


OPERATIONS: dict[str, Operation] = {"status": status, "reload": reload, "stop": stop}
