"""A release refuses data of a newer format, says so, and leaves it alone."""

from tests.harness import wait_until

COMPLAINT = "format 999, newer than this release"


def contents(redis):
    return {key: redis.client.dump(key) for key in redis.client.scan_iter()}


def test_logic_does_not_start_on_a_newer_format(start_gateway):
    gateway = start_gateway(entries=0, logics=0)
    gateway.redis.client.hset("ll:store", "format", 999)
    before = contents(gateway.redis)

    logic = gateway.add_logic().launch()

    assert logic.wait() == 1
    line = logic.log.splitlines()[-1]
    assert line.startswith("longline: redis_url: ") and COMPLAINT in line and "upgrade longline" in line
    assert contents(gateway.redis) == before


def test_a_running_logic_stops_writing_until_the_format_is_its_own_again(start_gateway):
    gateway = start_gateway(entries=1, logics=1)
    [logic], store = gateway.logics, gateway.redis.client
    client = gateway.login("alice", device="phone")
    first = client.request("publish", channel="$user/alice", text="before")
    assert client.message()["text"] == "before"
    own_format = store.hget("ll:store", "format")

    store.hset("ll:store", "format", 999)
    # Nobody asks it to look: it must find out by itself.
    logic.wait_for_log(COMPLAINT)
    assert logic.api.request("GET", "/readyz").status == 503
    before = contents(gateway.redis)

    for method, path, body in [
        ("POST", "/v1/push", {"users": ["alice"], "text": "refused"}),
        ("PUT", "/v1/conversations/team", {"members": ["alice"]}),
        ("DELETE", "/v1/users/alice", None),
        ("GET", "/v1/history?channel=news", None),
    ]:
        response = logic.api.request(method, path, body)
        assert response.status == 503 and COMPLAINT in response.json["error"]["message"]
    for error in (client.refused("publish", channel="news", text="refused"), client.refused("ack", id=first["id"])):
        assert error["code"] == "unavailable" and COMPLAINT in error["message"]
    newcomer = gateway.connect()
    newcomer.send("login", token=gateway.token("bob"))
    newcomer.expect_close(4004)
    assert contents(gateway.redis) == before
    assert logic.log.count(COMPLAINT) == 1

    store.hset("ll:store", "format", own_format)
    wait_until(logic.api.is_ready)
    assert logic.api.push("alice", text="after")["seq"] == 2
    assert client.message()["text"] == "after"
