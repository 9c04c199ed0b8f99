"""The servers' CPU and memory, from the gateway's own metrics, so that they may be on any machine."""

import collections
import time
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from longline.clients.backend import Backend
from longline.clients.errors import Error

_CPU = ("process_cpu_seconds_total", "longline_redis_cpu_seconds")
_MEMORY = ("process_resident_memory_bytes", "longline_redis_memory_bytes")
# Redis's figures are up to a second old, which a window of one reading would show as spikes.
_READINGS_IN_WINDOW = 4


class Usage(NamedTuple):
    """All the processes of a tier together. `cpu` is in cores."""

    cpu: float
    mib: float


class Servers:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._tiers: dict[str, str] = {}
        self._readings: collections.deque[tuple[float, dict[str, float]]] = collections.deque(
            maxlen=_READINGS_IN_WINDOW
        )

    def read(self) -> dict[str, Usage]:
        """By tier. Nothing at the first reading, or if the gateway does not answer."""
        try:
            cpu, memory = self._fetch()
        except Error:
            return {}
        self._readings.append((now := time.monotonic(), cpu))
        if len(self._readings) == 1:
            return {}
        then, before = self._readings[0]
        usage: dict[str, Usage] = {}
        for name in sorted(cpu.keys() & memory.keys() & self._tiers.keys(), key=self._tiers.__getitem__):
            cores = max(0, cpu[name] - before.get(name, cpu[name])) / (now - then)
            others = usage.get(self._tiers[name], Usage(0, 0))
            usage[self._tiers[name]] = Usage(others.cpu + cores, others.mib + memory[name] / 2**20)
        return usage

    def _fetch(self) -> tuple[dict[str, float], dict[str, float]]:
        cpu: dict[str, float] = {}
        memory: dict[str, float] = {}
        lines = [line for line in self._backend.metrics().splitlines() if line.startswith(_CPU + _MEMORY)]
        for family in text_string_to_metric_families("\n".join(lines)):
            for sample in family.samples:
                # Every Logic reports every Redis.
                if name := sample.labels.get("redis"):
                    self._tiers[name] = "Redis"
                (cpu if sample.name in _CPU else memory)[name or sample.labels["node"]] = sample.value
        if cpu.keys() - self._tiers.keys():
            self._tiers |= {node["id"]: node["tier"].title() for node in self._backend.nodes()}
        return cpu, memory
