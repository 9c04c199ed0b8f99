import contextlib
from functools import partial

from tests.harness import Gateway, SingleRedis


def test_logic_refuses_a_redis_that_evicts(tmp_path):
    redis = partial(SingleRedis, maxmemory_policy="allkeys-lru")
    with contextlib.closing(Gateway(tmp_path, entries=0, logics=1, redis=redis)) as gateway:
        gateway.redis.start()
        logic = gateway.logics[0].launch()
        assert logic.wait() == 1
        [line] = logic.log.splitlines()
        assert "allkeys-lru" in line and "noeviction" in line


def test_while_redis_is_unreachable_each_request_and_start_is_refused(start_gateway, user, channel):
    gateway = start_gateway(entries=1, logics=1, rpc_seconds=2)
    client = gateway.login(user)
    client.request("subscribe", channel=channel)
    client.request("publish", channel=channel, data=1)
    gateway.redis.kill()
    latecomer = gateway.add_logic().launch()

    error = client.refused("publish", channel=channel, data=2, key="k")
    assert error["code"] == "unavailable" and "Redis" in error["message"]
    newcomer = gateway.connect()
    assert newcomer.refused("login", token=gateway.token(user))["code"] == "unavailable"
    assert newcomer.expect_close(4004)["retry_ms"] > 0
    assert latecomer.wait() == 1
    assert "cannot reach Redis" in latecomer.log and "Traceback" not in latecomer.log

    gateway.redis.start()
    gateway.logics[0].wait_ready()
    client.request("publish", channel=channel, data=2, key="k")
    assert [message["data"] for message in client.until_marker(gateway.api, channel)] == [1, 2]
