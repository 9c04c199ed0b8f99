"""The ops `publish`, `subscribe`, `unsubscribe`, `history` and `presence`."""

from longline.common import names
from longline.common.errors import BadRequest, RequestError
from longline.common.rpc.messages import Follow, Interest
from longline.logic import access
from longline.logic import options as fields
from longline.logic.history import history as read_history
from longline.logic.ops.call import Call, Context, checked, one_by_one
from longline.logic.publisher import compose, receipt
from longline.logic.store.log_writer import Draft


def publish(context: Context, calls: list[Call]) -> None:
    accepted = checked(calls, draft_of)
    drafts = [draft for _, draft in accepted]
    if delivery := context.parts.publisher.publish(drafts, context.stamp(""), context.batch.node):
        context.deliveries.append(delivery)
    for call, draft in accepted:
        if isinstance(draft.error, RequestError):
            call.refuse(draft.error)
        elif draft.durable and not call.request.quiet:
            call.answer(receipt(draft))


def draft_of(call: Call) -> Draft:
    request, user, options = call.request, call.turn.user, call.options
    channel = access.writable(names.channel_name(request.channel), user, call.grants)
    message = compose(channel, request.encoding, request.body, user, options.get("key"), options.get("ttl"))
    return Draft(message, call.index, access.is_durable(channel, request.durable))


def subscribe(context: Context, calls: list[Call]) -> None:
    accepted = [(call, follow) for call, follow in checked(calls, follow_of) if follow.channel != names.EVERYONE]
    # An inbox is routed by its user's connections, and Entry gives no generation for it.
    interests = [Interest(follow.channel, call.request.generation) for call, follow in accepted]
    context.parts.routes.add(context.batch.node, [interest for interest in interests if interest.generation])
    # The heads are read after the routes are written: see Publisher.
    logs = list({follow.channel for _, follow in accepted if not names.is_filter(follow.channel)})
    heads = dict(zip(logs, context.parts.reader.heads(logs), strict=True))
    for call, follow in accepted:
        follow.head = heads.get(follow.channel)
        call.answer({"id": follow.head} if follow.head else None).follow = follow


def follow_of(call: Call) -> Follow:
    channel = access.readable(names.channel_filter(call.request.channel), call.turn.user, call.grants)
    after = fields.place(call.options, "after")
    if after and names.is_filter(channel):
        raise BadRequest("a filter takes no after: each channel has its own log, so resume them by name")
    return Follow(channel, after=after)


def unsubscribe(context: Context, calls: list[Call]) -> None:
    for call, channel in checked(calls, lambda call: names.channel_filter(call.request.channel)):
        if channel == names.EVERYONE:
            call.refuse(BadRequest(f"every connection gets {names.EVERYONE}: it cannot be unsubscribed from"))
        else:
            call.answer().unfollow = [names.inbox_of(call.turn.user) if channel == names.INBOX else channel]


def readable_log(call: Call) -> str:
    return access.readable(names.channel_name(call.request.channel), call.turn.user, call.grants)


@one_by_one
def history(context: Context, call: Call) -> bytes:
    channel = readable_log(call)
    context.leave_lane()
    return read_history(context.parts.reader, channel, call.options)


@one_by_one
def presence(context: Context, call: Call) -> dict[str, object]:
    channel = readable_log(call)
    if channel == names.EVERYONE:
        raise BadRequest(f"{names.EVERYONE} has no presence")
    context.leave_lane()
    return context.parts.presence.page(channel, call.options)
