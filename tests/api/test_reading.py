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


def test_a_tap_shows_the_live_messages_that_pass_through_any_logic(gateway, api, user, channel):
    api.publish(channel, text="before the tap", durable=False)
    assert api.get("/v1/tap", channel=channel) == {"messages": []}
    for number, logic in enumerate(gateway.logics):
        logic.api.publish(channel, data=number, durable=False)
    api.publish(channel, text="stored")
    api.publish(f"{channel}/other", text="elsewhere", durable=False)
    gateway.login(user).request("publish", channel=channel, data=2, durable=False)
    seen = api.get("/v1/tap", channel=channel)["messages"]
    assert sorted((each["data"], each.get("from")) for each in seen) == [(0, None), (1, None), (2, user)]
    assert len({each["serial"] for each in seen}) == 3
    assert gateway.logics[1].api.get("/v1/tap", channel=channel)["messages"] == seen
    assert api.refused("GET", "/v1/tap", channel="news/#").startswith("400 bad_request")


def test_a_tap_holds_only_the_newest_messages_of_the_latest_channels(api, channel):
    def tapped():
        return api.get("/v1/tap", channel=channel)["messages"]

    tapped()
    live = {"op": "publish", "channel": channel, "durable": False}
    api.post("/v1/batch", {"requests": [live | {"data": number} for number in range(150)]})
    assert [each["data"] for each in tapped()] == list(range(50, 150))
    api.post("/v1/batch", {"requests": [live | {"text": letter * 300_000} for letter in "ab"]})
    assert [each["text"][0] for each in tapped()] == ["b"]
    for number in range(32):
        api.get("/v1/tap", channel=f"{channel}/{number}")
    assert tapped() == []


def test_an_erased_history_is_gone_and_its_channel_goes_on(gateway, user, channel):
    first = gateway.api.publish(channel, text="old")
    client = gateway.login(user)
    client.request("subscribe", channel=channel)
    gateway.api.delete("/v1/history", channel=channel)
    assert gateway.api.get("/v1/history", channel=channel)["messages"] == []
    gateway.api.publish(channel, text="new")
    assert next(event for event in iter(client.event, None) if event["event"] != "gap")["text"] == "new"
    assert gateway.api.get("/v1/history", channel=channel, after=first["id"])["gap"] == "reset"
    for refused in (f"$user/{user}", "$chat/team", "news/#"):
        assert gateway.api.request("DELETE", "/v1/history", channel=refused).status == 400
