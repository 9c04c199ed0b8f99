"""The account of one queue's jobs, which have no log to be compared with."""

import collections
import contextlib
import itertools
import zlib

from tests.chaos.checker import Violation
from tests.harness import wait_until

_PATIENCE = 70
_DOOMED_ONE_IN = 10


def is_doomed(tag):
    """Workers refuse such a job, so that it is done only as a dead letter."""
    return zlib.crc32(tag.encode()) % _DOOMED_ONE_IN == 0


class Jobs:
    """A worker may get a job twice, but only once as new: more would mean that it was stored twice."""

    def __init__(self, traffic, name, queues):
        self._traffic, self.name, self._queues = traffic, name, queues
        self._numbers = itertools.count(1)
        self.sent, self.confirmed, self.done = set(), set(), set()
        self._new = []
        traffic.further_checks.append(self._check)

    def make(self, count):
        tags = [f"{self.name}-{next(self._numbers)}" for _ in range(count)]
        self.sent.update(tags)
        return tags

    def take(self, queue, tag, is_new):
        """Returns whether the worker does it."""
        if is_new:
            self._new.append((queue, tag))
        if will_do := queue != self._queues[0] or not is_doomed(tag):
            self.done.add(tag)
        return will_do

    def _left(self):
        shown = [self._traffic.gateway.api.request("GET", f"/v1/queues/{queue}").json for queue in self._queues]
        return [each for each in shown if "error" in each or each["ready"] + each["unacked"] + each["delayed"]]

    def _check(self):
        with contextlib.suppress(AssertionError):
            wait_until(lambda: self.confirmed <= self.done and not self._left(), timeout=_PATIENCE)
        print(f"{self.name}: sent {len(self.sent):,}, confirmed {len(self.confirmed):,}, done {len(self.done):,}")
        twice = [each for each, count in collections.Counter(self._new).items() if count > 1]
        return [
            *[Violation("lost", f"no worker has done {tag}") for tag in self.confirmed - self.done],
            *[Violation("repeated", f"{tag} was new in {queue} more than once") for queue, tag in twice],
            *[Violation("misdelivered", f"{self.name} has {tag}") for tag in self.done - self.sent],
            *[Violation("surprise", f"a queue did not empty: {each}") for each in self._left()],
        ]
