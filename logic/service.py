"""The Thrift service that Entries call."""

import contextlib
import secrets
import time
from collections.abc import Callable
from functools import wraps
from http import HTTPStatus
from itertools import chain
from typing import Concatenate, ParamSpec, TypeVar

import gevent
from prometheus_client import Histogram

from longline.common import metrics, names, pacing
from longline.common.errors import Unavailable
from longline.common.rpc.messages import (
    Batch,
    Departure,
    Findings,
    Hold,
    Holdings,
    Interest,
    Kick,
    Lease,
    Membership,
    Message,
    Outcome,
    Page,
    Push,
    Read,
    Refused,
    Renewal,
    Review,
    Roster,
    Session,
    Upload,
)
from longline.logic import op_table
from longline.logic.archive import fetches
from longline.logic.delivery.entry_calls import EntryGone
from longline.logic.logs.reader import Query
from longline.logic.wiring import Parts
from longline.router.leases import Node
from longline.router.locations import CLOSE_FOR_OUTCOME

P = ParamSpec("P")
T = TypeVar("T")

_CATCH_UP_MESSAGES = 1000
_CATCH_UP_BYTES = 256 * 1024

_BATCH_SECONDS = Histogram(
    "longline_batch_seconds",
    "Time that Logic took for a batch of client requests.",
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
)


