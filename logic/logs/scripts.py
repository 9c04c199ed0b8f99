"""The logs' Lua scripts, what each takes and gives, and their keys."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from longline.logic.archive.records import Border
from longline.logic.archive.scripts import SHELF
from longline.router.redis.keys import key
from longline.router.redis.script import Script

_FOLDER = Path(__file__).with_name("lua")
_DEVICES, _CLAIMS = _FOLDER / "devices.lua", _FOLDER / "claims.lua"
_MARKS, _REMOVAL = _FOLDER / "marks.lua", _FOLDER / "removal.lua"

LOG = SHELF, _FOLDER / "cold.lua", _FOLDER / "log.lua"
_LIMITS, _FOLLOWED = _FOLDER / "limits.lua", _FOLDER / "followed.lua"
APPENDER = _LIMITS, _FOLDER / "appender.lua"
USUAL = *APPENDER, _FOLDER / "usual.lua"


class Wish(NamedTuple):
    """What a script has to know of a log's cold part: see cold.lua. A result that has one has nothing else.

    `positions` are those of the entries of an append that need it. If it `is_replay`, an earlier try of its batch
    may have stored them.
    """

    border: Border
    asked: list[bytes]
    positions: Sequence[int] = ()
    is_replay: bool = False


class Writer(NamedTuple):
    """The stamp of the batch that is being appended."""

    writer: str
    batch: int
    nonce: bytes


class Append(NamedTuple):
    """`limits` are packed, and the entries lack their marks and are in the order of their indexes."""

    limits: bytes
    loan: bytes | None = None
    entries: Sequence[bytes] = ()


class Alike(NamedTuple):
    """A `Writer` without a name, and an `Append` of one entry."""

    writer: str
    batch: int
    nonce: bytes
    limits: bytes
    entry: bytes


class Skipped(NamedTuple):
    """An entry that was not appended. If another stands for it, that one is at `seq`."""

    position: int
    reason: str
    seq: int = 0
    entry: bytes = b""
    mark_before: bytes = b""


class Replaced(NamedTuple):
    seq: int
    by: int


class Appended(NamedTuple):
    """`mark` is the new entries', and they follow `old_head`. `growth` is in bytes."""

    mark: bytes
    old_head: int
    old_mark: bytes
    skipped: Sequence[Skipped] = ()
    growth: int = 0
    is_overfull: bool = False
    replaced: Sequence[Replaced] = ()
    wish: Wish | None = None


class Claim(NamedTuple):
    """`keep_ms` is how long its log keeps an entry, and None for a live message."""

    key: str
    digest: str
    body_size: int
    due: int
    hold_ms: int
    keep_ms: int | None
    loan: bytes | None = None


class Claimed(NamedTuple):
    """`claimed` and `stored` are said of the same body. `due` is the first message's."""

    verdict: Literal["new", "claimed", "stored", "other"]
    due: int
    lapses: int = 0
    wish: Wish | None = None


class Reading(NamedTuple):
    """As a `Query`. `number` is the seq of its place, or its time."""

    keep_ms: int
    most: int
    most_bytes: int
    direction: str
    number: int
    mark: bytes
    floor: int
    loan: bytes | None = None


class ColdStart(NamedTuple):
    """The cold entry with which a run begins. `last_mark` is that of the last cold entry."""

    seq: int
    border: Border
    last_mark: bytes


class Run(NamedTuple):
    """The entries that follow the seq `start`. `first` is the first that the reader may see, `kept_from` of all.

    The backend has removed all up to `cleared`, so missing those is no gap.
    """

    now: int
    born: int
    first: int
    head: int
    is_own_place: bool
    start: int
    start_mark: bytes = b""
    entries: Sequence[bytes] = ()
    kept_from: int = 0
    about: bytes | None = None
    cleared: int = 0
    cold: ColdStart | None = None
    wish: Wish | None = None


