"""`approvals.*`"""

from typing import Any

from pepewatchd.agent.approvals import Approvals
from pepewatchd.api.call import Call, Operation
from pepewatchd.engine.views import watch_view
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import FRAME_BYTES


async def list_open(call: Call) -> None:
    call.args.finish()
    for request in call.core.service(Approvals).open_requests():
        await call.emit(request.view())


async def answer(call: Call) -> dict[str, Any]:
    args, core = call.args, call.core
    request_id, conversation = args.required("id"), args.text("conversation")
    if args.raw("allow") is None:
        raise Refusal("invalid", "'approvals.answer' needs 'allow': true or false.")
    allow = args.flag("allow")
    args.finish()
    outcome = await core.service(Approvals).answer(request_id, allow, conversation)
    watch = outcome.watch and core.ledger.durable.watches.get(outcome.watch.key, outcome.watch)
    view = watch_view(core, watch) if watch else None
    return {"id": request_id, "allowed": allow, "watch": view, "text": outcome.text}


async def changes(call: Call) -> None:
    """Each item has the open requests, oldest first, as far as they fit one frame."""
    call.args.finish()
    approvals = call.core.service(Approvals)
    with approvals.changes() as feed:
        while True:
            views, room = [], FRAME_BYTES * 3 // 4
            for request in approvals.open_requests():
                view = request.view()
                if (size := len(view["summary"].encode())) <= room:
                    views.append(view)
                    room -= size
            await call.emit({"approvals": views})
            await feed.take()


OPERATIONS: dict[str, Operation] = {"list": list_open, "answer": answer, "changes": changes}
