"""How hard this process is working. A generator that is busy measures its own delays."""

import time
from typing import NamedTuple

import gevent

_NAP_SECONDS = 0.05
_MOST_CPU, _MOST_LAG_MS = 0.9, 20


class Strain(NamedTuple):
    """`cpu` is in cores, and `lag_ms` is how late a timer was on average."""

    cpu: float = 0
    lag_ms: float = 0

    @property
    def is_too_much(self) -> bool:
        return self.cpu > _MOST_CPU or self.lag_ms > _MOST_LAG_MS


class StrainMeter:
    def __init__(self) -> None:
        self._reset()
        self._watcher = gevent.spawn(self._watch)

    def read(self) -> Strain:
        """Since the last reading."""
        cpu = (time.process_time() - self._cpu) / max(time.monotonic() - self._since, _NAP_SECONDS)
        strain = Strain(cpu, 1000 * sum(self._lags) / max(len(self._lags), 1))
        self._reset()
        return strain

    def close(self) -> None:
        self._watcher.kill()

    def _reset(self) -> None:
        self._since, self._cpu = time.monotonic(), time.process_time()
        self._lags: list[float] = []

    def _watch(self) -> None:
        while True:
            due = time.monotonic() + _NAP_SECONDS
            gevent.sleep(_NAP_SECONDS)
            lag = max(0, time.monotonic() - due)
            self._lags.append(lag)
