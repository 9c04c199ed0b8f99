"""Connecting, sessions and keep-alive."""

import string
import time

from tests.harness import EVERYTHING, wait_until
from tests.harness.mqtt import connect, dial, packet, properties
from tests.harness.mqtt import string as text
from tests.mqtt.statements import checks


@checks(v3="3.1.3-1,5 3.1.4-4 3.2.0-1 3.12.4-1", v5="3.1.3-1,5 3.1.4-5 3.2.0-1,2 3.2.2-1 3.12.4-1 4.2.0-1")
def test_packets_right_behind_connect_wait_for_it_however_they_are_split(gateway, user, channel, version):
    client, client_id = dial(gateway, version=version), (string.digits[:3] + string.ascii_letters[16:36])
    will = {"topic": f"{channel}/will", "payload": "x"}
    data = client.connect_packet(client_id, gateway.token(user, **EVERYTHING), will=will) + packet(0xC0)
    data += packet(0x82, b"\0\1", client.properties({}), text(channel), b"\0") + client.publish_packet(
        channel, "x" * 200
    )
    for at in range(len(data)):
        client.send(data[at : at + 1])
    got = [client.read() for _ in range(4)]
    assert [each.kind for each in got] == ["CONNACK", "PINGRESP", "SUBACK", "PUBLISH"]
    assert (got[0].reason, got[0].present) == (0, 0)


@checks(v5="3.1.2-28 3.2.2-20,22 4.12.0-6")
def test_what_connack_announces(gateway, version):
    announced = connect(gateway, keep_alive=600, request_response=0).connack.properties
    assert announced == {"receive_maximum": 1024, "alias_maximum": 64, "maximum_packet": 2**20 + 16_384}
    assert connect(gateway, session_expiry=0xFFFFFFFF).connack.properties["session_expiry"] == 30 * 86_400


def test_version_5_takes_a_password_without_a_name_and_3_1_is_served(gateway, user):
    token, new, old = text(gateway.token(user)), dial(gateway), dial(gateway, version=4)
    new.send(packet(0x10, text("MQTT"), b"\5\x42\0\0", properties(), text("new"), token))
    old.send(packet(0x10, text("MQIsdp"), b"\3\xc2\0\0", text("old"), text("any"), token))
    assert new.expect("CONNACK").reason == old.expect("CONNACK").reason == 0


@checks(v3="3.1.3-6", v5="3.1.3-6,7 3.2.2-16")
def test_an_empty_client_id_is_given_one(gateway, user, version):
    clients = [connect(gateway, user, "", version=version, session_expiry=60) for _ in range(2)]
    devices = {each["device"] for each in gateway.api.get(f"/v1/users/{user}")["connections"]}
    assert len(devices) == 2
    if version == 5:
        assert {client.connack.properties["assigned_id"] for client in clients} == devices
        assert connect(gateway, user, devices.pop(), persistent=True).connack.present


@checks(v3="3.1.2-4,5 3.1.3-2 3.2.2-2,3 4.1.0-1,2 4.5.0-1", v5="3.1.2-5,6,23 3.1.3-2 3.2.2-3 4.1.0-1 4.5.0-1")
def test_a_session_keeps_its_subscriptions_and_what_came_meanwhile(gateway, user, channel, sender, version):
    client = connect(gateway, user, "d", version=version, persistent=True)
    assert not client.connack.present
    client.subscribe(f"{channel}/+", qos=2, subscription_id=7)
    client.subscribe(channel)
    client.disconnect()
    for qos in range(3):
        sender.publish(f"{channel}/a", str(qos), qos)
    client = connect(gateway, user, "d", entry=1, version=version, persistent=True)
    assert client.connack.present
    got = client.until_marker(sender, f"{channel}/a")
    assert [(each.payload, each.qos, each.dup) for each in got] == [(b"1", 1, False), (b"2", 2, False)]
    assert version == 4 or got[0].properties == {"subscription_id": [7]}
    assert client.until_marker(sender, channel) == []


@checks(v3="3.1.2-6 3.1.4-3 3.2.2-1", v5="3.1.2-4 3.1.4-4 3.2.2-2")
def test_a_clean_start_discards_the_session(gateway, user, channel, sender, version):
    client = connect(gateway, user, "d", version=version, persistent=True)
    client.subscribe(channel, qos=1)
    client.disconnect()
    sender.publish(channel, "old", 1)
    client = connect(gateway, user, "d", version=version)
    assert not client.connack.present
    client.subscribe(channel, qos=1)
    client.disconnect()
    client = connect(gateway, user, "d", version=version, persistent=True)
    assert not client.connack.present
    sender.publish(channel, "unwanted", 1)
    client.subscribe(f"{channel}/marker", qos=1)
    assert client.until_marker(sender, f"{channel}/marker") == []


@checks(v3="3.1.4-2", v5="3.1.4-3 3.14.2-2 3.14.4-1,2")
def test_a_take_over_on_another_entry(gateway, user, version, persistent):
    for password in gateway.token(user), gateway.settings["api_key"]:
        old, new = dial(gateway, 0, version), dial(gateway, 1, version)
        for client in old, new:
            client.connect(user, password, clean=not persistent, session_expiry=60 * persistent)
        assert new.connack.present == persistent
        if version == 5:
            farewell = old.expect("DISCONNECT")
            assert farewell.reason == 0x8E and "session_expiry" not in farewell.properties
        assert old.read() is None
        new.ping()


def test_a_session_resumed_to_end_with_its_connection_delivers_once(gateway, user, channel, sender):
    connect(gateway, user, "d", persistent=True).subscribe(channel, qos=1)
    client = connect(gateway, user, "d", clean=False)
    assert client.connack.present
    client.subscribe(channel, qos=1)
    sender.publish(channel, "once", 1)
    assert [got.payload for got in client.until_marker(sender, channel)] == [b"once"]
    assert client.until_marker(sender, channel) == []
    client.disconnect()
    assert not connect(gateway, user, "d", persistent=True).connack.present


@checks(v5="4.1.0-2")
def test_a_session_expires_as_its_connect_or_its_disconnect_says(gateway, user, version):
    def keys(client_id):
        return gateway.redis.client.exists(f"ll:queue:{{#s/{user}/{client_id}}}")

    connect(gateway, user, "ended", session_expiry=60).disconnect(session_expiry=0)
    connect(gateway, user, "prolonged", session_expiry=1).disconnect(session_expiry=60)
    client = connect(gateway, user, "brief", session_expiry=1)
    assert keys("brief")
    client.close()
    wait_until(lambda: not keys("brief"))
    for client_id in "ended", "prolonged", "brief":
        assert connect(gateway, user, client_id, persistent=True).connack.present == (client_id == "prolonged")


@checks(v3="3.1.2-24", v5="3.1.2-22")
def test_silence_for_one_and_a_half_keep_alives_is_a_failure(gateway, channel, sender, version):
    sender.subscribe(channel)
    began, unwatched = time.monotonic(), connect(gateway, version=version, keep_alive=0)
    silent = connect(gateway, version=version, keep_alive=1, will={"topic": channel, "payload": "gone"})
    assert silent.ending() == {4: None, 5: 0x8D}[version]
    assert time.monotonic() - began > 1
    assert sender.message().payload == b"gone"
    unwatched.ping()


def test_erasing_a_user_ends_their_sessions(gateway, user):
    connect(gateway, user, "d", persistent=True).disconnect()
    gateway.api.delete(f"/v1/users/{user}")
    assert not connect(gateway, user, "d", persistent=True).connack.present
