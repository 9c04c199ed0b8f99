"""Chat's Lua scripts, what each takes and gives, and their keys."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from longline.common import names
from longline.logic.archive.records import Border
from longline.logic.logs.scripts import APPENDER, LOG, USUAL, Appended, Wish, Writer, log_keys, visit_scripts
from longline.router.redis.keys import key
from longline.router.redis.script import Script

_FOLDER = Path(__file__).with_name("lua")
_CHAT = _FOLDER / "chat.lua"


class ChatTerms(NamedTuple):
    """A `Writer`, and the settings that limit what members do."""

    writer: str
    batch: int
    nonce: bytes
    edit_ms: int
    recall_ms: int
    most_reactions: int


class Write(NamedTuple):
    """An `Append`. `about` is for a direct conversation that may be new.

    `openers` has a letter for each entry, which is `o` if its sender may open the conversation.
    """

    limits: bytes
    about: str = ""
    openers: str = ""
    loan: bytes | None = None
    entries: Sequence[bytes] = ()


class Written(NamedTuple):
    """It `is_listed` if its members' own lists are known to have it."""

    appended: Appended
    about: bytes | None
    is_listed: bool


class MemberChange(NamedTuple):
    """An `Append` of one entry, which holds only while the roster is at `version`.

    The three lists are text with a line for each user, which in the last two starts with a role's digit, and 1 if they
    see earlier entries. When a conversation `is_deleted`, all go without a trace. What is None stays as it is.
    """

    limits: bytes
    version: bytes
    about: bytes
    sees_history: int | None
    may_leave: int | None
    meta: bytes | None
    is_deleted: bool
    leaving: str
    joining: str
    changing_roles: str
    entries: Sequence[bytes]


class Act(NamedTuple):
    """What a member does that adds no entry. `mark` goes with the seq of `delivered`."""

    kind: Literal["read", "delivered", "typing"]
    user: str
    number: int = 0
    mark: bytes = b""
    loan: bytes | None = None


class Effect(NamedTuple):
    """`number` is the one now in force, `size` counts the members, and `author` sent the entry in question."""

    refusal: str | None
    changed: bool
    number: int = 0
    about: bytes = b""
    size: int = 0
    author: str = ""
    wish: Wish | None = None


class Flagging(NamedTuple):
    """Each is 1, 0, or None to leave it."""

    user: str
    pinned: int | None = None
    archived: int | None = None
    muted: int | None = None


class Flags(NamedTuple):
    pinned: bool
    archived: bool
    muted: bool


class Viewer(NamedTuple):
    user: str
    since: int | None
    loan: bytes | None = None


class Visible(NamedTuple):
    """Entries up to `floor` are hidden. `start` comes before the first that is the member's, and not too old."""

    now: int
    head: int
    head_mark: bytes
    floor: int
    floor_mark: bytes
    start: int
    start_mark: bytes
    wish: Wish | None


class Row(NamedTuple):
    """A conversation in a user's list. For one who `has_left`, the head is the entry that says so.

    With a `border`, it lacks what is cold: the unread after the seq `seen`, and perhaps the last message.
    """

    about: bytes
    head: int
    head_mark: bytes
    has_left: bool
    now: int = 0
    role: int = 0
    muted: bool = False
    read_seq: int = 0
    unread: int = 0
    last_seq: int = 0
    last: bytes | None = None
    edit_seq: int = 0
    edit: bytes | None = None
    border: Border | None = None
    seen: int = 0
    is_last_cold: bool = False
    mentions: int = 0
    flags: int = 0
    meta: bytes | None = None


class Asking(NamedTuple):
    user: str
    keep_ms: int


class Unread(NamedTuple):
    """With a `border`, the count lacks the cold messages after the seq `seen`."""

    count_in_redis: int
    seen: int
    border: Border | None


class Searchable(NamedTuple):
    now: int
    border: Border
    floor: int


WRITE: Script[Written | bytes] = Script(
    _FOLDER / "write.lua", *LOG, *USUAL, _CHAT, shares=ChatTerms, takes=Write, gives=Written, jobs_a_call=250
)
CHANGE_MEMBERS = Script(
    _FOLDER / "change_members.lua", *LOG, *APPENDER, _CHAT, shares=Writer, takes=MemberChange, gives=Appended
)
ACT = Script(_FOLDER / "act.lua", *LOG, _CHAT, takes=Act, gives=Effect)
FLAG: Script[Flags | None] = Script(_FOLDER / "flag.lua", *LOG, _CHAT, takes=Flagging, gives=Flags)
VIEW: Script[Visible | None] = Script(_FOLDER / "view.lua", *LOG, _CHAT, takes=Viewer, gives=Visible)
MOVED = Script(_FOLDER / "moved.lua", *LOG, _CHAT, jobs_a_call=1000, keys_only=True)
SUMMARY: Script[Row | None] = Script(_FOLDER / "summary.lua", *LOG, _CHAT, gives=Row, jobs_a_call=100, bulky=True)
UNREAD: Script[Unread | None] = Script(_FOLDER / "unread.lua", *LOG, _CHAT, takes=Asking, gives=Unread)
ERASE = Script(_FOLDER / "erase.lua", *LOG, _CHAT, bulky=True)
DISSOLVE = Script(_FOLDER / "dissolve.lua", *LOG, _CHAT)
SEARCHABLE: Script[Searchable | None] = Script(_FOLDER / "searchable.lua", *LOG, _CHAT, gives=Searchable)
VISIT = visit_scripts(_CHAT, _FOLDER / "visiting.lua")
MEMBERS = Script(_FOLDER / "members.lua", bulky=True)
FILL_ROLL = Script(_FOLDER / "fill_roll.lua", bulky=True)
SCAN_SET = Script(_FOLDER / "scan_set.lua")
GROUPS = Script(_FOLDER / "groups.lua", keys_only=True)
MARK_LISTED = Script(_FOLDER / "mark_listed.lua")


def state_key(conversation: str) -> str:
    return key("state", names.CHAT_PREFIX + conversation)


def members_key(conversation: str) -> str:
    return key("members", names.CHAT_PREFIX + conversation)


def chat_keys(conversation: str) -> tuple[str, ...]:
    return keys_of_channel(names.CHAT_PREFIX + conversation)


def keys_of_channel(channel: str) -> tuple[str, ...]:
    return *log_keys(channel), key("members", channel), key("index", channel)


def keys_with_roll(conversation: str) -> tuple[str, ...]:
    return *chat_keys(conversation), key("roll", names.CHAT_PREFIX + conversation)
