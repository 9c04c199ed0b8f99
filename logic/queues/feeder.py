"""From the channels into the queues that are bound to them."""

from collections.abc import Mapping, Sequence
from copy import copy

from longline.common import names
from longline.common.amqp import bridge
from longline.logic.courier import Origin
from longline.logic.queues import items
from longline.logic.queues.store import Queues
from longline.logic.store.log_writer import Draft, Stamp

# A live message passes through a shared subscription's queue only to reach one member, not to be kept.
_LIVE_MS = 10_000


def feed(
    queues: Queues, drafts: Sequence[Draft], bound: Mapping[str, list[str]], stamp: Stamp, origin: Origin | None
) -> None:
    """Sets each draft's `queued` and `refused`."""
    shares: dict[str, list[Draft]] = {}
    encoded: dict[Draft, bytes] = {}
    for draft in drafts:
        for queue in bound.get(draft.message.channel, ()):
            if (draft.durable or queue.startswith(names.SHARED_QUEUE)) and queue not in draft.avoid:
                shares.setdefault(queue, []).append(draft)
                if draft not in encoded:
                    encoded[draft] = _item(draft)
    puts = {queue: [encoded[draft] for draft in share] for queue, share in shares.items()}
    for queue, refused in queues.put(puts, stamp, origin).items():
        if refused is not None:
            for draft in shares[queue]:
                draft.queued = True
            for position in refused:
                shares[queue][position].refused = True


def _item(draft: Draft) -> bytes:
    message = draft.message
    if not draft.durable:
        message = copy(message)
        message.ttl_ms = min(message.ttl_ms or _LIVE_MS, _LIVE_MS)
    # A sender's resend comes under another stamp. It must reach a queue that the first try missed, and no other.
    name = f"{message.id} {message.channel}" if message.key and message.id else None
    return items.encode(message, name=name, priority=bridge.priority_of(message) if message.properties else 0)
