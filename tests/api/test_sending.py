import json
import subprocess

import pytest

from tests.harness import unique

MIB = 1024 * 1024


def test_a_push_reaches_who_is_online_and_waits_for_the_rest(gateway, api, user):
    away, client = unique("away"), gateway.login(user, entry=1)
    here, there = api.post("/v1/push", {"users": [user, away], "data": {"order": 1042}})["messages"]
    assert here == {"user": user, "id": client.message()["id"], "seq": 1, "duplicate": False, "online": True}
    assert (there["user"], there["online"]) == (away, False)
    assert gateway.login(away).message()["data"] == {"order": 1042}


@pytest.mark.parametrize(
    "body",
    [{"data": None}, {"data": [2**63 - 1, 10**30, 0.1, "é😀/"]}, {"text": ""}, {"text": "a\n\0"}, {"base64": "AP8="}],
)
def test_a_body_arrives_in_the_field_that_it_was_sent_in(gateway, api, user, body):
    client = gateway.login(user)
    api.push(user, **body)
    for message in client.message(), api.get("/v1/history", channel=f"$user/{user}")["messages"][0]:
        assert {name: message[name] for name in ("data", "text", "base64", "from") if name in message} == body


def test_an_integer_user_is_its_decimal_string(api):
    [sent] = api.post("/v1/push", {"users": [2**64 + 1, str(2**64 + 1)], "text": "once"})["messages"]
    assert (sent["user"], sent["seq"]) == ("18446744073709551617", 1)


def test_a_key_stores_once_and_refuses_another_body(api, user, channel):
    for path, target, send, name in [
        ("/v1/push", {"users": [user]}, api.push, user),
        ("/v1/publish", {"channel": channel}, api.publish, channel),
    ]:
        first = send(name, text="one", key="k")
        assert send(name, text="one", key="k") == first | {"duplicate": True}
        assert api.refused("POST", path, target | {"text": "two", "key": "k"}).startswith("409 conflict")
        assert send(name, text="three", key=None, ttl=None)["seq"] == 2


def test_one_users_conflict_fails_the_push(api, user):
    api.push(user, text="one", key="k")
    assert api.refused("POST", "/v1/push", {"users": [unique("u"), user], "text": "two", "key": "k"}).startswith("409")


def test_live_messages_are_delivered_and_not_kept(gateway, api, user, channel):
    client = gateway.login(user)
    client.request("subscribe", channel=channel)
    assert api.push(user, text="one", durable=False) == {"user": user, "online": True}
    assert "id" not in client.message()
    assert api.publish(channel, text="two", durable=False) == {}
    assert client.message()["text"] == "two"
    for name in channel, f"$user/{user}":
        assert api.get("/v1/history", channel=name)["messages"] == []


def test_a_broadcast_reaches_every_entry(gateway, api):
    clients = [gateway.login(unique("user"), entry, claims={}) for entry in (0, 1)]
    assert api.post("/v1/broadcast", {"text": "closing"}) == {}
    assert [(event["channel"], event["text"]) for event in (c.message() for c in clients)] == [("$all", "closing")] * 2


def test_a_bad_request_in_a_batch_fails_alone(api, user, channel):
    publish = {"op": "publish", "channel": channel, "text": "one", "key": "k"}
    bad = [
        (7, "JSON object"),
        ({}, "op is missing"),
        ({"op": ["push"]}, "op must be"),
        (publish | {"users": [user]}, "unknown field 'users'"),
        (publish | {"channel": "a/#"}, "channel"),
        ({"op": "push", "users": [user, "a/b"], "text": "no"}, "a/b"),
        (publish | {"text": "x" * (MIB + 1)}, "max_message_bytes"),
        (publish | {"text": "two"}, "key"),
    ]
    requests = [publish, *(request for request, _ in bad), {"op": "push", "users": [user], "data": 1}, publish]
    first, *errors, pushed, again = api.post("/v1/batch", {"requests": requests})["replies"]
    for reply, (_, cause) in zip(errors, bad, strict=True):
        assert cause in reply["error"]["message"]
    assert again["result"] == first["result"] | {"duplicate": True}
    assert pushed["result"]["messages"][0]["seq"] == 1
    assert api.post("/v1/batch", {"requests": []}) == {"replies": []}


def test_the_limits_themselves_are_allowed(api, user, channel):
    users = [f"{user}-{number}" for number in range(1000)]
    assert [each["user"] for each in api.post("/v1/push", {"users": users, "data": 1})["messages"]] == users
    requests = [{"op": "publish", "channel": channel, "data": number} for number in range(1000)]
    replies = api.post("/v1/batch", {"requests": requests})["replies"]
    assert [reply["result"]["seq"] for reply in replies] == list(range(1, 1001))
    assert api.push(user, text="\0" * MIB)["seq"] == 1


def test_past_a_limit_nothing_is_stored(api, user):
    push = {"op": "push", "users": [user], "data": 1}
    crowd = push | {"users": [f"{user}-{number}" for number in range(1000)]}
    for path, body, limit in [
        ("/v1/push", {"users": [user] * 1001, "data": 1}, "limit is 1000"),
        ("/v1/push", {"users": [user], "text": "x" * (MIB + 1)}, "max_message_bytes"),
        ("/v1/push", {"users": [user], "text": "x" * 8 * MIB}, f"longer than {8 * MIB} bytes"),
        ("/v1/push", {"users": [user, *range(32)], "text": "x" * MIB}, "once for each recipient"),
        ("/v1/batch", {"requests": [push] * 1001}, "limit is 1000"),
        ("/v1/batch", {"requests": [push] + [crowd] * 10}, "limit is 10000"),
    ]:
        refusal = api.refused("POST", path, body)
        assert refusal.startswith("413 too_large") and limit in refusal
    assert api.push(user, data=1)["seq"] == 1


@pytest.mark.parametrize(
    "options",
    [[], ["-H", "Transfer-Encoding: chunked"], ["-H", "Expect: 100-continue"], ["--http1.0"], ["--http2"]],
    ids=" ".join,
)
def test_plain_curl(api, user, options):
    command = ["curl", "-qsS", "--noproxy", "*", "-H", f"Authorization: Bearer {api.key}", *options]
    body = json.dumps({"users": [user], "text": "100% & a+b=é"}, ensure_ascii=False)
    subprocess.run([*command, "--fail", "-d", "\ufeff" + body, f"{api.url}/v1/push"], check=True)
    assert api.get("/v1/history", channel=f"$user/{user}")["messages"][0]["text"] == "100% & a+b=é"
