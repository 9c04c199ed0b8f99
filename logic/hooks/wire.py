"""The frames between Logic and the hooks' process, over a socket pair."""

import io
import struct
from enum import IntEnum, auto
from typing import NamedTuple

_HEADER = struct.Struct(">BQI")


class Kind(IntEnum):
    # From Logic.
    RUN = auto()  # The hook's name, a space, and the request's fields as JSON.
    LOCATE = auto()  # Asks where an overdue job has got to.
    # From the hooks' process.
    READY = auto()  # The names of the hooks, with spaces between them.
    DONE = auto()  # JSON: the fields that changed, or the `data` that answers a call.
    REFUSED = auto()  # JSON: `code` and `message`.
    FAILED = auto()  # Text for the log.
    STACK = auto()  # Text for the log, in answer to LOCATE.


class Frame(NamedTuple):
    kind: Kind
    job: int
    payload: bytes = b""

    def encode(self) -> bytes:
        return _HEADER.pack(self.kind, self.job, len(self.payload)) + self.payload

    @property
    def text(self) -> str:
        return self.payload.decode(errors="replace")


def text_frame(kind: Kind, job: int, text: str) -> Frame:
    return Frame(kind, job, text.encode(errors="replace"))


def read_frame(stream: io.BufferedIOBase) -> Frame | None:
    """None once the other side is gone."""
    try:
        kind, job, size = _HEADER.unpack(stream.read(_HEADER.size))
        payload = stream.read(size)
    except (OSError, struct.error):
        return None
    return Frame(Kind(kind), job, payload) if len(payload) == size else None
