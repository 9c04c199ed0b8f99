"""Sending the campaigns. They take turns, and any Logic may have any turn."""

import contextlib
import itertools
import time

import gevent

from longline.common import names
from longline.common.errors import Unavailable
from longline.common.pacing import until_beat
from longline.common.rpc.messages import Message
from longline.logic.campaigns import scripts
from longline.logic.campaigns.store import BLOCK, TURN_MS, Campaigns, Content
from longline.logic.campaigns.undelivered import CampaignUndelivered
from longline.logic.delivery.publisher import Append, Publisher
from longline.logic.logs.writer import Draft
from longline.router.redis.database import Database
from longline.router.scripts import NOW

# How late a campaign may be that another Logic has left, or that waits for its time.
_POLL_SECONDS = 0.5
_SLICE_BYTES = 512 * 1024
# A slice that takes longer than the quickest of late has had to wait for other traffic. It then rests so many times as
# long as that wait, which leaves the others most of the gateway.
_REST, _FORGETTING = 2, 1.02
_TURNS_A_SECOND = 10


class _Copy(Draft):
    __slots__ = ()
    is_bulk = True


class CampaignSender:
    def __init__(
        self,
        node: str,
        database: Database,
        campaigns: Campaigns,
        publisher: Publisher,
        append: Append,
        undelivered: CampaignUndelivered,
    ) -> None:
        self._database, self._campaigns, self._publisher, self._undelivered = (
            database,
            campaigns,
            publisher,
            undelivered,
        )
        self._holders = map(f"{node}.{{}}".format, itertools.count())
        self._append, self._least_seconds = append, _POLL_SECONDS
        self._latest: tuple[str, Content] | None = None

    def run(self) -> None:
        while True:
            self._campaigns.has_work.clear()
            wait = _POLL_SECONDS
            with contextlib.suppress(Unavailable):
                wait = min(wait, self._take_turn())
            self._campaigns.has_work.wait(wait)

    def _take_turn(self) -> float:
        """Returns the seconds until there may be another."""
        first = self._database.ask("ZRANGE", scripts.TURNS, 0, 0, "WITHSCORES")
        if not first:
            self._latest = None
            return until_beat(_POLL_SECONDS)
        campaign, holder, began = first[0].decode(), next(self._holders), time.monotonic()
        keys = scripts.keys_of(campaign)
        [block] = self._database.run(scripts.TURN, [(keys, scripts.Turn(campaign, holder, TURN_MS))])
        if block is None:
            [now] = self._database.run(NOW, [((scripts.TURNS,), ())])
            return max(0.01, float(float(first[1]) - now) / 1000)
        if content := self._content(campaign, block.born):
            waiting = block.block.split("\n")[block.done :]
            users = waiting[: _slice_size(content, float(block.rate))]
            sent = self._send(
                campaign, content, self._campaigns.unerased(campaign, users) if block.has_erased else users
            )
            done = 0 if len(users) == len(waiting) else block.done + len(users)
            self._database.run(
                scripts.REPORT, [(keys, scripts.Report(campaign, holder, sent, len(users) - sent, done))]
            )
        self._rest(time.monotonic() - began)
        return 0

    def _rest(self, seconds: float) -> None:
        self._least_seconds = min(seconds, self._least_seconds * _FORGETTING)
        gevent.sleep(min(_POLL_SECONDS, max(0.001, (seconds - 1.5 * self._least_seconds) * _REST)))

    def _content(self, campaign: str, born: int) -> Content | None:
        if not (self._latest and self._latest[0] == campaign and self._latest[1].born == born):
            content = self._campaigns.content(campaign)
            self._latest = content and (campaign, content)
        return self._latest[1] if self._latest else None

    def _send(self, campaign: str, content: Content, users: list[str]) -> int:
        """Returns how many have it. If it raises, the turn lapses, and the same users come up again."""
        model = content.message
        drafts = [
            _Copy(
                Message(
                    names.USER_PREFIX + user,
                    model.encoding,
                    model.body,
                    key=model.key,
                    ttl_ms=model.ttl_ms,
                    collapse=model.collapse,
                ),
                0,
                True,
            )
            for user in users
        ]
        for draft in drafts if content.alert else ():
            draft.alert = content.alert
        self._publisher.publish_in_slices(drafts, self._append, note_online=bool(content.alert))
        for draft in drafts:
            if isinstance(draft.error, Unavailable):
                raise draft.error
        stored = [draft.message for draft in drafts if draft.error is None]
        self._undelivered.watch(campaign, content, stored)
        return len(stored)


def _slice_size(content: Content, rate: float) -> int:
    size = len(content.message.body) + 1
    return max(1, min(BLOCK, _SLICE_BYTES // size, int(rate / _TURNS_A_SECOND) if rate else BLOCK))
