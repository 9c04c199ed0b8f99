"""The ops `ack` and `read`: how far a device, and its user, have come."""

from longline.common import names
from longline.common.errors import BadRequest
from longline.logic import access
from longline.logic import options as fields
from longline.logic.ops.call import Call, Context, checked, one_by_one
from longline.logic.store.inboxes import Acks


def ack(context: Context, calls: list[Call]) -> None:
    groups: dict[tuple[str, str | None], tuple[list[Call], list[str]]] = {}
    for call, (channel, place) in checked(calls, _acked_place):
        group, ids = groups.setdefault((channel, call.turn.device), ([], []))
        group.append(call)
        ids.append(place)
    refusals = context.parts.inboxes.ack([Acks(*owner, ids) for owner, (_, ids) in groups.items()])
    for (group, _), refused in zip(groups.values(), refusals, strict=True):
        for position, error in refused.items():
            group[position].refuse(error)


def _acked_place(call: Call) -> tuple[str, str]:
    place = fields.place(call.options, "id")
    if place is None:
        raise BadRequest("id is missing")
    channel = names.INBOX if call.request.channel is None else names.channel_name(call.request.channel)
    return access.readable(channel, call.turn.user, call.grants), place


@one_by_one
def read(context: Context, call: Call) -> dict[str, object]:
    if call.request.channel != names.INBOX:
        raise BadRequest(f'read takes "channel": "{names.INBOX}"')
    access.readable(names.INBOX, call.turn.user, call.grants)
    return {"read_seq": context.parts.inboxes.mark_read(call.turn.user, fields.required_integer(call.options, "seq"))}
