import pytest

READS = ["subscribe", "history", "presence"]


@pytest.mark.parametrize("op", READS)
def test_the_subscribe_hook_guards_every_way_of_reading(hooked, user, channel, op):
    client = hooked.login(user, device="phone")
    assert client.refused(op, channel="closed/a") == {"code": "forbidden", "message": "members only"}
    client.request(op, channel=channel)
    assert hooked.seen(user)[2:] == [{"user": user, "device": "phone", "op": op, "channel": channel}]


def test_the_subscribe_hook_changes_the_channel_within_the_rules(hooked, user):
    client = hooked.login(user)
    client.request("subscribe", channel="mine/news")
    hooked.api.publish(f"{user}/news", data=1)
    assert client.message()["channel"] == f"{user}/news"
    assert len(client.request("history", channel="mine/news")["messages"]) == 1
    assert client.refused("subscribe", channel="astray")["code"] == "unavailable"


def test_only_what_is_valid_and_granted_reaches_a_hook(hooked, user, channel):
    client = hooked.login(user, claims={"publish": [channel]})
    for op in [*READS, "publish"]:
        assert client.refused(op, channel="other", data=1)["code"] == "forbidden"
    assert client.refused("publish", channel=channel)["code"] == "bad_request"
    assert [seen.get("op") for seen in hooked.seen(user)] == ["login"]


def test_a_client_cannot_call_its_own_request_vetted(hooked, user):
    assert hooked.login(user).refused("subscribe", channel="closed/a", vetted=True)["code"] == "forbidden"


def test_the_backend_is_not_hooked(hooked, channel):
    assert hooked.api.publish(f"closed/{channel}", data={"raise": None})["seq"] == 1
    assert len(hooked.api.get("/v1/history", channel=f"closed/{channel}")["messages"]) == 1


@pytest.mark.parametrize(
    ("sent", "shown"),
    [
        ({"data": [10**30, "é"]}, {"data": [10**30, "é"]}),
        ({"data": None}, {}),
        ({"text": ""}, {"text": ""}),
        ({"base64": "/wA="}, {"binary": [255, 0]}),
    ],
)
def test_each_kind_of_body_is_shown_and_passes_unchanged(hooked, user, sent, shown):
    client = hooked.login(user)
    client.request("publish", channel="$inbox", key="k", ttl=600, **sent)
    assert sent.items() <= client.message().items()
    usual = {"user": user, "device": None, "data": None, "text": None, "binary": None, "key": "k", "durable": True}
    assert hooked.seen(user)[1:] == [usual | {"channel": f"$user/{user}", "ttl": 600} | shown]


@pytest.mark.parametrize(
    ("orders", "received"),
    [
        ({"set": {"data": [1]}}, {"data": [1]}),
        ({"set": {"data": None}}, {"data": None}),
        ({"set": {"data": None, "text": "clean"}}, {"text": "clean"}),
        ({"set": {"data": None, "binary": "bytes"}}, {"base64": "/wA="}),
        ({"nested": {}}, {"data": {"nested": {"flag": True}}}),
    ],
)
def test_the_publish_hook_changes_the_body(hooked, user, orders, received):
    client = hooked.login(user)
    client.request("publish", channel="$inbox", data=orders)
    assert received.items() <= client.message().items()


def test_the_publish_hook_changes_the_channel_and_keeps_the_key(hooked, user, channel):
    client = hooked.login(user)
    fields = {"channel": "elsewhere", "key": "k", "data": {"set": {"channel": channel, "ttl": 600}}}
    assert [client.request("publish", **fields)["duplicate"] for _ in range(2)] == [False, True]
    assert [message["key"] for message in hooked.api.get("/v1/history", channel=channel)["messages"]] == ["k"]


def test_a_bad_answer_denies_the_request(hooked, user, channel):
    client = hooked.login(user)
    changes = [
        *[{"data": odd} for odd in ("huge", "vast", "nan", "object", "surrogate", "deep")],
        *[{"channel": name} for name in ("a/#", "", None, 7, "$events/online", "$all")],
        {"text": "a second body"},
        {"data": None, "text": 7},
        {"data": None, "binary": "not bytes"},
        {"ttl": -1},
        {"user": "admin"},
        {"key": "other"},
        {"misspelt": 1},
    ]
    refusals = [{"message": 7}, {"message": "no", "code": "teapot"}]
    others = [{"echo": False}, {"echo": {"data": 1}}, {"exit": 0}, {"raise": None}]
    for orders in [{"set": each} for each in changes] + [{"refuse": each} for each in refusals] + others:
        error = client.refused("publish", channel=channel, data=orders)
        assert error == {"code": "unavailable", "message": "the application's publish hook failed"}, orders
    assert client.request("publish", channel=channel, data=1)["seq"] == 1
    assert "replacing" not in hooked.logics[0].log
