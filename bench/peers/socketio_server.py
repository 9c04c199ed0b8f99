"""python-socketio on uvicorn, with a room for each channel. Its argument is the port."""

import sys

import socketio
import uvicorn

rooms = socketio.AsyncServer(async_mode="asgi", async_handlers=False, ping_interval=3600)


async def join(client: str, channel: str) -> None:
    await rooms.enter_room(client, channel)


async def say(client: str, channel: str, text: str) -> None:
    await rooms.emit("said", text, to=channel)


for handler in (join, say):
    rooms.on(handler.__name__, handler)
uvicorn.run(
    socketio.ASGIApp(rooms),
    port=int(sys.argv[1]),
    loop="uvloop",
    backlog=4096,
    ws_ping_interval=None,
    log_level="error",
)
