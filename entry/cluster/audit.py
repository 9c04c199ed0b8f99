"""Keeps Redis's picture of this Entry true.

Entry is the authority on its connections. It reports those that end, and in an audit it has Redis
list all the others and compares the head of each log with its own. An audit runs whenever something
may have been lost, and every `audit_seconds` for losses that left no sign. Most of those only compare
the heads. The rest register only the connections that Redis lacks, since registering is what costs.
"""

import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any

import gevent

from longline.common import names
from longline.common.errors import Unavailable
from longline.common.messages import places
from longline.common.rpc.client import RpcClient
from longline.common.rpc.messages import Findings, Holdings, Interest, Membership, Review, Session
from longline.entry.cluster.holds import HeldQueues
from longline.entry.cluster.lease import LeaseKeeper
from longline.entry.cluster.logic_link import LogicLink
from longline.entry.cluster.reports import Reports
from longline.entry.delivery.catch_up import CatchUp
from longline.entry.delivery.conversations import Conversations
from longline.entry.delivery.fan_out import LocalFanOut
from longline.entry.delivery.feeds import Feed, Topic
from longline.entry.delivery.rosters import Rosters
from longline.entry.delivery.subscriptions import Subscriptions
from longline.entry.net.connection import Connection
from longline.entry.online.closing import Closer
from longline.entry.online.registry import Online

_SLICE, _HEADS_A_SLICE = 250, 1000
_AUDITS_A_REGISTRATION = 5
_RETRY_SECONDS = 0.2
_LEAST_REST_SECONDS = 0.1


