"""The queues' Lua scripts, and the keys that they take."""

from functools import lru_cache
from pathlib import Path

from longline.router.redis.keys import key
from longline.router.redis.script import Script

_FOLDER = Path(__file__).with_name("lua")
QUEUE, _TAKING = _FOLDER / "queue.lua", _FOLDER / "taking.lua"
_KINDS = ("queue", "items", "ready", "held", "timers", "waiting", "chores", "seen")

PUT = Script(_FOLDER / "put.lua", QUEUE)
WORK = Script(_FOLDER / "work.lua", QUEUE, _TAKING)
PULL = Script(_FOLDER / "pull.lua", QUEUE, _TAKING)
RECEIPTS = Script(_FOLDER / "receipts.lua", QUEUE, _TAKING)
TEND = Script(_FOLDER / "tend.lua", QUEUE)
TIE = Script(_FOLDER / "tie.lua", QUEUE)
DECLARE = Script(_FOLDER / "declare.lua", QUEUE)
EDIT = Script(_FOLDER / "edit.lua", QUEUE)
REMOVE = Script(_FOLDER / "remove.lua", QUEUE)
PEEK = Script(_FOLDER / "peek.lua", QUEUE)
ENLIST = Script(_FOLDER / "enlist.lua")


@lru_cache(maxsize=256)
def queue_keys(queue: str) -> tuple[str, ...]:
    """The state comes first."""
    return tuple([key(kind, queue) for kind in _KINDS])
