"""The one place where every process's tallies meet: in the master, or else in the only process."""

import time
from collections.abc import Callable

import gevent

from longline.loadtest.results import Results, Sample
from longline.loadtest.servers import Servers, Usage
from longline.loadtest.strain import Strain
from longline.loadtest.tally import Tally

_SAMPLE_SECONDS = 1
# For the workers' answers. One that is later counts in the next sample.
_ANSWER_SECONDS = 0.1


class Observer:
    """`ask` has every process hand in its tally, and `count_users` says how many there are."""

    def __init__(
        self, results: Results, servers: Servers, ask: Callable[[], None], count_users: Callable[[], int]
    ) -> None:
        self.results, self._servers, self._ask, self._count_users = results, servers, ask, count_users
        self.on_sample: Callable[[Results], None] = lambda results: None
        self.unfinished: set[str] = set()
        self._began = self._sampled_at = time.monotonic()
        self._recent, self._strain = Tally(), Strain()
        self._usage: dict[str, Usage] = {}
        self._jobs = [gevent.spawn(self._keep_sampling), gevent.spawn(self._keep_reading_servers)]

    def take(self, process: str, tally: Tally, strain: Strain, is_last: bool) -> None:
        self.results.total.add(tally)
        self._recent.add(tally)
        self._strain = Strain(*map(max, strain, self._strain))
        (self.unfinished.discard if is_last else self.unfinished.add)(process)

    def note_steady(self) -> None:
        self.results.ramp_seconds = time.monotonic() - self._began

    def stop_sampling(self) -> None:
        gevent.killall(self._jobs)
        if time.monotonic() - self._sampled_at > _SAMPLE_SECONDS / 2:
            self._sample()

    def _keep_sampling(self) -> None:
        while True:
            gevent.sleep(max(0, self._sampled_at + _SAMPLE_SECONDS - time.monotonic()))
            self._sample()

    def _sample(self) -> None:
        now = time.monotonic()
        self._ask()
        gevent.sleep(_ANSWER_SECONDS)
        self.results.samples.append(self._cut(self._sampled_at, now))
        self._sampled_at = now
        self.on_sample(self.results)

    def _cut(self, since: float, now: float) -> Sample:
        recent, strain, self._recent, self._strain = self._recent, self._strain, Tally(), Strain()
        return Sample(
            at=now - self._began,
            seconds=now - since,
            users=self._count_users(),
            sent=recent.counts["sent"],
            arrived=recent.deliveries.total(),
            p50_ms=recent.deliveries.percentile(50),
            p99_ms=recent.deliveries.percentile(99),
            strain=strain,
            servers=self._usage,
        )

    def _keep_reading_servers(self) -> None:
        # Each reading is ready before the sample that shows it.
        pause = _SAMPLE_SECONDS * 0.7
        while True:
            due = time.monotonic() + pause
            self._usage = self._servers.read()
            gevent.sleep(max(0, due - time.monotonic()))
            pause = _SAMPLE_SECONDS
