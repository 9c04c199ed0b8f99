"""One exchange's bindings, and which of them a message matches."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from longline.common import jsonio
from longline.common.amqp import tables

MATCH_MODES = ("all", "any", "all-with-x", "any-with-x")


class Binding(NamedTuple):
    """`arguments` is JSON, and `destination` a queue's id, or an exchange's name after EXCHANGE."""

    source: str
    key: str
    arguments: str
    destination: str


class _Word:
    """A node in the trie of topic patterns."""

    __slots__ = ("below", "key", "repeats")

    def __init__(self, repeats: bool = False) -> None:
        self.below: dict[str, _Word] = {}
        self.key: str | None = None
        self.repeats = repeats


class Bindings:
    def __init__(self) -> None:
        self._by_key: dict[str, dict[Binding, dict[str, Any]]] = {}
        self._root = _Word()

    def __iter__(self) -> Iterator[Binding]:
        return (binding for same_key in self._by_key.values() for binding in same_key)

    def __bool__(self) -> bool:
        return bool(self._by_key)

    def add(self, binding: Binding) -> None:
        self._by_key.setdefault(binding.key, {})[binding] = jsonio.load(binding.arguments)
        node = self._root
        for word in _words(binding.key):
            node = node.below.setdefault(word, _Word(word == "#"))
        node.key = binding.key

    def discard(self, binding: Binding) -> None:
        same_key = self._by_key.get(binding.key, {})
        if same_key.pop(binding, None) is None or same_key:
            return
        del self._by_key[binding.key]
        words, path = _words(binding.key), [self._root]
        for word in words:
            path.append(path[-1].below[word])
        path[-1].key = None
        while words and path[-1].key is None and not path.pop().below:
            del path[-1].below[words.pop()]

    def matching(self, kind: str, key: str, headers: bytes) -> Iterable[Binding]:
        if kind == "direct":
            return self._by_key.get(key, ())
        if kind == "topic":
            return [binding for pattern in self._patterns_for(key) for binding in self._by_key[pattern]]
        if kind == "headers":
            fields = tables.split(headers)
            pairs = (pair for same_key in self._by_key.values() for pair in same_key.items())
            return [binding for binding, wanted in pairs if _fits(fields, wanted)]
        return self

    def _patterns_for(self, key: str) -> list[str]:
        """All ways through the trie are walked side by side, so that `#.#.#` cannot make it take long."""
        nodes = _past_hashes([self._root])
        for word in _words(key):
            steps = [node.below[each] for node in nodes for each in (word, "*") if each in node.below]
            nodes = _past_hashes(steps + [node for node in nodes if node.repeats])
        return [node.key for node in nodes if node.key is not None]


def _words(key: str) -> list[str]:
    return key.split(".") if key else []


def _past_hashes(nodes: list[_Word]) -> set[_Word]:
    """`#` also stands for no word at all."""
    found = set(nodes)
    for node in nodes:
        if (below := node.below.get("#")) and below not in found:
            found.add(below)
            nodes.append(below)
    return found


def _fits(fields: Mapping[bytes, bytes], wanted: Mapping[str, Any]) -> bool:
    mode = wanted.get("x-match") or "all"
    verdicts = (
        name.encode() in fields and (value is None or tables.equals(fields[name.encode()], value))
        for name, value in wanted.items()
        if name != "x-match" and (mode.endswith("-with-x") or not name.startswith("x-"))
    )
    return any(verdicts) if mode.startswith("any") else all(verdicts)
