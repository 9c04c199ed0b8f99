"""A run's results as text. The report shows the same tables."""

from longline.loadtest.results import Results
from longline.loadtest.tally import DELIVERY, FAULTS

Table = list[list[str]]

_PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "p99.9": 99.9, "max": 100}
_FAILURES_SHOWN = 10


def headline(results: Results) -> str:
    users = max((sample.users for sample in results.samples), default=0)
    seconds = results.samples[-1].at if results.samples else 0
    return f"{results.scenario}: {users:,} users for {seconds:.0f} s, at {results.url}"


def counts(results: Results) -> dict[str, int]:
    total = results.total
    moved = {"sent": total.counts["sent"], "arrived": total.deliveries.total()}
    return moved | {fault: total.counts[fault] for fault in FAULTS} | {"failures": total.failures.total()}


def tables(results: Results) -> list[Table]:
    """Each starts with its headings, and has more."""
    delays = [
        [name, f"{each.total():,}", *(_ms(each.percentile(percent)) for percent in _PERCENTILES.values())]
        for name, each in sorted(results.total.delays.items(), key=lambda item: (item[0] != DELIVERY, item[0]))
    ]
    servers = [[tier, f"{usage.cpu:.2f}", f"{usage.mib:,.1f}"] for tier, usage in results.usage.items()]
    failures = [[text, f"{count:,}"] for text, count in results.total.failures.most_common(_FAILURES_SHOWN)]
    headed = (
        [["Milliseconds", "count", *_PERCENTILES], *delays],
        [["Servers", "mean cores", "most MiB"], *servers],
        [["Failures", "count"], *failures],
    )
    return [table for table in headed if table[1:]]


def verdict(results: Results) -> str:
    return f"FAILED: {'; '.join(results.misses)}" if results.misses else "Passed"


def progress(results: Results) -> str:
    sample, total = results.samples[-1], results.total
    faults = sum(total.counts[fault] for fault in FAULTS) + total.failures.total()
    return (
        f"{sample.at:4.0f} s {sample.users:7,} users {sample.sent / sample.seconds:7,.0f} sent/s "
        f"{sample.arrived / sample.seconds:8,.0f} arrived/s  p50 {_ms(sample.p50_ms):>6} ms  "
        f"p99 {_ms(sample.p99_ms):>6} ms  {faults:,} problems"
    )


def lines(results: Results) -> list[str]:
    said = [headline(results), ", ".join(f"{name} {count:,}" for name, count in counts(results).items())]
    said.append(f"{results.rate:,.1f} arrivals a second")
    for table in tables(results):
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        said += ["", *("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table)]
    return [*said, "", *([f"Warning: {results.warning}"] if results.warning else []), verdict(results)]


def _ms(ms: float | None) -> str:
    return "-" if ms is None else f"{ms:,g}"
