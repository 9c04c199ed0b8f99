"""A user's conversations, newest first.

The order is worked out when it is asked for. Keeping it for each user would make every send to a
group cost as much as the group is large.
"""

import re
from typing import Any, NamedTuple

from longline.common import jsonio, names, places, render
from longline.common.errors import BadRequest, quoted
from longline.logic.chat import model, scripts
from longline.logic.chat.directory import Directory
from longline.logic.store import entries
from longline.router.redis.database import Database

_PAGE_BYTES = 1024 * 1024
_SUMMARIES_A_CALL = 25

_parse_cursor = re.compile(r"([0-9]{1,17})/(.+)").fullmatch

Rank = tuple[int, str]


class _Standing(NamedTuple):
    now: int
    role: int
    muted: int
    read_seq: int
    unread: int
    last_seq: int
    last: bytes | None
    edit_seq: int
    edit: bytes | None


class Listing:
    def __init__(self, database: Database, directory: Directory, keep_ms: int) -> None:
        self._database, self._directory, self._keep_ms = database, directory, keep_ms

    def page(self, user: str, limit: int, before: object) -> bytes:
        ranks = self._ranks(user)
        if before is not None:
            bound = _bound(before, ranks)
            ranks = [rank for rank in ranks if rank < bound]
        rows: list[bytes] = []
        taken = size = 0
        while taken < len(ranks) and len(rows) < limit and size < _PAGE_BYTES:
            ids = [each for _, each in ranks[taken : taken + min(_SUMMARIES_A_CALL, limit - len(rows))]]
            items = [(scripts.chat_keys(conversation), ()) for conversation in ids]
            for conversation, summary in zip(
                ids, self._database.run(scripts.SUMMARY, items, (user, self._keep_ms)), strict=True
            ):
                if size < _PAGE_BYTES:
                    taken += 1
                    if summary:
                        rows.append(_row(conversation, user, *summary))
                        size += len(rows[-1])
        rest = {"more": True, "next": "{}/{}".format(*ranks[taken - 1])} if taken < len(ranks) else {"more": False}
        return b'{"conversations":[%b],%b' % (b",".join(rows), jsonio.dump(rest)[1:])

    def _ranks(self, user: str) -> list[Rank]:
        ids = self._directory.all_of(user)
        moments = self._database.run(scripts.MOVED, [((scripts.state_key(each),), ()) for each in ids], (user,))
        return sorted((rank for rank in zip(moments, ids, strict=True) if rank[0]), reverse=True)


def _bound(before: object, ranks: list[Rank]) -> Rank:
    if isinstance(before, str) and (cursor := _parse_cursor(before)):
        return int(cursor[1]), cursor[2]
    for rank in ranks:
        if rank[1] == str(before):
            return rank
    raise BadRequest(f"before must be a page's next, or the id of one of your conversations, not {quoted(before)}")


def _row(conversation: str, user: str, about: bytes, head: int, mark: bytes, *details: Any) -> bytes:
    row: dict[str, object] = {"id": conversation, "title": model.title_in(about)}
    row["head"] = {"id": places.make(head, mark), "seq": head, "time": places.time_of(mark)}
    if pair := entries.pair_in(about):
        row["with"] = pair[0] if pair[-1] == user else pair[-1]
    if not details:
        return jsonio.dump(row | {"left": True, "last": None, "unread": 0, "read_seq": head})
    standing = _Standing(*details)
    row |= {"unread": standing.unread, "read_seq": standing.read_seq}
    row |= {"role": model.ROLES[standing.role - 1], "muted": bool(standing.muted)}

    def shown(seq: int, entry: bytes) -> bytes:
        return render.as_json(entries.decode(names.CHAT_PREFIX + conversation, seq, entry, standing.now))

    last = shown(standing.last_seq, standing.last) if standing.last else b"null"
    edit = b',"last_edit":' + shown(standing.edit_seq, standing.edit) if standing.edit else b""
    return b'%b,"last":%b%b}' % (jsonio.dump(row)[:-1], last, edit)
