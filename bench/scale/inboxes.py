"""A push among ten thousand stored inboxes, and among a million."""

import time
from collections.abc import Iterator

from bench.generator import BODY
from bench.rig import running
from bench.scale.pushing import push_us

_COUNTS = (10_000, 1_000_000)
_MOST_RATIO = 1.25


def run() -> Iterator[str]:
    users, costs, stored = [f"user-{number}" for number in range(_COUNTS[-1])], [], 0
    with running() as rig:
        store = rig.redis()
        # A rewrite of the append-only file would fall into one measurement and not the other.
        store.config_set("auto-aof-rewrite-percentage", 0)
        for count in _COUNTS:
            for at in range(stored, count, 1000):
                rig.backend.push(users[at : at + 1000], text=BODY)
            stored, size = count, rig.memory()["redis"]
            time.sleep(1)
            costs.append(push_us(rig, users[:count]))
            print(f"{count:9,} inboxes: a push costs {costs[-1]:.0f} us; Redis has {size:,.0f} MiB", flush=True)
    if costs[1] > _MOST_RATIO * costs[0]:
        yield "a push costs more among more inboxes"
