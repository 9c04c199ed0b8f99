"""One client sends as fast as its socket takes, with and without `rate_limit`."""

import asyncio

from bench.overload.bystander import standing_by
from bench.peer import Peer, abort, crowd, frame
from bench.rig import running


async def _flood(peer: Peer) -> None:
    burst = frame("publish", channel="flood", text="x" * 200) * 2000
    while True:
        if not peer.transport.get_write_buffer_size():
            peer.send(burst)
        await asyncio.sleep(0.005)


async def run(seconds: float) -> list[str]:
    misses = []
    for rate_limit in (1000, 0):
        with running(rate_limit=rate_limit) as rig:
            flooder, *others = await crowd(rig, ("flooder", "one", "other"))
            async with standing_by(others[0]) as calm:
                await asyncio.sleep(seconds / 30)
            flooding = asyncio.create_task(_flood(flooder))
            # Consecutive connections take different lanes, so one of these two shares the flooder's.
            async with standing_by(others[0]) as one, standing_by(others[1]) as other:
                await asyncio.sleep(seconds / 10)
            flooding.cancel()
            print(f"One flooder, rate_limit {rate_limit}: served {flooder.results / (seconds / 10):,.0f}/s")
            print(f"  a bystander before: {calm}\n  on another lane: {one}\n  on the flooder's lane: {other}")
            if one.starved or other.starved:
                misses.append(f"a flooder starved others with rate_limit {rate_limit}")
            abort([flooder, *others])
    return misses
