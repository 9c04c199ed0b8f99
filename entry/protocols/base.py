"""What Entry needs of a protocol: bytes become actions, and what Entry has to say becomes bytes."""

import typing
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import ClassVar

from longline.common.config.setting_types import ClientListener
from longline.common.config.settings import Settings
from longline.common.errors import Close, RequestError
from longline.common.net.proxies import Proxies
from longline.common.rpc.messages import Message, Reply, Request, Upload

# All that a client can make us hold before it has sent its login.
BEFORE_LOGIN_BYTES = 16 * 1024

Buffer = bytes | bytearray


@dataclass(frozen=True)
class ProtocolSettings:
    """Shared by all connections."""

    max_message_bytes: int
    proxies: Proxies = field(default_factory=Proxies)
    origins: Sequence[str] = ()
    max_filter_levels: int = 256
    compresses: bool = False
    # By their HTTP paths.
    tunnels: Mapping[bytes, "TunnelOffer"] = field(default_factory=dict)

    @property
    def max_frame_bytes(self) -> int:
        """Room for the largest body in base64, and the fields around it."""
        return self.max_message_bytes * 4 // 3 + BEFORE_LOGIN_BYTES


class PendingCall:
    """A request for Logic or, with the error in `refusal`, one that was refused and waits its turn to be told."""

    __slots__ = ("ref", "refusal", "request", "size")

    def __init__(self, request: Request, ref: bytes | None, size: int, refusal: bytes | None = None) -> None:
        self.request, self.ref, self.size, self.refusal = request, ref, size, refusal


class InternalRequest(PendingCall):
    """A request that a protocol makes for itself. `then` is given the answer.

    Entry lets go of the queue `hold` when the connection ends, unless `HoldEnded` has said that the protocol did.
    """

    __slots__ = ("hold", "then")

    def __init__(
        self, request: Request, then: Callable[[Reply], object] | None = None, hold: str | None = None
    ) -> None:
        request.own = True
        size = len(request.options or b"") + len(request.body or b"")
        self.request, self.ref, self.size, self.refusal, self.then, self.hold = request, b"own", size, None, then, hold


@dataclass(frozen=True)
class HoldEnded:
    queue: str


@dataclass(frozen=True)
class RunLater:
    seconds: float
    then: Callable[[], object]


@dataclass(frozen=True)
class Tunnel:
    """The WebSocket is to carry another protocol, once the client has this answer to its handshake."""

    response: bytes
    inner: "Protocol"


class Successor:
    """Another protocol takes the connection over. It has `opening` to do first, and `rest` is its first input."""

    def __init__(self, protocol: "Protocol", opening: "list[Action]", rest: bytes = b"") -> None:
        self.protocol, self.opening, self.rest = protocol, opening, rest


@dataclass(frozen=True)
class Handover:
    """Bytes for another connection, which may be on another Entry. `answer` is given the HTTP status of that."""

    upload: Upload
    answer: Callable[[int], bytes]


class Control(Enum):
    # Read nothing until PROCEED. Either may change the protocol's `wire`.
    WAIT = auto()
    PROCEED = auto()
    # Nothing is `held_back` any more.
    ROOM = auto()
    # `patience` has changed.
    RETIME = auto()
    # What is buffered is costly to read, and must take its turn with other large frames.
    YIELD = auto()


@dataclass(frozen=True)
class Probe:
    """A load balancer asks whether this Entry is alive or, with `readiness`, whether it takes connections."""

    readiness: bool


@dataclass(frozen=True)
class Forwarded:
    """An HTTP request says whom it was forwarded for. Only Entry knows who sent it, and so whether to believe it."""

    proxies: Proxies
    hops: str

    def client(self, peer: str) -> str:
        return self.proxies.client(peer, self.hops)


class Hangup(Exception):
    """Nothing more can be read. Without a `code`, the client said goodbye or was no client.

    Requests that have been read are still carried out, unless it is `at_once`.
    """

    def __init__(self, code: Close | None = None, error: RequestError | None = None, *, at_once: bool = False) -> None:
        self.code, self.error, self.at_once = code, error, at_once


# Bytes are to be sent at once. Every frame yields at least one action, if only b"", so that all count towards the rate.
Action = (
    PendingCall | bytes | Probe | Forwarded | Tunnel | Successor | Handover | Control | RunLater | HoldEnded | Hangup
)


class Spliced:
    """Output that is shared but for a piece between its parts. It is put together only for the socket."""

    __slots__ = ("_own", "_parts", "_size")

    def __init__(self, parts: Sequence[bytes], shared_size: int, own: bytes) -> None:
        self._parts, self._own, self._size = parts, own, shared_size + len(own) * (len(parts) - 1)

    def __len__(self) -> int:
        return self._size

    def __bytes__(self) -> bytes:
        return self._own.join(self._parts)


