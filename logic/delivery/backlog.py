"""The backlog: messages that have been acknowledged, and are on their way to more queues than a batch has time for.

It is a few queues of the gateway's own, and a source's messages always wait in the same one. Any Logic borrows the
first messages of one as a *round*, looks up their queues, and puts them there a slice at a time. A round keeps its
number if its Logic dies, and a queue takes each number once.
"""

import contextlib
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, NamedTuple

import gevent
from gevent.event import Event
from prometheus_client import Gauge

from longline.common import jsonio, names, pacing
from longline.common.errors import Unavailable
from longline.common.messages.bodies import RAW
from longline.common.pacing import until_beat
from longline.common.rpc.messages import Message
from longline.logic.delivery.scripts import ROUND, Round, RoundStep, Step
from longline.logic.logs.writer import Stamp
from longline.logic.queues import items, scripts, stamps
from longline.logic.queues.engine import Queues
from longline.logic.queues.rules import Rules
from longline.router.redis.database import Database
from longline.router.redis.script import CALL_BYTES
from longline.router.routes import Bound

# One source's flood holds up only the sources that share its queue.
QUEUES = tuple(f"{names.OWN_QUEUE}backlog/{number}" for number in range(8))

# An exchange as a source is this and its name, which no channel can be.
EXCHANGE = "\x01"
# Nearly all of AMQP goes through this one, and is wide only by `CC`. So other Logics' messages are not looked for.
_DEFAULT_EXCHANGE = EXCHANGE

_RULES = Rules(backlog=True)
_FEW_QUEUES, _BYTES_FOR_A_NAME = 32, 1000
_ROUND_MESSAGES, _QUEUES_A_SLICE = 500, 150
# How late a backlog is found that another Logic has left.
_POLL_SECONDS = 0.5
_RENEW_SECONDS = 0.5

_WAITING = Gauge("longline_backlog_messages", "Messages on their way to many queues, when this Logic last looked.")


class Parcel:
    """A message for queues. Its `source` is its channel or exchange, and `address` the rest that routing needs.

    `queued` says whether any queue was there for it, `refused` that one was full, and `lost` that the backlog was.
    """

    __slots__ = ("address", "avoid", "bound", "index", "item", "lost", "queued", "refused", "source")

    def __init__(
        self, source: str, address: object, index: int, item: bytes, bound: Bound, avoid: Collection[str]
    ) -> None:
        self.source, self.address, self.index, self.item = source, address, index, item
        self.bound, self.avoid = bound, avoid
        self.queued = self.refused = self.lost = False


class Backlogged(NamedTuple):
    """A parcel, as it comes out of the backlog."""

    source: str
    address: Any
    avoid: list[str]
    queues: list[str] | None
    item: bytes


class Pending(NamedTuple):
    messages: int
    size: int


# For each of a round's parcels, its queues now.
Resolve = Callable[[Sequence[Backlogged]], Iterable[Iterable[Collection[str]]]]


