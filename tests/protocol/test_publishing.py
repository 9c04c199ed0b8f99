"""Bodies, live messages, keys and ttl."""

import base64

import pytest

from tests.harness import unique, wait_until
from tests.protocol.traffic import fill, seqs

MIB = 1024 * 1024
BODIES = [
    {"data": None},
    {"data": False},
    {"data": {"\0": [0.1, -0.0, 1e300, "\0\u2028😀</"], "": {}}},
    {"data": [2**63 - 1, -(2**63) - 1, 10**100]},
    {"text": ""},
    {"text": '{"a": 1}\n\0\\😀'},
    {"base64": ""},
    {"base64": base64.b64encode(bytes(range(256))).decode()},
    {"text": "x" * MIB},
    {"base64": base64.b64encode(bytes(MIB)).decode()},
]


def body_of(message):
    return {name: message[name] for name in ("data", "text", "base64") if name in message}


def test_a_body_arrives_as_it_was_sent(gateway, user, channel, transport):
    sender, reader = gateway.login(user, 0, transport), gateway.login(unique("user"), 1, transport)
    reader.request("subscribe", channel=channel)
    for body in BODIES:
        for durable in (True, False):
            sender.request("publish", channel=channel, durable=durable, **body)
            assert body_of(reader.message()) == body
        assert body_of(sender.request("history", channel=channel, limit=1)["messages"][0]) == body


def test_a_live_message_has_no_place_and_is_not_kept(gateway, user, channel):
    client = gateway.login(user)
    client.request("subscribe", channel=channel)
    assert client.request("publish", channel=channel, data=1, durable=False) == {}
    assert client.message().keys() == {"event", "channel", "time", "from", "data"}
    assert client.request("history", channel=channel)["messages"] == []
    assert client.request("publish", channel=channel, data=2)["seq"] == 1


def test_a_key_stores_and_delivers_once(gateway, user, channel):
    client, elsewhere = gateway.login(user), gateway.login(user, 1, "tcp")
    client.request("subscribe", channel=channel)
    first = client.request("publish", channel=channel, data=1, key="k")
    assert elsewhere.request("publish", channel=channel, data=1, key="k") == first | {"duplicate": True}
    for body in ({"data": 2}, {"text": "1"}):
        assert elsewhere.refused("publish", channel=channel, key="k", **body)["code"] == "conflict"
    assert [(each["id"], each["key"]) for each in client.until_marker(gateway.api, channel)] == [(first["id"], "k")]


def test_keys_belong_to_a_sender_and_a_log(gateway, user, channel):
    client, other = gateway.login(user), gateway.login(unique("user"))
    answers = [
        gateway.api.publish(channel, data=0, key="k"),
        client.request("publish", channel=channel, data=1, key="k"),
        other.request("publish", channel=channel, data=2, key="k"),
        client.request("publish", channel=f"{channel}/b", data=3, key="k"),
    ]
    assert [(each["seq"], each["duplicate"]) for each in answers] == [(1, False), (2, False), (3, False), (1, False)]


def test_a_message_whose_ttl_ran_out_leaves_a_hole_and_no_gap(gateway, user, channel):
    client = gateway.login(user)
    [first] = fill(gateway.api, channel, 1)
    for ttl in (0.001, 3600, 0.001):
        client.request("publish", channel=channel, data=1, ttl=ttl)
    wait_until(lambda: seqs(client.request("history", channel=channel)["messages"]) == [1, 3])
    client.request("subscribe", channel=channel, after=first)
    assert seqs(client.until_marker(gateway.api, channel)) == [3]


def test_a_key_is_free_again_once_its_ttl_ran_out(gateway, user, channel):
    client = gateway.login(user)
    client.request("publish", channel=channel, data=1, key="k", ttl=0.001)
    wait_until(lambda: not client.request("history", channel=channel)["messages"])
    second = client.request("publish", channel=channel, data=1, key="k")
    assert (second["seq"], second["duplicate"]) == (2, False)
    assert client.request("publish", channel=channel, data=1, key="k") == second | {"duplicate": True}


@pytest.mark.parametrize("name", ["/", " ", "é" * 500, "a//b", "{x}}", 'a"b\\'])
def test_any_valid_name_is_a_channel(gateway, user, channel, name):
    client = gateway.login(user)
    client.request("subscribe", channel=name + channel)
    client.request("publish", channel=name + channel, data=1)
    assert client.message()["channel"] == name + channel