class Wire(typing.Protocol):
    """Connections with the same wire get the same bytes, which are made once."""

    def messages(self, messages: Sequence[Message], /) -> bytes | Spliced: ...


class Protocol(ABC):
    """One connection's state. Between frames it holds no buffer."""

    __slots__ = ("_buffer", "local", "settings")

    name: ClassVar[str]
    # Sent to a silent client, where the protocol obliges clients to answer.
    ping: ClassVar[bytes] = b""
    # Whether its clients get broadcasts and conversations without having subscribed.
    takes_unasked: ClassVar[bool] = True
    # Whether its clients may leave the socket full for as long as they work on a message.
    may_stall: ClassVar[bool] = False
    # Whether its clients cannot send anything, so that only TCP can tell that one is gone.
    only_listens: ClassVar[bool] = False
    # Whether a login is owed. If not, the connection is closed without a word when its time is up.
    awaits_login = True
    # Whether `rate_limit` applies. It is for clients, and not for the backend's own workers.
    metered = True
    # Bytes of messages that wait for the client to acknowledge earlier ones.
    held_back = 0

    def __init__(self, settings: ProtocolSettings) -> None:
        self.settings = settings
        self._buffer: bytearray | None = None
        self.local = True

    @property
    @abstractmethod
    def wire(self) -> Wire: ...

    @property
    def patience(self) -> float | None:
        """Seconds of silence after which the client is gone, if the protocol has agreed on its own."""
        return None

    @property
    def buffered(self) -> int:
        return len(self._buffer) if self._buffer else 0

    def receive(self, data: Buffer, most: int) -> list[Action]:
        """The actions of up to `most` frames. What is left waits for the next call, which may bring no data."""
        if self._buffer is not None:
            self._buffer += data
            data = self._buffer
        actions: list[Action] = []
        at, size = 0, len(data)
        try:
            while at < size and len(actions) < most and (end := self._take_frame(data, at, actions)):
                at = end
        except Hangup as hangup:
            self._note(hangup)
            actions.append(hangup.with_traceback(None))
            at = size
        if at == size:
            self._buffer = None
        elif self._buffer is None:
            self._buffer = bytearray(data[at:])
        else:
            del self._buffer[:at]
        return actions

    def introduce(self, node: str, connection: int) -> bytes:
        """The first bytes of a `Successor`."""
        return b""

    def _note(self, hangup: Hangup) -> None:  # noqa: B027
        """For a protocol whose farewell needs more than the code."""

    def claim_turn(self) -> bool:
        """Whether what it has just held back needs a call of `drained`, which nothing else would bring."""
        return False

    def discard_input(self) -> None:
        self._buffer = None

    def discard_messages(self) -> None:  # noqa: B027
        """Its connection has closed. A protocol that is part of a cycle lives on until the collector runs."""

    @abstractmethod
    def _take_frame(self, data: Buffer, at: int, actions: list[Action]) -> int:
        """Append the action of the frame that starts at `at`. Returns its end, or 0 if it is not whole yet."""

    @abstractmethod
    def result(self, call: PendingCall, result: bytes | None) -> bytes: ...

    @abstractmethod
    def error(self, ref: bytes | None, error: bytes) -> bytes: ...

    def refused(self, call: PendingCall, error: bytes) -> list[Action]:
        return [self.error(call.ref, error)]

    @abstractmethod
    def gap(self, channel: str, reason: str, after: str | None) -> bytes | None:
        """None if the client can be told only by closing its connection."""

    def event(self, event: bytes) -> bytes:
        """One that Logic has written as JSON. It is for the native protocol only."""
        return b""

    @abstractmethod
    def unsubscribed(self, channel: str, reason: str) -> bytes: ...

    @abstractmethod
    def farewell(self, code: Close | None, message: str | None, retry_ms: int | None) -> bytes:
        """The last bytes of the connection."""

    def verdict(self, healthy: bool) -> bytes:
        """The answer to a `Probe`."""
        return b""


NewProtocol = Callable[[], Protocol]


@dataclass(frozen=True)
class Endpoint:
    """Where clients reach a protocol. Each protocol's module has one, as `ENDPOINT`.

    `prepare` is called at start-up, and returns what makes the protocol for each connection. With a `websocket_path`,
    clients can also speak the protocol inside a WebSocket, for which they must ask for one of the `subprotocols`.
    """

    listener: ClientListener
    prepare: Callable[[ProtocolSettings, Settings], NewProtocol]
    websocket_path: bytes | None = None
    subprotocols: tuple[str, ...] = ()


@dataclass(frozen=True)
class TunnelOffer:
    """A protocol that the WebSocket listener can carry."""

    new_protocol: NewProtocol
    subprotocols: tuple[str, ...]
