"""The background work on queues: what falls due, and the tasks that take more than a moment."""

import contextlib
from collections.abc import Callable, Mapping, Sequence

import gevent

from longline.common.errors import Unavailable
from longline.common.pacing import slices, until_beat
from longline.logic.queues import scripts
from longline.logic.queues.engine import Queues
from longline.logic.queues.registry import Registry, Task
from longline.router.redis.database import RedisFull

# How late a timer may fire that another Logic has set.
_POLL_SECONDS = 0.25
_PATROL_SECONDS = 1.0
_SLICE = 500


class Maintenance:
    def __init__(
        self,
        queues: Queues,
        registry: Registry,
        doers: Mapping[int, Callable[[list[Task]], None]],
        consumers: Mapping[str, Callable[[], None]],
    ) -> None:
        """`doers` are by the kind of task. `consumers` are for the gateway's own queues, when they come due."""
        self._queues, self._registry, self._doers = queues, registry, doers
        self._consumers = consumers

    def run(self) -> None:
        while True:
            self._queues.alarm.set(until_beat(_POLL_SECONDS))
            try:
                for queues in self._queues.timers.due():
                    self._maintain(queues)
            except Unavailable:
                self._queues.alarm.set(_POLL_SECONDS)
            self._queues.alarm.wait()
            gevent.sleep(0)

    def patrol(self) -> None:
        """Visit every queue, slowly: a Logic may have died between a script and setting its timer."""
        while True:
            with contextlib.suppress(Unavailable):
                for queues in self._registry.names():
                    self._queues.run(
                        scripts.MAINTAIN, [(queue, ()) for queue in queues], scripts.Upkeep(wants_tasks=False)
                    )
                    self._queues.timers.advance(dict.fromkeys(self._consumers.keys() & queues, 1))
                    gevent.sleep(_PATROL_SECONDS)
            gevent.sleep(_PATROL_SECONDS * 5)

    def _maintain(self, queues: Sequence[str]) -> None:
        """One slice of each queue's tasks. If more are left, striking these off sets its timer again."""
        failure = None
        for tasks in self._queues.maintain(queues):
            self._registry.update(tasks)
            undone: set[int] = set()
            for kind, do in self._doers.items():
                try:
                    for share in slices([task for task in tasks if task.kind == kind], _SLICE):
                        do(share)
                # The other tasks are what frees memory.
                except RedisFull as error:
                    failure = error
                    undone.add(kind)
            self._queues.strike_off([task for task in tasks if task.kind not in undone])
        for queue in self._consumers.keys() & queues:
            try:
                self._consumers[queue]()
            except RedisFull as error:
                failure = error
        if failure:
            raise failure
