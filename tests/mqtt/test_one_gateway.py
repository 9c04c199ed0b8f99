"""Where MQTT meets the rest of the gateway."""

import json

import pytest

from tests.faults.observing import metrics
from tests.harness import unique, wait_until
from tests.harness.mqtt import connect, dial
from tests.mqtt.statements import checks


def test_devices_and_browsers_hear_each_other(gateway, user, channel, version):
    device, browser = connect(gateway, user, version=version), gateway.login(unique("user"), entry=1)
    browser.request("subscribe", channel=channel)
    for payload, body in (b'{"a": 1}', {"data": {"a": 1}}), (b"on", {"text": "on"}), (b"\xff", {"base64": "/w=="}):
        device.publish(channel, payload, 1)
        assert browser.message().items() >= (body | {"from": user}).items()
    device.subscribe(channel, qos=1)
    browser.request("publish", channel=channel, data={"b": [2]})
    assert device.message().payload == b'{"b":[2]}'


def test_a_puback_is_the_devices_ack_of_its_inbox(gateway, user, version):
    first, second = (gateway.api.push(user, text=text) for text in ("one", "two"))
    device = connect(gateway, user, "meter", version=version)
    assert device.subscribe("$inbox", qos=2) == [1]
    assert device.message().payload == b"one"
    unacked = device.message(ack=False)
    wait_until(lambda: gateway.api.get(f"/v1/users/{user}/messages/{first['id']}")["devices"] == ["meter"])
    assert gateway.api.get(f"/v1/users/{user}/messages/{second['id']}")["state"] == "stored"

    device = connect(gateway, user, "meter", entry=1, version=version)
    device.subscribe("$inbox", qos=1)
    again = device.message()
    assert (again.topic, again.payload, again.id) == ("$inbox", b"two", unacked.id)


def test_a_client_id_is_taken_over_only_by_its_own_user(gateway, user):
    old, strangers = connect(gateway, user, "same", persistent=True), connect(gateway, None, "same", persistent=True)
    assert not strangers.connack.present
    assert connect(gateway, user, "same", entry=1, persistent=True).connack.present
    assert old.ending() == 0x8E
    strangers.ping()


def test_an_inbox_comes_once_to_a_session_that_subscribes_again_when_it_resumes(gateway, user):
    connect(gateway, user, "d", persistent=True).subscribe("$inbox", qos=1)
    gateway.api.push(user, text="one")
    device = connect(gateway, user, "d", persistent=True)
    first = device.message(ack=False)
    device.subscribe("$inbox", qos=1)
    device.answer("PUBACK", first.id)
    assert device.until_marker(connect(gateway), f"$user/{user}") == []


def test_an_inbox_is_acked_only_up_to_its_first_unacked_message(gateway, user):
    pushed = [gateway.api.push(user, text=text) for text in ("one", "x" * 200, "three")]
    device = connect(gateway, user, "d", maximum_packet=100)
    device.subscribe("$inbox", qos=1)
    first, _ = device.message(ack=False), device.message()
    device.unsubscribe("nothing")
    assert gateway.api.get(f"/v1/users/{user}/inbox")["acked_seq"] == 0
    device.answer("PUBACK", first.id)
    wait_until(lambda: gateway.api.get(f"/v1/users/{user}/inbox")["acked_seq"] == pushed[2]["seq"])


def test_broadcasts_and_conversations_come_only_to_those_who_subscribe(gateway, user, channel, sender):
    group, other = unique("group"), unique("user")
    gateway.api.call("PUT", f"/v1/conversations/{group}", {"members": [user, other]})
    asking, silent = connect(gateway, user, claims={}), connect(gateway, user)
    assert asking.subscribe("$all", f"$chat/{group}", f"$chat/{unique('group')}", qos=2) == [1, 1, 0x87]
    silent.subscribe(channel)
    gateway.api.post("/v1/broadcast", {"text": "to all"})
    assert vars(asking.message()).items() >= {"topic": "$all", "payload": b"to all", "qos": 0}.items()
    member = gateway.login(other)
    seq = member.request("send", conversation=group, text="hello")["seq"]
    member.request("react", conversation=group, seq=seq, emoji="x")
    member.request("send", conversation=group, text="again")
    assert [asking.message().payload for _ in range(2)] == [b"hello", b"again"]
    assert silent.until_marker(sender, channel) == []

    gateway.api.delete(f"/v1/conversations/{group}/members/{user}")
    member.request("send", conversation=group, text="behind their back")
    asking.subscribe("$inbox")
    assert asking.until_marker(sender, f"$user/{user}") == []


def test_a_devices_message_feeds_a_work_queue_and_a_backend_hears_events(gateway, user, channel):
    gateway.api.call("PUT", f"/v1/queues/{channel}", {"bind": [channel]})
    backend = dial(gateway, entry=1)
    backend.connect("", gateway.settings["api_key"])
    assert backend.subscribe("$events/online", f"$presence/{user}", qos=1) == [1, 1]
    connect(gateway, user).publish(channel, "job", 2)
    [job] = gateway.api.post(f"/v1/queues/{channel}/pull", {})["messages"]
    assert (job["text"], job["from"]) == ("job", user)
    heard = set()
    while len(heard) < 2:
        got = backend.message()
        if user in got.topic or json.loads(got.payload)["user"] == user:
            heard.add(got.topic)
    gateway.api.delete(f"/v1/queues/{channel}")


