"""MQTT's Lua scripts."""

from pathlib import Path

from longline.logic.queues.scripts import QUEUE
from longline.router.redis.script import Script

_FOLDER = Path(__file__).with_name("lua")

OPEN = Script(_FOLDER / "open.lua", QUEUE)
QUIT = Script(_FOLDER / "quit.lua", QUEUE)
CLAIM = Script(_FOLDER / "claim.lua")
RETAIN = Script(_FOLDER / "retain.lua")
RETAINED = Script(_FOLDER / "retained.lua")
