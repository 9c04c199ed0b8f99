"""Which conversations a user has.

These lists live with the user, and cannot change in one step with a conversation. So they may name
too much, and never too little: a conversation's own members are the truth.
"""

from collections.abc import Iterable, Sequence

from longline.common import names
from longline.logic.chat import scripts
from longline.router.redis.database import Database
from longline.router.redis.keys import key


def _groups(user: str) -> str:
    return key("groups", names.inbox_of(user))


def _others(user: str) -> str:
    """Direct conversations, and groups that the user has left: nothing that Entry must follow."""
    return key("chats", names.inbox_of(user))


class Directory:
    def __init__(self, database: Database) -> None:
        self._database = database

    def groups(self, users: Sequence[str]) -> list[tuple[list[str], bool]]:
        """For each user: their groups' channels, and whether they have other conversations."""
        results = self._database.run(scripts.GROUPS, [((_groups(user), _others(user)), ()) for user in users])
        return [([names.CHAT_PREFIX + group.decode() for group in groups], bool(others)) for groups, others in results]

    def all_of(self, user: str) -> list[str]:
        groups, others = self._database.ask_each([("SMEMBERS", _groups(user)), ("SMEMBERS", _others(user))])
        return [conversation.decode() for conversation in {*groups, *others}]

    def add_directs(self, pairs: dict[str, list[str]]) -> None:
        additions = [("SADD", _others(user), conversation) for conversation, users in pairs.items() for user in users]
        self._database.ask_each(additions, durable=True)
        self._database.run(scripts.MARK_LISTED, [((scripts.state_key(conversation),), ()) for conversation in pairs])

    def add_to_group(self, group: str, users: Iterable[str]) -> None:
        self._database.ask_each([("SADD", _groups(user), group) for user in users], durable=True)

    def note_left(self, group: str, users: Iterable[str]) -> None:
        self._database.ask_each([("SMOVE", _groups(user), _others(user), group) for user in users])

    def remove(self, conversation: str, users: Iterable[str]) -> None:
        self._database.ask_each([("SREM", held(user), conversation) for user in users for held in (_groups, _others)])
