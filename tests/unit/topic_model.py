"""Filters as plain sets of channels, in a universe that is small enough to list."""

from functools import cache
from itertools import product

# "a" is a prefix of "ab", and a regular expression would take "a." for "ab".
WORDS = ["a", "ab", "a.", "", "$s"]
# One word that no filter names, and one level more than any filter has, tell any two filters apart.
CHANNELS = [
    name for depth in range(1, 5) for levels in product([*WORDS, "z"], repeat=depth) if (name := "/".join(levels))
]


def random_filter(random):
    levels = random.choices([*WORDS, "+", "+"], k=random.randint(1, 3))
    if random.random() < 0.4:
        levels[-1] = "#"
    return "/".join(levels) or "a"


@cache
def channels_of(channel_filter):
    return frozenset(
        name
        for name in CHANNELS
        if _fits(channel_filter.split("/"), name.split("/")) and name.startswith("$") == channel_filter.startswith("$")
    )


def _fits(wanted, levels):
    match wanted, levels:
        case (["#"], _) | ([], []):
            return True
        case [want, *more_wanted], [level, *more_levels]:
            return want in ("+", level) and _fits(more_wanted, more_levels)
    return False
