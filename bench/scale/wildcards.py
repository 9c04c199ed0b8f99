"""A publish with no wildcard subscriptions, and with 100,000 that do not match it."""

import statistics
import time
from collections.abc import Iterator

from bench.dialects import MQTT
from bench.generator import Client, Generator, connected
from bench.peers.servers import SERVERS
from bench.peers.shapes import SHAPES, clients_for
from bench.processes import Family

_HOLDERS, _EACH = 1000, 100
_MOST_RATIO = 1.5
_PATTERNS = ("site/{}/+/state", "+/{}/#", "+/+/{}", "to-{}/x/#")


def _cpu_us(generator: Generator) -> float:
    return statistics.median(generator.run(2, 1000).cpu_us for _ in range(5))


def _await_rest(family: Family) -> None:
    """Each new filter is searched for retained messages, most of them after its SUBACK."""
    before = -1.0
    while (spent := sum(family.cpu_seconds().values())) - before > 0.1:
        before = spent
        time.sleep(1)


def run() -> Iterator[str]:
    with SERVERS["mqtt"]() as server:
        filters = [_PATTERNS[number % len(_PATTERNS)].format(number) for number in range(_HOLDERS * _EACH)]
        holders = [
            Client(MQTT.greeting(f"holder-{at}", server.token(f"holder-{at}"), filters[at::_HOLDERS], False))
            for at in range(_HOLDERS)
        ]
        with connected("mqtt", server.port, clients_for(server, SHAPES["unicast"]), server.family.cpu_seconds) as load:
            without = _cpu_us(load)
            with connected("mqtt", server.port, holders):
                _await_rest(server.family)
                among = _cpu_us(load)
    print(
        f"A publish costs {without:.1f} us, and {among:.1f} among {len(filters):,} filters: {among / without:.2f} times"
    )
    if among > _MOST_RATIO * without:
        yield f"filters make a publish cost over {_MOST_RATIO} times as much"
