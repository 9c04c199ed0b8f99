"""Takes messages and kicks to the Entries that they concern: one copy for each Entry."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence

import gevent
from gevent.event import Event

from longline.common import names
from longline.common.addresses import split_address
from longline.common.errors import Close
from longline.common.rpc import messages as rpc
from longline.common.rpc.client import RpcClient
from longline.common.rpc.messages import Delivery, Hold, Kick, Message, Note
from longline.common.rpc.wire import Trust
from longline.logic.delivery.entry_link import SETTLE_SECONDS, EntryLink
from longline.logic.delivery.sole_entry import SoleEntry
from longline.logic.queues.pulls import PullLines
from longline.router.leases import Leases, Node
from longline.router.locations import ConnectionId
from longline.router.routes import Lookup, Routes


class Courier:
    def __init__(
        self,
        logic: str,
        routes: Routes,
        leases: Leases,
        sole_entry: SoleEntry,
        trust: Trust,
        rpc_seconds: float,
        pull_lines: PullLines,
    ) -> None:
        self._logic, self._routes, self._leases = logic, routes, leases
        self._trust, self._rpc_seconds = trust, rpc_seconds
        self._links: dict[str, EntryLink] = {}
        self._absent: set[str] = set()
        self._pull_lines, self.sole_entry = pull_lines, sole_entry

    def dial(self, node: Node, seconds: float) -> RpcClient:
        service = rpc.Entry if node.tier == "entry" else rpc.Logic
        return RpcClient(service, split_address(node.address), self._trust, seconds, node.id)

    def route(self, messages: list[Message], origin: str = "") -> tuple[dict[str, list[Message]], Lookup | None]:
        """The messages for each Entry, in their order, and the look-up, which also knows their queues.

        The Entry `origin` may be given them all, read there or not, with no look-up.
        """
        if origin and self.sole_entry.has_every_reader(origin):
            return {origin: messages}, None
        channels = {message.channel for message in messages}
        audiences = {message.channel: message.audience for message in messages if message.audience}
        inboxes = [map(names.inbox_of, users) for users in audiences.values()]
        found = self._routes.lookup(channels.union(*inboxes))
        routes = found.nodes
        for channel, users in audiences.items():
            routes[channel] = set(routes[channel]).union(*[routes[names.inbox_of(user)] for user in users])
        if names.EVERYONE in channels:
            routes[names.EVERYONE] = self._leases.entries()
        shares: dict[str, list[Message]] = {}
        for message in messages:
            for node in routes[message.channel]:
                if node in shares:
                    shares[node].append(message)
                else:
                    shares[node] = [message]
        return {node: share for node, share in shares.items() if self._link(node)}, found

    def deliver(self, shares: Mapping[str, list[Delivery]]) -> None:
        links = [(link, share) for node, share in shares.items() if (link := self._link(node))]
        _settle([(link, link.deliver(delivery)) for link, share in links for delivery in share])

    def notify(self, notes: Sequence[Note]) -> None:
        """Each Entry hears only of its own users."""
        if not notes:
            return
        routes = self._routes.lookup({names.inbox_of(user) for note in notes for user in note.users}).nodes
        shares: dict[str, list[Note]] = {}
        for note in notes:
            users_by_node: dict[str, list[str]] = {}
            for user in note.users:
                for node in routes[names.inbox_of(user)]:
                    users_by_node.setdefault(node, []).append(user)
            for node, users in users_by_node.items():
                shares.setdefault(node, []).append(Note(users, note.message, note.group, note.event))
        self.deliver({node: [Delivery([], notes=share)] for node, share in shares.items()})

    def nudge(self, nudges: Mapping[str, list[Hold]]) -> None:
        """Not waited for: the messages are safe in their queues."""
        for node, holds in nudges.items():
            if node == self._logic:
                self._pull_lines.nudge([hold.queue for hold in holds])
            elif link := self._link(node):
                link.deliver(Delivery([], nudges=holds))

    def report_stale_rosters(self, channels: Collection[str], but: str) -> None:
        """To the Entries that have subscribers, among whom any watchers are. It is not waited for."""
        shares: dict[str, list[str]] = {}
        for channel, nodes in self._routes.lookup(channels).nodes.items() if channels else ():
            for node in nodes:
                shares.setdefault(node, []).append(channel)
        for node, share in shares.items():
            if node != but and (link := self._link(node)):
                link.deliver(Delivery([], stale_rosters=share))

    def kick(self, connections: Iterable[ConnectionId], code: Close) -> None:
        """Redis already holds the verdict, so an Entry that misses this finds it at its next audit."""
        kicks: dict[str, list[Kick]] = {}
        for node, number in connections:
            kicks.setdefault(node, []).append(Kick(number, code))
        _settle([(link, link.kick(share)) for node, share in kicks.items() if (link := self._link(node))])

    def warn(self, nodes: Collection[str] | None = None, *, lost: bool) -> None:
        """Have these Entries, or all, audit themselves now."""
        for node in list(self._links) if nodes is None else nodes:
            if link := self._link(node):
                link.warn(lost=lost)

    def follow(self, nodes: Iterable[Node]) -> None:
        """Keep a link to each living Entry, and to the Logics that have been nudged."""
        living = {node.id: node for node in nodes if not node.dead}
        for node in living.values():
            if node.tier == "entry":
                self._open(node)
        # A list can be older than a link that `_link` opened meanwhile, so one absence proves nothing.
        absent = self._links.keys() - living.keys()
        for node_id in absent & self._absent:
            self._links.pop(node_id).close()
        self._absent = absent - self._absent

    def finish(self, seconds: float) -> None:
        gevent.joinall([gevent.spawn(link.finish, seconds) for link in self._links.values()])

    def _link(self, node_id: str) -> EntryLink | None:
        if node_id not in self._links and (node := self._leases.find(node_id)) and not node.dead:
            self._open(node)
        return self._links.get(node_id)

    def _open(self, node: Node) -> None:
        if node.id not in self._links:
            self._links[node.id] = EntryLink(node.id, self._logic, lambda: self.dial(node, self._rpc_seconds))


def _settle(sent: list[tuple[EntryLink, Event]]) -> None:
    """Wait until the Entries have it, unless one is stalled.

    This keeps a sender's live messages in order when its next batch goes through another Logic,
    and slows a sender to the pace of its readers' Entries.
    """
    deadline = time.monotonic() + SETTLE_SECONDS
    for link, confirmed in sent:
        if link.prompt:
            confirmed.wait(max(0, deadline - time.monotonic()))
