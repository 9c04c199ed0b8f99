"""Requests on their way to Logic.

A connection is pinned to one lane, but for its login and its subscribes. It has one turn in flight at most, which
keeps its requests in order. A lane takes its connections in rotation, which keeps a flood from starving the others.
Those that have many bytes waiting are *heavy*, and have a line of their own: a rotation through them can take seconds.
"""

from collections import deque
from typing import Final

from gevent.event import Event

from longline.entry.cluster.op_kinds import OpKinds
from longline.entry.net import loop
from longline.entry.net.connection import FD_BITS, FOR_QUEUE, Connection
from longline.entry.protocols.base import PendingCall

_BATCH_BYTES: Final = 2 * 1024 * 1024
_HEAVY_BYTES: Final = 32 * 1024
# What heavy connections may have of a batch. Even when they are alone in it, somebody may be about to wait for it.
_HEAVY_SHARE_BYTES: Final = 512 * 1024
_LEAST_SHARE: Final = 8
# Those who connect at about the same time log in and subscribe on one lane, and so share a batch.
_ARRIVALS_A_STRETCH: Final = 256
_GATHER_SECONDS: Final = 0.002
# What a waiting request costs beside its own bytes.
_OVERHEAD: Final = 600
_CONNECTION_BYTES: Final = 1024 * 1024
_TOTAL_BYTES: Final = 16 * 1024 * 1024

Run = tuple[Connection, list[PendingCall]]


class RequestQueue:
    def __init__(self, lanes: int, op_kinds: OpKinds) -> None:
        self._ready: list[deque[Connection]] = [deque() for _ in range(lanes)]
        self._heavy: list[deque[Connection]] = [deque() for _ in range(lanes)]
        self._wakes = [Event() for _ in range(lanes)]
        self._op_kinds = op_kinds
        # For each, whether it has a turn waiting.
        self._resting: dict[Connection, bool] = {}
        self.total = 0

    @property
    def crowded(self) -> bool:
        return self.total > _TOTAL_BYTES

    def add(self, connection: Connection, calls: list[PendingCall]) -> None:
        size = _size(calls)
        connection.request_bytes += size
        self.total += size
        if connection.requests is None:
            connection.requests = calls
            self._line_up(connection)
        else:
            connection.requests += calls
        if connection.request_bytes > _CONNECTION_BYTES or self.total > _TOTAL_BYTES:
            connection.pause(FOR_QUEUE)

    def take(self, lane: int, most: int) -> list[Run]:
        """Wait for requests, and take all that fit a batch. Each run stays queued until `finish`."""
        light, heavy, wake = self._ready[lane], self._heavy[lane], self._wakes[lane]
        while not (light or heavy):
            wake.clear()
            wake.wait()
        if light and len(light) < most and _is_arriving(light[0]):
            # A batch costs as much as a few logins, and in a storm more of them are waiting in the sockets.
            loop.await_lull(_GATHER_SECONDS)
        share = max(_LEAST_SHARE, most // (len(light) + len(heavy)))
        # Up to half is kept for the heavy, so that neither line can starve the other.
        runs = self._take_from(light, share, most - min(share * len(heavy), most // 2), _BATCH_BYTES)
        if heavy:
            room = most - sum([len(calls) for _, calls in runs])
            runs += self._take_from(heavy, share, room, _HEAVY_SHARE_BYTES)
        return runs

    def _take_from(self, ready: deque[Connection], share: int, room: int, room_bytes: int) -> list[Run]:
        runs, kinds = [], self._op_kinds
        while ready and room and room_bytes > 0:
            connection = ready.popleft()
            requests = connection.requests or []
            if connection.closed:
                self.finish(connection, requests[:])
                continue
            calls = requests[:1] if len(requests) == 1 else _next_run(requests, kinds, min(share, room), room_bytes)
            room -= len(calls)
            room_bytes -= calls[0].size if len(calls) == 1 else sum(call.size for call in calls)
            runs.append((connection, calls))
        return runs

    def finish(self, connection: Connection, calls: list[PendingCall]) -> bool:
        """Returns whether the connection is paused, and its queue has room again or is empty."""
        requests = connection.requests or []
        if len(calls) == len(requests):
            self.total -= connection.request_bytes
            connection.requests, connection.request_bytes = None, 0
        else:
            size = _size(calls)
            connection.request_bytes -= size
            self.total -= size
            del requests[: len(calls)]
            self._line_up(connection)
        return connection.pauses != 0 and connection.request_bytes <= (0 if self.crowded else _CONNECTION_BYTES // 2)

    def keep(self, connection: Connection, run: list[PendingCall], kept: list[PendingCall]) -> None:
        """Of the run that was taken, only these are still to be done."""
        size = _size(run) - _size(kept)
        connection.request_bytes -= size
        self.total -= size
        (connection.requests or [])[: len(run)] = kept

    def put_back(self, connection: Connection) -> None:
        """The run that was taken is to be taken again."""
        self._line_up(connection)

    def rest(self, connection: Connection, seconds: float) -> None:
        """Its next turn is to wait. Its queue then fills, and TCP slows the client down."""
        if connection not in self._resting:
            self._resting[connection] = False
            loop.later(seconds, self._end_rest, connection)

    def _end_rest(self, connection: Connection) -> None:
        if self._resting.pop(connection):
            self._line_up(connection)

    def _line_up(self, connection: Connection) -> None:
        if self._resting and connection in self._resting:
            self._resting[connection] = True
            return
        count = connection.number >> FD_BITS
        lane = (count // _ARRIVALS_A_STRETCH if _is_arriving(connection) else count) % len(self._ready)
        is_heavy = connection.request_bytes - _OVERHEAD * len(connection.requests or ()) > _HEAVY_BYTES
        ready = (self._heavy if is_heavy else self._ready)[lane]
        if not ready:
            self._wakes[lane].set()
        ready.append(connection)


def _is_arriving(connection: Connection) -> bool:
    """Such a turn sends no message, which a later one could overtake. The receipts of acks in it only raise a mark."""
    requests = connection.requests
    return not connection.user or (requests is not None and len(requests) > 0 and requests[0].request.op == "subscribe")


def _size(calls: list[PendingCall]) -> int:
    if len(calls) == 1:
        return calls[0].size + _OVERHEAD
    return sum([call.size for call in calls]) + _OVERHEAD * len(calls)


def _next_run(requests: list[PendingCall], kinds: OpKinds, most: int, most_bytes: int) -> list[PendingCall]:
    """The requests at the front that may share a turn: refusals, or one bulk op with the riders among it."""
    first, bulk, riders = requests[0], kinds.bulk, kinds.riders
    if first.refusal:
        return requests[: next((at for at, call in enumerate(requests[:most]) if not call.refusal), most)]
    if first.request.op not in bulk:
        return [first]
    leader, count = None, 0
    for call in requests[:most]:
        request = call.request
        if call.refusal or request.op not in bulk:
            break
        if request.op not in riders:
            leader = leader or request
            if request.op != leader.op or request.vetted != leader.vetted:
                break
        count += 1
        most_bytes -= call.size
        if most_bytes <= 0:
            break
    return requests[:count]
