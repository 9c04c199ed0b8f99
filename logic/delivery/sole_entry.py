"""Whether a message can have no reader but on the Entry that it came from, so that it needs no look-up."""

import contextlib
import time

from longline.common import names
from longline.common.errors import Unavailable
from longline.logic.queues.registry import ASK_BINDABLE_COUNT, ask_count
from longline.router.leases import ASK_IDS, Leases
from longline.router.redis.database import Database
from longline.router.redis.server import Command
from longline.router.routes import Routes

_TRUSTED_SECONDS = 1.0


class SoleEntry:
    """An Entry has its lease before any of its clients can subscribe, so the leases show all that may have readers."""

    def __init__(self, database: Database, leases: Leases, routes: Routes) -> None:
        self._database, self._leases, self._routes = database, leases, routes
        self._questions: list[Command] = [ASK_IDS, routes.ask_version, ask_count(names.WORK_QUEUE), ASK_BINDABLE_COUNT]
        self._node: str | None = None
        self._has_work_queues = self._is_bare = False
        self._next_look = 0.0

    def was(self, node: str) -> bool:
        """For live messages, within the last second."""
        if self._database.failing:
            return False
        if time.monotonic() > self._next_look:
            with contextlib.suppress(Unavailable):
                self._look()
        return self._node == node

    def still_is(self, node: str) -> bool:
        """A work queue counts too, since it takes a look-up to warn of one that misses live messages."""
        self._look()
        return self._node == node and not self._has_work_queues

    def has_every_reader(self, node: str) -> bool:
        """Of any message, at this moment. Where that is unlikely, it says no without asking Redis."""
        if not (self.was(node) and self._is_bare):
            return False
        self._look()
        return self._node == node and self._is_bare

    def _look(self) -> None:
        try:
            ids, version, work_queues, queues = self._database.ask_each(self._questions)
            entries = self._leases.of_tier("entry", ids)
            is_alone = len(entries) == 1 and not self._routes.has_queues_for_live(version)
        except Unavailable:
            self._node = None
            raise
        finally:
            self._next_look = time.monotonic() + _TRUSTED_SECONDS
        self._node, self._has_work_queues = entries[0] if is_alone else None, work_queues > 0
        # On a Cluster, and under a Logic of the first release, a bound queue can be off the list for a moment.
        self._is_bare = not (queues or self._database.topology.sharded) and len(ids) == 2
