"""Every op: what handles it, what it is given, and how it is batched and hooked. Entry is told from here."""

from longline.logic.alerts.ops import AlertOps
from longline.logic.amqp import guards
from longline.logic.amqp.claims import ClaimOps
from longline.logic.amqp.ops import AmqpOps
from longline.logic.chat.list_ops import ListOps
from longline.logic.chat.member_ops import MemberOps
from longline.logic.chat.write_ops import WriteOps
from longline.logic.mqtt.retained_ops import RetainedOps
from longline.logic.mqtt.session_ops import SessionOps, describe_share
from longline.logic.ops.application import ApplicationOps
from longline.logic.ops.channels import ChannelOps
from longline.logic.ops.credentials import Credentials
from longline.logic.ops.following import FollowingOps
from longline.logic.ops.inbox import InboxOps
from longline.logic.ops.login import LoginOps
from longline.logic.ops.plain import PlainOps
from longline.logic.ops.progress import ProgressOps
from longline.logic.requests.call import Context, Handler, OpCall, one_by_one
from longline.logic.requests.dispatcher import Dispatcher
from longline.logic.requests.drafts import describe_publish
from longline.logic.requests.gate import Gate
from longline.logic.requests.op import Guard, Op
from longline.logic.wiring import Parts
from longline.logic.work.ops import ConsumerOps, consumes


def dispatcher(parts: Parts) -> Dispatcher:
    ops = _client_ops(parts) | _chat_ops(parts) | _consumer_ops(parts) | _mqtt_ops(parts) | _amqp_ops(parts)
    plain = PlainOps(parts.delivery.publisher, parts.courier, is_hooked="publish" in parts.hook_names)
    return Dispatcher(ops, plain.publish, Gate(ops, parts.hooks, parts.settings), parts.logs.stamps)


def _client_ops(parts: Parts) -> dict[str, Op]:
    settings, router, logs, memberships = parts.settings, parts.router, parts.logs, parts.memberships
    logins = LoginOps(
        parts.tokens,
        parts.keyring,
        Credentials(parts.accounts, parts.hooks),
        parts.hooks,
        parts.arrivals,
        router.locations,
        logs.inboxes,
        parts.chat.directory,
        memberships,
        parts.alerts.vapid_key,
        settings,
    )
    inbox = InboxOps(parts.bell, parts.listing)
    progress = ProgressOps(logs.inboxes, _member_ops(parts), inbox)
    channels = ChannelOps(parts.delivery.publisher, parts.mqtt.retained, logs.history, memberships, parts.subscribers)
    following = FollowingOps(
        router.routes,
        logs.reader,
        logs.inboxes,
        router.absences,
        memberships,
        parts.courier,
        settings.max_filter_levels,
    )
    application = ApplicationOps(parts.hooks, settings.max_message_bytes)
    sessions, retained = _session_ops(parts), _retained_ops(parts)

    def log_in(context: Context, calls: list[OpCall]) -> None:
        logins.login(context, calls)
        sessions.note_sessionless(calls)

    def subscribe(context: Context, calls: list[OpCall]) -> None:
        following.subscribe(context, calls)
        retained.note_bare(calls)

    return {
        "login": Op(log_in),
        "refresh": Op(logins.refresh, is_postponable=True),
        "ack": Op(progress.ack, is_rider=True),
        "read": Op(progress.read, is_bulk=True),
        "inbox": Op(inbox.inbox),
        "mark": Op(inbox.mark, is_bulk=True),
        "remove": Op(inbox.remove, is_bulk=True),
        "alerts": Op(AlertOps(parts.alerts.registrations).alerts, is_postponable=True),
        "publish": Op(channels.publish, Guard("publish", describe_publish), is_bulk=True, needs_lane=True),
        "subscribe": Op(subscribe, Guard("subscribe", following.describe_subscribe), is_bulk=True, needs_lane=True),
        "unsubscribe": Op(following.unsubscribe, is_bulk=True),
        "history": Op(one_by_one(channels.history), Guard("subscribe", channels.describe_read)),
        "presence": Op(one_by_one(channels.presence), Guard("subscribe", channels.describe_read)),
        "call": Op(one_by_one(application.call)),
        # Does nothing, after all that came before it.
        "own.turn": Op(lambda context, calls: None, is_internal=True),
    }


