"""What is known of a queue outside its own slot: that it exists, and which channels and exchanges feed it."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple, Protocol

from longline.common.names import OWN_QUEUE, SHARED_QUEUE, WORK_QUEUE, is_filter
from longline.logic.queues import scripts
from longline.logic.queues.rules import Rules
from longline.router.redis.database import Database
from longline.router.redis.script import as_jobs
from longline.router.redis.server import Command
from longline.router.routes import QueueRoute, Routes

_QUEUES = "ll:queues"
# Only the gateway's own queues have no bindings, and their ids come last.
ASK_BINDABLE_COUNT: Final[Command] = "ZLEXCOUNT", _QUEUES, "-", f"({OWN_QUEUE}"

# The kinds of task that the engine's own scripts add.
LIST, BIND, UNBIND, DEAD_LETTER = b"ibud"
# Among a queue's filters, one that starts with this is a binding to an exchange.
TO_EXCHANGE: Final = "\x01"


class Binder(Protocol):
    """Keeps the routes to queues from one kind of source."""

    def bind(self, bindings: Sequence[QueueRoute]) -> None: ...
    def unbind(self, bindings: Sequence[QueueRoute]) -> None: ...


class Task(NamedTuple):
    """Something that a queue's script has left for a Logic to do. It may be done twice."""

    queue: str
    tick: bytes
    kind: int
    payload: bytes

    @classmethod
    def decode(cls, queue: str, raw: bytes) -> "Task":
        return cls(queue, raw[:7], raw[7], raw[8:])

    @property
    def name(self) -> str:
        """The same each time, and no other task's."""
        return hashlib.blake2b(self.tick + self.queue.encode(), digest_size=12).hexdigest()


def ask_count(prefix: str) -> Command:
    return "ZLEXCOUNT", _QUEUES, f"[{prefix}", b"[%b\xff" % prefix.encode()


def is_channel_binding(binding: str) -> bool:
    return not binding.startswith(TO_EXCHANGE)


class Registry:
    def __init__(self, database: Database, routes: Routes, exchanges: Binder) -> None:
        self._database, self._routes, self._exchanges = database, routes, exchanges

    def names(self, prefix: str = "", size: int = 200, after: str | None = None) -> Iterator[list[str]]:
        """The ids that start with a prefix, in order, a slice at a time."""
        start, end = f"({after}" if after else f"[{prefix}", b"[%b\xff" % prefix.encode()
        while found := self._database.ask("ZRANGE", _QUEUES, start, end, "BYLEX", "LIMIT", 0, size):
            yield [name.decode() for name in found]
            start = f"({found[-1].decode()}"

    def counts(self, prefixes: Sequence[str]) -> list[int]:
        """How many ids start with each."""
        return self._database.ask_each([ask_count(prefix) for prefix in prefixes])

    def mirror_shared_subscriptions(self) -> None:
        """Format 1 also allows their bindings in a channel's own route, where a live message may not find them."""
        for queues in self.names(SHARED_QUEUE):
            bindings = [QueueRoute(queue, queue.split("/", 2)[2], 1) for queue in queues]
            self._bind([each for each in bindings if not is_filter(each.filter)], [])

    def update(self, tasks: Sequence[Task]) -> None:
        """Do those that list, bind and unbind."""
        if self._database.topology.sharded:
            self._list_across_slots(list({task.queue for task in tasks if task.kind == LIST}))
        else:
            # So a queue that has a route is on the list at every moment, which SoleEntry counts on.
            queues = {task.queue for task in tasks if task.kind in (LIST, BIND)}
            self._database.run(scripts.RELIST, [((_state(queue), _QUEUES), (queue,)) for queue in queues])
        bound, unbound = (
            [
                QueueRoute(each.queue, each.payload.decode(), int.from_bytes(each.tick))
                for each in tasks
                if each.kind == kind
            ]
            for kind in (BIND, UNBIND)
        )
        self._bind(bound, unbound)

    def _bind(self, bound: list[QueueRoute], unbound: list[QueueRoute]) -> None:
        self._routes.bind([each for each in bound if is_channel_binding(each.filter)])
        self._exchanges.bind([each for each in bound if not is_channel_binding(each.filter)])
        live = self._live_among(bound)
        self._routes.set_live(live, True)
        # Another Logic may have done this task already, and a later one that undoes it.
        wanted = self._database.ask_each([("HEXISTS", _state(each.queue), f"b:{each.filter}") for each in bound])
        unbound += [each for each, is_wanted in zip(bound, wanted, strict=True) if not is_wanted]
        self._routes.unbind([each for each in unbound if is_channel_binding(each.filter)])
        self._exchanges.unbind([each for each in unbound if not is_channel_binding(each.filter)])
        # The same goes for the rule. A queue whose rule changes is bound again.
        stays = set(self._live_among(live)).difference(unbound)
        self._routes.set_live([each for each in {*bound, *unbound} - stays if _may_be_live(each)], False)

    def _live_among(self, bindings: list[QueueRoute]) -> list[QueueRoute]:
        queues = list({each.queue for each in bindings if _may_be_live(each)})
        stored = self._database.ask_each([("HGET", _state(queue), "rules") for queue in queues])
        live = {queue for queue, rules in zip(queues, stored, strict=True) if rules and Rules.decode(rules).live}
        return [each for each in bindings if each.queue in live and _may_be_live(each)]

    def _list_across_slots(self, queues: list[str]) -> None:
        if gone := [queue for queue, exists in self._look_for(queues) if not exists]:
            self._database.ask("ZREM", _QUEUES, *gone)
            # Looked for again, since another Logic may have made and listed one just before that.
            gone = [queue for queue, exists in self._look_for(gone) if not exists]
        self._database.run(scripts.ENLIST, as_jobs((_QUEUES,), [(queue,) for queue in set(queues).difference(gone)]))

    def _look_for(self, queues: list[str]) -> Iterator[tuple[str, int]]:
        return zip(
            queues, self._database.ask_each([("HEXISTS", _state(queue), "meta") for queue in queues]), strict=True
        )


def _may_be_live(binding: QueueRoute) -> bool:
    return binding.queue.startswith(WORK_QUEUE) and is_channel_binding(binding.filter)


def _state(queue: str) -> str:
    return scripts.queue_keys(queue).state
