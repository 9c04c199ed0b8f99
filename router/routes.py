"""Who wants a channel, by its name or through a filter: Entries, also for their users' inboxes, and bound queues."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import compress
from math import ceil
from typing import Any, NamedTuple

from longline.common import names
from longline.common.rpc.messages import Interest
from longline.common.rpc.wire import NODE_ID_LENGTH
from longline.common.topics import TopicTrie
from longline.router import scripts
from longline.router.leases import Leases
from longline.router.mirror import Mirror
from longline.router.occupancy import Occupancy
from longline.router.redis.database import Call, Database
from longline.router.redis.errands import Errand
from longline.router.redis.keys import key, owner_in
from longline.router.redis.script import Job, as_jobs

_SWEEP_SIZE = 500
# Before the id of a work queue, in a second line for each binding by which it takes live messages too.
_LIVE = "l/"
# A route's field is a node's id, or this and a queue's id. In a filter's field a tab ends the queue's id.
_QUEUE = ">"
_SHARED_QUEUE = _QUEUE + names.SHARED_QUEUE
# Starts the id in a route that stands for no queue, but for bindings that only AMQP's exchanges can match.
COVER = "e/"


class QueueRoute(NamedTuple):
    queue: str
    filter: str
    generation: int


class Bound(NamedTuple):
    """The queues that a message goes to, in groups that may overlap. Beyond these, a `crowded` route has many more."""

    groups: list[Collection[str]]
    crowded: bool = False


class _Filters:
    def __init__(self) -> None:
        self.nodes: TopicTrie[str] = TopicTrie()
        self.live: TopicTrie[str] = TopicTrie()
        # By the start of the queues' ids.
        self.queues: dict[str, TopicTrie[str]] = {}
        self.covers: TopicTrie[str] = TopicTrie()

    def change(self, line: str, present: bool) -> None:
        if line.startswith(_QUEUE + _LIVE):
            trie, (target, channel_filter) = self.live, line.removeprefix(_QUEUE + _LIVE).split("\t", 1)
        elif line[0] == _QUEUE:
            target, _, channel_filter = line[1:].partition("\t")
            kind = target[: len(names.WORK_QUEUE)]
            trie = self.covers if kind == COVER else self.queues.get(kind) or self.queues.setdefault(kind, TopicTrie())
        else:
            trie, target, channel_filter = self.nodes, line[:NODE_ID_LENGTH], line[NODE_ID_LENGTH:]
        (trie.add if present else trie.discard)(channel_filter, target)


class Lookup:
    """One look-up. `nodes` has the Entries for each channel."""

    __slots__ = ("_crowded", "_filters", "_named", "has_covers", "has_queues", "nodes")

    def __init__(self, filters: _Filters) -> None:
        self._filters = filters
        self.nodes: dict[str, Collection[str]] = {}
        self._named: dict[str, list[str]] = {}
        self._crowded: set[str] = set()
        self.has_covers = bool(filters.covers)
        # If not, `queues_for` finds none, and no channel is covered.
        self.has_queues = self.has_covers or any(filters.queues.values())

    def add(self, channel: str, fields: Collection[str], *, crowded: bool = False) -> None:
        """In an inbox's route a field is a connection's id, which starts with its node's."""
        self.nodes[channel] = {field[:NODE_ID_LENGTH] for field in fields if field[0] != _QUEUE}
        if queues := [field[1:] for field in fields if field[0] == _QUEUE]:
            self._named[channel], self.has_queues = queues, True
        if crowded:
            self._crowded.add(channel)
            self.has_queues = True

    def is_covered(self, channel: str, from_amqp: bool) -> bool:
        return not names.is_reserved(channel) and bool(self._filters.covers.groups(channel, ignoring_dollar=from_amqp))

    def work_queues_for(self, channel: str) -> list[Collection[str]]:
        """Those whose filters match one of AMQP's routing keys, which need not be a channel's name."""
        trie = self._filters.queues.get(names.WORK_QUEUE)
        groups: list[Collection[str]] = [*trie.groups(channel, ignoring_dollar=True)] if trie else []
        return [*groups, [each for each in self._named.get(channel, ()) if each.startswith(names.WORK_QUEUE)]]

    def queues_for(self, channel: str, durable: bool, from_amqp: bool) -> Bound:
        """For a live message, only shared subscriptions. To AMQP a `$` means nothing, so there `#` matches it."""
        groups: list[Collection[str]] = []
        for kind, trie in self._filters.queues.items():
            if durable or kind == names.SHARED_QUEUE:
                is_plain = from_amqp and kind == names.WORK_QUEUE and not names.is_reserved(channel)
                groups += trie.groups(channel, ignoring_dollar=is_plain)
        if named := [each for each in self._named.get(channel, ()) if durable or each.startswith(names.SHARED_QUEUE)]:
            groups.append(named)
        return Bound(groups, durable and channel in self._crowded)

    @property
    def has_work_queues(self) -> bool:
        return bool(self._named or self._crowded or self._filters.queues.get(names.WORK_QUEUE))

    def live_queues_for(self, channel: str) -> Bound:
        """The work queues that take a live message."""
        return Bound([*self._filters.live.groups(channel)] if self._filters.live else [])

    def some_work_queues_for(self, channel: str) -> list[Collection[str]]:
        """Those that would take a durable message, without those of a crowded route."""
        trie = self._filters.queues.get(names.WORK_QUEUE)
        groups: list[Collection[str]] = [*trie.groups(channel)] if trie else []
        if channel in self._named:
            groups.append([each for each in self._named[channel] if each.startswith(names.WORK_QUEUE)])
        return groups