class Tally(NamedTuple):
    """`revision` rises with every message and change. An unread message's ttl ends in `expires_in_ms`, if not 0."""

    unread: int = 0
    read_seq: int = 0
    head_seq: int = 0
    revision: int = 0
    expires_in_ms: int = 0

    def shown(self) -> dict[str, object]:
        unread, read_seq, head_seq, revision, expires_in_ms = self
        shown: dict[str, object] = {"unread": unread, "read_seq": read_seq, "head_seq": head_seq, "revision": revision}
        return shown | {"expires_in": expires_in_ms / 1000} if expires_in_ms else shown


Action = Literal["count", "read", "mark_read", "mark_unread", "remove", "clear"]


class Tallying(NamedTuple):
    """`mark` goes with `seq` if that came from an id. One that `is_rough` may count cold messages past their time."""

    action: Action
    seq: int
    mark: bytes | None
    keep_ms: int
    is_rough: bool = False
    loan: bytes | None = None


class Tallied(NamedTuple):
    tally: Tally | None
    refusal: Literal["unknown", "expired", "removed"] | None
    head: int = 0
    wish: Wish | None = None


class Fates(NamedTuple):
    """A removed message counts as read."""

    first_seq: int
    head_seq: int
    acked_seq: int
    read_seq: int
    are_read: Sequence[int]


class Entering(NamedTuple):
    """`seq` and `mark` are the place that the device has given, if any. Without `keep_ms`, nothing is counted."""

    device: str
    seq: int | None
    mark: bytes | None
    linger_ms: int
    keep_ms: int | None = None
    loan: bytes | None = None


class Unfinished(NamedTuple):
    wish: Wish


class Acking(NamedTuple):
    """`places` has a seq and a mark for each id."""

    is_stored: bool
    device: str
    loan: bytes | None = None
    places: Sequence[int | bytes] = ()


class Acked(NamedTuple):
    """`foreign` has the positions of the ids that are not this log's."""

    head: int
    foreign: Sequence[int] = ()
    wish: Wish | None = None


class Keeping(NamedTuple):
    keep_ms: int
    loan: bytes | None = None


class Seeking(NamedTuple):
    keep_ms: int
    seq: int | None
    mark: bytes
    key: str
    loan: bytes | None = None


class Sighting(NamedTuple):
    """`reason` is why there is no entry, and `due` is when a scheduled message with the key will come."""

    now: int
    seq: int
    entry: bytes | None
    is_delivered: bool
    reason: str | None
    due: int | None
    devices: Sequence[str] = ()
    wish: Wish | None = None


class DevicePlace(NamedTuple):
    device: str
    acked_seq: int
    start_seq: int
    last_active: int


class Progress(NamedTuple):
    first_seq: int
    head_seq: int
    acked_seq: int
    read_seq: int
    devices: Sequence[DevicePlace] = ()
    wish: Wish | None = None


class Identified(NamedTuple):
    format: str
    epoch: str
    archive: str | None
    archive_name: str | None


# The mover copies what is due, a search all that there is, and a reader nothing.
Purpose = Literal["move", "search", "read"]


class Visit(NamedTuple):
    limits: bytes
    purpose: Purpose


class Offer(NamedTuple):
    """It is `busy` during another's visit. The entries follow `border.copied`, and a trim needs so many `stubs`."""

    status: Literal["done", "busy", "offered"]
    border: Border
    ticket: int = 0
    head: int = 0
    entries: Sequence[bytes] = ()
    amendments: Sequence[bytes] = ()
    stubs: int = 0


class Confirmation(NamedTuple):
    """What the archive made of an offer. Unless it `is_written`, this only ends the visit."""

    limits: bytes
    born: int
    ticket: int
    is_written: bool = False
    is_unfinished: bool = True
    copied: int = 0
    applied: int = 0
    newer_ticket: int = 0
    stubs: bytes | None = None


class Survey(NamedTuple):
    """`head` is the archive's."""

    born: int
    head: int
    keep_ms: int


class VisitScripts(NamedTuple):
    offer: Script[Offer]
    confirm: Script[Border]


