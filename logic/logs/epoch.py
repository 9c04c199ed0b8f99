"""The store's format version, and its epoch: a random name that a wipe changes."""

import secrets
from collections.abc import Callable
from typing import Any, TypeVar

from longline.common.errors import Unavailable
from longline.common.logs import log
from longline.common.messages import places
from longline.logic.archive.client import Archive
from longline.logic.archive.pairing import FORMAT, RESTORING, STORE_KEY
from longline.logic.logs import scripts
from longline.router.redis.database import Bar, Call, Database
from longline.router.redis.errands import Errand

T = TypeVar("T")

# What a new store is until it gets an archive, so that the first release can still open it.
_FIRST_FORMAT = 1


class UnfitStore(Unavailable):
    """A later release wrote this store, or it has an archive that this Logic lacks. `setting` is the one to look at."""

    def __init__(self, setting: str, reason: str) -> None:
        super().__init__(reason)
        self.setting = setting


class Epoch:
    def __init__(self, database: Database, archive: Archive) -> None:
        self._database, self._archive = database, archive
        self.name = b""

    def refresh(self) -> None:
        """While the store is unfit, the whole process keeps away from Redis."""
        call = _identifying()
        self._take(self._database.run(call.script, call.jobs)[0])

    def refreshing_after(self, call: Call, conclude: Callable[[list[Any]], T]) -> Errand[T]:
        """For a call that may find empty logs, whose places need the epoch."""
        if not call.jobs:
            return Errand(self._database, [], lambda _: conclude([]))

        def take(results: list[list[Any]]) -> T:
            self._take(results[1][0])
            return conclude(results[0])

        return Errand(self._database, [call, _identifying()], take)

    def _take(self, store: scripts.Identified) -> None:
        database = self._database
        if unfit := self._unfit(store):
            # Without an epoch we are starting up, which ends with the same words.
            if self.name and not database.barred:
                log.warning("stopped using Redis", cause=unfit)
            database.barred = Bar(str(unfit), but_for=scripts.IDENTIFY)
            raise unfit
        if database.barred:
            log.info("using Redis again")
            database.barred = None
            database.on_interruption()
        self.name = bytes.fromhex(store.epoch)

    def _unfit(self, store: scripts.Identified) -> UnfitStore | None:
        if store.format == RESTORING:
            return UnfitStore("redis_url", "a restore into this Redis has not finished: run it again with --replace")
        if not store.format.isdigit() or int(store.format) > FORMAT:
            newer = f"Redis holds data of format {store.format}, newer than this release's format {FORMAT}"
            return UnfitStore("redis_url", f"{newer}: upgrade longline")
        # Until it has been paired, a Logic with an archive does not know that one's id.
        if store.archive and (not self._archive.is_on or self._archive.id not in (None, store.archive)):
            known = (
                f"the store {store.epoch} has its old messages in the archive {store.archive} at {store.archive_name}"
            )
            own = f"the archive {self._archive.id} at {self._archive.name}" if self._archive.is_on else "none"
            return UnfitStore("archive_url", f"{known}, and this Logic has {own}")
        return None

    def place(self, seq: int, mark: bytes, empty_at: int) -> str:
        """The id of a seq. Before a log's first entry there is no mark, and a time stands in for it."""
        return places.make(seq, mark) if seq else places.empty(empty_at, self.name)


def _identifying() -> Call:
    return Call(scripts.IDENTIFY, [((STORE_KEY,), (_FIRST_FORMAT, secrets.token_hex(4)))])
