"""Handing messages to the connections that read them, one copy each."""

from collections.abc import Collection, Iterable, Sequence

from longline.common import names
from longline.common.rpc.messages import Message
from longline.common.topics import TopicTrie, matches_any
from longline.entry import gauges
from longline.entry.connection import Connection
from longline.entry.feeds import Feed, Topic
from longline.entry.send_queue import SendQueues


class FanOut:
    def __init__(self, output: SendQueues) -> None:
        self._output = output
        self.filters: TopicTrie[Topic] = TopicTrie()
        self._deliveries = 0

    def send(self, connections: Collection[Connection], messages: Sequence[Message]) -> Sequence[Connection]:
        """Returns the connections that have fallen behind."""
        self._deliveries += len(connections) * len(messages)
        if len(connections) == 1:
            [connection] = connections
            if not connection.writer:
                self._output.send(connection, connection.wire.messages(messages))
                return ()
        return self._output.send_to_all(connections, lambda connection: connection.wire.messages(messages))

    def send_through(self, filters: Iterable[Topic], feed: Feed | None, messages: Sequence[Message]) -> None:
        if readers := _filter_readers(filters, messages[0].channel, feed):
            self.send(readers, messages)

    def send_gap(self, connections: Iterable[Connection], channel: str, reason: str, after: str | None) -> None:
        for connection in connections:
            self._output.send(connection, connection.protocol.gap(names.as_shown(channel), reason, after))
            gauges.GAPS.labels(reason).inc()

    def send_feed_gap(self, feed: Feed, reason: str, after: str) -> None:
        through_filters = _filter_readers(self.filters.match(feed.channel), feed.channel, feed)
        self.send_gap([*feed.readers, *through_filters], feed.channel, reason, after)

    def count(self) -> None:
        """A counter's lock costs as much as a delivery, so deliveries are counted by the batch."""
        gauges.DELIVERIES.inc(self._deliveries)
        self._deliveries = 0


def _filter_readers(filters: Iterable[Topic], channel: str, feed: Feed | None) -> list[Connection]:
    """Those who get a channel through a filter and not by its name."""
    readers: set[Connection] = set()
    for topic in filters:
        readers.update(topic.readers)
    if feed:
        readers.difference_update(feed.subscribers)
    return [reader for reader in readers if not (reader.deny and matches_any(reader.deny, channel))]