def _chat_ops(parts: Parts) -> dict[str, Op]:
    writes, members = WriteOps(parts.delivery.publisher, parts.chat.writer, parts.memberships), _member_ops(parts)
    lists = ListOps(parts.memberships, parts.chat.rosters, parts.courier)
    return {
        "send": Op(writes.write, Guard("send", writes.describe), is_bulk=True, needs_lane=True),
        "edit": Op(writes.write, Guard("send", writes.describe), is_bulk=True, needs_lane=True),
        "react": Op(writes.write, Guard("react", writes.describe), is_bulk=True, needs_lane=True),
        "recall": Op(writes.recall),
        "typing": Op(members.typing),
        "mute": Op(lists.mute),
        "flag": Op(lists.flag),
        "leave": Op(one_by_one(lists.leave)),
        "block": Op(one_by_one(members.block)),
        "blocked": Op(one_by_one(members.blocked)),
        "conversations": Op(one_by_one(members.conversations)),
        "search": Op(one_by_one(members.search)),
        "members": Op(one_by_one(members.members)),
    }


def _consumer_ops(parts: Parts) -> dict[str, Op]:
    consumers = ConsumerOps(parts.queues.engine, parts.queues.holds, parts.work_queues)
    guard = Guard("subscribe", filters=consumers.filters_consumed, applies=consumes)
    return {
        "own.tie": _internal(consumers.hold, guard, is_bulk=True, needs_lane=True),
        "own.work": Op(consumers.work, is_internal=True, is_rider=True),
    }


def _mqtt_ops(parts: Parts) -> dict[str, Op]:
    sessions, retained = _session_ops(parts), _retained_ops(parts)
    return {
        "own.open": _internal(sessions.open_session),
        "own.open_with_will": _internal(sessions.open_session, Guard("publish", describe_publish)),
        "own.await_will": _internal(sessions.await_will),
        "own.change_session": _internal(sessions.change_session, is_bulk=True),
        # The same, as an Entry of the first release calls it.
        "own.session": _internal(sessions.change_session, is_bulk=True),
        "own.share": _internal(sessions.share, Guard("subscribe", describe_share)),
        "own.retained": _internal(retained.search, is_bulk=True),
        "own.counters": _internal(retained.read_counters),
    }


def _amqp_ops(parts: Parts) -> dict[str, Op]:
    amqp = AmqpOps(
        parts.poster,
        parts.exchanges,
        parts.queues.engine,
        parts.work_queues,
        parts.queues.holds,
        parts.keyring,
        parts.hook_names,
        parts.settings.max_filter_levels,
        parts.settings.amqp_delivery_limit,
    )
    claims = ClaimOps(parts.queues.holds, parts.router.leases)
    publishing = Guard(
        "publish", guards.describe_publish, applies=guards.publishes_to_channel, amend=guards.amend_envelope
    )
    binding = Guard("subscribe", filters=guards.filters_bound, applies=guards.binds_to_channels)
    return {
        "own.publish": Op(amqp.publish, publishing, is_internal=True, is_bulk=True, needs_lane=True),
        "own.check_secret": _internal(one_by_one(amqp.check_secret)),
        "own.find_claimant": _internal(one_by_one(claims.find_claimant)),
        "own.open_vhost": _internal(amqp.open_vhost),
        "own.declare_queue": _internal(one_by_one(amqp.declare_queue)),
        "own.remove_queue": _internal(one_by_one(amqp.remove_queue)),
        "own.bind_queue": _internal(one_by_one(amqp.bind_queue), binding, needs_lane=True),
        "own.declare_exchange": _internal(one_by_one(amqp.declare_exchange)),
        "own.delete_exchange": _internal(one_by_one(amqp.delete_exchange)),
        "own.bind_exchange": _internal(one_by_one(amqp.bind_exchange)),
    }


def _session_ops(parts: Parts) -> SessionOps:
    queues, wills = parts.queues, parts.mqtt.wills
    return SessionOps(
        queues.engine, queues.registry, queues.holds, wills, parts.courier, parts.logs.quota, parts.settings
    )


def _retained_ops(parts: Parts) -> RetainedOps:
    return RetainedOps(parts.mqtt.retained, parts.mqtt.counters, parts.queues.engine)


def _member_ops(parts: Parts) -> MemberOps:
    return MemberOps(
        parts.memberships,
        parts.listing,
        parts.chat.search,
        parts.delivery.publisher,
        parts.courier,
        parts.settings.receipts_max_members,
    )


def _internal(handle: Handler, guard: Guard | None = None, *, is_bulk: bool = False, needs_lane: bool = False) -> Op:
    return Op(handle, guard, is_internal=True, is_bulk=is_bulk, needs_lane=needs_lane, is_postponable=True)
