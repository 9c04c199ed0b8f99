"""What a push costs."""

import random
import statistics
import time
from collections.abc import Sequence

from bench.generator import BODY
from bench.rig import Rig

_BATCH, _BATCHES, _ROUNDS = 100, 50, 7


def push_us(rig: Rig, users: Sequence[str], idle_share: float = 0) -> float:
    """CPU for one durable push to one of these users, sent in batches, less the share of a core that idling takes."""
    choose, costs = random.Random(1).choices, []
    for _ in range(_ROUNDS):
        before, began = sum(rig.cpu_seconds().values()), time.monotonic()
        for _ in range(_BATCHES):
            rig.backend.batch(
                [{"op": "push", "users": [user], "text": "x" * len(BODY)} for user in choose(users, k=_BATCH)]
            )
        spent = sum(rig.cpu_seconds().values()) - before - idle_share * (time.monotonic() - began)
        costs.append(1e6 * spent / (_BATCH * _BATCHES))
    return statistics.median(costs)
