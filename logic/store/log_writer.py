"""Appending to logs, exactly once however often a batch is tried."""

import contextlib
import hashlib
import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from longline.common import places
from longline.common.errors import Conflict, RequestError, Unavailable, quoted
from longline.common.rpc.messages import Message
from longline.logic.store import entries, scripts
from longline.logic.store.identity import Identity
from longline.logic.store.retention import Retention
from longline.router.redis.database import Database
from longline.router.redis.script import Item


class BrokenRule(Conflict):
    """A script's own rules refused an entry. The message is its word for why, for the caller to explain."""


class Stamp(NamedTuple):
    """Names a batch. A writer has one batch in flight at a time, and numbers them upwards."""

    writer: str
    number: int

    @property
    def nonce(self) -> bytes:
        return hashlib.blake2b(f"{self.writer} {self.number}".encode(), digest_size=4).digest()


class Stamps:
    """For requests that run side by side: each borrows a writer. Logs remember their writers, so few are made."""

    def __init__(self, node: str) -> None:
        self._names = (f"{node}.{number}" for number in itertools.count())
        self._idle: list[Stamp] = []

    @contextlib.contextmanager
    def borrow(self) -> Iterator[Stamp]:
        stamp = self._idle.pop() if self._idle else Stamp(next(self._names), 1)
        try:
            yield stamp
        finally:
            self._idle.append(Stamp(stamp.writer, stamp.number + 1))


class Draft:
    """A message on its way in. An append fills in the message's id, seq and time, or else `error`."""

    __slots__ = ("duplicate", "durable", "error", "index", "message", "online", "queued", "refused")

    # The queues that it must not enter, though they are bound to its channel.
    avoid: Collection[str] = ()

    def __init__(self, message: Message, index: int, durable: bool) -> None:
        self.message = message
        self.index = index
        self.durable = durable
        self.online = self.duplicate = False
        # Whether it was meant for any queue, and whether a full one refused it.
        self.queued = self.refused = False
        self.error: RequestError | None = None

    def repeats(self, first: Message) -> bool:
        """Whether this is the message that was first stored under its key."""
        return (first.encoding, first.body) == (self.message.encoding, self.message.body)


class LogWriter:
    def __init__(self, database: Database, retention: Retention, identity: Identity) -> None:
        self._database, self._retention, self._identity = database, retention, identity

    def append(self, drafts: Sequence[Draft], stamp: Stamp) -> None:
        """Append in order. A draft's index must be the same at each try, and unique in its log and batch."""
        by_log: dict[str, list[Draft]] = {}
        for draft in drafts:
            by_log.setdefault(draft.message.channel, []).append(draft)
        items: list[Item] = [
            (
                scripts.log_keys(channel),
                (self._retention.of(channel).packed, *[entries.encode(draft.message, draft.index) for draft in share]),
            )
            for channel, share in by_log.items()
        ]
        results = self._database.run(scripts.APPEND, items, (*stamp, stamp.nonce), durable=True)
        for share, result in zip(by_log.values(), results, strict=True):
            self.settle(share, *result)

    def erase(self, channel: str) -> None:
        self._database.ask_each([("UNLINK", *scripts.log_keys(channel))], durable=True)

    def settle(self, drafts: Sequence[Draft], mark: bytes, seq: int, head_mark: bytes, skipped: list[Any]) -> None:
        """Fill in one log's drafts from what appender.lua returned."""
        time = places.time_of(mark)
        previous = self._identity.place(seq, head_mark, time)
        if skipped:
            for position, *details in skipped:
                self._settle_skipped(drafts[position], time, *details)
            positions = {position for position, *_ in skipped}
            drafts = [draft for position, draft in enumerate(drafts) if position not in positions]
        for draft in drafts:
            seq += 1
            message = draft.message
            message.seq, message.time, message.previous = seq, time, previous
            message.id = previous = places.make(seq, mark)

    def _settle_skipped(self, draft: Draft, now: int, kind: bytes, seq: int, entry: bytes, mark_before: bytes) -> None:
        if kind == b"unknown":
            draft.error = Unavailable("the request was delayed, and may or may not have been stored")
            return
        if not seq:
            draft.error = BrokenRule(kind.decode())
            return
        sent, first = draft.message, entries.decode(draft.message.channel, seq, entry, now)
        if not draft.repeats(first):
            draft.error = Conflict(f"the key {quoted(sent.key)} was already used for another body")
            return
        first.previous = self._identity.place(seq - 1, mark_before, first.time)
        draft.message, draft.duplicate = first, kind == b"duplicate"
        first.resent = draft.duplicate
