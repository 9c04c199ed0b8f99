"""A send to a group of 10,000 with 100 online, beside a send to a group of just 100."""

import contextlib
import statistics
from collections.abc import Iterator

from bench.generator import BODY, Client, Generator, connected
from bench.peer import frame
from bench.rig import NO_HEARTBEATS, Rig, running

_ONLINE, _LARGE = 100, 10_000
_WINDOWS, _ROUNDS, _SECONDS = (1, 100), 3, 1.5
_MOST_RATIO = 2


def _group(rig: Rig, size: int) -> contextlib.AbstractContextManager[Generator]:
    group, members = f"of-{size}", [f"user-{number}-of-{size}" for number in range(size)]
    rig.backend.put_conversation(group, members)
    request = frame("send", conversation=group, text=BODY)
    clients = [
        Client([frame("login", token=rig.token(user))], request=request, audience=_ONLINE) for user in members[:_ONLINE]
    ]
    return connected("tcp", rig.port, clients, rig.cpu_seconds)


def run() -> Iterator[str]:
    print(f"Groups: CPU for a send, with {_ONLINE} members online")
    with running(heartbeat_seconds=NO_HEARTBEATS) as rig, _group(rig, _ONLINE) as small, _group(rig, _LARGE) as large:
        for window in _WINDOWS:
            rounds = [(small.run(_SECONDS, window), large.run(_SECONDS, window)) for _ in range(_ROUNDS)]
            of_small, of_large = (statistics.median(each.cpu_us for each in runs) for runs in zip(*rounds, strict=True))
            costs = f"{of_small:,.0f} us in a group of {_ONLINE}, {of_large:,.0f} us in one of {_LARGE:,}"
            print(f"  {window} in flight: {costs}: {of_large / of_small:.2f} times")
            if of_large > _MOST_RATIO * of_small:
                yield f"a send to a large group cost over {_MOST_RATIO} times as much, with {window} in flight"
            if any(each.lost or each.misplaced for pair in rounds for each in pair):
                yield "messages to a group went astray"
