"""Pages of `conversations` for a user who has 2,000: half of them groups, and all with something unread."""

import asyncio
import statistics
from collections.abc import Iterator

from bench.generator import BODY
from bench.peer import Peer, abort, crowd, frame
from bench.rig import NO_HEARTBEATS, Rig, running

_CONVERSATIONS, _UNREAD = 2000, 5
_ASKS = 100
_MOST_MS = 50


async def _waits_ms(rig: Rig) -> list[float]:
    others = [f"user-{number}" for number in range(_CONVERSATIONS // 2)]
    for other in others:
        rig.backend.put_conversation(f"with-{other}", ["reader", other])
    peers = await crowd(rig, others)
    for other, peer in zip(others, peers, strict=True):
        sends = frame("send", to="reader", text=BODY) + frame("send", conversation=f"with-{other}", text=BODY)
        await peer.ask(sends * _UNREAD, 2 * _UNREAD)
    reader = await Peer.connect(rig.port, rig.token("reader"))
    # The first page, and pages from all over the list.
    pages = [{}, *({"before": f"with-{other}"} for other in others[100 :: len(others) // _ASKS])]
    waits = [1000 * await reader.ask(frame("conversations", **page)) for page in pages]
    if any(peer.errors or peer.closed for peer in (reader, *peers)):
        raise SystemExit("a send or a page was refused")
    abort([reader, *peers])
    return waits


def run() -> Iterator[str]:
    with running(heartbeat_seconds=NO_HEARTBEATS) as rig:
        waits = asyncio.run(_waits_ms(rig))
    median, p95 = statistics.median(waits), statistics.quantiles(waits, n=20)[-1]
    print(f"The list: a page of 100 out of {_CONVERSATIONS:,} conversations")
    print(f"  p50 {median:.1f} ms, p95 {p95:.1f} ms, longest {max(waits):.1f} ms, of {len(waits)} pages")
    if p95 > _MOST_MS:
        yield f"more than one page in twenty took over {_MOST_MS} ms"
