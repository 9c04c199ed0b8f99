"""What a log keeps, how a reader learns of the rest, and what it costs."""

import pytest

from tests.harness import unique, wait_until
from tests.protocol.small import KEPT
from tests.protocol.traffic import fill, seqs


def kept(client, channel):
    return seqs(client.request("history", channel=channel, after="0")["messages"])


def expect_gap(client, channel, reason):
    gap = client.event("gap")
    assert (gap["channel"], gap["reason"]) == (channel, reason)
    return gap


@pytest.mark.parametrize(("prefix", "count"), [("plain", KEPT), ("latest", 1), ("latest/long", 10), ("light", 2)])
def test_the_first_matching_filter_sets_the_limits(small_gateway, user, channel, prefix, count):
    fill(small_gateway.api, f"{prefix}/{channel}", 10, text="x" * 1000)
    assert kept(small_gateway.login(user), f"{prefix}/{channel}") == list(range(11 - count, 11))


@pytest.mark.parametrize(("seen", "gap"), [(0, False), (1, True), (2, True), (3, False), (4, False)])
def test_a_gap_comes_only_if_something_after_the_place_is_gone(small_gateway, user, channel, seen, gap):
    places = ["0", *fill(small_gateway.api, channel, 3 + KEPT)]
    client = small_gateway.login(user)
    assert client.request("history", channel=channel, after=places[seen]).get("gap") == ("trimmed" if gap else None)
    client.request("subscribe", channel=channel, after=places[seen])
    if gap:
        assert expect_gap(client, channel, "trimmed")["after"] == places[3]
    expected = list(range(max(seen, 3) + 1, 4 + KEPT))
    assert seqs(client.messages(len(expected))) == expected
    client.expect_nothing(small_gateway.api, channel)


def test_a_device_is_told_that_its_inbox_overflowed(small_gateway, user, transport):
    small_gateway.login(user, device="phone").close()
    fill(small_gateway.api, f"$user/{user}", KEPT + 1)
    client = small_gateway.login(user, 1, transport, device="phone")
    client.request("ack", id=expect_gap(client, "$inbox", "trimmed")["after"])
    assert seqs(client.messages(KEPT)) == list(range(2, KEPT + 2))
    assert small_gateway.login(user, device="phone").message()["seq"] == 2


def test_time_takes_messages_and_their_keys_but_not_the_count(small_gateway, user, channel):
    channel = f"brief/{channel}"
    listener, client = small_gateway.login(user), small_gateway.login(user, 1)
    place = listener.request("subscribe", channel=channel)["id"]
    client.request("publish", channel=channel, data=1, key="k")
    wait_until(lambda: not kept(client, channel))
    client.request("subscribe", channel=channel, after=place)
    expect_gap(client, channel, "trimmed")
    assert client.request("publish", channel=channel, data=2, key="k")["duplicate"] is False
    assert (seqs(listener.messages(2)), client.message()["seq"]) == ([1, 2], 2)


def test_a_key_lasts_as_long_as_its_message(small_gateway, user, channel):
    client = small_gateway.login(user)
    client.request("publish", channel=channel, data=1, key="k")
    for count, duplicate in ((KEPT - 1, True), (1, False)):
        fill(small_gateway.api, channel, count)
        assert client.request("publish", channel=channel, data=1, key="k")["duplicate"] is duplicate


@pytest.mark.parametrize("has_been_online", [False, True])
def test_an_offline_user_with_one_keyed_message_costs_redis_at_most_2500_bytes(small_gateway, has_been_online):
    def used():
        memory = small_gateway.redis.client.info("memory")
        return memory["used_memory"] - memory["mem_clients_normal"] - memory["mem_aof_buffer"]

    users = [unique("user") for _ in range(500)]
    before = used()
    for user in users if has_been_online else ():
        small_gateway.login(user, transport="tcp", device="phone").close()
    wait_until(lambda: not small_gateway.api.get(f"/v1/users/{users[-1]}")["online"])
    small_gateway.api.post("/v1/push", {"users": users, "text": "x" * 200, "key": "order-1042-shipped"})
    cost = (used() - before) / len(users)
    print(f"{cost:.0f} bytes a user")
    assert 200 < cost <= 2500
