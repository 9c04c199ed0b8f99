"""The store's Lua scripts, and the keys that they take."""

from pathlib import Path

from longline.router.redis.keys import key
from longline.router.redis.script import Script

_FOLDER = Path(__file__).with_name("lua")
_LOG, _DEVICES = _FOLDER / "log.lua", _FOLDER / "devices.lua"

APPEND = Script(_FOLDER / "append.lua", _LOG)
READ = Script(_FOLDER / "read.lua", _LOG)
HEAD = Script(_FOLDER / "head.lua", _LOG)
ENTER = Script(_FOLDER / "enter.lua", _LOG, _DEVICES)
ACK = Script(_FOLDER / "ack.lua", _LOG, _DEVICES)
MARK_READ = Script(_FOLDER / "mark_read.lua", _LOG)
STATUS = Script(_FOLDER / "status.lua", _LOG, _DEVICES)
IDENTIFY = Script(_FOLDER / "identify.lua")


def log_keys(channel: str) -> tuple[str, str]:
    return key("state", channel), key("entries", channel)
