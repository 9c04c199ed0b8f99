"""What clients can ask for, and the handling of one batch of their requests."""

from longline.common.errors import BadRequest, Unavailable, quoted
from longline.common.logs import log
from longline.common.rpc.messages import Batch, Outcome
from longline.logic.hooks import gate
from longline.logic.hooks.calls import call_application
from longline.logic.ops import channels, chat, chat_state, following, progress, sessions
from longline.logic.ops.call import Call, Context, Op
from longline.logic.parts import Parts

OPS: dict[str, Op] = {
    "login": sessions.login,
    "refresh": sessions.refresh,
    "ack": progress.ack,
    "read": progress.read,
    "publish": channels.publish,
    "subscribe": following.subscribe,
    "unsubscribe": following.unsubscribe,
    "history": channels.history,
    "presence": channels.presence,
    "send": chat.write,
    "edit": chat.write,
    "react": chat.write,
    "recall": chat.write,
    "typing": chat_state.typing,
    "mute": chat_state.mute,
    "block": chat_state.block,
    "blocked": chat_state.blocked,
    "conversations": chat_state.conversations,
    "members": chat_state.members,
    "call": call_application,
}


def handle(parts: Parts, batch: Batch) -> Outcome:
    """A connection has only one op in a batch, besides acks, so taking the batch op by op keeps its order."""
    calls: list[Call] = []
    for turn in batch.turns:
        for request in turn.requests:
            calls.append(Call(len(calls), turn, request))
    context = Context(parts, batch)
    by_op: dict[str, list[Call]] = {}
    for call in gate.screen(context, calls) if parts.hooks or context.may_wait else calls:
        by_op.setdefault(call.request.op, []).append(call)
    for op, group in by_op.items():
        try:
            OPS.get(op, _unknown)(context, group)
        except Unavailable as error:
            _refuse_the_rest(group, error)
        except Exception:
            log.exception("an op failed", op=op)
            _refuse_the_rest(group, Unavailable("the gateway failed at this request"))
    return Outcome([call.reply for call in calls if call.reply is not None], context.deliveries)


def _unknown(context: Context, calls: list[Call]) -> None:
    for call in calls:
        call.refuse(BadRequest(f"unknown op {quoted(call.request.op)}"))


def _refuse_the_rest(calls: list[Call], error: Unavailable) -> None:
    for call in calls:
        if call.reply is None:
            call.refuse(error)
