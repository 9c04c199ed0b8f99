"""The one way in for a message, from a client or from the backend: append, look up, push."""

import time
from collections.abc import Callable, Sequence

from prometheus_client import Counter

from longline.common import names
from longline.common.bodies import required
from longline.common.errors import BadRequest, Unavailable, quoted
from longline.common.rpc.messages import Delivery, Message
from longline.logic.courier import Courier
from longline.logic.store.log_writer import Draft, LogWriter, Stamp
from longline.logic.taps import Taps
from longline.router.redis.database import RedisFull

Append = Callable[[Sequence[Draft], Stamp], None]

_MAX_TTL_SECONDS = 10 * 365 * 86_400

_PUBLISHED = Counter("longline_messages_published", "Messages taken in.", ["kind"])
_DURABLE, _LIVE = _PUBLISHED.labels("durable"), _PUBLISHED.labels("live")


def compose(channel: str, encoding: int, body: bytes | None, sender: str | None, key: object, ttl: object) -> Message:
    message = Message(channel, encoding, required(body), sender)
    if key is not None:
        message.key = names.message_key(key)
    if ttl is not None:
        if isinstance(ttl, bool) or not isinstance(ttl, int | float) or not 0 < ttl <= _MAX_TTL_SECONDS:
            raise BadRequest(f"ttl must be a number of seconds above 0 and up to {_MAX_TTL_SECONDS}, not {quoted(ttl)}")
        message.ttl_ms = max(1, round(ttl * 1000))
    return message


def receipt(draft: Draft) -> dict[str, object]:
    """What a sender is told."""
    if not draft.durable:
        return {}
    return {"id": draft.message.id, "seq": draft.message.seq, "duplicate": draft.duplicate}


class Publisher:
    def __init__(self, writer: LogWriter, courier: Courier, on_loss: Callable[[], None]) -> None:
        self._writer, self._courier, self._on_loss = writer, courier, on_loss
        self.taps = Taps()

    def publish(
        self, drafts: Sequence[Draft], stamp: Stamp, origin: str | None = None, append: Append | None = None
    ) -> Delivery | None:
        """Each draft ends up sent, or with an `error`. `append` is for logs with rules of their own.

        What is for the Entry `origin` is returned, to travel with its answer and save a call.
        """
        durable = [draft for draft in drafts if draft.durable]
        if durable:
            self._append(durable, stamp, append or self._writer.append)
        sent = [draft for draft in drafts if draft.error is None]
        if not sent:
            return None
        if len(durable) < len(drafts):
            now = int(time.time() * 1000)
            for draft in sent:
                if not draft.durable:
                    draft.message.time = now
            _LIVE.inc(len(drafts) - len(durable))
            self.taps.note(sent)
        try:
            # The look-up follows the append, and a new reader reads the log after it has registered:
            # one of the two always sees the message.
            shares = self._courier.route([draft.message for draft in sent])
        except Unavailable as error:
            self._fail(sent, error, may_be_stored=bool(durable))
            return None
        if origin is None:
            _note_who_is_online(sent, shares)
        own = shares.pop(origin, None) if origin else None
        # One batch may bring several deliveries, and only those with live messages need telling apart.
        name = stamp if len(durable) < len(drafts) else ()
        if shares:
            self._courier.deliver({node: [Delivery(share, *name)] for node, share in shares.items()})
        return Delivery(own, *name) if own else None

    def _append(self, drafts: list[Draft], stamp: Stamp, append: Append) -> None:
        try:
            append(drafts, stamp)
        except Unavailable as error:
            self._fail(drafts, error, may_be_stored=not isinstance(error, RedisFull))
        else:
            _DURABLE.inc(len(drafts))

    def _fail(self, drafts: list[Draft], error: Unavailable, *, may_be_stored: bool) -> None:
        for draft in drafts:
            draft.error = error
        if may_be_stored:
            self._on_loss()


def _note_who_is_online(drafts: list[Draft], shares: dict[str, list[Message]]) -> None:
    wanted = {message.channel for share in shares.values() for message in share}
    for draft in drafts:
        draft.online = draft.message.channel in wanted
