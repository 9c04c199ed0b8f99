"""Who follows what on this Entry: a Feed for each log and a Filter for each filter, while they are needed."""

import itertools
import time
from collections.abc import Callable, Collection, Iterable

from longline.common import names
from longline.common.messages import places
from longline.common.rpc.messages import Interest, Message
from longline.entry.delivery.fan_out import LocalFanOut
from longline.entry.delivery.feeds import Feed, Filter, Topic
from longline.entry.delivery.rosters import Rosters
from longline.entry.net.connection import Connection
from longline.entry.online.registry import Online

_MAX_UNREAD_FEEDS = 20_000
_UNREAD_FEED_SECONDS = 90
_OVERTAKING_MS = 2000


class Subscriptions:
    def __init__(
        self, online: Online, fan_out: LocalFanOut, rosters: Rosters, on_release: Callable[[Interest], None]
    ) -> None:
        self._online, self._fan_out, self._rosters, self._on_release = online, fan_out, rosters, on_release
        self.feeds: dict[str, Feed] = {}
        self.filters: dict[str, Filter] = {}
        self.pinned = 0
        # The subscriptions that the backend has made, which need no grant.
        self.assigned: dict[Connection, set[str]] = {}
        self._generations = itertools.count(1)
        # Feeds that nobody reads by name, by when they were last pushed to. They keep the order for
        # filters and direct conversations, and hold the place of a push that overtook its user's login.
        self._unread: dict[Feed, float] = {}

    def pin(self, channel: str) -> int | None:
        """Keep a channel's route from being released while a subscribe is in flight. Returns its generation."""
        if not _has_own_route(channel):
            return None
        if names.is_filter(channel):
            topic: Topic = self.filters.get(channel) or self.filters.setdefault(channel, Filter(channel))
        else:
            topic = feed = self.feed_of(channel)
            feed.is_overtaken = feed.is_overtaken and feed.pins > 0
        topic.pins += 1
        self.pinned += 1
        topic.generation = topic.generation or next(self._generations)
        return topic.generation

    def unpin(self, channel: str) -> None:
        topic = self.filters.get(channel) or self.feeds[channel]
        topic.pins -= 1
        self.pinned -= 1
        self._release_if_unused(topic)

    def unfollow(self, connection: Connection, channels: Iterable[str]) -> None:
        ending = {channel for channel in channels if channel in connection.subscriptions}
        connection.unsubscribe(ending)
        if self.assigned and (assigned := self.assigned.pop(connection, set()) - ending):
            self.assigned[connection] = assigned
        for channel in ending:
            topic = self.filters.get(channel) or self.feeds[channel]
            behind = isinstance(topic, Feed) and connection in (topic.cursors or ())
            if behind and not connection.closed and self._fan_out.is_filtered_to(connection, channel):
                self._fan_out.send_gap([connection], channel, "trimmed", self.feeds[channel].head)
            topic.discard(connection)
            if channel in self._rosters.observed:
                self._rosters.unwatch(connection, channel)
                self._rosters.note_change(channel)
            self._release_if_unused(topic)

    def warn_of_loss(self) -> None:
        """Pushes were lost. A Feed finds out which, but nothing can for a filter, or for news that is only live."""
        watched = [feed for channel, feed in self.feeds.items() if channel.startswith(names.PRESENCE_PREFIX)]
        for topic in (*self.filters.values(), *watched):
            self._fan_out.send_gap(topic.readers, topic.channel, "reset", None)

    def subscribers(self, channel: str) -> Iterable[Connection]:
        """Those who follow it by its name."""
        feed = self.feeds.get(channel)
        return feed.subscribers if feed else ()

    def granted(self, connection: Connection) -> list[str]:
        """The subscriptions that rest on its token."""
        assigned = self.assigned.get(connection, ())
        return [channel for channel in connection.subscriptions if channel not in assigned]

    def has_route(self, channel: str) -> bool:
        topic = self.filters.get(channel) or self.feeds.get(channel)
        return topic is not None and topic.generation is not None

    def followed(self) -> list[Topic]:
        """All that an audit should look at."""
        now = time.monotonic()
        for feed, used in list(self._unread.items()):
            if now - used > _UNREAD_FEED_SECONDS or _is_stale(feed):
                self._drop(feed)
        topics: list[Topic] = [topic for topic in self.filters.values() if topic.is_read]
        for feed in self.feeds.values():
            if feed.resumed:
                feed.resumed = set(filter(feed.has, feed.resumed)) or None
            if (feed.head and not feed.pins) or feed.is_read:
                topics.append(feed)
        return topics

    def unread_feed(self, feed: Feed | None, filters: Collection[Filter], messages: list[Message]) -> Feed | None:
        """For a push to a channel that nobody reads by name: the Feed that is to keep its order, if one is."""
        first = next((message for message in messages if message.id and not message.resent), None)
        if first is None:
            return None if feed and (not feed.head or (feed in self._unread and _is_stale(feed))) else feed
        if feed is None or feed in self._unread:
            if not (filters or first.audience or first.channel.startswith(names.USER_PREFIX)):
                return None
            feed = self.feed_of(first.channel)
            self._keep_unread(feed, filters)
        if not feed.head and not self._has_overtaken(first, filters):
            feed.open(first.previous or "")
        return feed

    def _has_overtaken(self, message: Message, filters: Collection[Filter]) -> bool:
        """Whether the message before this one was meant for us too, and is most likely on its way."""
        before = places.time_of(places.mark_of(message.previous or ""))
        if message.seq == 1 or before < (message.time or 0) - _OVERTAKING_MS:
            return False
        listeners = [connection for user in message.audience or () for connection in self._online.of_user(user)]
        # A login and the message after it can fall in the same millisecond.
        return any(each.since <= before for each in filters) or any(each.since <= before for each in listeners)

    def feed_of(self, channel: str) -> Feed:
        feed = self.feeds.get(channel)
        if feed is None or (self._unread.pop(feed, 0.0) > 0 and _is_stale(feed)):
            feed = self.feeds[channel] = Feed(channel)
        return feed

    def _release_if_unused(self, topic: Topic) -> None:
        if topic.is_read:
            return
        if isinstance(topic, Filter):
            self._fan_out.filters.discard(topic.channel, topic)
        if topic.pins:
            return
        if topic.generation:
            self._on_release(Interest(topic.channel, topic.generation))
            topic.generation = None
        if not isinstance(topic, Feed):
            del self.filters[topic.channel]
        elif topic.head and (filters := self._fan_out.filters.match(topic.channel)):
            self._keep_unread(topic, filters)
        else:
            del self.feeds[topic.channel]

    def _keep_unread(self, feed: Feed, filters: Collection[Filter]) -> None:
        if filters and feed.cover not in filters:
            feed.cover = max(filters, key=lambda topic: len(topic.readers))
        self._unread[feed] = time.monotonic()
        if len(self._unread) > _MAX_UNREAD_FEEDS:
            for oldest in list(itertools.islice(self._unread, _MAX_UNREAD_FEEDS // 10)):
                self._drop(oldest)

    def _drop(self, feed: Feed) -> None:
        del self._unread[feed], self.feeds[feed.channel]


def _has_own_route(channel: str) -> bool:
    reserved = channel in (names.INBOX, names.EVERYONE) or channel.startswith(names.USER_PREFIX)
    return 0 < len(channel) <= names.MAX_CHANNEL_BYTES and not reserved


def _is_stale(feed: Feed) -> bool:
    """Its filter has ended, so what it has missed since is owed to nobody."""
    return feed.cover is not None and not feed.cover.readers