@checks(v3="3.3.5-2", v5="")
def test_grants_apply_to_topics_filters_retained_messages_and_wills(
    gateway, user, channel, sender, version, persistent
):
    claims = {"subscribe": [f"{channel}/#"], "publish": [f"{channel}/out"], "deny": [f"{channel}/secret"]}
    refused = {4: 0x80, 5: 0x87}[version]
    sender.publish(f"{channel}/secret", "retained", 1, retain=True)
    client = connect(gateway, version=version, claims=claims, persistent=persistent)
    names = "#", f"{channel}/secret", "$share/g/other", f"$share/g/{channel}/#", f"$user/{user}", f"{channel}/#"
    assert client.subscribe(*names, qos=1) == [refused] * 5 + [1]
    for qos in 0, 1:
        sender.publish(f"{channel}/secret", "live", qos)
    client.publish(f"{channel}/in", "dropped", retain=True)
    assert client.until_marker(client, f"{channel}/out") == []

    client.send(client.publish_packet(f"{channel}/in", "refused", 1))
    assert client.expect("PUBACK").reason == refused if version == 5 else client.read() is None
    assert gateway.api.get("/v1/history", channel=f"{channel}/in")["messages"] == []
    will = {"topic": f"{channel}/in", "payload": "x"}
    connack = dial(gateway, version=version).connect("d", gateway.token(user, **claims), will=will)
    assert connack.reason == {4: 5, 5: 0x87}[version]


def test_narrowing_a_token_under_a_session(gateway, user, channel, sender):
    client = connect(gateway, user, "d", persistent=True)
    client.subscribe(f"{channel}/+", f"{channel}/old/+", qos=1)
    sender.publish(f"{channel}/secret", "unacked", 1)
    client.message(ack=False)
    client.disconnect()
    for name in "secret", "old/a", "open":
        sender.publish(f"{channel}/{name}", name, 1)
    claims = {"subscribe": [f"{channel}/+"], "deny": [f"{channel}/secret"]}
    client = connect(gateway, user, "d", persistent=True, claims=claims)
    assert [got.payload for got in client.until_marker(sender, f"{channel}/open")] == [b"open"]
    assert client.unsubscribe(f"{channel}/old/+") == [0x11]


def test_a_token_expiring_on_a_client_that_only_listens_and_a_kick(gateway, user):
    expiring, kicked = dial(gateway), connect(gateway, user)
    assert expiring.connect("d", gateway.token(unique("user"), seconds=3)).reason == 0
    gateway.api.delete(f"/v1/users/{user}/connections")
    assert (kicked.ending(), expiring.ending()) == (0x98, 0xA0)


@pytest.mark.parametrize(
    ("payload", "body"),
    [
        (b'"\\ud83d"', {"text": '"\\ud83d"'}),
        (b"NaN", {"text": "NaN"}),
        (b"[" * 2000 + b"]" * 2000, {"text": "[" * 2000 + "]" * 2000}),
        (b"\xf0\x9f", {"base64": "8J8="}),
        (b"9223372036854775807", {"data": 2**63 - 1}),
        (b"", {"text": ""}),
    ],
    ids=["half an emoji", "NaN", "deep", "binary", "2^63 - 1", "empty"],
)
def test_odd_payloads_to_a_room_of_browsers(gateway, user, channel, sender, payload, body):
    browser = gateway.login(user)
    browser.request("subscribe", channel=channel)
    sender.publish(channel, payload, 1)
    assert browser.message().items() >= body.items()
    assert browser.request("history", channel=channel)["messages"][0].items() >= body.items()


def test_a_device_shows_in_presence_and_in_the_metrics(gateway, user, channel):
    before = metrics(gateway, gateway.entries[0])["deliveries_total"]
    device = connect(gateway, user, "meter")
    device.subscribe(channel)
    assert device.until_marker(device, channel) == []
    assert gateway.api.get("/v1/presence", channel=channel)["users"] == [user]
    [shown] = gateway.api.get(f"/v1/users/{user}")["connections"]
    assert (shown["device"], shown["protocol"]) == ("meter", "mqtt")
    assert metrics(gateway, gateway.entries[0])["deliveries_total"] > before


def test_a_queues_deliveries_are_counted_too(gateway, channel, sender):
    device = connect(gateway, persistent=True)
    device.subscribe(f"$share/g/{channel}", qos=1)
    before = metrics(gateway, gateway.entries[0])["deliveries_total"]
    assert device.until_marker(sender, channel) == []
    wait_until(lambda: metrics(gateway, gateway.entries[0])["deliveries_total"] > before)


def test_sys_is_for_backends_and_for_those_who_are_granted_it(gateway):
    backend, granted = dial(gateway), connect(gateway, claims={"subscribe": ["$SYS/broker/clients/#"]})
    backend.connect("", gateway.settings["api_key"])
    backend.subscribe("$SYS/broker/version")
    assert backend.message().payload.startswith(b"longline ")
    assert granted.subscribe("$SYS/#", "$SYS/broker/clients/+") == [0x87, 0]
    got = granted.message()
    assert (got.topic, got.payload.isdigit()) == ("$SYS/broker/clients/connected", True)
    assert connect(gateway).subscribe("$SYS/#") == [0x87]
