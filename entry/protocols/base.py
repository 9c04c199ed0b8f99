"""What Entry needs of a protocol: bytes become actions, and what Entry has to say becomes bytes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from longline.common.errors import Close, RequestError
from longline.common.proxies import Proxies
from longline.common.rpc.messages import Message, Request

# All that a client can make us hold before it has sent its login.
BEFORE_LOGIN_BYTES = 16 * 1024

Buffer = bytes | bytearray


@dataclass(frozen=True)
class Rules:
    """Shared by all connections."""

    max_message_bytes: int
    proxies: Proxies = field(default_factory=Proxies)
    origins: Sequence[str] = ()

    @property
    def max_frame_bytes(self) -> int:
        """Room for the largest body in base64, and the fields around it."""
        return self.max_message_bytes * 4 // 3 + BEFORE_LOGIN_BYTES


class Call:
    """A request for Logic or, with the error in `refusal`, one that was refused and waits its turn to be told."""

    __slots__ = ("ref", "refusal", "request", "size")

    def __init__(self, request: Request, ref: bytes | None, size: int, refusal: bytes | None = None) -> None:
        self.request, self.ref, self.size, self.refusal = request, ref, size, refusal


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
    """Nothing more can be read. Without a `code`, the client said goodbye or was no client."""

    def __init__(self, code: Close | None = None, error: RequestError | None = None) -> None:
        self.code, self.error = code, error


# Bytes are to be sent at once. Every frame yields at least one action, if only b"", so that all count towards the rate.
Action = Call | bytes | Probe | Forwarded | Hangup


class Protocol(ABC):
    """One connection's state. Between frames it holds no buffer."""

    __slots__ = ("_buffer", "_rules", "local")

    name: ClassVar[str]
    # Sent to a silent client, where the protocol obliges clients to answer.
    ping: ClassVar[bytes] = b""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._buffer: bytearray | None = None
        self.local = True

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
            actions.append(hangup.with_traceback(None))
            at = size
        if at == size:
            self._buffer = None
        elif self._buffer is None:
            self._buffer = bytearray(data[at:])
        else:
            del self._buffer[:at]
        return actions

    def discard_input(self) -> None:
        self._buffer = None

    @abstractmethod
    def _take_frame(self, data: Buffer, at: int, actions: list[Action]) -> int:
        """Append the action of the frame that starts at `at`. Returns its end, or 0 if it is not whole yet."""

    @classmethod
    @abstractmethod
    def messages(cls, messages: Sequence[Message]) -> bytes:
        """The same bytes for every connection of this protocol, so they are made once."""

    @abstractmethod
    def result(self, call: Call, result: bytes | None) -> bytes: ...

    @abstractmethod
    def error(self, ref: bytes | None, error: bytes) -> bytes: ...

    @abstractmethod
    def gap(self, channel: str, reason: str, after: str | None) -> bytes: ...

    @abstractmethod
    def unsubscribed(self, channel: str, reason: str) -> bytes: ...

    @abstractmethod
    def farewell(self, code: Close | None, message: str | None, retry_ms: int | None) -> bytes:
        """The last bytes of the connection."""

    def verdict(self, healthy: bool) -> bytes:
        """The answer to a `Probe`."""
        return b""
