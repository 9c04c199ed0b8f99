"""What a publish and a pull cost with a thousand messages waiting, and with a million."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from bench.command import by_role
from bench.generator import BODY
from bench.rig import Rig, running

_BATCH, _ROUNDS = 1000, 60
_DEPTHS = {"shallow": 1000, "deep": 1_000_000}
_MOST_RATIO, _MOST_GROWTH_MIB = 1.25, 5


def _publish(rig: Rig, queue: str) -> None:
    rig.backend.batch([{"op": "publish", "channel": queue, "text": BODY}] * _BATCH)


def _pull(rig: Rig, queue: str) -> None:
    assert rig.backend.ack(queue, rig.backend.pull(queue, max=_BATCH))["settled"] == _BATCH


def _cpu_us(rig: Rig, work: Callable[[], None]) -> float:
    before = sum(rig.cpu_seconds().values())
    work()
    return 1e6 * (sum(rig.cpu_seconds().values()) - before) / _BATCH


def run() -> Iterator[str]:
    with running() as rig:
        memory = []
        for queue, depth in _DEPTHS.items():
            rig.backend.put_queue(queue, queue)
            for _ in range(_ROUNDS):
                _publish(rig, queue)
                _pull(rig, queue)
            for _ in range(depth // _BATCH):
                _publish(rig, queue)
            memory.append(rig.memory())
        store = rig.redis()
        store.config_set("auto-aof-rewrite-percentage", 0)
        while store.info("persistence")["aof_rewrite_in_progress"]:
            time.sleep(0.1)
        costs = {(queue, act): 0.0 for queue in _DEPTHS for act in (_publish, _pull)}
        for queue, act in [*costs] * _ROUNDS:
            costs[queue, act] += _cpu_us(rig, partial(act, rig, queue)) / _ROUNDS
    for (queue, depth), held in zip(_DEPTHS.items(), memory, strict=True):
        figures = f"a publish {costs[queue, _publish]:.0f} us, a pull and its ack {costs[queue, _pull]:.0f} us"
        print(f"{depth:9,} waiting: {figures}; MiB: {by_role(held)}")
    if any(costs["deep", act] > _MOST_RATIO * costs["shallow", act] for act in (_publish, _pull)):
        yield "a deep queue costs more"
    if any(memory[1][tier] - memory[0][tier] > _MOST_GROWTH_MIB for tier in ("entry", "logic")):
        yield "a deep queue takes memory outside Redis"
