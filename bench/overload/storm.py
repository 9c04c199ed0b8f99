"""Every client is dropped, gets a backlog, and reconnects at the same moment. Each obeys `retry_ms`."""

import asyncio
import time

from bench.overload.bystander import standing_apart
from bench.peer import Peer, abort, crowd
from bench.rig import Rig, running

_BACKLOG = 3
_USERS_A_PUSH = 1000
_PATIENCE_SECONDS = 90


async def _come_back(rig: Rig, token: str) -> tuple[Peer, int]:
    """Returns the connection, once it has its backlog, and how often it was turned away."""
    refusals = 0
    while True:
        peer = await Peer.connect(rig.port, token)
        while peer.messages < _BACKLOG and not peer.closed:
            await peer.news()
        if not peer.closed:
            return peer, refusals
        refusals += 1
        await asyncio.sleep(peer.farewell.get("retry_ms", 1000) / 1000)


async def run(clients: int) -> list[str]:
    with running(heartbeat_seconds=_PATIENCE_SECONDS) as rig:
        users = [f"user-{number}" for number in range(clients)]
        tokens = [rig.token(user) for user in users]
        abort(await crowd(rig, users))
        await asyncio.sleep(0)
        for number in range(_BACKLOG):
            for at in range(0, clients, _USERS_A_PUSH):
                rig.backend.push(users[at : at + _USERS_A_PUSH], data=number)

        with standing_apart(rig.port, rig.token("bystander")) as waits:
            began = time.monotonic()
            returns = [asyncio.create_task(_come_back(rig, token)) for token in tokens]
            back, outside = await asyncio.wait(returns, timeout=_PATIENCE_SECONDS)
            seconds = time.monotonic() - began
        for task in outside:
            task.cancel()
        refusals = [task.result()[1] for task in back]
        print(f"Reconnect storm: {len(back):,} of {clients:,} had their {_BACKLOG} messages in {seconds:.1f} s")
        print(f"  {sum(refusals):,} logins were told to come back, none more than {max(refusals, default=0)} times")
        print(f"  a bystander: {waits}")
        print("  MiB:", ", ".join(f"{tier} {size:.0f}" for tier, size in rig.memory().items()))
        abort(task.result()[0] for task in back)
    return ["a reconnect storm left clients outside, or starved a bystander"] if outside or waits.starved else []
