"""What senders were told, what readers saw and what history holds, in terms that fit any protocol."""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple


class Entry(NamedTuple):
    """A message as it was read. Its `tag` is its body, which no other message has."""

    log: str
    seq: int
    id: str
    tag: str


@dataclass(slots=True)
class Send:
    """Moments are ticks of the ledger's clock. Without a `seq` the sender never learnt the outcome."""

    log: str
    tag: str
    began: int
    answered: int | None = None
    seq: int | None = None
    id: str | None = None
    turn: tuple[str, int] | None = None
    """The connection and the moment of the try that stored it, where the answer says which try that was."""


@dataclass
class Reading:
    """All that one reader got from one log, over all its connections."""

    reader: str
    log: str
    entries: list[Entry] = field(default_factory=list)


class Ledger:
    """Threads only append to it."""

    def __init__(self):
        self.sends = []
        self.readings = []
        self.histories = {}
        self.surprises = []  # whatever no fault excuses: a gap, a refusal, a request that is never answered
        self.setbacks = []  # what faults did cause: a closed connection, an `unavailable`
        self.tick = itertools.count(1).__next__

    def begin(self, log, tag):
        send = Send(log, tag, self.tick())
        self.sends.append(send)
        return send

    def acknowledge(self, send, receipt, turn=None):
        send.answered, send.seq, send.id = self.tick(), receipt["seq"], receipt["id"]
        send.turn = None if receipt["duplicate"] else turn

    def follow(self, reader, log):
        reading = Reading(reader, log)
        self.readings.append(reading)
        return reading

    @property
    def acknowledged(self):
        return [send for send in self.sends if send.seq is not None]
