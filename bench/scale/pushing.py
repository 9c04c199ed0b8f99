"""What a push costs."""

import random
import statistics
from collections.abc import Sequence

from bench.generator import BODY
from bench.rig import Rig

_BATCH, _BATCHES, _ROUNDS = 100, 50, 7


def push_us(rig: Rig, users: Sequence[str]) -> float:
    """CPU for one durable push to one of these users, sent in batches. The median passes over an audit."""
    choose, costs = random.Random(1).choices, []
    for _ in range(_ROUNDS):
        before = sum(rig.cpu_seconds().values())
        for _ in range(_BATCHES):
            rig.backend.batch(
                [{"op": "push", "users": [user], "text": "x" * len(BODY)} for user in choose(users, k=_BATCH)]
            )
        costs.append(1e6 * (sum(rig.cpu_seconds().values()) - before) / (_BATCH * _BATCHES))
    return statistics.median(costs)
