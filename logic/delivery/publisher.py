"""The one way in for a message, from a client or from the backend: append, look up, enqueue, push."""

import contextlib
import time
from collections.abc import Callable, Collection, Sequence
from typing import Final, Protocol

from prometheus_client import Counter

from longline.common import names, pacing
from longline.common.amqp import bridge
from longline.common.errors import BadRequest, Unavailable, detached, quoted
from longline.common.messages.bodies import required
from longline.common.rpc.messages import Delivery, Message
from longline.logic.caller import CallingEntry
from longline.logic.delivery.courier import Courier
from longline.logic.delivery.feeder import Feeder
from longline.logic.delivery.live_queues import KEPT, LiveQueues
from longline.logic.delivery.taps import Taps
from longline.logic.delivery.underway import Underway
from longline.logic.logs.authors import Authors
from longline.logic.logs.entries import BY_BACKEND
from longline.logic.logs.quota import Quota
from longline.logic.logs.writer import Draft, LogWriter, Stamp, Stamps
from longline.router.redis.database import RedisFull, as_one_write, is_for_freeing
from longline.router.routes import Lookup

Append = Callable[[Sequence[Draft], Stamp], None]

_MAX_TTL_SECONDS = 10 * 365 * 86_400

_DRAFTS_A_SLICE, _BYTES_A_SLICE = 500, 1024 * 1024

UNDERWAY: Final = Underway()

_PUBLISHED = Counter("longline_messages_published", "Messages taken in.", ["kind"])
_DURABLE, LIVE_PUBLISHED = _PUBLISHED.labels("durable"), _PUBLISHED.labels("live")


def compose(
    channel: str,
    encoding: int,
    body: bytes | None,
    sender: str | None,
    key: object,
    ttl: object,
    collapse: object = None,
) -> Message:
    message = Message(channel, encoding, required(body), sender)
    if key is not None:
        message.key = names.message_key(key)
    if collapse is not None:
        message.collapse = names.label(collapse, "collapse", names.MAX_KEY_BYTES)
    if ttl is not None:
        if isinstance(ttl, bool) or not isinstance(ttl, int | float) or not 0 < ttl <= _MAX_TTL_SECONDS:
            raise BadRequest(f"ttl must be a number of seconds above 0 and up to {_MAX_TTL_SECONDS}, not {quoted(ttl)}")
        message.ttl_ms = max(1, round(ttl * 1000))
    return message


def receipt(draft: Draft) -> dict[str, object]:
    """What a sender is told, for a caller that adds fields to it."""
    return {"id": draft.message.id, "seq": draft.message.seq, "duplicate": draft.duplicate} if draft.durable else {}


class Observer(Protocol):
    """Hears of stored messages before their senders are answered, and again of a duplicate."""

    def choose(self, drafts: Sequence[Draft]) -> list[Draft]:
        """Those that it wants to hear of."""

    def observe(self, drafts: Sequence[Draft]) -> Sequence[Draft]:
        """Returns what is to be published because of them."""


