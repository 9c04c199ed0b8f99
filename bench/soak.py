"""Clients, channels and queues come and go for 20 minutes. Exits with 1 unless memory and Redis's keys level off."""

import argparse
import asyncio
import itertools
import random
import secrets
import time

from bench import dialects
from bench.command import by_role
from bench.generator import BODY
from bench.peer import Peer, frame
from bench.queues import amqp
from bench.rig import Rig, running

_USERS, _AT_ONCE, _MOST_STAY_SECONDS = 2000, 1000, 40
# So that what is kept on purpose has reached its limit within the first half. A channel's state lasts 5 minutes more.
_SETTINGS = {"channel_seconds": 30, "inbox_max": 5, "chat_max": 5, "mqtt_session_seconds": 30, "log_level": "warning"}
# The keys follow the pace of the visits, which follows the load on the machine.
_MOST_GROWTH = 1.1


async def _visit(rig: Rig, chance: random.Random) -> None:
    number, channel = chance.randrange(_USERS), f"room/{secrets.token_hex(6)}"
    peer = await Peer.connect(rig.port, rig.token(f"user-{number}"))
    requests = [frame("subscribe", channel=name) for name in (channel, f"{channel}/#")]
    requests += (
        frame("publish", channel=channel, text=BODY, key="first"),
        frame("send", to=f"user-{number ^ 1}", text=BODY),
    )
    await peer.ask(b"".join(requests), len(requests))
    await asyncio.to_thread(rig.backend.push, f"user-{number}", text=BODY)
    if peer.errors:
        raise SystemExit(f"requests failed: {peer.errors}")
    await asyncio.sleep(chance.uniform(0, _MOST_STAY_SECONDS))
    chance.choice((peer.transport.close, peer.transport.abort))()


async def _visit_as(rig: Rig, protocol: str, chance: random.Random) -> None:
    name = f"visitor-{secrets.token_hex(6)}"
    if protocol == "mqtt":
        greeting = dialects.MQTT.greeting(name, rig.token(f"user-{chance.randrange(_USERS)}"), [f"{name}/#"], True)
        # Not a clean session.
        steps = [greeting[0].replace(b"MQTT\4\xc2", b"MQTT\4\xc0"), greeting[1], dialects.MQTT.publish(name, True)]
    else:
        steps = [*amqp.greeting(rig.api_key, name, True, auto_delete=True), amqp.publish(name)]
    reader, writer = await asyncio.open_connection("127.0.0.1", rig.ports[protocol])
    for step in steps:
        writer.write(step)
        if not await reader.read(4096):
            raise SystemExit(f"an {protocol} client was closed")
    await asyncio.sleep(chance.uniform(0, _MOST_STAY_SECONDS))
    writer.transport.abort()


async def _churn(rig: Rig, seed: int, visits: "itertools.count[int]") -> None:
    chance = random.Random(seed)
    await asyncio.sleep(chance.uniform(0, _MOST_STAY_SECONDS / 2))
    for _ in visits:
        protocol = chance.choice(("tcp", "tcp", "mqtt", "amqp"))
        await (_visit(rig, chance) if protocol == "tcp" else _visit_as(rig, protocol, chance))


async def _soak(rig: Rig, minutes: int) -> list[dict[str, float]]:
    visits, store, samples = itertools.count(), rig.redis(), []
    rig.backend.put_queue("events", "$events/#")
    began = time.monotonic()
    async with asyncio.TaskGroup() as group:
        churners = [group.create_task(_churn(rig, seed, visits)) for seed in range(_AT_ONCE)]
        for minute in range(1, minutes + 1):
            await asyncio.sleep(began + 60 * minute - time.monotonic())
            await asyncio.to_thread(rig.backend.delete_queue, "events")
            await asyncio.to_thread(rig.backend.put_queue, "events", "$events/#")
            samples.append(rig.memory() | {"keys": float(store.dbsize())})
            print(f"minute {minute:2}: {next(visits):,} visits; MiB and keys: {by_role(samples[-1])}", flush=True)
        for churner in churners:
            churner.cancel()
    return samples


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--minutes", type=int, default=20)
with running(entries=2, logics=2, **_SETTINGS) as soaked:
    taken = asyncio.run(_soak(soaked, parser.parse_args().minutes))
quarter = max(1, len(taken) // 4)
for what in taken[-1]:
    if min(each[what] for each in taken[-quarter:]) > _MOST_GROWTH * max(
        each[what] for each in taken[: 2 * quarter + 1]
    ):
        raise SystemExit(f"Still growing: {what}")
