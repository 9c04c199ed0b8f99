"""What a run measured, and the verdict on it."""

import statistics
from dataclasses import dataclass, field
from datetime import UTC, datetime

from longline.loadtest.options import Options
from longline.loadtest.servers import Usage
from longline.loadtest.strain import Strain
from longline.loadtest.tally import FAULTS, Tally

_MOST_STRAINED_SHARE = 0.2


@dataclass(frozen=True)
class Sample:
    """About one second, ending `at` seconds into the run."""

    at: float
    seconds: float
    users: int
    sent: int
    arrived: int
    p50_ms: float | None
    p99_ms: float | None
    strain: Strain
    servers: dict[str, Usage]


@dataclass
class Results:
    """`troubles` are reasons to fail that the counts do not show. The ramp ended `ramp_seconds` into the run."""

    scenario: str
    url: str
    options: Options
    began: datetime = field(default_factory=lambda: datetime.now(UTC))
    total: Tally = field(default_factory=Tally)
    samples: list[Sample] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)
    ramp_seconds: float = 0

    @property
    def steady(self) -> list[Sample]:
        return [each for each in self.samples if each.at - each.seconds >= self.ramp_seconds] or self.samples

    @property
    def rate(self) -> float:
        """Arrivals a second, once all users had been started."""
        return sum(sample.arrived for sample in self.steady) / (sum(sample.seconds for sample in self.steady) or 1)

    @property
    def usage(self) -> dict[str, Usage]:
        """For each tier, the mean CPU and the most memory."""
        tiers = dict.fromkeys(tier for sample in self.steady for tier in sample.servers)
        seen = {tier: [sample.servers[tier] for sample in self.steady if tier in sample.servers] for tier in tiers}
        return {
            tier: Usage(statistics.mean(each.cpu for each in usages), max(each.mib for each in usages))
            for tier, usages in seen.items()
        }

    @property
    def warning(self) -> str | None:
        strained = sum(sample.strain.is_too_much for sample in self.steady)
        if strained <= _MOST_STRAINED_SHARE * len(self.steady):
            return None
        return (
            f"The generator was the bottleneck in {strained} of {len(self.steady)} seconds, so the delays and rates "
            "are partly its own. Spread it over more cores or machines with locust's --processes or --worker."
        )

    @property
    def misses(self) -> list[str]:
        """Why the run failed. It passed if there are none."""
        options, counts = self.options, self.total.counts
        p99, failures = self.total.deliveries.percentile(99), self.total.failures.total()
        misses = [*self.troubles, *(f"{counts[fault]:,} {fault}" for fault in FAULTS if counts[fault])]
        if not counts["sent"]:
            misses.append("nothing was sent")
        if failures > options.max_failures:
            misses.append(f"failures: {failures:,}, over --max-failures {options.max_failures:,}")
        if options.max_p99_ms and p99 is None:
            misses.append("nothing arrived to hold against --max-p99-ms")
        if options.max_p99_ms and p99 and p99 > options.max_p99_ms:
            misses.append(f"p99 is {p99:g} ms, over --max-p99-ms {options.max_p99_ms:g}")
        if options.min_rate and self.rate < options.min_rate:
            misses.append(f"{self.rate:,.1f} arrivals a second, under --min-rate {options.min_rate:g}")
        return misses