class Backlog:
    def __init__(self, node: str, database: Database, queues: Queues) -> None:
        self._node, self._database, self._queues = node, database, queues
        self._wakes = {queue: Event() for queue in QUEUES}
        self._has_default_exchange = False

    def survey(self, sources: Iterable[str], stamp: Stamp) -> tuple[dict[str, Pending], set[int]]:
        """What waits of these sources, and the indexes that an earlier try has added under this stamp."""
        shares: dict[str, list[str]] = {}
        for source in sources:
            if source != _DEFAULT_EXCHANGE or self._has_default_exchange:
                shares.setdefault(_queue_for(source), []).append(source)
        commands = []
        for queue, share in shares.items():
            keys = scripts.queue_keys(queue)
            commands += [
                ("HMGET", keys.items, *[f"p{source}" for source in share]),
                ("HGET", keys.state, stamps.field_of(stamp)),
            ]
        replies = self._database.ask_each(commands)
        pending = {
            source: Pending(int.from_bytes(count[:6]), int.from_bytes(count[6:]))
            for share, counts in zip(shares.values(), replies[::2], strict=True)
            for source, count in zip(share, counts, strict=True)
            if count
        }
        if any(_DEFAULT_EXCHANGE in share for share in shares.values()):
            self._has_default_exchange = _DEFAULT_EXCHANGE in pending
        return pending, set().union(*[stamps.indexes_in(stored, stamp) for stored in replies[1::2]])

    def add(self, parcels: Sequence[Parcel], stamp: Stamp) -> None:
        shares: dict[str, list[Parcel]] = {}
        for parcel in parcels:
            shares.setdefault(_queue_for(parcel.source), []).append(parcel)
        encoded = {queue: list(map(_encode, share)) for queue, share in shares.items()}
        indexes = {queue: [parcel.index for parcel in share] for queue, share in shares.items()}
        for queue, refused in self._queues.put(encoded, stamp, rules=_RULES, indexes=indexes).items():
            for parcel in shares[queue]:
                parcel.queued = True
            for position in refused or ():
                shares[queue][position].lost = True
            self._wakes[queue].set()
        self._has_default_exchange |= any(parcel.source == _DEFAULT_EXCHANGE for parcel in parcels)

    def watch(self) -> None:
        while True:
            with contextlib.suppress(Unavailable):
                counts = self._database.ask_each([("ZCARD", scripts.queue_keys(queue).ready) for queue in QUEUES])
                _WAITING.set(sum(counts))
                for queue, count in zip(QUEUES, counts, strict=True):
                    if count:
                        self._wakes[queue].set()
            gevent.sleep(until_beat(_POLL_SECONDS))

    def work(self, queue: str, for_channels: Resolve, for_exchanges: Resolve) -> None:
        def resolve(parcels: Sequence[Backlogged]) -> Iterator[Iterable[Collection[str]]]:
            unnamed = [each for each in parcels if each.queues is None]
            channels = iter(for_channels([each for each in unnamed if not each.source.startswith(EXCHANGE)]))
            exchanges = iter(for_exchanges([each for each in unnamed if each.source.startswith(EXCHANGE)]))
            for each in parcels:
                yield (
                    [each.queues]
                    if each.queues is not None
                    else next(exchanges if each.source.startswith(EXCHANGE) else channels)
                )

        while self._wakes[queue].wait():
            self._wakes[queue].clear()
            with contextlib.suppress(Unavailable):
                lent = self._step(queue, "take", 0)
                while lent.number:
                    is_done = self._deliver(Stamp(queue, lent.number), _decode(lent), resolve)
                    lent = self._step(queue, "finish" if is_done else "take", lent.number)

    def _step(self, queue: str, step: Step, number: int) -> Round:
        job = queue, RoundStep(self._node, step, number, _ROUND_MESSAGES, CALL_BYTES)
        return self._queues.run(ROUND, [job], durable=step != "renew")[0]

    def _deliver(self, stamp: Stamp, parcels: list[Backlogged], resolve: Resolve) -> bool:
        """Returns False if another Logic has taken the round over."""
        renewed_at = time.monotonic()
        chosen = _choices(parcels, resolve(parcels))
        picked = lru_cache(maxsize=_QUEUES_A_SLICE)(partial(_picked, parcels))
        shares = ((queue, *picked(bits)) for queue, bits in chosen.items() if bits)
        for some in pacing.slices(shares, _QUEUES_A_SLICE, itemgetter(2), 4 * CALL_BYTES):
            self._queues.put({queue: share for queue, share, _ in some}, stamp)
            if time.monotonic() - renewed_at > _RENEW_SECONDS:
                renewed_at = time.monotonic()
                if not self._step(stamp.writer, "renew", stamp.number).number:
                    return False
        return True


def _queue_for(source: str) -> str:
    return QUEUES[zlib.crc32(source.encode()) % len(QUEUES)]


def _encode(parcel: Parcel) -> bytes:
    """Where its queues are few it names them, so that a later change of the bindings makes no difference."""
    groups, is_few = parcel.bound.groups, not parcel.bound.crowded
    is_few = is_few and sum(map(len, groups)) <= max(_FEW_QUEUES, len(parcel.item) // _BYTES_FOR_A_NAME)
    extra = jsonio.dump([parcel.address, list(parcel.avoid), list(set().union(*groups)) if is_few else None])
    return items.encode(Message(parcel.source, RAW, parcel.item, time=int(time.time() * 1000), extra=extra))


def _decode(lent: Round) -> list[Backlogged]:
    parcels = []
    for message in (items.decode(0, raw, lent.now).message for raw in lent.items):
        address, avoid, queues = jsonio.load(message.extra or b"")
        waited_ms = int(time.time() * 1000) - (message.time or 0)
        parcels.append(Backlogged(message.channel, address, avoid, queues, items.aged(message.body, waited_ms)))
    return parcels


def _choices(parcels: list[Backlogged], resolved: Iterable[Iterable[Collection[str]]]) -> Mapping[str, int]:
    """For each queue, a bit for each parcel that it gets. A group is read once, however many parcels have it."""
    by_group: dict[int, tuple[Collection[str], int]] = {}
    for position, groups in enumerate(resolved):
        for group in groups:
            by_group[id(group)] = group, by_group.get(id(group), (group, 0))[1] | 1 << position
    chosen: dict[str, int] = {}
    for group, bits in by_group.values():
        for queue in pacing.paced(tuple(group)):
            chosen[queue] = chosen[queue] | bits if queue in chosen else bits
    for position, parcel in enumerate(parcels):
        for queue in filter(chosen.__contains__, parcel.avoid):
            chosen[queue] &= ~(1 << position)
    return chosen


def _picked(parcels: list[Backlogged], bits: int) -> tuple[list[bytes], int]:
    """Their items, and what those weigh. A small one costs as much as a few hundred bytes."""
    share = [parcel.item for position, parcel in enumerate(parcels) if bits >> position & 1]
    return share, sum(map(len, share)) + 400 * len(share)
