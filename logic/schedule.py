"""Messages that the backend has sent with a `delay`."""

import hashlib
import time
from collections.abc import Sequence
from copy import copy

from longline.common import jsonio, names
from longline.common.errors import Conflict, RateLimited, Unavailable, quoted
from longline.common.logs import log
from longline.common.rpc.messages import Message
from longline.logic.publisher import Publisher
from longline.logic.queues import items
from longline.logic.queues.later import Later
from longline.logic.queues.pulls import Pulled
from longline.logic.store.log_writer import Draft, Stamps
from longline.router.redis.database import Database
from longline.router.redis.keys import key


class Delayed(Draft):
    """`due` is when it will be sent."""

    __slots__ = ("delay_ms", "due")

    def __init__(self, message: Message, index: int, durable: bool, seconds: float) -> None:
        super().__init__(message, index, durable)
        self.delay_ms = max(1, round(seconds * 1000))
        self.due = int(time.time() * 1000) + self.delay_ms


class Schedule:
    def __init__(self, database: Database, later: Later, publisher: Publisher, stamps: Stamps) -> None:
        self._database, self.later, self._publisher, self._stamps = database, later, publisher, stamps

    def add(self, drafts: Sequence[Delayed]) -> None:
        self._claim_keys([draft for draft in drafts if draft.message.key])
        # A duplicate goes in again, under the same name: the first try may have got no further than its claim.
        accepted = [draft for draft in drafts if draft.error is None]
        for position in self.later.add([_item(draft) for draft in accepted]):
            accepted[position].error = RateLimited("the delayed messages are at queue_max or queue_bytes")

    def send(self, pulled: Pulled) -> None:
        drafts = []
        for index, (receipt, item) in enumerate(pulled):
            message, terms = item.message, jsonio.load(item.message.extra or b"{}")
            message.extra, message.ttl_ms = None, terms["ttl_ms"]
            # By this it is stored once, should this Logic die before the queue hears that it was sent.
            message.key = message.key or f"{names.OWN_KEY}{receipt.born}-{receipt.seq}"
            drafts.append(Draft(message, index, terms["durable"]))
        with self._stamps.borrow() as stamp:
            self._publisher.publish(drafts, stamp)
        for draft in drafts:
            if isinstance(draft.error, Unavailable):
                raise draft.error
            if draft.error:
                log.warning("dropped a delayed message", channel=draft.message.channel, cause=draft.error)

    def _claim_keys(self, drafts: list[Delayed]) -> None:
        """Until its log has the message, something else must know its key."""
        claims = [b"%b%d" % (_digest(draft.message), draft.due) for draft in drafts]
        commands = [
            ("SET", key("scheduled", _name(draft.message)), claim, "NX", "GET", "PX", draft.delay_ms + 60_000)
            for draft, claim in zip(drafts, claims, strict=True)
        ]
        for draft, claim, first in zip(drafts, claims, self._database.ask_each(commands), strict=True):
            if first and first[:16] != claim[:16]:
                draft.error = Conflict(f"the key {quoted(draft.message.key)} was already used for another body")
            elif first:
                draft.duplicate, draft.due = True, int(first[16:])


def _name(message: Message) -> str:
    return f"{message.channel}\n{message.key}"


def _digest(message: Message) -> bytes:
    return hashlib.blake2b(b"%c%b" % (message.encoding, message.body), digest_size=16).digest()


def _item(draft: Delayed) -> bytes:
    """Its ttl starts when it is sent."""
    message = copy(draft.message)
    message.time, message.ttl_ms = 0, None
    message.extra = jsonio.dump({"ttl_ms": draft.message.ttl_ms, "durable": draft.durable})
    name = f"{_name(message)} {draft.due}" if message.key else None
    return items.encode(message, name=name, delay_ms=draft.delay_ms)
