"""All that Entry holds for one client. There are tens of thousands, so every slot counts."""

import contextlib
import math
import socket
import typing
from collections.abc import Iterator
from typing import Final

from longline.entry.net import loop
from longline.entry.net.sieve import Sieve
from longline.entry.protocols.base import PendingCall, Protocol, Spliced

# A descriptor is reused, and a connection's number never is: a count stands above the descriptor's bits.
FD_BITS: Final = 24

# Reasons for not reading a socket, as bits of `Connection.pauses`.
FOR_RATE: Final = 1
FOR_QUEUE: Final = 2
FOR_LOGIN: Final = 4
FOR_GOOD: Final = 8
FOR_ANSWER: Final = 16
FOR_TURN: Final = 32

# A tuple of two is a quarter of the size of a set.
_FEW_SUBSCRIPTIONS: Final = 16

Chunk = bytes | memoryview | Spliced


class Stream(typing.Protocol):
    """A non-blocking socket, or what stands in for one."""

    def recv(self, size: int, /) -> bytes: ...

    def send(self, data: bytes | memoryview, /) -> int: ...

    def shutdown(self, how: int, /) -> None: ...

    def fileno(self) -> int: ...

    def close(self) -> None: ...


@contextlib.contextmanager
def beneath(stream: Stream) -> Iterator[socket.socket]:
    """The TCP socket under whatever wraps it."""
    raw = socket.socket(fileno=stream.fileno())
    try:
        yield raw
    finally:
        raw.detach()


class Connection:
    __slots__ = (
        "address",
        "admitted_at",
        "chunks",
        "closed",
        "deadline",
        "device",
        "grants",
        "heard",
        "info",
        "issued_at",
        "number",
        "paid_until",
        "pauses",
        "platform",
        "protocol",
        "rate",
        "reader",
        "request_bytes",
        "requests",
        "sieve",
        "since",
        "slot",
        "socket",
        "subscriptions",
        "user",
        "wire",
        "writer",
    )

    def __init__(self, peer: socket.socket, address: str, number: int, protocol: Protocol) -> None:
        self.socket: Stream = peer
        self.address = address
        self.number = number
        self.protocol = protocol
        self.wire = protocol.wire
        self.closed = False

        self.reader = loop.watch(peer.fileno(), loop.READABLE)
        self.pauses = 0
        # Frames a second, or 0 for any number.
        self.rate = 0
        self.paid_until = 0.0
        self.requests: list[PendingCall] | None = None
        self.request_bytes = 0

        self.chunks: list[Chunk] | None = None
        # Set only while the socket is full.
        self.writer: loop.Watcher | None = None

        self.heard = 0
        self.slot = 0
        # On the monotonic clock: first for the login, then for the token, and last for the goodbye.
        self.deadline = math.inf

        # Empty until the login is answered.
        self.user = ""
        self.device: str | None = None
        self.platform: str | None = None
        self.grants = self.info = b""
        self.sieve: Sieve | None = None
        self.issued_at: int | None = None
        self.since = 0
        # For one that Redis does not register, and which so has no `since`.
        self.admitted_at = 0
        self.subscriptions: tuple[str, ...] | set[str] = ()

    def subscribe(self, channel: str) -> None:
        if isinstance(self.subscriptions, set):
            self.subscriptions.add(channel)
        else:
            few = len(self.subscriptions) < _FEW_SUBSCRIPTIONS
            self.subscriptions = (*self.subscriptions, channel) if few else {*self.subscriptions, channel}

    def unsubscribe(self, channels: set[str]) -> None:
        if isinstance(self.subscriptions, set):
            self.subscriptions -= channels
        else:
            self.subscriptions = tuple(name for name in self.subscriptions if name not in channels)

    def pause(self, reason: int) -> None:
        self.pauses |= reason
        self.reader.stop()

    def pause_lazily(self, reason: int) -> None:
        """For a client that will most likely be silent meanwhile. Starting a watcher again costs a system call."""
        self.pauses |= reason
