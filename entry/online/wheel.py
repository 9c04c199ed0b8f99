"""A timing wheel, which says when each connection is next to be looked at. A timer for each would cost too much.

Hearing from a client only stores the current tick. Ticks count the times that the wheel has turned,
not the time that has passed, so a pause of this process is not held against its clients.
"""

import math
import time
from collections.abc import Iterator

from longline.entry.net.connection import Connection

# Longer than any keep-alive that a protocol can name.
_FAR_SECONDS = 200_000


class TimingWheel:
    def __init__(self, heartbeat_seconds: float) -> None:
        self.tick_seconds = min(0.25, heartbeat_seconds / 8)
        self.ticks_a_beat = math.ceil(heartbeat_seconds / self.tick_seconds)
        # In the order in which they came, which is also that of their memory, here and in the kernel.
        self._slots: dict[int, dict[Connection, None]] = {}
        self._slot = self._slot_at(time.monotonic())
        self.tick = 0

    def watch(self, connection: Connection, seconds: float) -> None:
        """Start, or go on, watching, with a new deadline that far from now."""
        self.forget(connection)
        connection.deadline = time.monotonic() + seconds
        patience = connection.protocol.patience
        beat = self.ticks_a_beat if patience is None else min(self.ticks_a_beat, int(self.ticks_in(patience) / 4))
        self.schedule(connection, beat - (self.tick - connection.heard))

    def forget(self, connection: Connection) -> None:
        if members := self._slots.get(connection.slot):
            members.pop(connection, None)

    def schedule(self, connection: Connection, ticks: int) -> None:
        """It comes up after that many ticks, or else just before its deadline."""
        slot = self._slot + ticks
        if connection.deadline < (slot + 1) * self.tick_seconds:
            # A slot comes up at some point within its tick, so take the one before.
            slot = self._slot_at(connection.deadline) - 1
        connection.slot = max(slot, self._slot + 1)
        members = self._slots.get(connection.slot)
        if members is None:
            members = self._slots[connection.slot] = {}
        members[connection] = None

    def turn(self, now: float) -> Iterator[dict[Connection, None]]:
        """The connections of each slot that has come up. They are off the wheel until they are scheduled again."""
        self.tick += 1
        passed, self._slot = self._slot, self._slot_at(now)
        for slot in range(passed + 1, self._slot + 1):
            if due := self._slots.pop(slot, None):
                yield due

    def is_late(self) -> bool:
        return int(time.monotonic() / self.tick_seconds) > self._slot + 1

    def ticks_in(self, seconds: float) -> float:
        return min(seconds, _FAR_SECONDS) / self.tick_seconds

    def _slot_at(self, moment: float) -> int:
        return int(moment / self.tick_seconds)
