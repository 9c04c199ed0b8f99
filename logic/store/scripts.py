"""The store's Lua scripts, and the keys that they take."""

from pathlib import Path

from longline.router.redis.keys import key
from longline.router.redis.script import Script

_FOLDER = Path(__file__).with_name("lua")
_DEVICES = _FOLDER / "devices.lua"

LOG, APPENDER = _FOLDER / "log.lua", _FOLDER / "appender.lua"

APPEND = Script(_FOLDER / "append.lua", LOG, APPENDER)
READ = Script(_FOLDER / "read.lua", LOG)
HEAD = Script(_FOLDER / "head.lua", LOG)
ENTER = Script(_FOLDER / "enter.lua", LOG, _DEVICES)
ACK = Script(_FOLDER / "ack.lua", LOG, _DEVICES)
MARK_READ = Script(_FOLDER / "mark_read.lua", LOG)
STATUS = Script(_FOLDER / "status.lua", LOG, _DEVICES)
PROGRESS = Script(_FOLDER / "progress.lua", LOG, _DEVICES)
IDENTIFY = Script(_FOLDER / "identify.lua")


def log_keys(channel: str) -> tuple[str, str]:
    return key("state", channel), key("entries", channel)