class Routes:
    """Routes by name are read from Redis for each batch.

    Filters cannot be looked up by name, so each Logic keeps them all in a trie. Every look-up also
    reads their version, and so never uses a copy that is older than itself.
    """

    def __init__(self, database: Database, leases: Leases, occupancy: Occupancy) -> None:
        self._database, self._leases, self._occupancy = database, leases, occupancy
        self._mirror = Mirror(database, "filter", _Filters)
        self.ask_version = self._mirror.ask_version

    def adding(self, node: str, interests: Sequence[Interest], *, is_repair: bool = False) -> Errand[list[str]]:
        """Like `remove`, it gives the observed channels whose route it has changed. A repair gets all of them.

        Its calls write the routes of ordinary names. Filters are written when it is finished.
        """
        exact, filters = _sorted_out("+", [(node, each.channel, each.generation or 0) for each in interests])

        def conclude(results: list[list[Any]]) -> list[str]:
            self._mirror.change(filters, True)
            self._occupancy.note_arrivals([each.channel for each in interests])
            return _observed(exact, results[1])

        change = Call(scripts.CHANGE_ROUTE, exact, ("+", "repair") if is_repair else ("+",), tells_changes=True)
        # The index first, and last in `remove`: no route exists that a sweep cannot find.
        return Errand(self._database, [Call(scripts.CLAIM, _jobs_on_index(node, interests)), change], conclude)

    def remove(self, node: str, interests: Sequence[Interest]) -> list[str]:
        observed = self._change_routes("-", [(node, each.channel, each.generation or 0) for each in interests])
        self._occupancy.note_departures([each.channel for each in interests])
        self._database.run(scripts.DROP, _jobs_on_index(node, interests))
        return observed

    def observe(self, channels: Collection[str], seconds: float) -> None:
        """Somebody watches who subscribes to them."""
        self._database.run(
            scripts.OBSERVE, [((key("observed", each),), ()) for each in channels], (ceil(seconds * 1000),)
        )

    def bind(self, bindings: Sequence[QueueRoute]) -> None:
        self._change_routes(
            "+", [(_QUEUE + each.queue, each.filter, each.generation) for each in bindings], durable=True
        )

    def unbind(self, bindings: Sequence[QueueRoute]) -> None:
        self._change_routes("-", [(_QUEUE + each.queue, each.filter, each.generation) for each in bindings])

    def set_live(self, bindings: Sequence[QueueRoute], is_live: bool) -> None:
        """These are all among the filters, so that a live message finds them without reading a crowded route."""
        lines = [(f"{_QUEUE}{_LIVE}{each.queue}\t{each.filter}", each.generation) for each in bindings]
        self._mirror.change(lines, is_live, durable=is_live)

    def now(self) -> int:
        """Redis's time."""
        return int(self._database.run(scripts.NOW, [((key("filters", ""),), ())])[0])

    def is_wanted(self, events: str) -> bool:
        """Whether anyone listened to a channel of `$events/` at the last look-up. It costs no call."""
        filters = self._mirror.copy
        return any(trie and trie.groups(events) for trie in (filters.nodes, *filters.queues.values()))

    def has_queues_for_live(self, version: bytes | None) -> bool:
        """Whether any queue takes live messages, given the reply to `ask_version`."""
        self._mirror.reach(version)
        return bool(self._mirror.copy.live or self._mirror.copy.queues.get(names.SHARED_QUEUE))

    def refresh(self) -> None:
        self._mirror.refresh()

    def count(self, node: str) -> int:
        return int(self._database.ask("HLEN", key("interests", node)))

    def held_by(self, node: str) -> Iterator[list[Interest]]:
        for fields in self._database.scan_hash(key("interests", node), _SWEEP_SIZE):
            yield [Interest(channel.decode(), int(generation)) for channel, generation in fields]

    def lookup(self, channels: Collection[str]) -> Lookup:
        *routes, version = self._database.run_and_ask(scripts.LOOKUP, _routes_of(channels), [self._mirror.ask_version])
        return self._found(channels, routes, version)

    def looking_up_rare(self, channels: Collection[str], then: Callable[[Lookup], None]) -> Errand[None]:
        """For channels that seldom have a reader."""
        if not channels:
            return Errand(self._database, [], lambda _: None)
        calls = [Call(scripts.LOOKUP, _routes_of(channels), ("rare",)), self._mirror.call_for_version]
        return Errand(self._database, calls, lambda results: then(self._found(channels, results[0], results[1][0])))

    def _found(self, channels: Collection[str], routes: list[Any], version: bytes | None) -> Lookup:
        self._mirror.reach(version)
        filters = self._mirror.copy
        found, crowded = Lookup(filters), []
        nodes = found.nodes
        for channel, route in zip(channels, routes, strict=True):
            if route == 0:
                crowded.append(channel)
            elif not route:
                nodes[channel] = ()
            elif len(route) == NODE_ID_LENGTH and route.isalnum():
                nodes[channel] = (route.decode(),)
            else:
                found.add(channel, route.decode().split("\n"))
        if crowded:
            self._find_entries(crowded, found)
        if filters.nodes:
            for channel, named in nodes.items():
                if groups := filters.nodes.groups(channel):
                    nodes[channel] = set(named).union(*groups)
        return found

    def queues_named(self, channel: str) -> Iterator[list[str]]:
        """Those in a channel's own route, a slice at a time. One may come twice."""
        for fields in self._database.scan_hash(key("route", channel), _SWEEP_SIZE):
            yield [target[1:] for field, _ in fields if (target := field.decode())[0] == _QUEUE]

    def _find_entries(self, crowded: list[str], found: Lookup) -> None:
        """A user who has that many connections is taken to be everywhere, and has no queue in their route."""
        entries = self._leases.entries()
        asked = [channel for channel in crowded if entries and not channel.startswith(names.USER_PREFIX)]
        held = self._database.ask_each([("HMGET", key("route", channel), *entries) for channel in asked])
        present = {channel: list(compress(entries, values)) for channel, values in zip(asked, held, strict=True)}
        for channel in crowded:
            found.add(channel, present.get(channel, entries), crowded=not channel.startswith(names.USER_PREFIX))

    def _change_routes(self, sign: str, changes: list[tuple[str, str, int]], durable: bool = False) -> list[str]:
        exact, filters = _sorted_out(sign, changes)
        are_observed = self._database.run(scripts.CHANGE_ROUTE, exact, (sign,), durable=durable)
        self._mirror.change(filters, sign == "+", durable=durable)
        return _observed(exact, are_observed)


