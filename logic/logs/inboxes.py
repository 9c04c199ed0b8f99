"""What an inbox keeps besides its messages: each device's place."""

import struct
from collections.abc import Sequence
from typing import Any, Final, NamedTuple

from longline.common import names, pacing
from longline.common.errors import BadRequest, NoMessage, RequestError, Unavailable, WouldBlock
from longline.common.messages import places
from longline.common.rpc.messages import Message
from longline.logic.archive.fetches import NotYet
from longline.logic.logs import entries, scripts
from longline.logic.logs.cold import Cold
from longline.logic.logs.epoch import Epoch
from longline.logic.logs.retention import Limits, Retention
from longline.logic.logs.scripts import Progress, Tally
from longline.logic.logs.tallies import Change, Tallies
from longline.router.redis.database import Call, Database
from longline.router.redis.errands import Errand
from longline.router.redis.script import Job

# What enter.lua gives: when the log was last empty, its head, the place to resume at, and then perhaps a tally.
_ENTERED: Final = struct.Struct(">QQ10sQ10s")
_TALLY: Final = struct.Struct(">5q")
_NOTHING_UNREAD: Final = Tally()


class Arrival:
    def __init__(self, user: str, device: str | None, after: str | None) -> None:
        self.user, self.device, self.after = user, device, after


class Position:
    def __init__(self, head: str, after: str, tally: Tally) -> None:
        self.head, self.after, self.tally = head, after, tally


class Acks(NamedTuple):
    channel: str
    device: str | None
    ids: list[str]


class Status(NamedTuple):
    message: Message
    delivered: bool
    is_read: bool
    devices: list[str]


class Inboxes:
    def __init__(self, database: Database, retention: Retention, epoch: Epoch, cold: Cold, tallies: Tallies) -> None:
        self._database, self._retention, self._epoch, self._cold = database, retention, epoch, cold
        self._tallies = tallies

    def entering(self, arrivals: Sequence[Arrival], *, is_counted: bool) -> Errand[list[Position | WouldBlock]]:
        """Unless it `is_counted`, a position's tally means nothing."""
        jobs = [self._job_for(each, each.after, is_counted) for each in arrivals]

        def conclude(results: list[Any]) -> list[Position | WouldBlock]:
            pairs = zip(arrivals, self._cold.grant_wishes(scripts.ENTER, jobs, results), strict=True)
            return [self._position(arrival, found, is_counted) for arrival, found in pairs]

        return self._epoch.refreshing_after(Call(scripts.ENTER, jobs), conclude)

    def _job_for(self, arrival: Arrival, after: str | None, is_counted: bool) -> Job:
        inbox = names.inbox_of(arrival.user)
        limits = self._retention.of(inbox)
        keep_ms = limits.keep_ms if is_counted else None
        terms = scripts.Entering(arrival.device or "", *_seq_and_mark(after), limits.linger_ms, keep_ms)
        return scripts.keys_with_marks(inbox), terms

    def _position(self, arrival: Arrival, found: bytes | Unavailable, is_counted: bool) -> Position | WouldBlock:
        if isinstance(found, NotYet):
            return WouldBlock()
        if isinstance(found, Unavailable):
            # A given place cannot be checked, so the device's own starts at the beginning, which can only repeat.
            job = self._job_for(arrival, arrival.after and places.START, False)
            return self._position_in(arrival, self._database.run(scripts.ENTER, [job])[0], is_counted)
        return self._position_in(arrival, found, is_counted)

    def _position_in(self, arrival: Arrival, found: bytes, is_counted: bool) -> Position | WouldBlock:
        empty_at, head, head_mark, seq, mark = _ENTERED.unpack_from(found)
        tally = _NOTHING_UNREAD
        if head and len(found) > _ENTERED.size:
            tally = Tally(*_TALLY.unpack_from(found, _ENTERED.size))
        elif head and is_counted:
            counted = WouldBlock() if pacing.is_urgent() else self._tallies.change([Change(arrival.user)])[0]
            if isinstance(counted, RequestError):
                raise counted
            if isinstance(counted, WouldBlock):
                return counted
            tally = counted
        epoch = self._epoch
        return Position(
            epoch.place(head, head_mark, empty_at), arrival.after or epoch.place(seq, mark, empty_at), tally
        )

    def ack(self, batches: Sequence[Acks]) -> list[dict[int, RequestError]]:
        """Returns the refusals in each batch, by position. Only an inbox keeps its devices' places."""
        jobs: list[Job] = [
            (
                scripts.log_keys(channel),
                scripts.Acking(
                    channel.startswith(names.USER_PREFIX),
                    device or "",
                    places=[part for place in ids for part in (places.seq_of(place), places.mark_of(place))],
                ),
            )
            for channel, device, ids in batches
        ]
        results = self._cold.run(scripts.ACK, jobs)
        return [self._refusals(batch.ids, acked) for batch, acked in zip(batches, results, strict=True)]

    def _refusals(self, ids: list[str], acked: scripts.Acked | Unavailable) -> dict[int, RequestError]:
        if isinstance(acked, Unavailable):
            return dict.fromkeys(range(len(ids)), acked)
        return {
            position: refusal for position in acked.foreign if (refusal := self._refusal(ids[position], acked.head))
        }

    def _refusal(self, place: str, head: int) -> BadRequest | None:
        seq = places.seq_of(place)
        if seq > head:
            return BadRequest(f"id {place} is beyond the head of the log, or from before a reset")
        if not seq:
            self._epoch.refresh()
            if place == places.START or places.mark_of(place).endswith(self._epoch.name):
                return None
        return BadRequest(f"id {place} is from another log, or from before a reset")

    def status(self, user: str, message_id: str | None, key: str | None) -> Status:
        inbox, (seq, mark) = names.inbox_of(user), _seq_and_mark(message_id)
        seeking = scripts.Seeking(self._limits(user).keep_ms, seq, mark or b"", key or "")
        [found] = self._cold.run_all(scripts.STATUS, [(scripts.keys_with_claims(inbox), seeking)])
        message, reason = (
            entries.decode(inbox, found.seq, found.entry, found.now) if found.entry else None,
            found.reason,
        )
        if message and message_id and message.id != message_id:
            message = None
        elif message and entries.has_expired(message):
            reason, message = "removed" if entries.is_removed(message) else "expired", None
        if message is None:
            text = f"the inbox keeps no message with this {'id' if message_id else 'key'}"
            raise NoMessage(text, reason="scheduled" if found.due else reason, due=found.due)
        [fates] = self._tallies.fates([(inbox, (found.seq,))])
        return Status(message, found.is_delivered, bool(fates.are_read[0]), sorted(found.devices))

    def progress(self, user: str) -> Progress:
        job = (_keys(user), scripts.Keeping(self._limits(user).keep_ms))
        [progress] = self._cold.run_all(scripts.PROGRESS, [job])
        return progress._replace(devices=sorted(progress.devices))

    def _limits(self, user: str) -> Limits:
        return self._retention.of(names.inbox_of(user))


def _seq_and_mark(place: str | None) -> tuple[int | None, bytes | None]:
    return (places.seq_of(place), places.mark_of(place)) if place else (None, None)


def _keys(user: str) -> tuple[str, str]:
    return scripts.log_keys(names.inbox_of(user))
