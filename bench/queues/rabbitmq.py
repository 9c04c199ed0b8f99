"""Persistent messages through durable queues, each confirmed and acked, here and in RabbitMQ."""

import contextlib
import shutil
from collections.abc import Iterator

from bench.command import by_role
from bench.generator import BODY, Client, Run, connected
from bench.processes import Family, free_ports, is_listening, started
from bench.queues import amqp
from bench.rig import running

_QUEUES, _WINDOW = (1, 10), 1000
_ROUNDS, _SECONDS = 3, 3
_MOST_RATIO = 1.5


@contextlib.contextmanager
def _rabbitmq() -> Iterator[tuple[int, Family]]:
    """With a port mapper of its own, which would otherwise stay behind, on every address."""
    port, distribution, mapper = free_ports(3)
    env = {"ERL_EPMD_PORT": str(mapper), "ERL_EPMD_ADDRESS": "127.0.0.1", "HOME": "{folder}"}
    env |= {f"RABBITMQ_{name}": "{folder}/" + name for name in ("MNESIA_BASE", "LOG_BASE", "ENABLED_PLUGINS_FILE")}
    env |= {"RABBITMQ_NODENAME": "bench@localhost", "RABBITMQ_DIST_PORT": str(distribution)}
    env |= {"RABBITMQ_CONFIG_FILE": "{folder}/bench.conf"}
    settings = f"listeners.tcp.default = 127.0.0.1:{port}\ndistribution.listener.interface = 127.0.0.1\n"
    with (
        started(["epmd"], lambda said: is_listening(mapper), env),
        started(["rabbitmq-server"], lambda said: is_listening(port), env, {"bench.conf": settings}) as (family, _),
    ):
        yield port, family


def _median(port: int, password: str, family: Family, queues: int) -> Run:
    clients: list[Client] = []
    for name in (f"bench-{queues}-{number}" for number in range(queues)):
        clients += (
            Client(amqp.greeting(password, name, True)),
            Client(amqp.greeting(password, name, False), amqp.publish(name), 1),
        )
    with connected("amqp", port, clients, family.cpu_seconds) as generator:
        runs = [generator.run(seconds, _WINDOW) for seconds in (1, *[_SECONDS] * _ROUNDS)]
    if any(each.lost or each.misplaced for each in runs):
        raise SystemExit("messages were lost, repeated or out of order")
    return sorted(runs[1:], key=lambda each: each.cpu_us)[_ROUNDS // 2]


def run() -> Iterator[str]:
    if not (shutil.which("rabbitmq-server") and shutil.which("epmd")):
        raise SystemExit("Put RabbitMQ 4 and its Erlang on PATH, for instance from conda-forge's rabbitmq-server.")
    with running() as rig:
        ours = [_median(rig.ports["amqp"], rig.api_key, rig.family, queues) for queues in _QUEUES]
    with _rabbitmq() as (port, family):
        theirs = [_median(port, "guest", family, queues) for queues in _QUEUES]
    print(f"{len(BODY)}-byte messages, {_WINDOW:,} in flight, a publisher and a consumer for each queue")
    for queues, own, other in zip(_QUEUES, ours, theirs, strict=True):
        shares = by_role(own.cpu_seconds, 1e6 / own.sent)
        print(f"  {queues:2} queues: {own.cpu_us:.1f} us each ({shares}) at {own.rate:,.0f}/s", end="; ")
        print(f"RabbitMQ {other.cpu_us:.1f} us at {other.rate:,.0f}/s: {own.cpu_us / other.cpu_us:.2f} times")
        if own.cpu_us > _MOST_RATIO * other.cpu_us:
            yield f"with {queues} queues, over {_MOST_RATIO} times RabbitMQ's CPU"
