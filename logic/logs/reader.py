"""Reading logs, and telling a reader when its place has been lost."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, Final, Literal, NamedTuple

from longline.common import pacing
from longline.common.errors import Unavailable
from longline.common.logs import Seldom
from longline.common.messages import places
from longline.common.rpc.messages import Message, Page
from longline.logic.archive.records import ColdRun, Stretch
from longline.logic.logs import entries, scripts
from longline.logic.logs.cold import Cold
from longline.logic.logs.epoch import Epoch
from longline.logic.logs.retention import Retention
from longline.router.redis.database import Call, Database
from longline.router.redis.errands import Errand
from longline.router.redis.keys import key
from longline.router.redis.script import Job

# Reading forwards, the end of a stretch is fixed, so that it is the same stretch while the border moves.
_MOST_LOOKED_AT = 10_000
_MESSAGES_A_PAGE, _BYTES_A_PAGE = 500, 512 * 1024
# What heads.lua and ends.lua give.
_HEAD: Final = struct.Struct(">Q10s")
_ENDS: Final = struct.Struct(">QQ10s")


class Query(NamedTuple):
    """`after`, `before` and `through` take a `place`, and `since` a `time`. Reading stops once past `most_bytes`."""

    channel: str
    direction: Literal["after", "since", "before", "through", "end"]
    most: int
    most_bytes: int
    place: str = places.START
    time: int = 0
    # The reader may not see the entries up to this seq, and is told of no gap among them.
    floor: int = 0
    # In the place of `place`, for a caller that has no id.
    seq: int = 0

    @property
    def forward(self) -> bool:
        return self.direction in ("after", "since")


class LogReader:
    def __init__(self, database: Database, retention: Retention, epoch: Epoch, cold: Cold) -> None:
        self._cold, self._hole = cold, Seldom("the archive lacks entries that Redis counts as kept")
        self._database, self._retention, self._epoch = database, retention, epoch

    def heads(self, channels: Sequence[str]) -> list[str]:
        jobs: list[Job] = [((key("state", channel),), ()) for channel in channels]
        return [
            places.make(*_HEAD.unpack(found)) if isinstance(found, bytes) else self._epoch.place(0, b"", found)
            for found in self._epoch.refreshing_after(
                Call(scripts.HEADS, jobs, (places.EMPTY_GRACE_MS,)), list
            ).finish()
        ]

    def finding_ends(self, channels: Sequence[str]) -> Errand[list[tuple[int, str]]]:
        """For each log, the seq of the oldest entry that it keeps, and its head."""
        jobs: list[Job] = [(scripts.log_keys(each), (self._retention.of(each).keep_ms,)) for each in channels]
        return self._epoch.refreshing_after(Call(scripts.ENDS, jobs, (places.EMPTY_GRACE_MS,)), self._ends_in)

    def _ends_in(self, results: list[Any]) -> list[tuple[int, str]]:
        ends = []
        for found in results:
            if isinstance(found, bytes):
                first, head, mark = _ENDS.unpack(found)
                ends.append((first, places.make(head, mark)))
            else:
                ends.append((1, self._epoch.place(0, b"", found)))
        return ends

    def read(self, queries: Sequence[Query]) -> list[Page]:
        """`Page.more` tells of further entries in the direction of reading. A page can be short of that."""
        pages = []
        for page in self.read_each(queries):
            if isinstance(page, Unavailable):
                raise page
            pages.append(page)
        return pages

    def read_each(self, queries: Sequence[Query]) -> list[Page | Unavailable]:
        """As `read`, but one that the archive cannot answer fails by itself."""
        pairs = list(zip(queries, self.runs(queries), strict=True))
        if any(
            query.place.startswith("0-") or (isinstance(run, scripts.Run) and not run.start) for query, run in pairs
        ):
            self._epoch.refresh()
        return [run if isinstance(run, Unavailable) else self._page(query, run) for query, run in pairs]

    def runs(self, queries: Sequence[Query]) -> list[scripts.Run | Unavailable]:
        """The entries as they are stored, those that have expired or been removed included."""
        jobs = [
            (
                scripts.log_keys(query.channel),
                scripts.Reading(
                    self._retention.of(query.channel).keep_ms,
                    query.most,
                    query.most_bytes,
                    query.direction,
                    query.time or query.seq or places.seq_of(query.place),
                    b"" if query.seq else places.mark_of(query.place),
                    query.floor,
                ),
            )
            for query in queries
        ]
        runs = self._cold.run(scripts.READ, jobs)
        cold = {at: run for at, run in enumerate(runs) if isinstance(run, scripts.Run) and run.cold}
        found = self._cold.runs([_stretch(queries[at], run) for at, run in cold.items()]) if cold else []
        for (at, run), cold_run in zip(cold.items(), found, strict=True):
            runs[at] = cold_run if isinstance(cold_run, Unavailable) else self._with_cold(queries[at], run, cold_run)
        return runs

    def find(self, wanted: Sequence[tuple[str, str]]) -> list[Message | None]:
        """By channel and id. None for one that is no longer kept."""
        pages = self.read([Query(channel, "through", 1, 1, place) for channel, place in wanted])
        return [
            next((message for message in page.messages if message.id == place), None)
            for page, (_, place) in zip(pages, wanted, strict=True)
        ]

    def at_seq(self, channel: str, seq: int) -> Message | None:
        [page] = self.read([Query(channel, "through", 1, 1, seq=seq)])
        return next((message for message in page.messages if message.seq == seq), None)

    def pages(self, channel: str) -> Iterator[list[Message]]:
        """All that the log has now, oldest first."""
        [head], place = self.heads([channel]), places.START
        while places.seq_of(place) < places.seq_of(head):
            [page] = self.read([Query(channel, "after", _MESSAGES_A_PAGE, _BYTES_A_PAGE, place)])
            yield page.messages
            if not page.more:
                return
            place = page.last
            pacing.give_way()

    def channels(self) -> Iterator[str]:
        """Every log, some more than once. This walks all of Redis."""
        before, _, after = scripts.log_keys("*")[0].partition("*")
        for name in self._database.scan_keys(f"{before}*"):
            yield name.removeprefix(before).removesuffix(after)

    def _with_cold(self, query: Query, run: scripts.Run, found: ColdRun) -> scripts.Run:
        """Entries that the archive lacks, as after it was restored to an earlier time, count as trimmed."""
        assert run.cold
        border = run.cold.border
        mark = run.cold.last_mark if found.after == border.hot - 1 else found.mark
        mark = mark or (run.start_mark if found.after == run.first - 1 else None)
        # With the time of what follows it, this passes for the place of an entry that is gone.
        mark = mark or (found.entries[0] if found.entries else run.cold.last_mark)[:6] + bytes(4)
        if found.has_hole:
            self._hole.warn(channel=query.channel, seq=run.cold.seq)
        kept_from = found.after + 1 if found.has_hole and query.forward else run.kept_from
        return run._replace(start=found.after, start_mark=mark, entries=found.entries, kept_from=kept_from)

    def _page(self, query: Query, run: scripts.Run) -> Page:
        start = last = self._epoch.place(run.start, run.start_mark, run.born if run.head else run.now)
        messages, audience = [], entries.pair_in(run.about)
        for seq, entry in enumerate(run.entries, run.start + 1):
            message = entries.decode(query.channel, seq, entry, run.now)
            message.audience, message.previous, last = audience, last, message.id or ""
            if not entries.has_expired(message):
                messages.append(message)
        more = run.start + len(run.entries) < run.head if query.forward else run.start >= run.first
        return Page(messages, start, last, more, self._gap(query, run), first_seq=max(run.first, run.kept_from))

    def _gap(self, query: Query, run: scripts.Run) -> str | None:
        if query.place == places.START:
            return None
        seq, mark = places.seq_of(query.place), places.mark_of(query.place)
        if not (seq and run.is_own_place):
            linger_ms = self._retention.of(query.channel).linger_ms
            # Between that place and this log's birth, a whole log may have come and gone.
            if linger_ms and places.time_of(mark) + linger_ms <= run.born:
                return "trimmed"
            if seq or not mark.endswith(self._epoch.name):
                return "reset"
        return "trimmed" if query.forward and max(seq, query.floor, run.cleared) < run.kept_from - 1 else None


def _stretch(query: Query, run: scripts.Run) -> tuple[Stretch, int]:
    assert run.cold
    border = run.cold.border
    end = min(border.hot - 1, run.cold.seq + _MOST_LOOKED_AT) if query.forward else run.first
    return Stretch(
        query.channel, run.born, run.cold.seq, end, query.forward, query.most, query.most_bytes
    ), border.amended
