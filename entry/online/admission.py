"""Whether a login may start now. A client that is turned away is told when to come back."""

import math
import random
import time
from typing import NamedTuple

from longline.common.config.settings import Settings
from longline.common.errors import Close
from longline.entry.net.connection import FOR_LOGIN, Connection
from longline.entry.net.listeners import max_sockets
from longline.entry.online.registry import Online
from longline.entry.online.wheel import TimingWheel

# Of the sockets that we can hold, some are kept for telling clients that we are full.
_USABLE_SHARE = 0.98
_MAX_RETRY_SECONDS = 30


class Rejection(NamedTuple):
    code: Close
    message: str | None
    retry_ms: int | None


class Admission:
    def __init__(self, settings: Settings, online: Online, wheel: TimingWheel) -> None:
        self._settings, self._online, self._wheel = settings, online, wheel
        self._in_progress: dict[Connection, float] = {}
        self._booked_until = 0.0
        self.draining = False

    @property
    def most(self) -> int:
        return self._settings.max_logins

    def has_room(self) -> bool:
        """Whether it would let in all who have connected, and many more logins."""
        sockets = self._online.sockets
        return sockets < self._most_connections() and sockets - self._online.logged_in <= self.most // 2

    def _most_connections(self) -> int:
        return self._settings.max_connections or int(max_sockets() * _USABLE_SHARE)

    def begin(self, connection: Connection) -> Rejection | None:
        """Starts the login, or else says how the connection is to be closed."""
        most = self._most_connections()
        if self.draining:
            return Rejection(Close.DRAINING, None, random.randint(100, 1000))
        if self._online.logged_in + len(self._in_progress) >= most:
            return Rejection(Close.OVERLOADED, f"this Entry has its {most} connections", None)
        if len(self._in_progress) >= self._settings.max_logins:
            return Rejection(Close.OVERLOADED, "too many logins are in progress", self._book())
        self._in_progress[connection] = time.monotonic()
        connection.pause_lazily(FOR_LOGIN)
        self._wheel.watch(connection, math.inf)
        return None

    def end(self, connection: Connection) -> None:
        self._in_progress.pop(connection, None)

    def began(self, connection: Connection) -> float:
        """When its login came, on the monotonic clock. One that has been given up is older than any."""
        return self._in_progress.get(connection, 0)

    def _book(self) -> int:
        """Give those who were turned away their own moments, so that `max_logins` of them return each second."""
        now = time.monotonic()
        self._booked_until = min(max(self._booked_until, now) + 1 / self._settings.max_logins, now + _MAX_RETRY_SECONDS)
        return int((self._booked_until - now + random.uniform(0.25, 1)) * 1000)