def _work(method: Callable[Concatenate["Service", P], T]) -> Callable[Concatenate["Service", P], T]:
    """Counts the call as running, and turns a failure of Redis into the reason to try another Logic."""

    @wraps(method)
    def counted(service: "Service", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        if service.stopping:
            raise ConnectionAbortedError("this Logic is stopping")
        service.running += 1
        try:
            return method(service, *arguments, **keywords)
        except Unavailable as error:
            raise Refused(str(error)) from None
        finally:
            service.running -= 1

    return counted


class Service:
    def __init__(self, parts: Parts, stop: Callable[[], None]) -> None:
        self._parts, self._stop = parts, stop
        self._dispatcher = op_table.dispatcher(parts)
        self.running = 0
        self.stopping = False

    def finish(self, seconds: float) -> None:
        """Take no more calls, and let those that are running end."""
        self.stopping = True
        deadline = time.monotonic() + seconds
        while self.running and time.monotonic() < deadline:
            gevent.sleep(0.01)

    @_work
    def handle(self, batch: Batch) -> Outcome:
        began = time.monotonic()
        if self._parts.database.failing:
            self._parts.logs.epoch.refresh()
        if batch.number is None:
            outcome = self._dispatcher.handle(batch)
        else:
            is_impatient = batch.can_await_archive and self._parts.archive.is_on
            with pacing.urgently(), fetches.impatiently() if is_impatient else contextlib.nullcontext():
                outcome = self._dispatcher.handle(batch)
        _BATCH_SECONDS.observe(time.monotonic() - began)
        return outcome

    @_work
    def read(self, reads: list[Read]) -> list[Page]:
        queries = [Query(read.channel, "after", _CATCH_UP_MESSAGES, _CATCH_UP_BYTES, read.after) for read in reads]
        with fetches.impatiently():
            pages = self._parts.logs.reader.read_each(queries)
        # An Entry of the first release takes this for a page that has got nowhere, and asks again.
        return [
            Page([], read.after, read.after, more=True, is_put_off=True) if isinstance(page, Unavailable) else page
            for read, page in zip(reads, pages, strict=True)
        ]

    @_work
    def audit(
        self,
        node: str,
        sessions: list[Session],
        interests: list[Interest],
        deadline: int,
        is_prompted: bool | None,
        review: Review | None,
    ) -> Findings:
        """Register again whatever Redis has forgotten of an Entry, and then tell it the heads of its logs."""
        if review:
            return self._review(node, review.connections, review.users, review.logs)
        parts = self._parts
        verdicts, announcing = parts.arrivals.register(node, sessions, deadline)
        announcing.finish()
        if any(verdict.outcome == "late" for verdict in verdicts):
            raise Unavailable("the audit was delayed")
        kicks = [
            Kick(session.connection, CLOSE_FOR_OUTCOME[verdict.outcome])
            for session, verdict in zip(sessions, verdicts, strict=True)
            if verdict.outcome != "ok"
        ]
        routed = [interest for interest in interests if interest.generation]
        observed = parts.router.routes.adding(node, routed, is_repair=bool(is_prompted)).finish()
        parts.courier.report_stale_rosters(observed, but=node)
        logs = [interest.channel for interest in interests if not names.is_filter(interest.channel)]
        heads = dict(zip(logs, parts.logs.reader.heads(logs), strict=True))
        memberships = self._memberships([each.connection for each in sessions], [each.user for each in sessions])
        return Findings([heads.get(interest.channel, "") for interest in interests], kicks, memberships)

    def _review(self, node: str, connections: list[int], users: list[str], logs: list[str]) -> Findings:
        forgotten = self._parts.router.locations.forgotten(node, connections, users)
        return Findings(self._parts.logs.reader.heads(logs), [], self._memberships(connections, users), forgotten)

    def _memberships(self, connections: list[int], users: list[str]) -> list[Membership]:
        listed = zip(connections, self._parts.chat.directory.listing_groups(users).finish(), strict=True)
        return [Membership(connection, groups, others) for connection, (groups, others) in listed if groups or others]

    @_work
    def holdings(self, node: str, connections: int, interests: int, holds: int) -> Holdings:
        locations, routes, held = self._parts.router.locations, self._parts.router.routes, self._parts.queues.holds
        return Holdings(
            list(chain.from_iterable(locations.held_by(node))) if locations.count(node) > connections else [],
            list(chain.from_iterable(routes.held_by(node))) if routes.count(node) > interests else [],
            list(chain.from_iterable(held.held_by(node))) if held.count(node) > holds else [],
        )

    @_work
    def release(self, node: str, departures: list[Departure], interests: list[Interest], holds: list[Hold]) -> None:
        self._parts.router.locations.leave(node, departures)
        self._parts.courier.report_stale_rosters(self._parts.router.routes.remove(node, interests), but=node)
        self._parts.queues.holds.end(node, holds)

    @_work
    def renew(self, lease: Lease) -> Renewal:
        entry = Node(
            id=lease.node,
            tier="entry",
            address=lease.address,
            pid=lease.pid,
            connections=lease.connections,
            draining=lease.draining,
            seconds=lease.seconds,
            beat=lease.beat,
            nonce=secrets.token_hex(4),
        )
        # The Logics are not from our last round: an Entry that got an older list after a newer one would miss one.
        forgotten, now, logics = self._parts.router.leases.renew(entry)
        return Renewal(forgotten, now, logics, self._dispatcher.bulk_ops, self._dispatcher.rider_ops)

    @_work
    def check(self) -> None:
        """Succeeds if this Logic can reach Redis."""
        self._parts.logs.epoch.refresh()

    @_work
    def resign(self, node: str) -> None:
        if (entry := self._parts.router.leases.find(node)) and self._parts.router.leases.declare_dead(entry):
            self._parts.watch.sweep(node)

    @_work
    def rosters(self, channels: list[str], most: int, seconds: float) -> list[Roster]:
        return self._parts.subscribers.rosters(channels, most, seconds)

    @_work
    def report_stale_rosters(self, node: str, channels: list[str]) -> None:
        self._parts.courier.report_stale_rosters(channels, but=node)

    @_work
    def upload(self, upload: Upload) -> int:
        try:
            return int(self._parts.entry_calls.call(upload.node, "upload", upload))
        except EntryGone:
            return HTTPStatus.GONE.value
        except Unavailable:
            # No other Logic would do better, and the caller must not shun this one.
            return HTTPStatus.SERVICE_UNAVAILABLE.value

    def forget_authors(self) -> None:
        self._parts.logs.authors.forget_what_is_noted()

    def tap(self, channel: str) -> list[Message]:
        return self._parts.delivery.publisher.taps.read(channel)

    def push(self, push: Push) -> None:
        """From another Logic, which has filled a queue that pulls wait for here."""
        self._parts.pull_lines.nudge([hold.queue for delivery in push.deliveries for hold in delivery.nudges or ()])

    def metrics(self) -> str:
        return metrics.own_text()

    def drain(self) -> None:
        self._stop()