def _routes_of(channels: Collection[str]) -> list[Job]:
    return [((key("route", channel),), ()) for channel in channels]


def _sorted_out(sign: str, changes: list[tuple[str, str, int]]) -> tuple[list[Job], list[tuple[str, int]]]:
    """The jobs on routes, and the lines among the filters."""
    exact: list[Job] = []
    filters: list[tuple[str, int]] = []
    for target, channel, generation in changes:
        # An inbox's route holds its user's connections and nothing else, and events' routes are for `is_wanted`.
        has_route = not (names.is_filter(channel) or channel.startswith((names.USER_PREFIX, names.EVENTS_PREFIX)))
        # A live message must find its shared subscriptions without reading a crowded route.
        is_shared = target.startswith(_SHARED_QUEUE)
        if is_shared or not has_route:
            filters.append((f"{target}\t{channel}" if target[0] == _QUEUE else target + channel, generation))
        if has_route and not (is_shared and sign == "+"):
            exact.append(((key("route", channel), key("observed", channel)), (target, generation)))
    return exact, filters


def _observed(jobs: list[Job], are_observed: list[Any]) -> list[str]:
    return [owner_in(keys[0]) for keys, _ in compress(jobs, are_observed)]


def _jobs_on_index(node: str, interests: Sequence[Interest]) -> list[Job]:
    claims = [(interest.channel, interest.generation or 0) for interest in interests]
    return as_jobs((key("interests", node),), claims)
