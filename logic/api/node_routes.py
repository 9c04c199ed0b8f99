"""For operators: nodes, draining, metrics and health."""

from typing import Literal

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from longline.common.errors import Unavailable
from longline.logic.api.route import Context, Fields, Route, Shape
from longline.logic.backend import Answer


class Node(Shape):
    id: str
    tier: Literal["entry", "logic"]
    pid: int
    address: str
    connections: int
    draining: bool


class Nodes(Shape):
    nodes: list[Node]


class Health(Shape):
    status: Literal["ok"]


def nodes(context: Context, request: Fields) -> Answer:
    """List the running Entries and Logics."""
    return context.backend.nodes()


def drain(context: Context, request: Fields, id: str) -> Answer:
    """Have a node hand its work to the others, and stop."""
    return context.backend.drain(id)


def metrics(context: Context, request: Fields) -> bytes:
    """Read every node's metrics, in Prometheus's text format."""
    return context.backend.metrics().encode()


def healthz(context: Context, request: Fields) -> Answer:
    """Check that this Logic runs."""
    return {"status": "ok"}


def readyz(context: Context, request: Fields) -> Answer:
    """Check that this Logic can serve requests."""
    if not context.backend.ready():
        raise Unavailable("not ready: Redis does not answer")
    return {"status": "ok"}


ROUTES = [
    Route("GET", "/v1/nodes", nodes, answer=Nodes),
    Route("POST", "/v1/nodes/{id}/drain", drain),
    Route("GET", "/v1/metrics", metrics, content_type=CONTENT_TYPE_PLAIN_0_0_4),
    Route("GET", "/healthz", healthz, answer=Health, needs_key=False),
    Route("GET", "/readyz", readyz, answer=Health, needs_key=False),
]
