"""Which conversations a user has.

These lists live with the user, and cannot change in one step with a conversation. So they may name
too much, and never too little: a conversation's own members are the truth.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from longline.common import names
from longline.common.pacing import paced
from longline.logic.chat import scripts
from longline.router.redis.database import Call, Database
from longline.router.redis.errands import Errand
from longline.router.redis.keys import key

_READ_AT_ONCE = 25_000


def _groups(user: str) -> str:
    return key("groups", names.inbox_of(user))


def _others(user: str) -> str:
    """Direct conversations, and groups that the user has left: nothing that Entry must follow."""
    return key("chats", names.inbox_of(user))


class Directory:
    def __init__(self, database: Database) -> None:
        self._database = database

    def listing_groups(self, users: Sequence[str]) -> Errand[list[tuple[list[str], bool]]]:
        """For each user: their groups' channels, and whether they have other conversations."""
        distinct = list(dict.fromkeys(users))
        call = Call(scripts.GROUPS, [((_groups(user), _others(user)), ()) for user in distinct])
        return Errand(self._database, [call], lambda results: self._groups_in(results[0], distinct, users))

    def _groups_in(self, results: list[Any], distinct: list[str], users: Sequence[str]) -> list[tuple[list[str], bool]]:
        found: dict[str, tuple[list[str], bool]] = {}
        for user, result in zip(distinct, results, strict=True):
            if isinstance(result, int):
                found[user] = [], result > 0
            else:
                groups = self._scan(_groups(user)) if result[0] is None else result[0]
                found[user] = [names.CHAT_PREFIX + group.decode() for group in groups], result[1] > 0
        return [found[user] for user in users]

    def sizes_of(self, users: Sequence[str]) -> list[int]:
        sizes = self._database.ask_each([("SCARD", held(user)) for user in users for held in (_groups, _others)])
        return [groups + others for groups, others in zip(sizes[::2], sizes[1::2], strict=True)]

    def all_of(self, user: str) -> list[str]:
        """A group that is being left moves from the first set to the second, so they are read in that order."""
        return [each.decode() for each in paced(self._scan(_groups(user)) | self._scan(_others(user)))]

    def all_of_each(self, users: Sequence[str], most: int) -> tuple[dict[str, list[str]], list[str]]:
        """The conversations of those who have no more than `most`, and the other users."""
        sizes = dict(zip(users, self.sizes_of(users), strict=True))
        asked = [user for user, size in sizes.items() if 0 < size <= most]
        found = self._database.ask_each([("SMEMBERS", held(user)) for user in asked for held in (_groups, _others)])
        lists = {
            user: [each.decode() for each in {*groups, *others}]
            for user, groups, others in zip(asked, found[::2], found[1::2], strict=True)
        }
        return {user: lists.get(user, []) for user, size in sizes.items() if size <= most}, [
            user for user, size in sizes.items() if size > most
        ]

    def _scan(self, held: str) -> set[bytes]:
        if self._database.ask("SCARD", held) <= _READ_AT_ONCE:
            return set(self._database.ask("SMEMBERS", held))
        found, cursor = set(), None
        while cursor != b"0":
            [(cursor, members)] = self._database.run(scripts.SCAN_SET, [((held,), (cursor or 0, _READ_AT_ONCE // 10))])
            found.update(members)
        return found

    def add_directs(self, pairs: dict[str, list[str]]) -> None:
        additions = [("SADD", _others(user), conversation) for conversation, users in pairs.items() for user in users]
        self._database.ask_each(additions, durable=True)
        self._database.run(scripts.MARK_LISTED, [((scripts.state_key(conversation),), ()) for conversation in pairs])

    def add_to_group(self, group: str, users: Iterable[str]) -> None:
        self._database.ask_each([("SADD", _groups(user), group) for user in paced(users)], durable=True)

    def note_left(self, group: str, users: Iterable[str]) -> None:
        self._database.ask_each([("SMOVE", _groups(user), _others(user), group) for user in paced(users)])

    def remove(self, conversation: str, users: Iterable[str]) -> None:
        self._database.ask_each(
            [("SREM", held(user), conversation) for user in paced(users) for held in (_groups, _others)]
        )
