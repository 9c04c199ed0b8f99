"""Running the queues' scripts, and seeing to what each leaves: whom to wake, when to come back, and its chores."""

from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from prometheus_client import Counter

from longline.common.logs import Seldom
from longline.common.rpc.messages import Delivery, Item, Tie
from longline.common.settings import Settings
from longline.logic.courier import Courier, Origin
from longline.logic.queues import items, scripts
from longline.logic.queues.registry import DEAD_LETTER, WILL, Chore, Registry
from longline.logic.queues.rules import Rules
from longline.logic.store.log_writer import Stamp
from longline.router.locations import ConnectionId
from longline.router.redis.database import Database
from longline.router.redis.script import Script
from longline.router.redis.server import Command
from longline.router.timers import Timers

# A queue's id, and a script's arguments for it.
Job = tuple[str, Command]

_MAX_REMEMBERED = 10_000

_DROPPED = Counter("longline_queue_overflows", "Messages that a full queue or MQTT session refused or dropped.")


class Summary(NamedTuple):
    rules: Rules
    born: int
    ready: int
    unacked: int
    delayed: int
    consumers: int
    filters: list[str]


class Queues:
    def __init__(self, database: Database, registry: Registry, courier: Courier, settings: Settings) -> None:
        self._database, self._registry, self._courier = database, registry, courier
        self._limits = settings.queue_max, settings.queue_bytes
        self.timers = Timers(database, "ll:queue-timers")
        # Told in how many seconds a queue needs tending.
        self.on_due: Callable[[float], None] = lambda seconds: None
        # The timers that this Logic has set: for when, and when each queue had last been tended by then.
        self._timed: dict[str, tuple[int, int]] = {}
        self._overflow = Seldom("a queue is full")

    def put(
        self,
        shares: Mapping[str, Sequence[bytes]],
        stamp: Stamp,
        origin: Origin | None = None,
        rules: Rules | None = None,
    ) -> dict[str, list[int] | None]:
        """For each queue, the positions of the items that it refused, or None if it is not there.

        With `rules`, a missing queue is made. A queue takes only the first `put` under each stamp.
        """
        text = b"" if rules is None else rules.encode()
        jobs = [(queue, (text, *share)) for queue, share in shares.items()]
        return dict(
            zip(
                shares,
                self.run(scripts.PUT, jobs, (*stamp, *self._limits, items.OVERFLOW), origin, durable=True),
                strict=True,
            )
        )

    def declare(
        self, queues: Sequence[str], rules: Rules | None = None, mode: Literal["peek", "use", "replace"] = "peek"
    ) -> list[Summary | None]:
        """See declare.lua."""
        jobs = [(queue, (b"" if rules is None else rules.encode(), mode)) for queue in queues]
        return [found and _summary(*found) for found in self.run(scripts.DECLARE, jobs, durable=rules is not None)]

    def room_in(self, queue: Summary) -> int:
        most = self._limits[0] if queue.rules.max_length is None else queue.rules.max_length
        return max(0, most - queue.ready - queue.delayed)

    def peek(self, queue: str, most: int, most_bytes: int) -> list[Item] | None:
        """The first that are ready, which stay so."""
        [found] = self._database.run(scripts.PEEK, [(scripts.queue_keys(queue), (most, most_bytes))])
        return found and [items.decode(0, raw, found[0]) for raw in found[1]]

    def edit(self, queue: str, changes: Sequence[tuple[str, str, str | bytes]]) -> bool:
        """See edit.lua. Returns whether the queue is there. A binding is in force when this returns."""
        job = (queue, ("", *[part for change in changes for part in change]))
        return self.run(scripts.EDIT, [job], durable=True)[0] is not None

    def remove(
        self, queue: str, how: Literal["delete", "purge"], asker: str = "", *, unused: bool = False, empty: bool = False
    ) -> tuple[str, int]:
        """See remove.lua."""
        [(status, count)] = self.run(scripts.REMOVE, [(queue, (how, asker, int(unused), int(empty)))], durable=True)
        return status.decode(), count

    def run(
        self,
        script: Script,
        jobs: Sequence[Job],
        shared: Command = (),
        origin: Origin | None = None,
        *,
        durable: bool = False,
    ) -> list[Any]:
        """The script's own result for each job. Dead letters and wills are left to the Tender."""
        results, chores = self._run(script, jobs, shared, origin, durable)
        while urgent := {
            queue: first for queue, all_ in chores.items() if (first := list(takewhile(_is_urgent, all_)))
        }:
            self._registry.update([chore for share in urgent.values() for chore in share])
            chores = self.strike_off(urgent)
        return results

    def strike_off(self, done: Mapping[str, Sequence[Chore]]) -> dict[str, list[Chore]]:
        """Also does what has fallen due in these queues. Returns the next chores."""
        jobs = [(queue, tuple([chore.tick for chore in chores])) for queue, chores in done.items()]
        return self._run(scripts.TEND, jobs, (), None, False)[1]

    def _run(
        self, script: Script, jobs: Sequence[Job], shared: Command, origin: Origin | None, durable: bool
    ) -> tuple[list[Any], dict[str, list[Chore]]]:
        keyed = [(scripts.queue_keys(queue), arguments) for queue, arguments in jobs]
        answers = self._database.run(script, keyed, shared, durable=durable)
        nudges: dict[str, list[Tie]] = {}
        chores: dict[str, list[Chore]] = {}
        times: dict[str, tuple[int, int]] = {}
        now = 0
        for (queue, _), (_, woken, due, raw_chores, dropped, now, tended) in zip(jobs, answers, strict=True):
            for node, number in map(ConnectionId.parse, woken):
                nudges.setdefault(node, []).append(Tie(number, queue))
            if raw_chores:
                chores[queue] = [Chore.decode(queue, raw) for raw in raw_chores]
                due = due if _is_urgent(chores[queue][-1]) else now
            if due and not self._is_timed(queue, due, now, tended):
                times[queue] = min((due, tended), times.get(queue, (due, tended)))
            if dropped:
                self._warn_of_overflow(queue, dropped)
        if origin and origin.node in nudges:
            origin.deliveries.append(Delivery([], nudges=nudges.pop(origin.node)))
        self._courier.nudge(nudges)
        if times:
            self._set_timers(times, now)
        return [answer[0] for answer in answers], chores

    def _is_timed(self, queue: str, due: int, now: int, tended: int) -> bool:
        """A timer that is set finds whatever is due after it, unless some Logic has brought it forward and spent it."""
        moment, tended_before = self._timed.get(queue, (0, 0))
        return now < moment <= due and tended == tended_before

    def _set_timers(self, times: dict[str, tuple[int, int]], now: int) -> None:
        self.timers.advance({queue: due for queue, (due, _) in times.items()})
        if len(self._timed) > _MAX_REMEMBERED:
            self._timed.clear()
        self._timed.update(times)
        self.on_due((min(times.values())[0] - now) / 1000)

    def _warn_of_overflow(self, queue: str, count: int) -> None:
        _DROPPED.inc(count)
        self._overflow.warn(queue=queue, messages=count)


def _is_urgent(chore: Chore) -> bool:
    return chore.kind not in (DEAD_LETTER, WILL)


def _summary(
    rules: bytes, born: int, length: int, held: int, delayed: int, consumers: int, filters: list[bytes]
) -> Summary:
    names = sorted(name.decode() for name in filters)
    return Summary(Rules.decode(rules), born, length - delayed, held, delayed, consumers, names)