def visit_scripts(*kind: Path) -> VisitScripts:
    """For a kind of log, whose own rules are in these files: see visit.lua."""
    libraries = *LOG, _LIMITS, _FOLDER / "visit.lua", *kind
    return VisitScripts(
        Script(_FOLDER / "offer.lua", *libraries, takes=Visit, gives=Offer, bulky=True),
        Script(_FOLDER / "confirm.lua", *libraries, takes=Confirmation, gives=Border, bulky=True),
    )


APPEND = Script(_FOLDER / "append.lua", *LOG, *APPENDER, shares=Writer, takes=Append, gives=Appended, jobs_a_call=400)
APPEND_USUAL: Script[Appended | bytes | None] = Script(
    _FOLDER / "append_usual.lua", *LOG, *USUAL, shares=Writer, gives=Appended, jobs_a_call=400
)
APPEND_KEYED = Script(
    _FOLDER / "append_keyed.lua", *LOG, *APPENDER, _CLAIMS, shares=Writer, takes=Append, gives=Appended, jobs_a_call=400
)
APPEND_COLLAPSING = Script(
    _FOLDER / "append_collapsing.lua",
    *LOG,
    *APPENDER,
    _CLAIMS,
    _MARKS,
    _REMOVAL,
    shares=Writer,
    takes=Append,
    gives=Appended,
    jobs_a_call=400,
)
APPEND_ALIKE: Script[Appended | bytes | None] = Script(
    _FOLDER / "append_alike.lua", *LOG, *USUAL, shares=Alike, gives=Appended, jobs_a_call=400
)
CLAIM = Script(_FOLDER / "claim.lua", *LOG, _CLAIMS, takes=Claim, gives=Claimed)
CHARGE = Script(_FOLDER / "charge.lua")
READ = Script(_FOLDER / "read.lua", *LOG, takes=Reading, gives=Run, bulky=True)
HEADS: Script[int | bytes] = Script(_FOLDER / "heads.lua", *LOG, _FOLLOWED, jobs_a_call=1000, keys_only=True)
ENDS: Script[int | bytes] = Script(_FOLDER / "ends.lua", *LOG, _FOLLOWED)
ENTER: Script[Any] = Script(_FOLDER / "enter.lua", *LOG, _DEVICES, _MARKS, takes=Entering, gives=Unfinished)
ACK = Script(_FOLDER / "ack.lua", *LOG, _DEVICES, takes=Acking, gives=Acked)
TALLY = Script(_FOLDER / "tally.lua", *LOG, _MARKS, _REMOVAL, takes=Tallying, gives=Tallied)
REMOVE = Script(_FOLDER / "remove.lua", *LOG, _REMOVAL)
SET_ASIDE = Script(_FOLDER / "set_aside.lua")
WROTE = Script(_FOLDER / "wrote.lua")
FATES = Script(_FOLDER / "fates.lua", *LOG, _DEVICES, _MARKS, gives=Fates)
STATUS = Script(_FOLDER / "status.lua", *LOG, _DEVICES, _CLAIMS, takes=Seeking, gives=Sighting)
PROGRESS = Script(_FOLDER / "progress.lua", *LOG, _DEVICES, takes=Keeping, gives=Progress)
VISIT = visit_scripts()
VISIT_INBOX = visit_scripts(_MARKS, _FOLDER / "visiting_inbox.lua")
SURVEY: Script[Border | None] = Script(_FOLDER / "survey.lua", *LOG, takes=Survey, gives=Border)
ERASE = Script(_FOLDER / "erase.lua", SHELF)
IDENTIFY = Script(_FOLDER / "identify.lua", gives=Identified)


def log_keys(channel: str) -> tuple[str, str]:
    return key("state", channel), key("entries", channel)


def keys_with_claims(channel: str) -> tuple[str, str, str]:
    return *log_keys(channel), key("claims", channel)


def keys_with_marks(inbox: str) -> tuple[str, str, str]:
    return *log_keys(inbox), key("marks", inbox)


def all_keys(channel: str) -> tuple[str, ...]:
    return *keys_with_claims(channel), key("marks", channel), key("names", channel)
