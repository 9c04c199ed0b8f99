"""The body of test_partition.py, which runs it with the rights that it needs."""

import contextlib

from tests.harness import Gateway, SingleRedis, wait_until
from tests.harness.hosts import Host


def test_partitions(tmp_path):
    near, far, middle, store = Host(), Host(), Host(), Host()
    for host in (near, far, store):
        middle.wire_to(host)

    def redis(folder):
        return SingleRedis(folder, bind="0.0.0.0", protected_mode="no")

    settings = {"rpc_host": "0.0.0.0", "rpc_seconds": 2, "lease_seconds": 3, "heartbeat_seconds": 600}
    with contextlib.closing(Gateway(tmp_path, 0, 0, redis, **settings)) as gateway:
        logic = gateway.add_logic(redis_url=f"redis://{store.address}:{gateway.redis.port}")
        entries = [gateway.add_entry(logic=f"{middle.address}:{logic.settings['logic_port']}") for _ in (near, far)]
        for host, process in zip((store, middle, near, far), (gateway.redis, logic, *entries), strict=True):
            with host.entered():
                process.start()
        with near.entered():
            alice = gateway.login("alice", entry=0)
        with far.entered():
            bob = gateway.login("bob", entry=1)
        with middle.entered():
            with middle.parted_from(far):
                _with_an_entry_cut_off(logic.api, alice, bob)
            assert _texts(bob, 2) == ["from the backend", "from alice"]
            _expect_recovery(logic.api, bob, alice)

            with middle.parted_from(store):
                _with_redis_cut_off(logic.api, alice, bob)
            _expect_recovery(logic.api, alice, bob)


def _with_an_entry_cut_off(api, alice, bob):
    api.push("bob", text="from the backend")
    alice.request("publish", channel="$user/bob", text="from alice")
    assert bob.refused("publish", **_in_doubt(bob, alice))["code"] == "unavailable"
    wait_until(lambda: not api.get("/v1/users/bob")["online"], "the lease of bob's Entry to run out")
    wait_until(lambda: api.get("/v1/users/alice")["online"], "alice to be online")
    bob.request("ping")


def _with_redis_cut_off(api, alice, bob):
    assert alice.refused("publish", **_in_doubt(alice, bob))["code"] == "unavailable"
    assert api.request("POST", "/v1/publish", {"channel": "news", "text": "refused"}).status == 503
    wait_until(lambda: not api.is_ready(), "Logic to say that it is not ready")
    alice.request("ping")


def _expect_recovery(api, sender, reader):
    """On the same connections; and the message that was refused, which may yet land, arrives once."""
    wait_until(api.is_ready, "Logic to be ready")
    wait_until(lambda: "result" in sender.reply(sender.send("publish", **_in_doubt(sender, reader))), "an answer")
    for user in ("alice", "bob"):
        wait_until(lambda user=user: api.get(f"/v1/users/{user}")["online"], f"{user} to be online")
    assert [event.get("text") for event in reader.until_marker(api)] == ["in doubt"]
    sender.expect_nothing(api)


def _in_doubt(sender, reader):
    return {"channel": f"$user/{reader.session['user']}", "text": "in doubt", "key": sender.session["user"]}


def _texts(client, count):
    return [message["text"] for message in client.messages(count)]
