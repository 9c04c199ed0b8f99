"""Sorting what Logic delivers by channel, and finding who reads each: by name, by filter, or as its audience."""

from collections.abc import Callable

from longline.common import names
from longline.common.rpc.messages import Delivery, Hold, Message
from longline.entry.delivery.catch_up import CatchUp
from longline.entry.delivery.fan_out import LocalFanOut
from longline.entry.delivery.feeds import Feed
from longline.entry.delivery.subscriptions import Subscriptions
from longline.entry.online.heartbeat import Heartbeats
from longline.entry.online.registry import Online

_MAX_WRITERS = 20_000


class Dispatcher:
    def __init__(
        self,
        online: Online,
        heartbeats: Heartbeats,
        subscriptions: Subscriptions,
        fan_out: LocalFanOut,
        catch_up: CatchUp,
        nudge: Callable[[list[Hold]], None],
    ) -> None:
        """`nudge` tells connections that their queues have something for them."""
        self._online, self._heartbeats, self._subscriptions = online, heartbeats, subscriptions
        self._fan_out, self._catch_up, self._nudge = fan_out, catch_up, nudge
        self._latest_batches: dict[str, int] = {}

    def deliver(self, deliveries: list[Delivery]) -> None:
        """They come in a push, or in the answer to one of this Entry's own batches."""
        self._heartbeats.make_up_for_pause()
        for delivery in deliveries:
            messages = delivery.messages
            if delivery.writer and not self._is_new(delivery.writer, delivery.number or 0):
                # A durable message is known by its place in the log; a live one only by its batch.
                messages = [message for message in messages if message.id]
            start = 0
            for end, message in enumerate(messages, 1):
                if end == len(messages) or messages[end].channel != message.channel:
                    self._deliver_run(message.channel, messages[start:end])
                    start = end
            self._fan_out.count()
            if delivery.nudges:
                self._nudge(delivery.nudges)

    def _deliver_run(self, channel: str, messages: list[Message]) -> None:
        if channel == names.EVERYONE:
            self._fan_out.send(self._online.everyone(), messages)
            return
        filters = self._fan_out.filters.match(channel) if self._subscriptions.filters else ()
        audience = messages[0].audience
        feed = self._subscriptions.feeds.get(channel)
        if feed is not None and feed.pins:
            feed.is_overtaken = True
        if feed is None or not feed.readers:
            feed = self._subscriptions.unread_feed(feed, filters, messages)
        if feed and not (filters or audience):
            self._catch_up.offer(feed, messages)
            return
        bystanders = self._fan_out.bystanders(channel, filters, audience, feed.subscribers if feed else ())
        if feed is None or not feed.head:
            messages = [message for message in messages if not message.resent]
        if feed and feed.opened_at and (late := [message for message in messages if _predates(message, feed)]):
            # Overtaken by what opened the Feed. For those who did not wait for that, late is better than lost.
            served = (*(feed.cursors or ()), *(feed.resumed or ()))
            self._fan_out.send(self._fan_out.bystanders(channel, filters, audience, served), late)
        if ready := self._catch_up.offer(feed, messages) if feed else messages:
            self._fan_out.send(bystanders, ready)

    def _is_new(self, writer: str, number: int) -> bool:
        latest = self._latest_batches.pop(writer, 0)
        if len(self._latest_batches) >= _MAX_WRITERS:
            del self._latest_batches[next(iter(self._latest_batches))]
        self._latest_batches[writer] = max(latest, number)
        return number > latest


def _predates(message: Message, feed: Feed) -> bool:
    return (
        message.id is not None
        and not message.resent
        and (message.seq or 0) <= feed.opened_at
        and feed.has_passed(message)
    )
