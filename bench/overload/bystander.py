"""A client that asks little, and times each answer."""

import asyncio
import contextlib
import math
import multiprocessing
from collections.abc import AsyncIterator, Iterator
from multiprocessing.connection import Connection

from bench.peer import Peer, frame

_PAUSE_SECONDS = 0.02
_STARVED_SECONDS = 1


class Waits(list[float]):
    """In seconds. A request that failed counts as never answered."""

    @property
    def starved(self) -> bool:
        return max(self) > _STARVED_SECONDS

    def __str__(self) -> str:
        ordered = sorted(self)
        median, p99, most = (1000 * ordered[int(share * (len(ordered) - 1))] for share in (0.5, 0.99, 1))
        return f"p50 {median:.1f} ms, p99 {p99:.1f} ms, longest {most:.1f} ms, of {len(ordered)} publishes"


@contextlib.asynccontextmanager
async def standing_by(peer: Peer) -> AsyncIterator[Waits]:
    waits, leaving = Waits(), False

    async def converse() -> None:
        while not leaving:
            seconds = await peer.ask(frame("publish", channel="bystander", text="hello"))
            waits.append(math.inf if peer.closed or peer.errors else seconds)
            await asyncio.sleep(_PAUSE_SECONDS)

    task = asyncio.create_task(converse())
    try:
        yield waits
    finally:
        leaving = True
        await task


@contextlib.contextmanager
def standing_apart(port: int, token: str) -> Iterator[Waits]:
    """In a process of its own, for when our own loop is too busy to time anything."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_stand_until_told, args=(port, token, theirs), daemon=True)
    process.start()
    theirs.close()
    ours.recv()
    waits = Waits()
    yield waits
    ours.send("leave")
    waits += ours.recv()
    process.join()


def _stand_until_told(port: int, token: str, pipe: Connection) -> None:
    async def stand() -> None:
        async with standing_by(await Peer.connect(port, token)) as waits:
            pipe.send("ready")
            await asyncio.to_thread(pipe.recv)
        pipe.send(waits)

    asyncio.run(stand())
