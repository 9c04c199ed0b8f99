import json

from tests.harness import EVERYTHING, unique
from tests.harness.mqtt import connect, dial


def test_login_sees_the_client_id_as_the_device(hooked, user):
    refused = dial(hooked).connect("unwelcome", hooked.token(user))
    assert (refused.reason, refused.properties) == (0x87, {"reason_string": "not from that device"})
    assert dial(hooked).connect("unwelcome", hooked.settings["api_key"]).reason == 0


def test_publish_may_change_or_refuse_a_message_at_any_qos(hooked, user, channel):
    client = connect(hooked, user, persistent=True)
    client.subscribe(channel, qos=2)
    for qos in range(3):
        refusal = client.publish(channel, json.dumps({"refuse": {"message": "no"}}), qos)
        assert refusal == (0x87 if qos else None)
        client.publish(channel, json.dumps({"set": {"data": None, "text": "changed"}}), qos)
        assert client.message().payload == b"changed"
        client.publish(channel, b'{ "as it" : "came" }', qos)
        assert client.message().payload == b'{ "as it" : "came" }'
    assert {request.get("key") for request in hooked.seen(user)} == {None}


def test_publish_is_asked_about_a_will_when_it_is_given(hooked, user, channel):
    heir, will = connect(hooked), {"topic": channel, "payload": json.dumps({"set": {"data": "changed"}})}
    heir.subscribe(channel)
    connect(hooked, user, will=will).close()
    assert heir.message().payload == b'"changed"'
    will["payload"] = json.dumps({"refuse": {"message": "no"}})
    assert dial(hooked).connect("d", hooked.token(user, **EVERYTHING), will=will).reason == 0x87


def test_subscribe_may_refuse_or_narrow_a_filter_but_not_move_it(hooked, user):
    room, client, sender = unique("room"), connect(hooked, user, persistent=True), connect(hooked)
    assert client.subscribe("closed/a", "$share/g/closed/a", "mine/a", "$share/g/mine/a", f"+/own/{room}", qos=1) == [
        0x87
    ] * 4 + [1]
    assert hooked.api.get("/v1/presence", channel=f"{user}/a")["count"] == 0
    client.subscribe(f"named/own/{room}")
    sender.publish(f"other/own/{room}", "outside", 1)
    sender.publish(f"named/own/{room}", "by name", 1)
    assert client.message().payload == b"by name"
    assert client.until_marker(sender, f"{user}/own/{room}") == []
