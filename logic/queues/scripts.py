"""The queues' Lua scripts, what each takes and gives, and their keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple

from longline.logic.archive.scripts import SHELF
from longline.router.redis.keys import key
from longline.router.redis.script import R, Script

_FOLDER = Path(__file__).with_name("lua")
_ENGINE = tuple(_FOLDER / f"{name}.lua" for name in ("queue", "messages", "tail", "holders", "purging", "upkeep"))
_TAKING, _RANKS = _FOLDER / "taking.lua", _FOLDER / "ranks.lua"


class QueueKeys(NamedTuple):
    state: str
    items: str
    ready: str
    held: str
    timers: str
    waiting: str
    tasks: str
    seen: str


_STORED_NAMES = ("queue", "items", "ready", "held", "timers", "waiting", "chores", "seen")


class Closing(NamedTuple, Generic[R]):
    """How every script on a queue ends: its own result, and what Logic must see to.

    `woken` are the connections to nudge, `due` is when to come back, and `dropped` counts what an overflow has cost.
    `tasks` are the urgent ones that the script has added, unless it was asked for the first of all.
    """

    result: R
    woken: list[bytes]
    due: int
    tasks: list[bytes]
    dropped: int
    now: int
    maintained_at: int
    is_unfinished: bool
    wants_mover: bool


@dataclass(frozen=True, eq=False)
class QueueScript(Generic[R]):
    """A script on queues. It is complete only with the *kinds*, which are the rules that protocols add.

    With `own_key`, it is also given the queue's key of that kind, after the usual ones.
    """

    path: Path
    libraries: Sequence[Path] = ()
    shares: type | None = None
    takes: type | None = None
    gives: type[R] | None = None
    bulky: bool = False
    own_key: str | None = None

    def with_kinds(self, kinds: Sequence[Path], hot_max: int, hot_ms: int) -> Script[Closing[R]]:
        """`hot_max` is 0 if there is no archive."""
        closing: Any = Closing
        return Script(
            self.path,
            f"local HOT_MAX, HOT_MS = {hot_max}, {hot_ms}",
            SHELF,
            *_ENGINE,
            *kinds,
            *self.libraries,
            shares=self.shares,
            takes=self.takes,
            gives=closing[self.gives or object],
            jobs_a_call=150,
            bulky=self.bulky,
        )


class PutTerms(NamedTuple):
    """The batch's stamp, the limits of a queue that has none of its own, and the item that stands for missing ones."""

    writer: str
    batch: int
    default_length: int
    default_bytes: int
    overflow_notice: bytes


class Put(NamedTuple):
    """With `rules`, a missing queue is made. `indexes` has two bytes for each item, unless every try has the same."""

    rules: bytes | None
    indexes: bytes
    items: Sequence[bytes]


class Work(NamedTuple):
    """A `turn` of 0 only settles. `settles` is how, seqs, how, seqs, and so on. The limits are those of `take`.

    One that `is_get` is not for the connection's consumers, so their rank does not count.
    """

    holder: str
    turn: int = 0
    most: int = 0
    most_bytes: int = 0
    largest: int = 0
    is_get: bool = False
    settles: Sequence[str] = ()


class Worked(NamedTuple):
    """If the first message is `too_large`, that has its size, and the turn is not used."""

    status: Literal["ok", "gone", "lost", "too_large"]
    seqs: Sequence[bytes] = ()
    items: Sequence[bytes] = ()
    has_more: bool = False
    is_fetching: bool = False
    length: int = 0
    now: int = 0
    too_large: int = 0


class Pull(NamedTuple):
    """`waiter` is nudged if there is nothing. `visibility_ms` is for a queue that has none.

    One that `is_patient` takes nothing while the archive has some of what it asks for.
    """

    waiter: str | None
    most: int
    most_bytes: int
    visibility_ms: int
    is_patient: bool


class Taken(NamedTuple):
    born: int
    holder: int
    seqs: Sequence[bytes] = ()
    items: Sequence[bytes] = ()
    now: int = 0
    has_more: bool = False
    is_fetching: bool = False


class Receipts(NamedTuple):
    """`holders` is the queue's birth, a holder's number and its seqs, for each holder."""

    how: str
    holders: Sequence[int | str]


class HoldChange(NamedTuple):
    """`linger_ms` is how long the queue should outlive the connection. `member` is for the queue's kind."""

    holder: str
    how: Literal["consumes", "lets_go", "has_ended"]
    consumers: int = 0
    is_exclusive: bool = False
    linger_ms: int | None = None
    member: str | None = None
    priority: int = 0


class Held(NamedTuple):
    status: Literal["ok", "gone", "locked", "in_use", "not_alone", "crowded"]
    turn: int = 0
    rules: bytes = b""


class Declaration(NamedTuple):
    """`replace` gives an existing queue the rules, if its `ordered` and `owner` are the same."""

    rules: bytes | None
    mode: Literal["peek", "use", "replace"]


class Declared(NamedTuple):
    rules: bytes
    born: int
    length: int
    held: int
    delayed: int
    consumers: int
    is_settling: bool


class Edit(NamedTuple):
    """`holder` must hold the queue. `changes` is set or del, a field and a value, for each change."""

    holder: str | None
    may_grow: bool
    changes: Sequence[str | bytes]


