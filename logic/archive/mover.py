"""Working through the shelves. Any Logic may visit anything, and a kill only makes a visit happen again."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import gevent
from prometheus_client import Gauge

from longline.common import pacing
from longline.common.errors import Unavailable
from longline.common.logs import log
from longline.common.pacing import until_beat
from longline.logic.archive import scripts
from longline.logic.archive.client import Archive
from longline.logic.archive.pairing import Pairing, read_store
from longline.logic.archive.records import LOG, Kept, Owner
from longline.logic.archive.shelves import Shelves
from longline.logic.archive.tables import sweeping
from longline.router.redis.database import Database
from longline.router.redis.keys import key, owner_in

_CLAIM_MS = 5000
_VISITS_A_ROUND = 1000
_NOTICE = "-"
_RETRY_SECONDS = 1.0
_ADOPTIONS_A_STEP = 500
# Adoption goes on only while the mover is this close to keeping up, so that it delays no new message for long.
_ADOPTION_LAG_SECONDS = 1.5

_LAG = Gauge("longline_archive_lag_seconds", "How long the most overdue work for the archive has waited.", ["of"])


class Visitor(Protocol):
    """Moves one kind of thing. `state` is the kind of the key that holds its state, and `kind` its kind of owner."""

    state: str
    kind: int

    def visit(self, names: list[str]) -> None: ...

    def is_archived(self, name: str) -> bool: ...

    def survey(self, owners: list[Owner]) -> list[Kept]:
        """What Redis still counts as kept of each."""


class Pace(NamedTuple):
    """How often the shelves are looked at, and how long the archive keeps what Redis has let go."""

    seconds: float
    grace_ms: int


def pace_for(hot_seconds: float, slowest_seconds: float) -> Pace:
    return Pace(min(slowest_seconds, max(0.02, hot_seconds)), round(1000 * min(20, max(0.5, hot_seconds))))


class Mover:
    def __init__(
        self,
        database: Database,
        archive: Archive,
        pairing: Pairing,
        shelves: Shelves,
        visitor: Visitor,
        pace: Pace,
        may_begin: Callable[[], bool],
    ) -> None:
        """It `may_begin` once no Logic is left that knows nothing of the archive."""
        self._database, self._archive, self._pairing, self._shelves = database, archive, pairing, shelves
        self.visitor, self._pace, self.may_begin = visitor, pace, may_begin
        # When the most overdue work fell due, on the monotonic clock.
        self._due_at: float | None = None

    @property
    def lag(self) -> float:
        """It goes on rising while a visit waits for an archive that does not answer."""
        return 0 if self._due_at is None else time.monotonic() - self._due_at

    def run(self) -> None:
        _LAG.labels(self.visitor.state).set_function(lambda: self.lag)
        while not self.may_begin():
            gevent.sleep(0.1)
        while True:
            self._shelves.urged.clear()
            try:
                self._work_off()
            except Unavailable:
                gevent.sleep(_RETRY_SECONDS)
            else:
                self._shelves.urged.wait(until_beat(self._pace.seconds))

    def unvisited(self) -> Iterator[list[str]]:
        """All that Redis holds of this kind, a slice at a time, by the keys of their states."""
        found = self._database.scan_keys(key(self.visitor.state, "*")[:-1])
        wanted = (state for state in pacing.paced(found) if self.visitor.is_archived(owner_in(state)))
        return pacing.slices(wanted, _ADOPTIONS_A_STEP)

    def adopt(self, states: list[str]) -> None:
        while self.lag > _ADOPTION_LAG_SECONDS:
            gevent.sleep(0.1)
        self._shelves.ask_for_visits(states)
        self._shelves.urged.set()
        gevent.sleep(0.05)

    def _work_off(self) -> None:
        """What falls due meanwhile waits for the next time, or a busy log would be copied an entry at a time."""
        shelves, cutoff = self._shelves.worth_a_look(), None
        while shelves:
            # While writes fail, a few visits find out whether they still do, and the others keep their age.
            most = max(
                1, (10 if self._archive.is_failing and self.visitor.kind == LOG else _VISITS_A_ROUND) // len(shelves)
            )
            # Without a sound pair, the shelves are only looked at, for the lag.
            most = most if self._pairing.is_sound() else 0
            share, shelves = shelves[:_VISITS_A_ROUND], shelves[_VISITS_A_ROUND:]
            claims = self._database.run(
                scripts.CLAIM, [((each,), scripts.ShelfClaim(cutoff, most, _CLAIM_MS)) for each in share]
            )
            cutoff = cutoff or claims[0].now
            late_ms = max((claim.now - claim.first_due for claim in claims if claim.first_due), default=-1)
            self._due_at = time.monotonic() - late_ms / 1000 if late_ms >= 0 else None
            for shelf, claim in zip(share, claims, strict=True):
                if claim.first_due:
                    self._shelves.expect(shelf, (claim.first_due - claim.now) / 1000)
            if taken := [(shelf, claim) for shelf, claim in zip(share, claims, strict=True) if claim.members]:
                self._visit(taken)
                shelves += [shelf for shelf, _ in taken]
                pacing.give_way()
        if cutoff is None:
            self._due_at = None

    def _visit(self, taken: list[tuple[str, scripts.ShelfClaimed]]) -> None:
        members = [member for _, claim in taken for member in claim.members]
        self.visitor.visit([owner_in(member) for member in members if not member.startswith(_NOTICE)])
        if notices := [owner_in(member) for member in members if member.startswith(_NOTICE)]:
            try:
                self._archive.call("tidy", sweeping.check_soon, self.visitor.kind, notices, self._pace.grace_ms)
            except Unavailable:
                # They come up again. Queues can still be brought back meanwhile.
                return
            jobs = [
                ((shelf,), (claim.now + _CLAIM_MS, *own))
                for shelf, claim in taken
                if (own := [member for member in claim.members if member.startswith(_NOTICE)])
            ]
            self._database.run(scripts.UNSHELVE, jobs)


def adopt_what_redis_holds(
    database: Database, pairing: Pairing, movers: list[Mover], is_leader: Callable[[], bool]
) -> None:
    """Once for a store, shelves what was written before it had an archive. A kill makes it start again."""
    layout = "cluster" if database.topology.sharded else "single"
    while True:
        with contextlib.suppress(Unavailable):
            may_begin = is_leader() and all(mover.may_begin() for mover in movers)
            if may_begin and (store := read_store(database)).adopted != layout and pairing.is_sound():
                count = 0
                for mover in movers:
                    for states in mover.unvisited():
                        mover.adopt(states)
                        count += len(states)
                pairing.note(store, adopted=layout)
                if count:
                    log.info("all that Redis held is on its way to the archive", logs_and_queues=count)
        gevent.sleep(1)
