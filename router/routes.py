"""Which Entries want a channel: by its name, through a filter, or because it is their user's inbox."""

import secrets
from collections.abc import Collection, Iterator, Sequence

from gevent.lock import Semaphore

from longline.common import names
from longline.common.rpc.messages import Interest
from longline.common.rpc.wire import NODE_ID_LENGTH
from longline.common.topics import TopicTrie
from longline.router import scripts
from longline.router.redis.database import Database
from longline.router.redis.keys import key
from longline.router.redis.script import Item, Script

_FILTERS, _FILTER_CHANGES = key("filters", ""), key("filter-changes", "")
_SWEEP_SIZE = 500


class Routes:
    """Routes by name are read from Redis for each batch.

    Filters cannot be looked up by name, so each Logic keeps them all in a trie. Every look-up also
    reads their version, and so never uses a copy that is older than itself.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._filters: TopicTrie[str] = TopicTrie()
        self._version = b""
        self._updating = Semaphore()

    def add(self, node: str, interests: Sequence[Interest]) -> None:
        # The index first, and last in `remove`: no route exists that a sweep cannot find.
        self._change_index(scripts.CLAIM, node, interests)
        self._change_routes(scripts.CLAIM, "+", node, interests)

    def remove(self, node: str, interests: Sequence[Interest]) -> None:
        self._change_routes(scripts.DROP, "-", node, interests)
        self._change_index(scripts.DROP, node, interests)

    def now(self) -> int:
        """Redis's time."""
        return int(self._database.run(scripts.NOW, [((_FILTERS,), ())])[0])

    def count(self, node: str) -> int:
        return int(self._database.ask("HLEN", key("interests", node)))

    def held_by(self, node: str) -> Iterator[list[Interest]]:
        for fields in self._database.scan_hash(key("interests", node), _SWEEP_SIZE):
            yield [Interest(channel.decode(), int(generation)) for channel, generation in fields]

    def lookup(self, channels: Collection[str]) -> dict[str, Collection[str]]:
        """The nodes for each channel."""
        items: list[Item] = [((key("route", channel),), ()) for channel in channels]
        *routes, version = self._database.run_and_ask(scripts.LOOKUP, items, (), [("LINDEX", _FILTER_CHANGES, -1)])
        if (version or b"") != self._version:
            self._update_filters()
        found = dict(zip(channels, map(_nodes_in, routes), strict=True))
        if self._filters:
            for channel, nodes in found.items():
                if matched := self._filters.match(channel):
                    found[channel] = matched.union(nodes)
        return found

    def _change_index(self, script: Script, node: str, interests: Sequence[Interest]) -> None:
        if claims := tuple(part for interest in interests for part in (interest.channel, interest.generation or 0)):
            self._database.run(script, [((key("interests", node),), claims)])

    def _change_routes(self, script: Script, sign: str, node: str, interests: Sequence[Interest]) -> None:
        exact: list[Item] = []
        filters: list[str | int] = []
        for interest in interests:
            if names.is_filter(interest.channel):
                filters += (node + interest.channel, interest.generation or 0)
            else:
                exact.append(((key("route", interest.channel),), (node, interest.generation or 0)))
        self._database.run(script, exact)
        if filters:
            item = ((_FILTERS, _FILTER_CHANGES), tuple(filters))
            self._database.run(scripts.FILTERS_CHANGE, [item], (sign, secrets.token_hex(4)))

    def _update_filters(self) -> None:
        with self._updating:
            item = ((_FILTERS, _FILTER_CHANGES), (self._version,))
            [(self._version, as_changes, lines)] = self._database.run(scripts.FILTERS_SINCE, [item])
            if not as_changes:
                self._filters = TopicTrie()
            for line in lines:
                change = line.decode().partition(" ")[2] if as_changes else "+" + line.decode()
                apply = self._filters.add if change[0] == "+" else self._filters.discard
                apply(change[1 + NODE_ID_LENGTH :], change[1 : 1 + NODE_ID_LENGTH])


def _nodes_in(route: bytes) -> Collection[str]:
    """A field is a node's id or, in an inbox's route, a connection's, which starts with its node's."""
    if len(route) == NODE_ID_LENGTH:
        return (route.decode(),)
    return {field[:NODE_ID_LENGTH] for field in route.decode().split()}
