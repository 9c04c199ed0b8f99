"""What each claim lets a connected client do."""

from tests.harness import mint


def assert_forbidden(client, op, channel, **fields):
    assert client.refused(op, channel=channel, **fields)["code"] == "forbidden", (op, channel)


def test_a_bare_token_has_its_inbox_and_nothing_more(gateway, user, channel):
    client = gateway.login(user, claims={})
    gateway.api.push(user, text="mine")
    assert client.message()["text"] == client.request("history", channel="$inbox")["messages"][0]["text"] == "mine"
    for op in "subscribe", "history", "presence":
        assert_forbidden(client, op, channel)
    for target in channel, "$user/bob", "$all":
        assert_forbidden(client, "publish", target, text="no")


def test_subscribe_and_publish_are_granted_apart(gateway, user, channel):
    client = gateway.login(user, claims={"subscribe": [f"{channel}/in/+"], "publish": f"{channel}/out/#"})
    for op in "subscribe", "history", "presence":
        client.request(op, channel=f"{channel}/in/a")
        assert_forbidden(client, op, f"{channel}/out/a")
    client.request("subscribe", channel=f"{channel}/in/+")
    assert_forbidden(client, "subscribe", f"{channel}/in/#")
    client.request("publish", channel=f"{channel}/out/a/b", text="yes")
    assert_forbidden(client, "publish", f"{channel}/in/a", text="no")
    assert gateway.api.get("/v1/history", channel=f"{channel}/in/a")["messages"] == []


def test_a_reserved_name_must_be_spelled_out(gateway, user):
    assert_forbidden(gateway.login(user, claims={"publish": "#"}), "publish", f"$user/{user}", text="no")
    client = gateway.login(user, claims={"publish": "$user/+"})
    client.request("publish", channel=f"$user/{user}", text="yes")
    assert client.message()["from"] == user


def test_no_claim_opens_other_inboxes_or_the_gateways_own_channels(gateway, user):
    reserved = ["$user/#", "$chat/#", "$presence/#", "$events/#", "$SYS/#"]
    client = gateway.login(user, claims={"subscribe": reserved, "publish": reserved})
    for op, target in [("subscribe", "$user/bob"), ("subscribe", "$user/+"), ("history", "$user/bob")]:
        assert_forbidden(client, op, target)
    for target in "$chat/1", "$presence/bob", "$events/online", "$SYS/load":
        assert_forbidden(client, "publish", target, text="no")


def test_deny_wins_also_under_a_wildcard(gateway, user, channel):
    secret = f"{channel}/secret/plans"
    client = gateway.login(user, claims={"subscribe": "#", "publish": "#", "deny": [f"{channel}/secret/#"]})
    for op in "subscribe", "history", "presence":
        assert_forbidden(client, op, secret)
    assert_forbidden(client, "subscribe", f"{channel}/secret/+")
    assert_forbidden(client, "publish", secret, text="no")
    client.request("subscribe", channel=f"{channel}/#")
    gateway.api.publish(secret, text="stored")
    gateway.api.publish(secret, text="live", durable=False)
    client.expect_nothing(gateway.api, f"{channel}/open")


def test_narrowing_a_token_under_a_live_subscription(gateway, user, channel):
    client = gateway.login(user)
    for name in "lost", "kept/#":
        client.request("subscribe", channel=f"{channel}/{name}")
    client.request("refresh", token=mint(user, subscribe=f"{channel}/kept/#", deny=f"{channel}/kept/secret"))
    assert client.event("unsubscribed")["channel"] == f"{channel}/lost"
    for name in "lost", "kept/secret":
        gateway.api.publish(f"{channel}/{name}", text="no")
        assert_forbidden(client, "history", f"{channel}/{name}")
    client.expect_nothing(gateway.api, f"{channel}/kept/open")


def test_a_request_pipelined_behind_a_refresh_has_the_new_grants(gateway, user, channel):
    client = gateway.login(user, claims={})
    refs = []
    for claims in {"publish": channel}, {}:
        client.send("refresh", token=mint(user, **claims))
        refs.append(client.send("publish", channel=channel, text="hello"))
    assert client.reply(refs[0])["result"]["seq"] == 1
    assert client.reply(refs[1])["error"]["code"] == "forbidden"


def test_anonymous_true_grants_every_channel_and_no_inbox(start_gateway):
    gateway = start_gateway(entries=1, logics=1, anonymous=True)
    client = gateway.connect()
    name = client.request("login")["user"]
    client.request("subscribe", channel="#")
    client.request("publish", channel="news", text="hello")
    assert client.message()["from"] == name and name.startswith("$")
    assert_forbidden(client, "history", "$inbox")
    assert_forbidden(client, "publish", "$user/alice", text="no")
    forger = gateway.connect()
    forger.send("login", token=mint("alice", key="x" * 40))
    forger.expect_close(4502)


def test_anonymous_claims_grant_just_those(start_gateway):
    gateway = start_gateway(entries=1, logics=1, anonymous={"subscribe": ["news/#"], "deny": ["news/staff"]})
    client = gateway.connect()
    client.request("login")
    client.request("subscribe", channel="news/#")
    assert_forbidden(client, "subscribe", "sport")
    assert_forbidden(client, "publish", "news/today", text="no")
    gateway.api.publish("news/staff", text="no")
    client.expect_nothing(gateway.api, "news/today")
