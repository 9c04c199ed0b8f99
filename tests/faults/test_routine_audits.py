"""Losses that leave no sign, and so are found only by the audits that run every `audit_seconds`."""

import pytest

from tests.faults.observing import connection_ids, node_id
from tests.harness import unique, wait_until
from tests.harness.patching import patch

# As in the first release, which does not know this argument.
WITHOUT_REVIEWS = """
    from longline.logic.service import Service
    audit = Service.audit
    Service.audit = lambda self, *arguments: audit(self, *arguments[:-1], None)
"""


@pytest.fixture(params=["reviews", "earlier Logic"])
def gateway(make_gateway, request):
    gateway = make_gateway(entries=1, logics=1, audit_seconds=0.1)
    if request.param == "earlier Logic":
        patch(gateway.logics[0], WITHOUT_REVIEWS)
    return gateway.start()


def _route(channel):
    return f"ll:route:{{#{channel}}}"


def test_a_push_that_found_no_route_is_made_up_for_and_the_routes_come_back(gateway, user, channel):
    bystander, client = gateway.login(unique("bystander")), gateway.login(user)
    client.request("subscribe", channel=channel)
    routes = _route(f"$user/{user}"), _route(channel)
    for text in ("into an empty log", "into one with a head"):
        assert gateway.redis.client.delete(*routes) == 2
        gateway.api.push(user, text=text)
        gateway.api.publish(channel, text=text)

        assert {(each["channel"], each["text"]) for each in client.messages(2)} == {("$inbox", text), (channel, text)}
        wait_until(lambda: gateway.redis.client.exists(*routes) == 2)
    assert connection_ids(gateway, user) == [client.session["connection"]]
    bystander.expect_nothing(gateway.api)


def test_a_connection_that_its_entrys_index_has_lost_is_put_back(gateway, user):
    gateway.login(user)
    index = f"ll:users:{{#{node_id(gateway, gateway.entries[0])}}}"
    assert gateway.redis.client.delete(index)
    assert wait_until(lambda: gateway.redis.client.hvals(index)) == [user.encode()]


def test_a_kick_that_never_reached_the_entry_is_carried_out(gateway, user):
    client = gateway.login(user)
    with gateway.redis.client.pipeline() as kick:
        kick.hset(f"ll:user:{{#$user/{user}}}", "kicked", client.session["time"] + 1)
        kick.delete(_route(f"$user/{user}")).execute()
    assert client.expect_close()["reason"] == "kicked"


def test_a_connection_that_only_redis_has_is_removed(gateway, user):
    client, node = gateway.login(user), node_id(gateway, gateway.entries[0])
    gateway.redis.client.hset(_route(f"$user/{user}"), f"{node}-ffff", "1\n\n\nws")
    gateway.redis.client.hset(f"ll:users:{{#{node}}}", 0xFFFF, user)
    wait_until(lambda: connection_ids(gateway, user) == [client.session["connection"]])
