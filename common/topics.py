"""Matching channel names against filters, by MQTT's rules."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import Generic, TypeVar

V = TypeVar("V")


def matches(channel_filter: str, channel: str) -> bool:
    """Whether one filter matches one name. For many filters there is `TopicTrie`."""
    if channel[0] == "$" and channel_filter[0] in "+#":
        return False
    levels = channel.split("/")
    wanted = channel_filter.split("/")
    if wanted[-1] == "#":
        wanted.pop()
        levels = levels[: len(wanted)]
    return len(wanted) == len(levels) and all(want in ("+", level) for want, level in zip(wanted, levels, strict=True))


def matches_any(filters: Iterable[str], channel: str) -> bool:
    return any(matches(channel_filter, channel) for channel_filter in filters)


def overlaps(one: str, other: str) -> bool:
    """Whether some name matches both filters."""
    if (one[0] == "$" and other[0] in "+#") or (other[0] == "$" and one[0] in "+#"):
        return False
    for left, right in zip_longest(one.split("/"), other.split("/")):
        if "#" in (left, right):
            return True
        if left is None or right is None or (left != right and "+" not in (left, right)):
            return False
    return True


class _Level(Generic[V]):
    __slots__ = ("below", "values")

    def __init__(self) -> None:
        self.below: dict[str, _Level[V]] = {}
        self.values: set[V] = set()


class TopicTrie(Generic[V]):
    """Values kept under filters. A look-up costs by the depth of the name, not by the number of filters."""

    def __init__(self) -> None:
        self._root: _Level[V] = _Level()

    def __bool__(self) -> bool:
        return bool(self._root.below)

    def add(self, channel_filter: str, value: V) -> None:
        level = self._root
        for word in channel_filter.split("/"):
            if word not in level.below:
                level.below[word] = _Level()
            level = level.below[word]
        level.values.add(value)

    def discard(self, channel_filter: str, value: V) -> None:
        words = channel_filter.split("/")
        path = [self._root]
        for word in words:
            if word not in path[-1].below:
                return
            path.append(path[-1].below[word])
        path[-1].values.discard(value)
        while words and not path[-1].values and not path[-1].below:
            path.pop()
            del path[-1].below[words.pop()]

    def match(self, channel: str) -> set[V]:
        """The values of every filter that matches the name."""
        found: set[V] = set()
        words = channel.split("/")
        levels = [self._root]
        if channel[0] == "$":
            first = self._root.below.get(words.pop(0))
            levels = [first] if first else []
        for word in words:
            deeper = []
            for level in levels:
                below = level.below
                if "#" in below:
                    found |= below["#"].values
                if "+" in below:
                    deeper.append(below["+"])
                if word in below:
                    deeper.append(below[word])
            if not deeper:
                return found
            levels = deeper
        for level in levels:
            found |= level.values
            if "#" in level.below:
                found |= level.below["#"].values
        return found
