"""A Redis master with replicas, and three Sentinels that watch it."""

import tempfile
from pathlib import Path

from tests.harness.processes import wait_until
from tests.harness.redis_access import COMMANDS, CREDENTIALS, acl_file
from tests.harness.redis_server import SingleRedis

_SERVICE = "main"
_SENTINEL_PASSWORD = "for-the-sentinels"


class ReplicatedRedis:
    """A master and its replicas, with nobody to promote one. Keywords are Redis options for all of them."""

    def __init__(self, folder, replicas=1, **options):
        options = {"repl_diskless_sync_delay": 0, "aclfile": acl_file(folder, COMMANDS)} | options
        self.servers = [SingleRedis(folder, **options) for _ in range(1 + replicas)]
        self.master, *self.replicas = self.servers
        for replica in self.replicas:
            replica.command += ["--replicaof", "127.0.0.1", self.master.port]
        self.url = f"redis://{CREDENTIALS}127.0.0.1:{self.master.port}"

    @property
    def client(self):
        return self.master.client

    def start(self):
        for server in self.servers:
            server.start()
        self.wait_for_replicas(len(self.replicas))
        return self

    def wait_for_replicas(self, count):
        """Until they confirm writes, which can be a second later than they are listed as online."""

        def confirmed():
            pipeline = self.client.pipeline(transaction=False)
            return pipeline.incr("probe").wait(count, 100).execute()[-1] >= count

        wait_until(confirmed, f"{count} replicas")

    def close(self):
        for server in self.servers:
            server.close()


class Sentinel(SingleRedis):
    def __init__(self, folder, master):
        super().__init__(folder, requirepass=_SENTINEL_PASSWORD)
        config = Path(tempfile.mkdtemp(prefix="sentinel-", dir=folder)) / "sentinel.conf"
        config.write_text(
            f"bind 127.0.0.1\nport {self.port}\nrequirepass {_SENTINEL_PASSWORD}\n"
            f"sentinel monitor {_SERVICE} 127.0.0.1 {master.port} 2\n"
            f"sentinel failover-timeout {_SERVICE} 4000\n"
        )
        self.command = [self.command[0], config, "--sentinel"]

    @property
    def state(self):
        return self.client.sentinel_master(_SERVICE)


class SentinelRedis(ReplicatedRedis):
    def __init__(self, folder, replicas=2, **options):
        super().__init__(folder, replicas, **options)
        self.sentinels = [Sentinel(folder, self.master) for _ in range(3)]
        hosts = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in self.sentinels)
        self.url = f"redis+sentinel://{CREDENTIALS}{hosts}/{_SERVICE}?sentinel_password={_SENTINEL_PASSWORD}"

    def start(self):
        super().start()
        for sentinel in self.sentinels:
            sentinel.start()
        everyone = {"num-other-sentinels": len(self.sentinels) - 1, "num-slaves": len(self.replicas)}
        for sentinel in self.sentinels:
            wait_until(lambda each=sentinel: everyone.items() <= each.state.items(), "the Sentinels to meet")
        return self

    def fail_over(self):
        """Wait until a replica has taken the place of the master, which the test has killed or paused."""
        watching = [sentinel for sentinel in self.sentinels if sentinel.running]
        # Impatient only now, so that a busy machine causes no failover of its own.
        for sentinel in watching:
            sentinel.client.sentinel_set(_SERVICE, "down-after-milliseconds", 1000)
        by_port = {replica.port: replica for replica in self.replicas}
        self.master = wait_until(lambda: by_port.get(watching[0].state["port"]), "a failover", timeout=90)
        self.replicas = [server for server in self.servers if server is not self.master]
        for sentinel in watching:
            sentinel.client.sentinel_set(_SERVICE, "down-after-milliseconds", 30_000)

    def close(self):
        for sentinel in self.sentinels:
            sentinel.close()
        super().close()
