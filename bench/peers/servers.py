"""longline over two of its protocols, and its peers, each set up as well as we know how."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench import dialects
from bench.processes import Family, free_ports, is_listening, started
from bench.rig import NO_HEARTBEATS, running

_MOSQUITTO = (
    "listener {} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\nmax_queued_messages 0\nlog_type error\n"
)


class Server(NamedTuple):
    dialect: dialects.Dialect
    port: int
    family: Family
    token: Callable[[str], str] = lambda user: ""


@contextlib.contextmanager
def _longline(dialect: dialects.Dialect) -> Iterator[Server]:
    with running(heartbeat_seconds=NO_HEARTBEATS, rate_limit=0) as rig:
        yield Server(dialect, rig.ports[dialect.framing], rig.family, rig.token)


@contextlib.contextmanager
def _peer(dialect: dialects.Dialect, *command: str, settings: str = "") -> Iterator[Server]:
    [port] = free_ports(1)
    words, files = [word.format(port) for word in command], {"settings": settings.format(port)}
    with started(words, lambda said: is_listening(port), files=files) as (family, _):
        yield Server(dialect, port, family)


SERVERS: dict[str, Callable[[], contextlib.AbstractContextManager[Server]]] = {
    "ws": partial(_longline, dialects.WS),
    "mqtt": partial(_longline, dialects.MQTT),
    "mosquitto": partial(_peer, dialects.MQTT, "mosquitto", "-c", "settings", settings=_MOSQUITTO),
    "nats": partial(_peer, dialects.NATS, "nats-server", "--addr", "127.0.0.1", "--port", "{}"),
    "socketio": partial(
        _peer, dialects.SOCKETIO, sys.executable, str(Path(__file__).with_name("socketio_server.py")), "{}"
    ),
}
