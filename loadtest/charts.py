"""The geometry of line charts over a run's seconds. report.html draws them."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from longline.loadtest.results import Sample

WIDTH, HEIGHT = 440, 160

Measure = Callable[[Sample], float | None]


class Chart(NamedTuple):
    """`paths` are SVG's, by label. A tick is a position and its text."""

    title: str
    paths: dict[str, str]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def chart(title: str, samples: Sequence[Sample], measures: Mapping[str, Measure]) -> Chart:
    series = {label: [(sample.at, measure(sample)) for sample in samples] for label, measure in measures.items()}
    xs = _ticks(max((sample.at for sample in samples), default=0))
    ys = _ticks(max((y for points in series.values() for _, y in points if y is not None), default=0))

    def across(x: float) -> float:
        return round(WIDTH * x / xs[-1], 1)

    def down(y: float) -> float:
        return round(HEIGHT * (1 - y / ys[-1]), 1)

    def path(points: list[tuple[float, float | None]]) -> str:
        stretches = itertools.groupby(points, key=lambda point: point[1] is not None)
        # A stretch of one point shows as a dot, by its `h0`.
        return "".join(
            "M" + " ".join(f"{across(x)},{down(y or 0)}" for x, y in stretch) + "h0"
            for is_known, stretch in stretches
            if is_known
        )

    paths = {label: path(points) for label, points in series.items()}
    return Chart(title, paths, [(across(x), f"{x:,g} s") for x in xs], [(down(y), f"{y:,g}") for y in ys])


def _ticks(most: float) -> list[float]:
    """From 0, in at most five round steps, to `most` or beyond."""
    most = most or 1
    magnitude = 10.0 ** math.floor(math.log10(most / 5))
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if 5 * magnitude * factor >= most)
    return [step * count for count in range(math.ceil(most / step) + 1)]
