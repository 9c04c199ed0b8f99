"""How long to wait before trying again."""

from random import Random, SystemRandom


class Backoff:
    """Delays that double up to a limit, with jitter, so that clients that failed together do not return together."""

    def __init__(self, first: float, longest: float, random: Random | None = None) -> None:
        self._first, self._longest, self._ceiling = first, longest, first
        # A seeded generator would give the same jitter to every forked worker.
        self._random = random or SystemRandom()

    def next(self) -> float:
        delay = self._ceiling * self._random.uniform(0.25, 1)
        self._ceiling = min(self._ceiling * 2, self._longest)
        return delay

    def reset(self) -> None:
        self._ceiling = self._first
