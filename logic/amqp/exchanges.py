"""The exchanges and their bindings, of which every Logic has a copy. Its lines are JSON, and are stored.

A queue holds its own bindings too, and that is the truth: they come here as its chores, and go when it does.
"""

from collections.abc import Sequence
from typing import Final, NamedTuple

from longline.common import jsonio, names
from longline.common.amqp import bridge
from longline.common.errors import NotFound, quoted
from longline.logic.amqp.bindings import Binding, Bindings
from longline.router import routes
from longline.router.mirror import Mirror
from longline.router.redis.database import Database

EXCHANGE: Final = "e/"
# Among a queue's filters, one that starts with this is a binding to an exchange.
TO_EXCHANGE: Final = "\x01"


class Exchange(NamedTuple):
    name: str
    type: str
    durable: bool = True
    auto_delete: bool = False
    internal: bool = False
    alternate: str | None = None


_BUILT_IN = {
    each.name: each
    for each in (
        Exchange("", "direct"),
        Exchange("amq.direct", "direct"),
        Exchange("amq.fanout", "fanout"),
        Exchange("amq.headers", "headers"),
        Exchange("amq.match", "headers"),
        Exchange(bridge.CHANNELS, "topic"),
        Exchange(bridge.PUSH, "direct"),
        Exchange(bridge.EVENTS, "topic", internal=True),
    )
}


def as_filter(binding: Binding) -> str:
    """As its queue holds it."""
    return TO_EXCHANGE + jsonio.dump(binding[:3]).decode()


def is_built_in(name: str) -> bool:
    return name in _BUILT_IN


class Exchanges:
    """What only reads goes by the copy as it was at the last `refresh`."""

    def __init__(self, database: Database) -> None:
        self._mirror = Mirror(database, "exchange", self._forget, self._change)
        # Two that are declared at once can both get in. The least counts, on every Logic.
        self._declared: dict[str, set[str]] = {}
        self._exchanges = dict(_BUILT_IN)
        self._bindings: dict[str, Bindings] = {}
        self.refresh = self._mirror.refresh

    def find(self, name: str) -> Exchange | None:
        return self._exchanges.get(name)

    def get(self, name: str) -> Exchange:
        if name not in self._exchanges:
            raise NotFound(f"no exchange {quoted(name)}")
        return self._exchanges[name]

    def bindings_from(self, name: str) -> list[Binding]:
        return list(self._bindings.get(name, ()))

    def route(self, name: str, keys: Sequence[str], headers: bytes) -> set[str]:
        """The ids of the queues. Those of the default exchange may not exist."""
        reached, waiting = {EXCHANGE + name}, [name]
        for source in waiting:
            if exchange := self._exchanges.get(source):
                for destination in self._destinations(exchange, keys, headers).difference(reached):
                    reached.add(destination)
                    if destination.startswith(EXCHANGE):
                        waiting.append(destination.removeprefix(EXCHANGE))
        return {each for each in reached if not each.startswith(EXCHANGE)}

    def add(self, exchange: Exchange) -> Exchange:
        """Returns the one that is in force."""
        self._write([_line("e", exchange)], True)
        return self._exchanges.get(exchange.name, exchange)

    def remove(self, name: str) -> None:
        """With its bindings to and from other exchanges. Those of queues are for the queues to remove."""
        self._write(list(self._declared.get(name, ())), False)
        onward = [each for each in self.bindings_from(name) if each.destination.startswith(EXCHANGE)]
        inward = [each for some in self._bindings.values() for each in some if each.destination == EXCHANGE + name]
        self.link(onward + inward, False)

    def link(self, bindings: Sequence[Binding], present: bool) -> None:
        """Add or remove bindings between exchanges."""
        self._link([(each, 1) for each in bindings], present)

    def bind(self, bindings: Sequence[routes.Binding]) -> None:
        self._link(list(map(_of_queue, bindings)), True)

    def unbind(self, bindings: Sequence[routes.Binding]) -> None:
        self._link(list(map(_of_queue, bindings)), False)

    def _link(self, bindings: Sequence[tuple[Binding, int]], present: bool) -> None:
        self._mirror.change([(_line("b", each), generation) for each, generation in bindings], present, durable=True)
        if bindings and not present:
            self.refresh()
            for source in {each.source for each, _ in bindings}:
                if (exchange := self.find(source)) and exchange.auto_delete and source not in self._bindings:
                    self.remove(source)

    def _write(self, lines: list[str], present: bool) -> None:
        self._mirror.change([(line, 1) for line in lines], present, durable=True)
        self.refresh()

    def _destinations(self, exchange: Exchange, keys: Sequence[str], headers: bytes) -> set[str]:
        if not exchange.name:
            return {names.WORK_QUEUE + key for key in keys}
        bindings = self._bindings.get(exchange.name)
        found = {
            each.destination for key in keys if bindings for each in bindings.matching(exchange.type, key, headers)
        }
        return found or ({EXCHANGE + exchange.alternate} if exchange.alternate else set())

    def _forget(self) -> None:
        self._declared, self._exchanges, self._bindings = {}, dict(_BUILT_IN), {}

    def _change(self, line: str, present: bool) -> None:
        fields = jsonio.load(line[1:])
        name = fields[0]
        if line[0] == "b":
            bindings = self._bindings.setdefault(name, Bindings())
            (bindings.add if present else bindings.discard)(Binding(*fields))
            if not bindings:
                del self._bindings[name]
            return
        lines = self._declared.pop(name, set())
        (lines.add if present else lines.discard)(line)
        self._exchanges.pop(name, None)
        if lines:
            self._declared[name], self._exchanges[name] = lines, Exchange(*jsonio.load(min(lines)[1:]))


def _line(kind: str, fields: Exchange | Binding) -> str:
    return kind + jsonio.dump(tuple(fields)).decode()


def _of_queue(binding: routes.Binding) -> tuple[Binding, int]:
    source, key, arguments = jsonio.load(binding.filter.removeprefix(TO_EXCHANGE))
    return Binding(source, key, arguments, binding.queue), binding.generation
