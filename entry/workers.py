"""The workers that hand requests to Logic: one for each lane, and one for each request that must wait."""

import itertools
import time
from collections.abc import Callable

import gevent
from gevent.lock import Semaphore

from longline.common.errors import Unavailable
from longline.common.rpc.client import RpcClient
from longline.common.rpc.messages import Batch, Delivery, Outcome, PlainOutcomes, PlainPublishes, Reply, Turn
from longline.entry import gauges, loop, plain
from longline.entry.admission import Admission
from longline.entry.connection import Connection
from longline.entry.lease import LeaseKeeper
from longline.entry.logic_link import LogicLink, Logics
from longline.entry.protocols.base import Call
from longline.entry.registrar import Registrar
from longline.entry.replies import Replies, refusal
from longline.entry.request_queue import RequestQueue, Run
from longline.entry.subscriptions import Subscriptions

_HELD_UP_SECONDS = 0.5
_NO_ROOM_SECONDS = 0.5
_MAX_SIDE_TRIPS = 128
_MAX_IDLE_SIDE_LINKS = 8


class Workers:
    def __init__(
        self,
        node: str,
        logics: Logics,
        lease: LeaseKeeper,
        requests: RequestQueue,
        replies: Replies,
        subscriptions: Subscriptions,
        registrar: Registrar,
        admission: Admission,
        deliver: Callable[[list[Delivery]], None],
        on_lost_answer: Callable[[], None],
    ) -> None:
        self._admission, self._deliver, self._on_lost_answer = admission, deliver, on_lost_answer
        self._node, self._logics, self._lease, self._requests = node, logics, lease, requests
        self._replies, self._subscriptions, self._registrar = replies, subscriptions, registrar
        self._side_trips = Semaphore(_MAX_SIDE_TRIPS)
        self._side_links: list[LogicLink] = []
        self._side_slots = itertools.count()
        self._batch_numbers = itertools.count(1)

    def run_lane(self, lane: int) -> None:
        """Take whatever is queued: one request when idle, hundreds under load."""
        link = LogicLink(self._logics, lane)
        while True:
            self._carry(link, self._requests.take(lane), lane)

    def _take_aside(self, run: Run) -> None:
        """Carry a turn that Logic would not do on a lane. Its connection waits for it, and nobody else does."""
        with self._side_trips:
            link = self._side_links.pop() if self._side_links else LogicLink(self._logics, next(self._side_slots))
            self._carry(link, [run], None)
            if len(self._side_links) < _MAX_IDLE_SIDE_LINKS:
                self._side_links.append(link)
            else:
                link.close()

    def _carry(self, link: LogicLink, runs: list[Run], lane: int | None) -> None:
        usual, plain_runs = [], []
        for run in runs:
            connection, calls = run
            if calls[0].refusal or connection.closed:
                told = [Reply(error=call.refusal) if call.refusal else None for call in calls]
                self._conclude(connection, calls, told)
            elif lane is not None and plain.are_plain(calls):
                plain_runs.append(run)
            else:
                usual.append(run)
        if not (usual or plain_runs):
            return
        doubts, lost_answers = self._registrar.doubts, link.lost_answers
        batch = Batch(self._node, [self._turn(*run) for run in usual])
        if lane is not None:
            batch.lane, batch.number = lane, next(self._batch_numbers)
            batch.plain = plain.as_columns(plain_runs) if plain_runs else None
        outcome = self._ask(link, batch, usual + plain_runs)
        replies, at = {reply.index: reply for reply in outcome.replies}, 0
        for connection, calls in usual:
            own = [replies.get(at)] if len(calls) == 1 else list(map(replies.get, range(at, at + len(calls))))
            self._proceed(connection, calls, own, lane)
            at += len(calls)
        if batch.plain:
            refusals = {index - at: reply for index, reply in replies.items() if index >= at}
            outcome.deliveries.append(self._conclude_plain(plain_runs, batch.plain, outcome.plain, refusals, lane))
            at += len(batch.plain.channels)
        gauges.REQUESTS.inc(at)
        self._deliver(outcome.deliveries)
        if link.lost_answers != lost_answers:
            self._on_lost_answer()
        # An audit that began meanwhile did not know of these subscriptions.
        if doubts != self._registrar.doubts and any(reply.follow for reply in outcome.replies):
            self._registrar.doubt()

    def _proceed(
        self, connection: Connection, calls: list[Call], replies: list[Reply | None], lane: int | None
    ) -> None:
        for reply in replies:
            if reply is not None and (reply.deferred or reply.vetted):
                break
        else:
            return self._conclude(connection, calls, replies)
        if any(map(_found_no_room, replies)):
            self._wait_for_room(connection, calls, replies)
        elif lane is None:
            self._return_to_lane(connection, calls, replies)
        else:
            self._unpin(calls)
            gevent.spawn(self._take_aside, (connection, calls))
        return None

    def _conclude_plain(
        self,
        runs: list[Run],
        sent: PlainPublishes,
        outcomes: PlainOutcomes | None,
        refusals: dict[int, Reply],
        lane: int | None,
    ) -> Delivery:
        """Returns those that have readers here."""
        outcomes = outcomes or PlainOutcomes(bytes(len(sent.channels)), [], [])
        messages, at = plain.messages_of(sent, outcomes, refusals), 0
        confirm, finish = self._replies.confirm, self._requests.finish
        for connection, calls in runs:
            if refusals and (first := refusals.get(at)) and first.deferred:
                self._proceed(connection, calls, [first], lane)
                at += len(calls)
                continue
            for call in calls:
                if at in refusals:
                    self._replies.apply(connection, call, refusals[at])
                elif call.ref:
                    confirm(connection, call, messages[at])
                at += 1
            finish(connection, calls)
        return Delivery(list(filter(None, itertools.compress(messages, outcomes.wanted))))

    def _turn(self, connection: Connection, calls: list[Call]) -> Turn:
        requests = [call.request for call in calls]
        turn = Turn(connection.number, requests, connection.user, connection.device, connection.grants)
        for request in requests:
            if request.op == "publish":
                continue
            if request.op == "subscribe":
                request.generation = self._subscriptions.pin(request.channel or "")
            elif request.op == "login":
                turn.protocol, turn.local = connection.protocol.name, connection.protocol.local
            elif request.op == "refresh":
                turn.subscriptions, turn.platform = list(connection.subscriptions), connection.platform
        return turn

    def _ask(self, link: LogicLink, batch: Batch, runs: list[Run]) -> Outcome:
        logins = [
            (turn, self._admission.began(run[0])) for turn, run in zip(batch.turns, runs, strict=False) if not turn.user
        ]

        def handle(client: RpcClient) -> Outcome:
            for turn, began in logins:
                # Our idea of Redis's clock is too rough to order two logins that were both prompt.
                if batch.deadline or time.monotonic() - began > _HELD_UP_SECONDS:
                    turn.asked_at = self._lease.in_redis_time(began)
            batch.deadline = self._lease.deadline()
            outcome: Outcome = client.call("handle", batch)
            return outcome

        try:
            # Logic can push only to an Entry that it knows.
            if not self._lease.registered.wait(self._logics.seconds):
                raise Unavailable("this Entry has not reached Logic yet")
            self._lease.let_renewal_go_first()
            outcome: Outcome = link.attempt(handle)
        except Unavailable as error:
            outcome = Outcome([refusal(call, error) for _, calls in runs for call in calls], [])
            for index, reply in enumerate(outcome.replies):
                reply.index = index
        return outcome

    def _conclude(self, connection: Connection, calls: list[Call], replies: list[Reply | None]) -> None:
        for call, reply in zip(calls, replies, strict=True):
            if reply is not None or call.ref:
                self._replies.apply(connection, call, reply)
        if self._subscriptions.pinned:
            self._unpin(calls)
        self._requests.finish(connection, calls)

    def _wait_for_room(self, connection: Connection, calls: list[Call], replies: list[Reply | None]) -> None:
        """What found no room stays first in line, and all that the connection sends meanwhile waits behind it."""
        waiting = []
        for call, reply in zip(calls, replies, strict=True):
            if _found_no_room(reply):
                waiting.append(call)
            if reply is not None or call.ref:
                self._replies.apply(connection, call, reply)
        self._requests.keep(connection, calls, waiting)
        loop.later(_NO_ROOM_SECONDS, self._requests.put_back, connection)

    def _return_to_lane(self, connection: Connection, calls: list[Call], replies: list[Reply | None]) -> None:
        self._unpin(calls)
        for call, reply in zip(calls, replies, strict=True):
            if reply and reply.vetted:
                call.request = reply.vetted
                call.request.generation = None
            elif reply:
                call.refusal = reply.error
        self._requests.put_back(connection)

    def _unpin(self, calls: list[Call]) -> None:
        for call in calls:
            if call.request.generation:
                self._subscriptions.unpin(call.request.channel or "")
                call.request.generation = None


def _found_no_room(reply: Reply | None) -> bool:
    return reply is not None and reply.deferred is True and reply.error is not None
