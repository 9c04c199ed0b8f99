"""The command line that the benchmarks with several parts share."""

import argparse
from collections.abc import Callable, Iterable, Mapping


def run_parts(description: str | None, parts: Mapping[str, Callable[[], Iterable[str]]]) -> None:
    """Each part prints its figures, and yields the targets that it has missed."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    if misses := [miss for name, run in parts.items() if only in (None, name) for miss in run()]:
        raise SystemExit("Missed: " + "; ".join(misses))


def by_role(figures: Mapping[str, float], scale: float = 1) -> str:
    return ", ".join(f"{role} {figure * scale:,.0f}" for role, figure in figures.items() if role != "rest")
