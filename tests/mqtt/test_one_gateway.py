"""MQTT's main features from end to end, and where they meet the rest of the gateway."""

import pytest

from tests.harness import unique, wait_until
from tests.harness.mqtt import connect, dial


@pytest.mark.parametrize("persistent", [False, True], ids=["clean", "persistent"])
def test_each_qos_arrives_at_the_lower_of_the_two(gateway, channel, version, persistent):
    readers = [connect(gateway, entry=1, version=version, persistent=persistent) for _ in range(3)]
    for qos, reader in enumerate(readers):
        assert reader.subscribe(f"{channel}/+", qos=qos) == [qos]
    sender = connect(gateway, version=version, persistent=persistent)
    for sent in range(3):
        sender.publish(f"{channel}/a", b"\xff%d" % sent, sent)
        for asked, reader in enumerate(readers):
            got = reader.message()
            assert (got.topic, got.payload, got.qos) == (f"{channel}/a", b"\xff%d" % sent, min(sent, asked))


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


def test_the_unacked_come_first_with_dup_and_their_old_packet_ids(gateway, user, channel, version):
    reader, sender = connect(gateway, user, "d", version=version, persistent=True), connect(gateway)
    reader.subscribe(channel, qos=1)
    for text in "abc":
        sender.publish(channel, text, 1)
    unacked = [reader.message(ack=False) for _ in "abc"]
    reader.close()
    wait_until(lambda: not gateway.api.get(f"/v1/users/{user}")["online"])
    sender.publish(channel, "d", 1)

    reader = connect(gateway, user, "d", entry=1, version=version, persistent=True)
    assert reader.connack.present
    again = [reader.message() for _ in "abcd"]
    assert [(got.id, got.payload, got.dup) for got in again[:3]] == [(got.id, got.payload, True) for got in unacked]
    assert again[3].payload == b"d"


@pytest.mark.parametrize("persistent", [False, True], ids=["clean", "persistent"])
def test_retained_messages_come_page_by_page(gateway, channel, persistent):
    sender = connect(gateway)
    topics = [f"{channel}/{number}/state" for number in range(450)]
    sender.send(b"".join(sender.publish_packet(topic, topic, 1, retain=True) for topic in topics))
    for _ in topics:
        sender.expect("PUBACK")
    sender.publish(topics.pop(), b"", 1, retain=True)
    reader = connect(gateway, entry=1, persistent=persistent, receive_maximum=7)
    reader.subscribe(f"{channel}/+/state", qos=1)
    got = [reader.message() for _ in topics]
    assert sorted((each.topic, each.payload.decode(), each.retain) for each in got) == [
        (t, t, True) for t in sorted(topics)
    ]


def test_a_will_goes_out_unless_its_client_says_goodbye(gateway, channel, version):
    reader = connect(gateway, entry=1)
    reader.subscribe(channel, qos=1)
    connect(gateway, version=version, will={"topic": channel, "payload": "polite", "qos": 1}).disconnect()
    connect(gateway, version=version, will={"topic": channel, "payload": "cut off", "qos": 1}).close()
    assert reader.message().payload == b"cut off"


def test_a_dead_members_unacked_messages_go_to_another(gateway, channel):
    doomed, sender = connect(gateway), connect(gateway)
    doomed.subscribe(f"$share/workers/{channel}", qos=1)
    sender.publish(channel, "job", 1)
    assert doomed.message(ack=False).payload == b"job"
    heir = connect(gateway, entry=1)
    heir.subscribe(f"$share/workers/{channel}", qos=1)
    doomed.close()
    assert heir.message().payload == b"job"
    sender.publish(channel, "live")
    assert heir.message().payload == b"live"


def test_a_client_id_is_taken_over_only_by_its_own_user(gateway, user):
    old, strangers = connect(gateway, user, "same", persistent=True), connect(gateway, None, "same", persistent=True)
    assert not strangers.connack.present
    assert connect(gateway, user, "same", entry=1, persistent=True).connack.present
    assert old.ending() == 0x8E
    strangers.ping()


def test_the_api_key_makes_a_backend_that_may_read_the_counters(gateway):
    backend = dial(gateway)
    assert backend.connect("", gateway.settings["api_key"]).reason == 0
    backend.subscribe("$SYS/broker/version")
    assert backend.message().payload.startswith(b"longline ")
    assert connect(gateway).subscribe("$SYS/#") == [0x87]
    assert dial(gateway).connect("", "neither a key nor a token").reason == 0x87
