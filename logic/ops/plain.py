"""The op `publish` for a batch's plain publishes, which come as columns and are answered so."""

import contextlib
import time
from dataclasses import dataclass
from functools import partial

from longline.common import jsonio, names, pacing
from longline.common.errors import RequestError, Unavailable
from longline.common.logs import log
from longline.common.rpc.messages import Deferral, Delivery, Message, PlainOutcomes, PlainPublishes, Reply
from longline.common.rpc.server import after_answer
from longline.logic.auth import policy
from longline.logic.delivery.courier import Courier
from longline.logic.delivery.publisher import LIVE_PUBLISHED, UNDERWAY, Publisher
from longline.logic.logs.writer import Draft
from longline.logic.requests.call import Context


@dataclass(frozen=True)
class PlainOps:
    publisher: Publisher
    courier: Courier
    is_hooked: bool

    def publish(self, context: Context, plain: PlainPublishes, first: int) -> tuple[list[Reply], PlainOutcomes | None]:
        """`first` is the index of the first of them in the batch."""
        try:
            replies, allowed = self._screen(plain, first)
            if plain.is_unawaited and not (replies or first) and self.courier.sole_entry.was(context.batch.node):
                now = int(time.time() * 1000)
                after_answer(partial(self._reach_others, context, plain, now))
                return [], PlainOutcomes(b"\x01" * len(allowed), [now] * len(allowed), [])
            return self._publish(context, plain, _drafts(plain, allowed, first), replies, first)
        except Exception:
            log.exception("an op failed", op="publish")
            error = Unavailable("the gateway failed at this request")
            return [_refusal(first + position, error) for position in range(len(plain.channels))], None

    def _screen(self, plain: PlainPublishes, first: int) -> tuple[list[Reply], list[int]]:
        """The replies to those that are refused or put off, and the positions of the others."""
        replies, allowed = [], []
        for at, user in enumerate(plain.users):
            if self.is_hooked and names.sender_of(user):
                replies.append(Reply(first + at, deferred=True, deferral=Deferral.OFF_LANE))
                continue
            try:
                policy.check_plain_publish(user, plain.grants[at], names.channel_name(plain.channels[at]))
            except RequestError as error:
                replies.append(_refusal(first + at, error))
            else:
                allowed.append(at)
        return replies, allowed

    @UNDERWAY
    def _reach_others(self, context: Context, plain: PlainPublishes, sent_at: int) -> None:
        """The calling Entry is delivering them already. Another Entry or a queue may have come since the last look."""
        node, count = context.batch.node, len(plain.channels)
        # Without Redis nothing can be routed, and a second try would only hold the lane up.
        with pacing.urgently(), contextlib.suppress(Unavailable):
            if self.courier.sole_entry.still_is(node) and not self.publisher.taps.are_in_use:
                LIVE_PUBLISHED.inc(count)
                return
            caller, drafts = context.caller._replace(deliveries=[]), _drafts(plain, list(range(count)), 0)
            self.publisher.publish(drafts, context.stamp(), caller, step="plain", sent_at=sent_at)
            if nudges := [hold for delivery in caller.deliveries for hold in delivery.nudges or ()]:
                self.courier.nudge({node: nudges})

    def _publish(
        self, context: Context, plain: PlainPublishes, drafts: list[Draft], replies: list[Reply], first: int
    ) -> tuple[list[Reply], PlainOutcomes]:
        caller = context.caller._replace(deliveries=[])
        self.publisher.publish(drafts, context.stamp(), caller, step="plain", is_echo_free=True)
        here = {message.channel for delivery in caller.deliveries for message in delivery.messages}
        context.caller.deliveries.extend([delivery for delivery in caller.deliveries if delivery.nudges])

        wanted, times = bytearray(len(plain.channels)), []
        ids: list[str] = []
        for draft in drafts:
            message = draft.message
            if draft.error:
                replies.append(_refusal(draft.index, draft.error))
                # It is in its log, and only a queue has failed. Its readers must not be left with a hole.
                if message.id and message.channel in here:
                    context.caller.deliveries.append(Delivery([message]))
                continue
            wanted[draft.index - first] = message.channel in here
            times.append(message.time or 0)
            if message.id:
                ids += message.id, message.previous or ""
        return replies, PlainOutcomes(bytes(wanted), times, ids)


def _drafts(plain: PlainPublishes, positions: list[int], first: int) -> list[Draft]:
    return [
        Draft(
            Message(plain.channels[at], plain.encodings[at], plain.bodies[at], names.sender_of(plain.users[at])),
            first + at,
            plain.durable[at] == 1,
        )
        for at in positions
    ]


def _refusal(index: int, error: RequestError) -> Reply:
    return Reply(index, error=jsonio.dump(error.describe()))
