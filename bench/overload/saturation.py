"""Find the peak of durable publishes, each with one reader, and then offer three times as many."""

import asyncio
import collections
import time
from collections.abc import Iterator

from bench.overload.bystander import standing_by
from bench.peer import HEARTBEAT, Peer, abort, crowd, frame
from bench.rig import Rig, running

_SENDERS, _IDLERS = 200, 2000
_BODY = "x" * 200
# Far below the default, so that a minute holds many chances to be taken for dead.
_HEARTBEAT_SECONDS = 2
# The peak is the best of these numbers of requests in flight for each sender.
_WINDOWS, _WINDOW_SECONDS = (4, 16, 64, 256), 4
_FACTOR, _LEAST_SHARE, _MOST_GROWTH = 3, 0.7, 1.1
_SAMPLES = 12
_STEP_SECONDS, _MOST_A_STEP = 0.05, 500

Senders = dict[Peer, bytes]


def _answered(senders: Senders) -> int:
    return sum(sender.results for sender in senders)


async def _keep_heartbeats(peers: list[Peer]) -> None:
    while True:
        for share in range(20):
            for peer in peers[share::20]:
                peer.send(HEARTBEAT)
            await asyncio.sleep(_HEARTBEAT_SECONDS / 20)


async def _rate_with(senders: Senders, window: int) -> float:
    began, before = time.monotonic(), _answered(senders)

    async def send(sender: Peer, publish: bytes) -> None:
        while time.monotonic() < began + _WINDOW_SECONDS and not sender.closed:
            await sender.ask(publish * window, window)

    await asyncio.gather(*(send(*each) for each in senders.items()))
    return (_answered(senders) - before) / (time.monotonic() - began)


async def _offer(senders: Senders, rate: float) -> None:
    """On schedule, whatever is answered. What a full socket does not take is sent as soon as it has room."""
    began, sent = time.monotonic(), dict.fromkeys(senders, 0)
    while True:
        due = int((time.monotonic() - began) * rate / len(senders))
        for sender, publish in senders.items():
            if not sender.transport.get_write_buffer_size():
                count = min(due - sent[sender], _MOST_A_STEP)
                sender.send(publish * count)
                sent[sender] += count
        await asyncio.sleep(_STEP_SECONDS)


async def _sample(rig: Rig, senders: Senders, seconds: float) -> tuple[list[float], list[dict[str, float]]]:
    rates, memory = [], []
    for _ in range(_SAMPLES):
        began, before = time.monotonic(), _answered(senders)
        await asyncio.sleep(seconds / _SAMPLES)
        rates.append((_answered(senders) - before) / (time.monotonic() - began))
        memory.append(rig.memory())
    return rates, memory


def _report_memory(samples: list[dict[str, float]]) -> Iterator[str]:
    for tier in samples[0]:
        series = [sample[tier] for sample in samples]
        print(f"  {tier} MiB:", *(f"{size:.0f}" for size in series))
        if max(series[_SAMPLES // 2 :]) > _MOST_GROWTH * max(series[: _SAMPLES // 2]):
            yield f"the memory of {tier} grew"


async def run(seconds: float) -> list[str]:
    # Channels fill up while the peak is found, so that growth afterwards is not just messages being kept.
    with running(heartbeat_seconds=_HEARTBEAT_SECONDS, channel_max=200) as rig:
        everyone = await crowd(rig, (f"user-{number}" for number in range(2 * _SENDERS + _IDLERS + 1)))
        beating = asyncio.create_task(_keep_heartbeats(everyone))
        readers, bystander = everyone[_SENDERS : 2 * _SENDERS], everyone[-1]
        await asyncio.gather(*(peer.ask(frame("subscribe", channel=f"load/{at}")) for at, peer in enumerate(readers)))
        senders = {everyone[at]: frame("publish", channel=f"load/{at}", text=_BODY) for at in range(_SENDERS)}
        peak = max([await _rate_with(senders, window) for window in _WINDOWS])

        offering = asyncio.create_task(_offer(senders, _FACTOR * peak))
        async with standing_by(bystander) as waits:
            rates, memory = await _sample(rig, senders, seconds)
        began = time.monotonic()
        newcomer = await Peer.connect(rig.port, rig.token("newcomer"))
        login_seconds = time.monotonic() - began
        offering.cancel()
        beating.cancel()

        everyone.append(newcomer)
        closed = collections.Counter(peer.farewell.get("reason") for peer in everyone if peer.closed)
        errors = sum((peer.errors for peer in everyone), collections.Counter[str]())
        mean = sum(rates) / _SAMPLES
        print(f"Saturation: {_SENDERS} senders and readers, {len(_BODY)}-byte bodies, {_IDLERS:,} idle clients")
        print(f"  peak {peak:,.0f}/s; then offered {_FACTOR * peak:,.0f}/s for {seconds:g} s")
        print(f"  served {mean:,.0f}/s, {mean / peak:.0%} of the peak; in the worst twelfth {min(rates) / peak:.0%}")
        print(f"  {_answered(senders) - _SENDERS:,} acknowledged, {sum(peer.messages for peer in readers):,} read")
        print(f"  closed {dict(closed)}, errors {dict(errors)}, gaps {sum(peer.gaps for peer in readers)}")
        print(f"  a bystander: {waits}; a login took {login_seconds * 1000:.0f} ms")
        misses = list(_report_memory(memory))
        abort(everyone)
    if mean < _LEAST_SHARE * peak:
        misses.append(f"throughput fell below {_LEAST_SHARE:.0%} of its peak")
    if errors or waits.starved:
        misses.append("saturation failed requests, or starved a bystander")
    if closed:
        misses.append("clients that kept their heartbeat were closed")
    return misses
