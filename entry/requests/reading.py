"""Input: from a readable socket through its protocol, and carrying out the actions that come of it."""

import socket
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Final

from gevent.queue import Queue

from longline.common import jsonio
from longline.common.config.settings import Settings
from longline.common.errors import Close
from longline.common.logs import log
from longline.entry.cluster.holds import HeldQueues
from longline.entry.cluster.lease import LeaseKeeper
from longline.entry.delivery.catch_up import CatchUp
from longline.entry.net import linger, loop
from longline.entry.net.connection import FOR_ANSWER, FOR_GOOD, FOR_RATE, FOR_TURN, Connection
from longline.entry.net.paced_work import PacedWork
from longline.entry.net.send_queue import SendQueues
from longline.entry.net.unfinished import UnfinishedFrames
from longline.entry.net.websocket_stream import WebSocketStream
from longline.entry.online.admission import Admission
from longline.entry.online.closing import Closer
from longline.entry.online.registry import Online
from longline.entry.online.wheel import TimingWheel
from longline.entry.protocols.base import (
    Action,
    Control,
    Forwarded,
    Handover,
    Hangup,
    HoldEnded,
    InternalRequest,
    PendingCall,
    Probe,
    Protocol,
    RunLater,
    Successor,
    Tunnel,
)
from longline.entry.protocols.stateful import Stateful
from longline.entry.requests.request_queue import RequestQueue

_READ_BYTES: Final = 64 * 1024
_FRAMES_A_READ: Final = 256
# While Logic is behind, what clients send had better wait in their sockets than in our memory.
_CROWDED_READ_BYTES: Final = 4096
_CROWDED_FRAMES_A_READ: Final = 8
# The read that completes a frame pays for parsing all of it.
_LARGE_FRAME_BYTES: Final = 32 * 1024
_BURST_SECONDS: Final = 1.0
_LEAST_PAUSE_SECONDS: Final = 0.02


