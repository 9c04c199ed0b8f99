"""Router's Lua scripts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from longline.router.redis.script import Script

_FOLDER = Path(__file__).with_name("lua")
_USERS, _FIELDS = _FOLDER / "users.lua", _FOLDER / "fields.lua"


class JoinTerms(NamedTuple):
    deadline: int
    device_policy: str


class Join(NamedTuple):
    """`since` is given for a connection that Redis may have forgotten, and `asked_at` for a login that was held up."""

    id: str
    since: int | None
    issued_at: int | None
    device: str
    platform: str
    protocol: str
    asked_at: int | None


class Verdict(NamedTuple):
    """`replaces` are connections' ids. If the user has come online by this, `arrival` is the version of that news."""

    outcome: Literal["ok", "late", "revoked", "kicked", "replaced"]
    since: int = 0
    replaces: Sequence[bytes] = ()
    arrival: int | None = None


class Leave(NamedTuple):
    id: str
    code: str
    reason: str


class Refusal(NamedTuple):
    reason: str
    device: str
    age_ms: int


class Removal(NamedTuple):
    device: str | None
    revokes: bool
    cursor: bytes
    only_finds: bool


class Offline(NamedTuple):
    version: int
    last_seen: int


CLAIM = Script(_FOLDER / "claim.lua", _FIELDS)
INDEX = Script(_FOLDER / "index.lua", _FIELDS)
DROP = Script(_FOLDER / "drop.lua")
CHANGE_ROUTE = Script(_FOLDER / "change_route.lua")
OBSERVE = Script(_FOLDER / "observe.lua")
OCCUPANCY = Script(_FOLDER / "occupancy.lua")
LOOKUP = Script(_FOLDER / "lookup.lua", jobs_a_call=1000, keys_only=True)
MIRROR_CHANGE = Script(_FOLDER / "mirror_change.lua")
MIRROR_VERSION = Script(_FOLDER / "mirror_version.lua", keys_only=True)
MIRROR_SINCE = Script(_FOLDER / "mirror_since.lua")
JOIN: Script[Verdict | int] = Script(_FOLDER / "join.lua", _USERS, shares=JoinTerms, takes=Join, gives=Verdict)
LEAVE = Script(_FOLDER / "leave.lua", _USERS, takes=Leave)
NOTE_REFUSAL = Script(_FOLDER / "note_refusal.lua", _USERS, takes=Refusal)
KICK = Script(_FOLDER / "kick.lua", _USERS, takes=Removal)
GO_OFFLINE: Script[Offline | None] = Script(_FOLDER / "go_offline.lua", _USERS, gives=Offline)
TIMERS_SET = Script(_FOLDER / "timers_set.lua")
TIMERS_DUE = Script(_FOLDER / "timers_due.lua")
TIMERS_CLEAR = Script(_FOLDER / "timers_clear.lua")
TIMERS_ADVANCE = Script(_FOLDER / "timers_advance.lua")
NOW = Script(_FOLDER / "now.lua", keys_only=True)
ROOM = Script(_FOLDER / "room.lua", keys_only=True)
RENEW = Script(_FOLDER / "renew.lua")
REPLACE_LEASE = Script(_FOLDER / "replace_lease.lua")
