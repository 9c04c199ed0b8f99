"""Every member is online, and acks and reads each message. The cost for a member must not grow with the group."""

import asyncio
from collections.abc import Iterator

from bench.peer import Peer, abort, crowd, frame
from bench.rig import NO_HEARTBEATS, Rig, running

_SMALL, _LARGE = 1000, 10_000
_RECEIPTS = 60_000
# For each member. Growth with the square would make it ten.
_MOST_GROWTH = 2


async def _all_heard(peers: list[Peer]) -> None:
    """An answer that comes through Logic follows the events of all that was answered before it was asked for."""
    await asyncio.gather(*(peer.ask(frame("publish", channel="nobody", text="", durable=False)) for peer in peers))


async def _cost(rig: Rig, size: int) -> tuple[float, float]:
    """The events and the seconds of CPU that one member's two receipts cause."""
    group, members = f"of-{size}", [f"user-{number}-of-{size}" for number in range(size)]
    rig.backend.put_conversation(group, members)
    peers = await crowd(rig, members)
    messages = [
        rig.backend.send(conversation=group, sender=members[0], text="hi") for _ in range(_RECEIPTS // 2 // size)
    ]
    await _all_heard(peers)
    events, cpu = -sum(peer.messages for peer in peers), -sum(rig.cpu_seconds().values())
    for message in messages:
        ack = frame("ack", channel=f"$chat/{group}", id=message["id"])
        read = frame("read", conversation=group, seq=message["seq"])
        await asyncio.gather(*(peer.ask(ack + read, 2) for peer in peers))
    cpu += sum(rig.cpu_seconds().values())
    await _all_heard(peers)
    events += sum(peer.messages for peer in peers)
    if any(peer.errors or peer.closed for peer in peers):
        raise SystemExit("a receipt was refused, or its sender was closed")
    abort(peers)
    return events / len(messages) / size, cpu / len(messages) / size


def run() -> Iterator[str]:
    print("Receipts: what one member's ack and read cause, with all members online")
    costs = []
    for size in (_SMALL, _LARGE):
        with running(heartbeat_seconds=NO_HEARTBEATS) as rig:
            events, cpu = asyncio.run(_cost(rig, size))
        print(f"  in a group of {size:,}: {events:.2f} events, {1e6 * cpu:.0f} us of CPU")
        costs.append((events, cpu))
    if any(large > _MOST_GROWTH * small for small, large in zip(*costs, strict=True)):
        yield "receipts grew faster than the group"