class Edited(NamedTuple):
    """`gained` is the bytes of its new bindings and subscriptions."""

    status: Literal["ok", "gone", "no_room"]
    gained: int = 0


class Removal(NamedTuple):
    how: Literal["delete", "purge"]
    asker: str | None = None
    if_unused: bool = False
    if_empty: bool = False


class Removed(NamedTuple):
    """It is `busy` while messages are coming back that it must count."""

    status: Literal["ok", "gone", "locked", "in_use", "not_empty", "busy"]
    messages: int = 0


class Peeked(NamedTuple):
    now: int
    items: Sequence[bytes] = ()
    is_fetching: bool = False


State = Literal["ready", "delayed", "unacked", "blocked"]


class Browse(NamedTuple):
    state: State
    after: int
    most: int
    most_bytes: int


class Row(NamedTuple):
    """`due` is when its timer fires, if it has one. It `holds_up` the later messages of its channel."""

    place: int
    item: bytes
    due: int = 0
    holds_up: int = 0


class Away(NamedTuple):
    """The blocks from `low` to `high` of a spool. A message's rank is its seq plus the `band`."""

    id: str
    band: int
    low: int
    high: int


class Browsed(NamedTuple):
    now: int
    rows: Sequence[Row] = ()
    spools: Sequence[Away] = ()
    more: bool = False


class Offer(NamedTuple):
    """The block of this `number` is to be fetched, or to be made of `items`. `size` counts their bodies."""

    status: Literal["done", "fetch", "spill"]
    spool: str = ""
    number: int = 0
    ticket: int = 0
    first: int = 0
    last: int = 0
    messages: int = 0
    size: int = 0
    items: bytes = b""
    has_large_items: bool = False


class Spilled(NamedTuple):
    """What became of an `Offer` to spill."""

    spool: str
    ticket: int
    first: int
    last: int
    messages: int
    size: int
    is_written: bool
    newer_ticket: int


class Restored(NamedTuple):
    spool: str
    number: int
    first: int
    items: bytes


class Upkeep(NamedTuple):
    wants_tasks: bool


class Search(NamedTuple):
    cursor: bytes
    plain: bytes
    quoted: bytes


class Hit(NamedTuple):
    seq: bytes
    item: bytes


class Searched(NamedTuple):
    cursor: bytes
    found: Sequence[Hit]
    has_tail: bool


class Oldest(NamedTuple):
    """A queue's oldest ready message, when it was last looked at."""

    born: int
    seq: int
    sent_at: int


class Sounding(NamedTuple):
    """`seq` and `sent_at` are those of the oldest ready message, or 0."""

    waiting: int
    waiting_bytes: int
    unacked: int
    consumers: int
    born: int
    seq: int
    sent_at: int
    now: int


PUT = QueueScript(_FOLDER / "put.lua", shares=PutTerms, takes=Put)
WORK = QueueScript(_FOLDER / "work.lua", [_TAKING, _RANKS], takes=Work, gives=Worked)
PULL: QueueScript[Taken | None] = QueueScript(_FOLDER / "pull.lua", [_TAKING], takes=Pull, gives=Taken, bulky=True)
RECEIPTS = QueueScript(_FOLDER / "receipts.lua", [_TAKING], takes=Receipts)
MAINTAIN = QueueScript(_FOLDER / "maintain.lua", shares=Upkeep, bulky=True)
HOLD = QueueScript(_FOLDER / "hold.lua", [_RANKS], takes=HoldChange, gives=Held)
DECLARE: QueueScript[Declared | None] = QueueScript(_FOLDER / "declare.lua", takes=Declaration, gives=Declared)
EDIT = QueueScript(_FOLDER / "edit.lua", takes=Edit, gives=Edited)
REMOVE = QueueScript(_FOLDER / "remove.lua", takes=Removal, gives=Removed)
PEEK: QueueScript[Peeked | None] = QueueScript(_FOLDER / "peek.lua", gives=Peeked, bulky=True)
BROWSE: QueueScript[Browsed | None] = QueueScript(_FOLDER / "browse.lua", takes=Browse, gives=Browsed, bulky=True)
OFFER = QueueScript(_FOLDER / "offer.lua", gives=Offer, bulky=True)
SPILLED = QueueScript(_FOLDER / "spilled.lua", takes=Spilled, bulky=True)
RESTORE = QueueScript(_FOLDER / "restore.lua", takes=Restored, bulky=True)
BLANK = QueueScript(_FOLDER / "blank.lua")
SEARCH = Script(_FOLDER / "search.lua", *_ENGINE[:2], takes=Search, gives=Searched, bulky=True)
SOUND: Script[Sounding | None] = Script(
    _FOLDER / "sound.lua", *_ENGINE[:2], takes=Oldest, gives=Sounding, jobs_a_call=100, bulky=True
)
ENLIST = Script(_FOLDER / "enlist.lua")
RELIST = Script(_FOLDER / "relist.lua")


@lru_cache(maxsize=256)
def queue_keys(queue: str) -> QueueKeys:
    return QueueKeys._make([key(name, queue) for name in _STORED_NAMES])
