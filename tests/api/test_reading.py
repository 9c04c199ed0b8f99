from tests.harness import unique, wait_until


def page(api, channel, **query):
    answer = api.get("/v1/history", channel=channel, **query)
    return [message["data"] for message in answer["messages"]], answer["more"]


def test_history_pages_both_ways(api, channel):
    channel += "/é &=%"
    assert page(api, channel) == ([], False)
    ids = [api.publish(channel, data=number)["id"] for number in range(5)]
    assert page(api, channel) == ([0, 1, 2, 3, 4], False)
    assert page(api, channel, limit=2) == ([3, 4], True)
    assert page(api, channel, after="0", limit=2) == ([0, 1], True)
    assert page(api, channel, after=ids[2], limit=2) == ([3, 4], False)
    assert page(api, channel, before=ids[3], limit=2) == ([1, 2], True)
    assert page(api, channel, before=ids[2], limit=2) == ([0, 1], False)


def test_history_since_a_time(api, channel):
    for number in range(3):
        api.publish(channel, data=number)
    times = [message["time"] for message in api.get("/v1/history", channel=channel)["messages"]]
    assert page(api, channel, since=times[0] - 1) == ([0, 1, 2], False)
    assert page(api, channel, since=times[2] + 1) == ([], False)


def test_history_drops_a_message_whose_ttl_ran_out(api, channel):
    api.publish(channel, data="brief", ttl=0.05)
    api.publish(channel, data="lasting", ttl=3600)
    wait_until(lambda: page(api, channel)[0] == ["lasting"], "the ttl to run out")


def test_history_says_when_messages_after_the_place_are_gone(api, channel):
    first = api.publish(channel, data=0)["id"]
    assert "gap" not in api.get("/v1/history", channel=channel, after=first)
    for _ in range(2):
        api.post("/v1/batch", {"requests": [{"op": "publish", "channel": channel, "data": 1}] * 1000})
    assert api.get("/v1/history", channel=channel, after=first, limit=1)["gap"] == "trimmed"
    api.publish(other := unique("channel"), data=0)
    assert api.get("/v1/history", channel=other, after=first)["gap"] == "reset"


def test_presence_counts_users_across_entries_and_pages_them(gateway, api, channel):
    assert api.get("/v1/presence", channel=channel) == {"count": 0, "users": [], "more": False}
    users = sorted(unique("user") for _ in range(3))
    for number, user in enumerate([*users, users[0]]):
        gateway.login(user, entry=number % 2).request("subscribe", channel=channel)
    assert api.get("/v1/presence", channel=channel, limit=2) == {"count": 3, "users": users[:2], "more": True}
    assert api.get("/v1/presence", channel=channel, after=users[1]) == {"count": 3, "users": users[2:], "more": False}
