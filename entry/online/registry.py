"""The online-user manager: who is on which socket, and which sockets each user has."""

import itertools
import math
import socket
import time
from typing import Final

from longline.common import names
from longline.entry.net.connection import FD_BITS, Connection
from longline.entry.online.garbage import Garbage
from longline.entry.online.wheel import TimingWheel
from longline.entry.protocols.base import Protocol

_FD_MASK: Final = (1 << FD_BITS) - 1


class Online:
    def __init__(self, wheel: TimingWheel) -> None:
        self._wheel = wheel
        # The kernel gives out the lowest free descriptor, so a list has few gaps, and is a tenth of the size of a dict.
        self._by_fd: list[Connection | None] = []
        self._by_user: dict[str, tuple[Connection, ...]] = {}
        self._count = itertools.count(1)
        self._garbage = Garbage()
        # Of those that are logged in, Redis registers all but the anonymous and the backend's.
        self.sockets = self.logged_in = self.registered = 0

    @property
    def descriptors(self) -> int:
        """Every descriptor is below this."""
        return len(self._by_fd)

    @property
    def users(self) -> int:
        return len(self._by_user)

    def open(self, peer: socket.socket, address: str, protocol: Protocol) -> Connection:
        fd = peer.fileno()
        while len(self._by_fd) <= fd:
            self._by_fd.append(None)
        connection = self._by_fd[fd] = Connection(peer, address, next(self._count) << FD_BITS | fd, protocol)
        self.sockets += 1
        return connection

    def log_in(self, connection: Connection) -> None:
        others = self._by_user.get(connection.user, ())
        self._by_user[connection.user] = (*others, connection)
        self.logged_in += 1
        self.registered += not names.is_ephemeral(connection.user)
        if not connection.since:
            connection.admitted_at = int(time.time() * 1000)

    def log_out(self, connection: Connection) -> None:
        own = self._by_user.pop(connection.user)
        if len(own) > 1:
            at = own.index(connection)
            self._by_user[connection.user] = own[:at] + own[at + 1 :]
        self.logged_in -= 1
        self.registered -= not names.is_ephemeral(connection.user)

    def release(self, connection: Connection) -> None:
        """The reverse of `open`. After this, its descriptor may be another's."""
        self._wheel.forget(connection)
        assert self.find(connection.number), "it is released only once"
        self._by_fd[connection.number & _FD_MASK] = None
        self.sockets -= 1
        connection.deadline = math.inf
        connection.reader.stop()
        connection.reader.close()
        connection.socket.close()
        self._garbage.note(connection.protocol, self.sockets)

    def find(self, number: int) -> Connection | None:
        connection = self.at(number & _FD_MASK)
        return connection if connection and connection.number == number else None

    def at(self, descriptor: int) -> Connection | None:
        return self._by_fd[descriptor] if 0 <= descriptor < len(self._by_fd) else None

    def of_user(self, user: str) -> list[Connection]:
        return list(self._by_user.get(user, ()))

    def everyone(self) -> list[Connection]:
        """Those that are logged in."""
        return [each for each in self._by_fd if each is not None and each.user and not each.closed]

    def all_sockets(self) -> list[Connection]:
        return [each for each in self._by_fd if each is not None]