class Reader:
    def __init__(
        self,
        node: str,
        settings: Settings,
        online: Online,
        wheel: TimingWheel,
        admission: Admission,
        closer: Closer,
        output: SendQueues,
        unfinished: UnfinishedFrames,
        requests: RequestQueue,
        holds: HeldQueues,
        catch_up: CatchUp,
        lease: LeaseKeeper,
    ) -> None:
        self._rate, self._login_seconds = settings.rate_limit, settings.login_seconds
        self._online, self._wheel, self._admission, self._closer = online, wheel, admission, closer
        self._output, self._unfinished, self._requests = output, unfinished, requests
        self._holds, self._catch_up, self._lease = holds, catch_up, lease
        self._node, self._unconfirmed_seconds = node, max(2 * settings.heartbeat_seconds, 2 * settings.stall_seconds)
        self._large_reads = PacedWork()
        # Their connections wait for `answer`.
        self.handovers: Queue[tuple[Connection, Handover]] = Queue()
        # One bound method serves every watcher.
        self._on_readable = self._read_in_turn

    def accept(self, peer: socket.socket, address: str, protocol: Protocol) -> Connection:
        connection = self._online.open(peer, address, protocol)
        connection.rate = self._rate
        self.resume(connection)
        self._wheel.watch(connection, self._login_seconds)
        return connection

    def resume(self, connection: Connection, reason: int = 0) -> None:
        """Read on, unless there is another reason not to."""
        connection.pauses &= ~reason
        if not connection.pauses:
            connection.heard = self._wheel.tick
            connection.reader.start(self._on_readable, connection)
            if connection in self._unfinished.sizes:
                self._consume(connection, b"", self._requests.crowded)

    def feed(self, connection: Connection, data: bytes) -> None:
        """Input that has come by another way than the socket. The connection must not be paused."""
        connection.heard = self._wheel.tick
        if self._unfinished.sizes.get(connection, 0) < _LARGE_FRAME_BYTES:
            return self._consume(connection, data, self._requests.crowded)
        connection.protocol.receive(data, 0)
        self._account(connection)
        return self._await_turn(connection)

    def answer(self, connection: Connection, handover: Handover, status: int) -> None:
        if connection.closed:
            return
        self._output.send(connection, handover.answer(status))
        if status == HTTPStatus.GONE:
            # Only a stream's key may put the login deadline off.
            self._closer.finish(connection, None)
        else:
            self._wheel.watch(connection, self._login_seconds)
            self.resume(connection, FOR_ANSWER)

    def _await_turn(self, connection: Connection) -> None:
        connection.pause(FOR_TURN)
        loop.soon(self._large_reads.do, self._read_large, connection)

    def _read_in_turn(self, connection: Connection) -> None:
        if connection.pauses:
            return connection.reader.stop()
        if self._unfinished.sizes.get(connection, 0) < _LARGE_FRAME_BYTES:
            return self._read(connection)
        if self._large_reads.must_wait:
            connection.pause(FOR_TURN)
        return self._large_reads.do(self._read_large, connection)

    def _read_large(self, connection: Connection) -> None:
        with jsonio.uncollected():
            if connection.pauses & FOR_TURN:
                self.resume(connection, FOR_TURN)
            if not connection.pauses:
                self._read(connection)

    def _read(self, connection: Connection) -> None:
        crowded = self._requests.crowded
        try:
            data = connection.socket.recv(_CROWDED_READ_BYTES if crowded else _READ_BYTES)
        except BlockingIOError:
            return None
        except OSError as error:
            return self._closer.finish(connection, None, error.strerror)
        if not data:
            return self._closer.finish(connection, None)
        connection.heard = self._wheel.tick
        return self._consume(connection, data, crowded)

    def _consume(self, connection: Connection, data: bytes, crowded: bool) -> None:
        most = _CROWDED_FRAMES_A_READ if crowded else _FRAMES_A_READ
        rate = connection.rate
        if metered := rate and connection.protocol.metered:
            now = time.monotonic()
            paid_until = max(connection.paid_until, now - _BURST_SECONDS)
            most = min(most, int((now - paid_until) * rate + 1e-6))
        try:
            actions = connection.protocol.receive(data, most)
        except Exception:
            return self._fail(connection)
        pause = 0.0
        if metered:
            connection.paid_until = paid_until + len(actions) / rate
            if (owed := connection.paid_until + 1 / rate - now) > 0:
                pause = max(owed, _LEAST_PAUSE_SECONDS)
        if len(actions) >= most:
            connection.pause(FOR_RATE)
            loop.later(pause, self.resume, connection, FOR_RATE)
        if len(actions) == 1 and type(only := actions[0]) is PendingCall and connection.user and not only.refusal:
            self._requests.add(connection, [only])
        elif any(actions):
            self.act(connection, actions)
        if connection.protocol.buffered or connection in self._unfinished.sizes:
            self._account(connection)
        return None

    def _account(self, connection: Connection) -> None:
        if largest := self._unfinished.account(connection):
            self._closer.close(largest, Close.OVERLOADED, "too many large frames are arriving at once")

    def react(self, connection: Connection, event: Callable[..., object], *arguments: object) -> None:
        """Tell a stateful protocol of something that did not come from its client."""
        protocol = connection.protocol
        if connection.closed or not isinstance(protocol, Stateful):
            return
        protocol.congested = connection.writer is not None or connection.pauses & FOR_GOOD != 0
        try:
            actions = protocol.react(event, *arguments)
        except Exception:
            self._fail(connection)
        else:
            self.act(connection, actions)

    def act(self, connection: Connection, actions: list[Action]) -> None:
        calls: list[PendingCall] = []
        others: list[Action] = []
        for action in actions:
            if isinstance(action, PendingCall):
                if action.refusal and not calls and connection.requests is None:
                    self._output.send(connection, connection.protocol.error(action.ref, action.refusal))
                elif connection.user or action.request.op != "login" or self._may_log_in(connection):
                    calls.append(action)
                    if type(action) is InternalRequest and action.hold:
                        self._holds.add(connection, action.hold)
                else:
                    return
            elif isinstance(action, bytes):
                if action:
                    self._output.send(connection, action)
            else:
                others.append(action)
        if calls:
            self._requests.add(connection, calls)
        for action in others:
            self._act_otherwise(connection, action)

    def _may_log_in(self, connection: Connection) -> bool:
        if rejection := self._admission.begin(connection):
            self._closer.close(connection, *rejection)
        return not connection.closed

    def _act_otherwise(self, connection: Connection, action: Action) -> None:
        protocol = connection.protocol
        match action:
            case Successor():
                self._hand_on(connection, action)
            case Control.WAIT if isinstance(protocol, Stateful):
                connection.wire = protocol
                connection.pause(FOR_ANSWER)
            case Control.PROCEED:
                connection.wire = protocol.wire
                self.resume(connection, FOR_ANSWER)
                self._catch_up.on_drained(connection)
            case Control.ROOM:
                self._catch_up.on_drained(connection)
            case Control.RETIME:
                self._wheel.watch(connection, connection.deadline - time.monotonic())
            case Control.YIELD:
                self._await_turn(connection)
            case RunLater(seconds, then):
                loop.later(seconds, self.react, connection, then)
            case HoldEnded(queue):
                self._holds.discard(connection, queue)
            case Probe(readiness):
                self._output.send(connection, protocol.verdict(not readiness or self._lease.is_ready()))
            case Forwarded():
                connection.address = action.client(connection.address)
            case Tunnel(response, inner):
                connection.protocol, connection.socket = inner, WebSocketStream(connection.socket, response)
            case Handover():
                connection.pause(FOR_ANSWER)
                self.handovers.put((connection, action))
            case Hangup():
                self._hang_up(connection, action)

    def _hand_on(self, connection: Connection, successor: Successor) -> None:
        protocol = connection.protocol = successor.protocol
        connection.wire = protocol.wire
        if protocol.only_listens:
            linger.give_up_after(connection, self._unconfirmed_seconds)
        self.act(connection, [protocol.introduce(self._node, connection.number), *successor.opening])
        if successor.rest:
            self._consume(connection, successor.rest, self._requests.crowded)

    def _hang_up(self, connection: Connection, hangup: Hangup) -> None:
        if hangup.error:
            self._output.send(connection, connection.protocol.error(None, jsonio.dump(hangup.error.describe())))
        end = self._closer.close if hangup.at_once else self._closer.finish
        end(connection, hangup.code, str(hangup.error) if hangup.error else None)

    def _fail(self, connection: Connection) -> None:
        log.exception("a protocol failed", protocol=connection.protocol.name)
        self._closer.close(connection, Close.OVERLOADED, "the gateway failed at this request")
