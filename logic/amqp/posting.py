"""From an exchange into queues or, across the bridge, into a channel or an inbox."""

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from longline.common import envelope, names
from longline.common.amqp import bridge, properties, tables
from longline.common.amqp.refusals import QueueFull
from longline.common.bodies import RAW
from longline.common.errors import BadRequest, Forbidden, RequestError, Unavailable, quoted
from longline.common.rpc.messages import Message
from longline.logic.amqp import copies
from longline.logic.amqp.exchanges import Exchanges, is_built_in
from longline.logic.courier import Origin
from longline.logic.publisher import Publisher
from longline.logic.queues import items
from longline.logic.queues.store import Queues
from longline.logic.store.entries import BY_BACKEND
from longline.logic.store.log_writer import Draft, Stamp

_TO_DEFAULT_EXCHANGE = envelope.Amqp(b"", b"", b"").pack()[:2]


class Posting:
    """`packed` is its envelope. `guest` is the publisher, unless that has the API key.

    A dead letter has a `name`, by which it is stored once, and may have queues to `avoid`. Its key says what it is.
    """

    __slots__ = ("avoid", "body", "copied", "error", "guest", "index", "name", "packed", "routed")

    def __init__(
        self, index: int, packed: bytes, body: bytes, guest: str | None = None, name: str | None = None
    ) -> None:
        self.index, self.packed, self.body, self.guest, self.name = index, packed, body, guest, name
        self.avoid: Collection[str] = ()
        # Whether CC and BCC count.
        self.copied, self.routed = True, False
        self.error: RequestError | None = None


class _Plan(NamedTuple):
    """What follows from an envelope. `queues` is None for the bridge."""

    packed: bytes
    queues: Collection[str] | None
    channel: str
    ttl_ms: int | None
    priority: int
    key: str | None = None
    sender: str | None = None


class _Bridged(Draft):
    __slots__ = ("avoid",)

    def __init__(self, message: Message, posting: Posting) -> None:
        super().__init__(message, posting.index + (0 if posting.guest else BY_BACKEND), True)
        self.avoid = posting.avoid


class Poster:
    def __init__(self, exchanges: Exchanges, queues: Queues, publisher: Publisher) -> None:
        self._exchanges, self._queues, self._publisher = exchanges, queues, publisher

    def post(self, postings: Sequence[Posting], stamp: Stamp, origin: Origin | None = None) -> None:
        """Sets each one's `routed` or `error`."""
        if not all(each.packed.startswith(_TO_DEFAULT_EXCHANGE) for each in postings):
            self._exchanges.refresh()
        plans: dict[tuple[bytes, str | None, bool, bool], _Plan] = {}
        shares: dict[str, list[tuple[Posting, bytes]]] = {}
        bridged: list[tuple[Posting, Draft]] = []
        now = int(time.time() * 1000)
        for posting in postings:
            kind = posting.packed, posting.guest, posting.name is not None, posting.copied
            try:
                plan = plans.get(kind) or plans.setdefault(kind, self._plan(*kind))
            except RequestError as error:
                posting.error = error
                continue
            message = Message(plan.channel, RAW, posting.body, plan.sender, now, ttl_ms=plan.ttl_ms)
            message.properties = plan.packed
            # A dead letter is a new message, though its message_id is that of the first.
            message.key = names.OWN_KEY + posting.name if posting.name else plan.key
            if plan.queues is None:
                bridged.append((posting, _Bridged(message, posting)))
            elif plan.queues:
                entry = posting, items.encode(message, name=posting.name, priority=plan.priority)
                for queue in plan.queues:
                    if queue not in posting.avoid:
                        shares.setdefault(queue, []).append(entry)
        if shares:
            self._enqueue(shares, stamp, origin)
        if bridged:
            self._publisher.publish([draft for _, draft in bridged], stamp, origin, step="bridged", note_online=True)
            for posting, draft in bridged:
                posting.routed = draft.queued or draft.online or draft.message.channel.startswith(names.USER_PREFIX)
                posting.error = draft.error or (QueueFull("a queue is full") if draft.refused else None)

    def _enqueue(self, shares: dict[str, list[tuple[Posting, bytes]]], stamp: Stamp, origin: Origin | None) -> None:
        try:
            results = self._queues.put(
                {queue: [item for _, item in share] for queue, share in shares.items()}, stamp, origin
            )
        except Unavailable as error:
            for share in shares.values():
                for posting, _ in share:
                    posting.error = error
            return
        for queue, refused in results.items():
            if refused is not None:
                for posting, _ in shares[queue]:
                    posting.routed = True
                for position in refused:
                    shares[queue][position][0].error = QueueFull("a queue is full")

    def _plan(self, packed: bytes, guest: str | None, is_dead: bool, copied: bool) -> _Plan:
        sent = envelope.from_amqp(packed)
        assert sent
        name, key = sent.exchange.decode(errors="replace"), sent.routing_key.decode(errors="replace")
        fields = properties.split(sent.properties)
        headers, keys = fields.get("headers", b""), [key]
        if copied and copies.CC in headers:
            keys += [each.decode(errors="replace") for each in copies.keys_in(headers, copies.CC, copies.BCC)]
            packed = copies.without_bcc(sent).pack()
        for target in ([name] if name else keys) if guest else ():
            if target.startswith(bridge.OWN_PREFIX):
                raise Forbidden(f"a guest may not publish to {quoted(target)}")
        if self._exchanges.get(name).internal and (is_built_in(name) or not is_dead):
            raise Forbidden(f"cannot publish to internal exchange {quoted(name)}")
        ttl_ms = int(fields["expiration"]) if "expiration" in fields else None
        if name not in bridge.EXCHANGES:
            queues = self._exchanges.route(name, keys, headers)
            return _Plan(packed, queues, key, ttl_ms, fields.get("priority", b"\0")[0])
        if keys[1:] and not is_dead:
            raise BadRequest(f"CC and BCC are not supported on {quoted(name)}: publish to each routing key")
        message_id, sender = fields.get("message_id"), tables.content_of(b"S", tables.split(headers).get(bridge.FROM))
        return _Plan(
            packed,
            None,
            _channel_for(name, _text(sent.routing_key, "the routing key")),
            None if ttl_ms is None else max(1, ttl_ms),
            0,
            names.message_key(_text(message_id, "message_id")) if message_id else None,
            guest or (_sender(_text(sender, "longline-from"), is_dead) if sender else None),
        )


def _text(raw: bytes, what: str) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        raise BadRequest(f"{what} must be UTF-8 to cross the bridge") from None


def _sender(user: str, is_dead: bool) -> str | None:
    """A dead letter's is whatever its first publisher claimed, who may have been a guest."""
    return None if is_dead else names.user_id(user, "longline-from")


def _channel_for(exchange: str, key: str) -> str:
    if exchange == bridge.PUSH:
        return names.inbox_of(names.user_id(key, "the routing key"))
    channel = names.channel_name(bridge.swapped(key))
    if names.is_reserved(channel):
        raise Forbidden(f"{quoted(key)} is reserved. For a user's inbox, publish to {bridge.PUSH}")
    return channel