class Publisher:
    def __init__(
        self,
        writer: LogWriter,
        courier: Courier,
        feeder: Feeder,
        quota: Quota,
        authors: Authors,
        observers: Sequence[Observer],
        stamps: Stamps,
        on_loss: Callable[[], None],
    ) -> None:
        self._writer, self._courier, self._feeder, self._quota = writer, courier, feeder, quota
        self._observers, self._stamps, self._on_loss = observers, stamps, on_loss
        self._live_queues, self._authors, self.taps = LiveQueues(), authors, Taps()

    @UNDERWAY
    @as_one_write()
    def publish(
        self,
        drafts: Sequence[Draft],
        stamp: Stamp,
        caller: CallingEntry | None = None,
        append: Append | None = None,
        step: str = "",
        *,
        note_online: bool = False,
        enqueues: bool = True,
        sent_at: int = 0,
        is_echo_free: bool = False,
    ) -> None:
        """Each draft ends up sent, or with an `error`. `append` is for logs with rules of their own.

        Calls that share a stamp must differ in `step`. Unless it `enqueues`, the queues are left to the caller.
        `sent_at` is the time of live messages that some readers have been given already. If it `is_echo_free`,
        handing the caller messages that nobody reads there costs nothing.
        """
        durable = [draft for draft in drafts if draft.durable]
        if durable:
            self._append(durable, stamp, append or self._writer.append, caller)
        sent = [draft for draft in drafts if draft.error is None and not draft.is_removed]
        if not sent:
            return
        if len(durable) < len(drafts):
            now = sent_at or int(time.time() * 1000)
            for draft in sent:
                if not draft.durable:
                    draft.message.time = now
            LIVE_PUBLISHED.inc(len(drafts) - len(durable))
            self.taps.note(sent)
        try:
            # The look-up follows the append, and a new reader reads the log after it has registered:
            # one of the two always sees the message.
            origin = caller.node if caller and is_echo_free else ""
            shares, found = self._courier.route([draft.message for draft in sent], origin)
        except Unavailable as error:
            self._fail(sent, error, may_be_stored=bool(durable))
            return
        if note_online or any(draft.replaced for draft in durable):
            _note_who_is_online(sent, shares)
        # One batch may bring several deliveries, and only those with live messages need telling apart.
        stamp = Stamp(stamp.writer + step, stamp.number)
        name = stamp if len(durable) < len(drafts) else ()
        if caller and caller.node in shares:
            caller.deliveries.append(Delivery(shares.pop(caller.node), *name))
        if found and found.has_queues and enqueues:
            self._enqueue(sent, found, stamp, caller)
        if shares:
            self._courier.deliver({node: [Delivery(share, *name)] for node, share in shares.items()})
        for observer in self._observers if durable else ():
            if chosen := observer.choose(sent):
                self._tell(observer, chosen)

    @as_one_write()
    def publish_by_keys(self, drafts: Sequence[Draft], stamp: Stamp, caller: CallingEntry | None, step: str) -> None:
        """For AMQP's messages, if any has `copies` or names no channel. All enter the queues in one step, in order."""
        logged = [draft for draft in drafts if not bridge.names_no_channel(draft.message.channel)]
        self.publish(logged, stamp, caller, step=step, note_online=True, enqueues=False)
        sent = [draft for draft in drafts if draft.error is None and not draft.is_removed]
        self._enqueue(sent, None, Stamp(stamp.writer + step, stamp.number), caller)

    def publish_in_slices(
        self, drafts: Sequence[Draft], append: Append | None = None, *, note_online: bool = False
    ) -> None:
        """As `publish`, for any number of drafts and a caller that has no stamp. It gives them their indexes."""
        failure = None
        for share in pacing.paced(pacing.slices(drafts, _DRAFTS_A_SLICE, _size_of, _BYTES_A_SLICE)):
            for index, draft in enumerate(share):
                # What came later must not be stored ahead of a resend of what failed.
                draft.index, draft.error = index, failure
            if not failure:
                with self._stamps.borrow() as stamp:
                    self.publish(share, stamp, None, append, note_online=note_online)
                failure = next((draft.error for draft in share if isinstance(draft.error, Unavailable)), None)

    def announce(self, happenings: Sequence[Draft]) -> None:
        """Raises unless they are all stored, and in their queues."""
        self.publish_in_slices(happenings)
        if error := next((event.error for event in happenings if event.error), None):
            raise error

    def _tell(self, observer: Observer, drafts: list[Draft]) -> None:
        try:
            self.announce(observer.observe(drafts))
        except Unavailable as error:
            self._fail(drafts, Unavailable(str(error)), may_be_stored=False)

    def _enqueue(self, drafts: list[Draft], found: Lookup | None, stamp: Stamp, caller: CallingEntry | None) -> None:
        """Without a look-up, they go by their routing keys."""
        affected: Collection[Draft] = drafts
        apart = None
        try:
            if found:
                parcels, apart = self._live_queues.add_to(self._feeder.parcels(drafts, found), drafts, found)
            else:
                parcels = self._feeder.parcels_by_keys(drafts)
            if affected := parcels:
                self._authors.note(list(parcels), are_queued=True)
                self._feeder.feed(parcels, stamp, caller)
        except Unavailable as error:
            self._fail([draft for draft in affected if draft.durable], error, may_be_stored=False)
        if apart:
            with contextlib.suppress(Unavailable):
                self._feeder.feed(apart, Stamp(stamp.writer + KEPT, stamp.number), caller)

    def _append(self, drafts: list[Draft], stamp: Stamp, append: Append, caller: CallingEntry | None) -> None:
        """Only what clients send is charged. An earlier try may have stored it, and barred them by that."""
        if caller and self._quota.barred and not (caller.is_resent or is_for_freeing()):
            for draft in drafts:
                if draft.message.sender and draft.index < BY_BACKEND:
                    draft.error = self._quota.refusal(draft.message.sender)
            drafts = [draft for draft in drafts if draft.error is None]
        try:
            self._authors.note(drafts)
            append(drafts, stamp)
        except Unavailable as error:
            self._fail(drafts, error, may_be_stored=not isinstance(error, RedisFull) or error.midway)
            return
        _DURABLE.inc(len(drafts))
        if caller:
            self._quota.charge(
                [
                    (draft.message.sender, draft.growth)
                    for draft in drafts
                    if draft.growth and draft.message.sender and draft.index < BY_BACKEND
                ]
            )

    def _fail(self, drafts: list[Draft], error: Unavailable, *, may_be_stored: bool) -> None:
        for draft in drafts:
            draft.error = detached(error)
        if may_be_stored:
            self._on_loss()


def _size_of(draft: Draft) -> int:
    return len(draft.message.body)


def _note_who_is_online(drafts: list[Draft], shares: dict[str, list[Message]]) -> None:
    wanted = {message.channel for share in shares.values() for message in share}
    for draft in drafts:
        draft.online = draft.message.channel in wanted
