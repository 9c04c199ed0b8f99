"""The nodes of the gateway, and the leases by which they show that they are alive.

A lease holds no expiry time. It changes at each renewal, and a Logic that sees it stand still, by
its own monotonic clock, declares the node dead. So no wall clock can kill a node, nor can an outage of Redis.
"""

from dataclasses import asdict, dataclass, fields, replace

from longline.common import jsonio
from longline.router import scripts
from longline.router.redis.database import Database

_NODES = "ll:nodes"


@dataclass(frozen=True)
class Node:
    id: str
    tier: str
    address: str
    pid: int
    connections: int
    draining: bool
    seconds: float
    beat: int
    nonce: str
    dead: bool = False

    def encode(self) -> bytes:
        return jsonio.dump(asdict(self))

    @classmethod
    def decode(cls, raw: bytes) -> "Node":
        # A later release may have added fields.
        values = jsonio.load(raw)
        return cls(**{field.name: values[field.name] for field in fields(cls)})


class Leases:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._as_stored: dict[Node, bytes] = {}

    def renew(self, node: Node) -> tuple[bool, int]:
        """Returns whether Redis had forgotten the node's previous beat, and Redis's time."""
        [(raw, now)] = self._database.run(scripts.RENEW, [((_NODES,), (node.id, node.encode()))])
        before = raw and Node.decode(raw)
        return not before or before.dead or before.beat < node.beat - 1, now

    def read(self) -> dict[str, Node]:
        self._as_stored = {Node.decode(raw): raw for raw in self._database.ask("HVALS", _NODES)}
        return {node.id: node for node in self._as_stored}

    def find(self, node_id: str) -> Node | None:
        raw = self._database.ask("HGET", _NODES, node_id)
        return Node.decode(raw) if raw else None

    def declare_dead(self, node: Node) -> bool:
        return self._replace(node, replace(node, dead=True).encode())

    def remove(self, node: Node) -> bool:
        return self._replace(node, b"")

    def resign(self, node_id: str) -> None:
        self._database.ask("HDEL", _NODES, node_id)

    def _replace(self, node: Node, lease: bytes) -> bool:
        expected = self._as_stored.get(node) or node.encode()
        return bool(self._database.run(scripts.REPLACE_LEASE, [((_NODES,), (node.id, expected, lease))])[0])
