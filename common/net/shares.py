"""How the Entries of one `longline up` divide a port's clients, by notes in memory that they share.

The kernel wakes all who wait on a port, for each client and in a fixed order. That would fill one Entry while the
others have room, and in a storm it would keep them all busy with small batches. So each notes how many sockets it
holds, and one at a time *has the door*: while it keeps up and is within its share, the others leave new clients to it.
"""

import math
import mmap
import os
import tempfile
import time
from typing import IO

# The descriptor of the notes, and this Entry's position among them, as "7,0".
INHERITED = "_LONGLINE_SHARES"
NOTE_SECONDS = 0.5

# A note is two floats: a count, and when it was noted on the monotonic clock. A last one says who has the door.
_BYTES_A_NOTE = 16
_SLACK, _SLACK_SHARE = 32, 0.04
# Nobody waits for an Entry that has been silent for this long.
_SILENT_SECONDS = 2 * NOTE_SECONDS
_DOOR_SECONDS, _NOBODY = 0.02, -1


def new_counts(entries: int) -> IO[bytes]:
    counts = tempfile.TemporaryFile()  # noqa: SIM115
    counts.truncate((entries + 1) * _BYTES_A_NOTE)
    return counts


class Share:
    def __init__(self) -> None:
        """An Entry that was started by itself has notes of its own."""
        descriptor, self._position = map(int, os.environ.get(INHERITED, "-1,0").split(","))
        numbers = memoryview(mmap.mmap(descriptor, 2 * _BYTES_A_NOTE if descriptor < 0 else 0)).cast("d")
        self._counts, self._times, self._door = numbers[:-2:2], numbers[1:-2:2], numbers[-2:]
        self._has_given_up = False

    def note(self, sockets: int) -> None:
        """To be called every `NOTE_SECONDS`."""
        self._counts[self._position] = math.inf if self._has_given_up else sockets
        self._times[self._position] = time.monotonic()

    def is_exceeded_by(self, sockets: int) -> bool:
        self.note(sockets)
        since = self._times[self._position] - _SILENT_SECONDS
        least = min(count for count, noted in zip(self._counts, self._times, strict=True) if noted > since)
        return sockets > least * (1 + _SLACK_SHARE) + _SLACK

    def is_door_anothers(self) -> bool:
        return self._door[0] not in (self._position, _NOBODY) and not self.is_door_deserted()

    def is_door_deserted(self) -> bool:
        """Whether nobody has kept up for a while, even if the door has just been left."""
        return time.monotonic() > self._door[1] + _DOOR_SECONDS

    def keep_door(self) -> None:
        """This Entry has taken all who were waiting. If two say so at once, one of them has it."""
        self._door[0], self._door[1] = self._position, time.monotonic()

    def leave_door(self) -> None:
        if self._door[0] == self._position:
            self._door[0] = _NOBODY

    def give_up(self) -> None:
        """This Entry takes no more clients."""
        self._has_given_up = True
        self.note(0)
        self.leave_door()
