"""A real Redis Cluster of three masters, which longline reaches as a user with the least rights."""

import functools

import redis

from tests.harness.processes import free_port, wait_until
from tests.harness.redis_access import CLUSTER_COMMANDS, CREDENTIALS, acl_file
from tests.harness.redis_server import SingleRedis

_SLOTS = 16_384


class ClusterNode(SingleRedis):
    def __init__(self, folder, **options):
        self.bus_port = free_port()
        usual = {"cluster_enabled": "yes", "cluster_port": self.bus_port, "repl_diskless_sync_delay": 0}
        super().__init__(folder, **usual | {"aclfile": acl_file(folder, CLUSTER_COMMANDS)} | options)

    def cluster(self, *words):
        return self.client.execute_command("CLUSTER", *words)

    @functools.cached_property
    def id(self):
        return self.cluster("MYID")

    def sees(self, count):
        """Whether it serves, and has met this many nodes, itself among them."""
        met = [line for line in self.cluster("NODES").splitlines() if b"handshake" not in line]
        return len(met) == count and b"cluster_state:ok" in self.cluster("INFO")


class ClusterRedis:
    """Keywords are Redis options for every node."""

    def __init__(self, folder, **options):
        self._folder, self._options = folder, options
        self.nodes = [self._make_node() for _ in range(3)]
        self.url = f"redis+cluster://{CREDENTIALS}" + ",".join(f"127.0.0.1:{node.port}" for node in self.nodes)
        self.client = None

    def _make_node(self):
        return ClusterNode(self._folder, **self._options)

    def start(self):
        count = len(self.nodes)
        for at, node in enumerate(self.nodes):
            node.start()
            node.cluster("SET-CONFIG-EPOCH", at + 1)
            node.cluster("ADDSLOTSRANGE", _SLOTS * at // count, _SLOTS * (at + 1) // count - 1)
            self._introduce(node, self.nodes[:at])
        self._wait_for_agreement()
        self.client = redis.RedisCluster("127.0.0.1", self.nodes[0].port)
        return self

    def add_node(self, replica_of=None):
        """A further node: a master without slots, or a replica."""
        node = self._make_node()
        self.nodes.append(node)
        self._introduce(node.start(), self.nodes[:-1])
        self._wait_for_agreement()
        if replica_of:
            node.cluster("REPLICATE", replica_of.id)
            wait_until(lambda: node.client.info("replication")["master_link_status"] == "up", "the replica's copy")
        return node

    def _introduce(self, node, others):
        for other in others:
            node.cluster("MEET", "127.0.0.1", other.port, other.bus_port)

    def _wait_for_agreement(self):
        wait_until(lambda: all(node.sees(len(self.nodes)) for node in self.nodes), "the cluster to form")

    def owners(self):
        """The node of each slot that holds a key."""
        return {
            node.cluster("KEYSLOT", key): node for node in self.nodes for key in node.client.scan_iter(count=10_000)
        }

    def move_slot(self, slot, source, target, meanwhile=lambda: None):
        """As `redis-cli --cluster reshard` does, but a key at a time. Calls `meanwhile` once all have left."""
        target.cluster("SETSLOT", slot, "IMPORTING", source.id)
        source.cluster("SETSLOT", slot, "MIGRATING", target.id)
        while keys := source.cluster("GETKEYSINSLOT", slot, 1):
            source.client.migrate("127.0.0.1", target.port, keys, 0, 30_000)
        meanwhile()
        for node in dict.fromkeys((target, source, *self.nodes)):
            node.cluster("SETSLOT", slot, "NODE", target.id)

    def close(self):
        if self.client:
            self.client.close()
        for node in self.nodes:
            node.close()