class Auditor:
    def __init__(
        self,
        node: str,
        link: LogicLink,
        lease: LeaseKeeper,
        online: Online,
        catch_up: CatchUp,
        subscriptions: Subscriptions,
        conversations: Conversations,
        fan_out: LocalFanOut,
        holds: HeldQueues,
        reports: Reports,
        closer: Closer,
        nudge_everyone: Callable[[], None],
        rosters: Rosters,
    ) -> None:
        self._node, self._link, self._lease, self._online = node, link, lease, online
        self._catch_up, self._subscriptions, self._conversations = catch_up, subscriptions, conversations
        self._fan_out, self._holds, self._reports = fan_out, holds, reports
        self._closer, self._nudge_everyone, self._rosters = closer, nudge_everyone, rosters

    def run(self, audit_seconds: float) -> None:
        """Reports and audits share one greenlet, so that an audit cannot bring back what was just reported gone."""
        reports, audits = self._reports, itertools.count(1)
        served, last_audit, rest = reports.audit_requests, time.monotonic(), 0.0
        while True:
            due = last_audit + (rest if reports.audit_requests != served else audit_seconds)
            reports.changed.wait(max(0, due - time.monotonic()))
            reports.changed.clear()
            self._report()
            if time.monotonic() >= due:
                if requested := served != reports.audit_requests:
                    self._nudge_everyone()
                served, began = reports.audit_requests, time.monotonic()
                self._audit(requested or next(audits) % _AUDITS_A_REGISTRATION == 0, requested)
                last_audit = time.monotonic()
                # However many are requested, audits take no more than half of the time.
                rest = min(max(last_audit - began, _LEAST_REST_SECONDS), 2)

    def _insist(self, call: Callable[[RpcClient], Any]) -> Any:
        while True:
            self._lease.let_renewal_go_first()
            try:
                return self._link.attempt(call)
            except Unavailable:
                gevent.sleep(_RETRY_SECONDS)

    def _report(self) -> None:
        reports = self._reports
        while not reports.all_sent:
            ended = reports.departures[:_SLICE], reports.released[:_SLICE], reports.ended_holds[:_SLICE]
            self._insist(lambda client: client.call("release", self._node, *ended))  # noqa: B023
            del (
                reports.departures[: len(ended[0])],
                reports.released[: len(ended[1])],
                reports.ended_holds[: len(ended[2])],
            )

    def _audit(self, registering: bool, requested: bool) -> None:
        lost, self._reports.pushes_lost = self._reports.pushes_lost, False
        # Connections first: an inbox's route must be there before its head is read.
        everyone = self._online.everyone() if registering else []
        connections = [each for each in everyone if not names.is_ephemeral(each.user)]
        for at in range(0, len(connections), _SLICE):
            share = connections[at : at + _SLICE]
            self._check_memberships((self._register(share, []) if requested else self._review(share)).memberships, lost)
        topics = self._subscriptions.followed()
        routed = [topic for topic in topics if topic.generation is not None]
        feeds = [topic for topic in topics if isinstance(topic, Feed) and not (registering and topic.generation)]
        for at in range(0, len(routed) if registering else 0, _SLICE):
            self._register([], routed[at : at + _SLICE], requested)
        for at in range(0, len(feeds), _HEADS_A_SLICE):
            self._review_heads(feeds[at : at + _HEADS_A_SLICE])
        # Only now, with the routes back, can nothing more go missing behind the warning.
        if lost:
            self._subscriptions.warn_of_loss()
        self._rosters.review()
        self._find_ghosts(self._online.registered, sum(topic.generation is not None for topic in routed))

    def _check_memberships(self, memberships: list[Membership], lost: bool) -> None:
        for membership in memberships:
            if (connection := self._online.find(membership.connection)) and not connection.closed:
                self._conversations.join(connection, membership.groups)
                # Direct conversations are not followed one by one, so nobody can tell which has moved.
                if lost and membership.has_directs:
                    self._fan_out.send_gap([connection], names.CHAT_PREFIX + "+", "reset", None)

    def _find_ghosts(self, connections: int, interests: int) -> None:
        """An old copy of Redis, or a call that landed late, brings back what has ended here."""
        counts = connections, interests, len(self._holds)
        held: Holdings = self._insist(lambda client: client.call("holdings", self._node, *counts))
        for hold in held.holds:
            if not self._online.find(hold.connection):
                self._reports.end_hold(hold)
        for each in held.connections:
            if not self._online.find(each.connection):
                self._reports.depart(each.connection, each.user, None, "client_closed")
        for interest in held.interests:
            if not self._subscriptions.has_route(interest.channel):
                self._reports.release(interest)

    def _review(self, connections: list[Connection]) -> Findings:
        findings = self._ask(Review([each.number for each in connections], [each.user for each in connections], []))
        if findings.forgotten is None:
            return self._register(connections, [])
        if forgotten := set(findings.forgotten):
            self._register([each for each in connections if each.number in forgotten], [])
        return findings

    def _review_heads(self, feeds: list[Feed]) -> None:
        findings = self._ask(Review([], [], [feed.channel for feed in feeds]))
        if findings.forgotten is None:
            self._register([], feeds)
        else:
            self._compare(feeds, findings.heads)

    def _ask(self, review: Review) -> Findings:
        """A Logic of the first release passes over the review, and leaves `forgotten` unset."""
        self._report()
        findings: Findings = self._insist(lambda client: client.call("audit", self._node, [], [], 0, False, review))
        return findings

    def _register(self, connections: list[Connection], topics: Sequence[Topic], requested: bool = False) -> Findings:
        self._report()
        sessions = [_session(connection) for connection in connections if not connection.closed]
        interests = [Interest(topic.channel, topic.generation) for topic in topics]
        findings: Findings = self._insist(
            lambda client: client.call("audit", self._node, sessions, interests, self._lease.deadline(), requested)
        )
        for kick in findings.kicks:
            self._closer.kick(kick)
        self._compare(topics, findings.heads)
        return findings

    def _compare(self, topics: Sequence[Topic], heads: list[str]) -> None:
        for topic, head in zip(topics, heads, strict=True):
            if isinstance(topic, Feed) and head != topic.head:
                if places.same(head, topic.head):
                    # Keeps an empty log's place young enough to vouch for.
                    topic.move_to(head)
                else:
                    self._catch_up.repair(topic)


def _session(connection: Connection) -> Session:
    return Session(
        connection.number,
        connection.user,
        connection.device,
        issued_at=connection.issued_at,
        since=connection.since,
        platform=connection.platform,
        protocol=connection.protocol.name,
    )
