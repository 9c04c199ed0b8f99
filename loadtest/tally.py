"""Counts and delays, in a form that adds up over seconds and processes."""

import collections
from dataclasses import dataclass, field
from typing import Any, Self

# What can go wrong with a message.
FAULTS = ("lost", "repeated", "out of order")

# The name of the delays from a send to its arrival. The others are those of requests.
DELIVERY = "delivery"


def rounded(ms: float) -> float:
    """To three digits, which keeps fractions of a millisecond and bounds the number of values."""
    return float(f"{ms:.3g}")


class Delays(collections.Counter[float]):
    """How often each delay, in milliseconds, was seen."""

    def percentile(self, percent: float) -> float | None:
        wanted = self.total() * percent / 100
        for ms in sorted(self):
            if (wanted := wanted - self[ms]) <= 0:
                return ms
        return None


@dataclass
class Tally:
    """`counts` has `sent` and the `FAULTS`. `failures` are counted by their description."""

    counts: collections.Counter[str] = field(default_factory=collections.Counter)
    failures: collections.Counter[str] = field(default_factory=collections.Counter)
    delays: collections.defaultdict[str, Delays] = field(default_factory=lambda: collections.defaultdict(Delays))

    @property
    def deliveries(self) -> Delays:
        return self.delays.get(DELIVERY) or Delays()

    def add(self, other: Self) -> None:
        self.counts.update(other.counts)
        self.failures.update(other.failures)
        for name, delays in other.delays.items():
            self.delays[name].update(delays)

    def packed(self) -> list[Any]:
        return [dict(self.counts), dict(self.failures), {name: [*each.items()] for name, each in self.delays.items()}]

    @classmethod
    def unpack(cls, packed: list[Any]) -> Self:
        tally, (counts, failures, delays) = cls(), packed
        tally.counts.update(counts)
        tally.failures.update(failures)
        for name, pairs in delays.items():
            tally.delays[name].update(dict(pairs))
        return tally
