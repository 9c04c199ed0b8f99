"""The nodes of the gateway, and the leases by which they show that they are alive.

A lease holds no expiry time. It changes at each renewal, and a Logic that sees it stand still, by
its own monotonic clock, declares the node dead. So no wall clock can kill a node, nor can an outage of Redis.
"""

import time
from dataclasses import dataclass, fields, replace

from longline.common import jsonio
from longline.router import scripts
from longline.router.redis.database import Database

NODES_KEY = "ll:nodes"
ASK_IDS = "HKEYS", NODES_KEY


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
    # By a wall clock, so it counts only against a node that cannot be reached either.
    renewed_at: int | None = None
    has_archive: bool = False

    def encode(self) -> bytes:
        return jsonio.dump(vars(self))

    @classmethod
    def decode(cls, raw: bytes) -> "Node":
        # Another release may have more fields, or fewer.
        values = jsonio.load(raw)
        return cls(**{name: value for name, value in values.items() if name in _NODE_FIELDS})


_NODE_FIELDS = frozenset(field.name for field in fields(Node))


class Leases:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._as_stored: dict[Node, bytes] = {}
        self._tiers: dict[bytes, str] = {}

    def renew(self, node: Node) -> tuple[bool, int, list[str]]:
        """Returns whether Redis had forgotten the node's previous beat, Redis's time, and the Logics with a lease."""
        lease = replace(node, renewed_at=int(time.time())).encode()
        (raw, now), ids = self._database.run_and_ask(scripts.RENEW, [((NODES_KEY,), (node.id, lease))], [ASK_IDS])
        before = raw and Node.decode(raw)
        return not before or before.dead or before.beat < node.beat - 1, now, self.of_tier("logic", ids)

    def read(self) -> dict[str, Node]:
        self._as_stored = {Node.decode(raw): raw for raw in self._database.ask("HVALS", NODES_KEY)}
        return {node.id: node for node in self._as_stored}

    def of_tier(self, wanted: str, ids: list[bytes]) -> list[str]:
        """Given the reply to `ASK_IDS`. This is asked often, so only new leases are read."""
        tiers = {node_id: self._tiers[node_id] for node_id in ids if node_id in self._tiers}
        if new := [node_id for node_id in ids if node_id not in tiers]:
            leases = zip(new, self._database.ask("HMGET", NODES_KEY, *new), strict=True)
            tiers |= {node_id: Node.decode(raw).tier for node_id, raw in leases if raw}
        self._tiers = tiers
        return [node_id.decode() for node_id, tier in tiers.items() if tier == wanted]

    def entries(self) -> list[str]:
        return [node.id for node in self.read().values() if node.tier == "entry"]

    def find(self, node_id: str) -> Node | None:
        raw = self._database.ask("HGET", NODES_KEY, node_id)
        return Node.decode(raw) if raw else None

    def declare_dead(self, node: Node) -> bool:
        return self._replace(node, replace(node, dead=True).encode())

    def remove(self, node: Node) -> bool:
        return self._replace(node, b"")

    def resign(self, node_id: str) -> None:
        self._database.ask("HDEL", NODES_KEY, node_id)

    def _replace(self, node: Node, lease: bytes) -> bool:
        expected = self._as_stored.get(node) or node.encode()
        return bool(self._database.run(scripts.REPLACE_LEASE, [((NODES_KEY,), (node.id, expected, lease))])[0])
