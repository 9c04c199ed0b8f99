"""A gateway with a proxy on every link between its tiers."""

from tests.harness import Gateway
from tests.harness.proxy import Proxy


class WiredGateway(Gateway):
    """One Logic, one lane and no periodic audit. `to_entry` stands before the first Entry only."""

    def __init__(self, folder, entries=1, **settings):
        super().__init__(folder, entries=0, logics=0, **{"audit_seconds": 3600, "lanes": 1} | settings)
        self.to_redis = Proxy(self.redis.port)
        logic = self.add_logic(redis_url=f"redis://{self.to_redis.address}")
        self.to_logic = Proxy(logic.settings["logic_port"])
        self.to_entry, through_proxy = Proxy.before_entry()
        for number in range(entries):
            self.add_entry(logic=[self.to_logic.address], **({} if number else through_proxy))

    def close(self):
        super().close()
        for proxy in (self.to_redis, self.to_logic, self.to_entry):
            proxy.close()
