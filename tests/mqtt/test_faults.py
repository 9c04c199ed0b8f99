"""Limits, and the ways in which gateways fail. These share one small gateway, and each leaves it working."""

import contextlib
import json
import random

import pytest

from tests.faults.observing import history, metrics, node_id
from tests.faults.wiring import WiredGateway
from tests.harness import EVERYTHING, unique, wait_until
from tests.harness.mqtt import connect, dial
from tests.mqtt.statements import checks

SETTINGS = {
    "lease_seconds": 2,
    "login_seconds": 2,
    "anonymous": {"publish": ["open/#"]},
    "mqtt_max_keepalive": 600,
    "mqtt_queue_max": 5,
    "mqtt_queue_bytes": 10_000,
    "mqtt_retained_max": 3,
    "mqtt_retained_bytes": 10_000,
    "max_subscriptions": 3,
    "max_message_bytes": 100_000,
    "send_queue_bytes": 500_000,
    "channel_max": 50,
}


@pytest.fixture(scope="module")
def _small(tmp_path_factory):
    with contextlib.closing(WiredGateway(tmp_path_factory.mktemp("mqtt"), entries=2, **SETTINGS)) as gateway:
        yield gateway.start()


@pytest.fixture
def gateway(_small):
    yield _small
    _small.close_clients()
    assert not any("Traceback" in node.log for node in _small.entries + _small.logics)


def texts(messages):
    return [got.payload.decode() for got in messages]


def test_only_version_5_is_held_to_mqtt_max_keepalive(gateway):
    told = [connect(gateway, keep_alive=asked).connack.properties.get("server_keep_alive") for asked in (0, 600, 601)]
    assert told == [600, None, 600]


def test_a_burst_of_ten_times_a_sessions_limit_arrives_or_falls_in_a_gap(gateway, user, channel, sender):
    logic, client = gateway.logics[0], connect(gateway, user, "d", persistent=True)
    client.subscribe(channel, "$gap", qos=1)
    for burst, kept in ([str(number) for number in range(50)], 5), (["x" * 6000] * 2, 1):
        client.disconnect()
        before = metrics(gateway, logic)["queue_overflows_total"]
        for payload in burst:
            assert sender.publish(channel, payload, 1) == 0
        assert metrics(gateway, logic)["queue_overflows_total"] - before == len(burst) - kept
        client = connect(gateway, user, "d", persistent=True)
        assert texts(client.message() for _ in range(kept + 1)) == [*burst[:kept], '{"reason":"overflow"}']
        assert client.until_marker(sender, channel) == []
    assert f'"a queue is full" queue=s/{user}/d' in logic.log


def test_the_retained_store_has_limits(gateway, channel, sender):
    def retain(name, payload):
        return sender.publish(f"{channel}/{name}", payload, 1, retain=True)

    assert [retain(name, "x") for name in "abcd"] == [0, 0, 0, 0x97]
    assert [retain("a", bytes(size)) for size in (6000, 11_000)] == [0, 0x97]
    assert [retain("b", ""), retain("d", "x")] == [0, 0]
    assert metrics(gateway, gateway.logics[0])["retained_overflows_total"] == 2
    assert "no room for a retained message" in gateway.logics[0].log
    assert [retain(name, "") for name in "acd"] == [0] * 3


def test_max_subscriptions(gateway):
    client = connect(gateway)
    assert client.subscribe("a", "b", "c", "d") + client.subscribe("a", qos=1) == [0, 0, 0, 0x97, 1]


def test_a_client_that_stops_acking_is_closed_or_told_of_its_gap_and_delays_nobody(gateway, channel, sender):
    by_filter, by_name, told = (connect(gateway, receive_maximum=1) for _ in range(3))
    by_filter.subscribe(f"{channel}/#", qos=1)
    by_name.subscribe(channel, qos=1)
    told.subscribe(channel, "$gap", qos=1)
    sender.subscribe(channel)
    for number in range(80):
        sender.publish(channel, f"{number:50000}", 1)
        assert int(sender.message().payload) == number
    assert by_filter.ending() == 0x97
    while (got := by_name.read()).kind == "PUBLISH":
        by_name.answer("PUBACK", got.id)
    assert got.reason == 0x89
    while (got := told.message()).topic == channel:
        pass
    assert json.loads(got.payload) == {"channel": channel, "reason": "trimmed"}
    assert [int(told.message().payload) for _ in range(50)] == list(range(30, 80))


def test_before_connect_nothing_or_a_trickle_and_aborts_at_random_points(gateway, user, channel):
    def keys():
        return {key for key in gateway.redis.client.scan_iter() if user.encode() in key}

    silent, slow, chance = dial(gateway), dial(gateway), random.Random(1)
    slow.send(b"\x10\x7f\0")
    for number in range(60):
        client = dial(gateway)
        will = {"topic": channel, "payload": "x"}
        hello = client.connect_packet(str(number), gateway.token(user, **EVERYTHING), will=will)
        share = b"\x82%c\0\1\0\0%c$share/g/%b\1" % (len(user) + 15, len(user) + 9, user.encode())
        data = hello + share + client.publish_packet(channel, "x", 2)
        client.send(data[: chance.randrange(len(hello) - 20, len(data) + 1)])
        client.close()
    assert silent.read() is slow.read() is None
    wait_until(lambda: metrics(gateway, gateway.entries[0])["sockets"] == 0)
    wait_until(lambda: all(b"#$user/" in key for key in keys()))


def test_a_lost_last_nudge_still_arrives(gateway, channel, sender):
    client = connect(gateway, persistent=True)
    client.subscribe(f"$share/g/{channel}", qos=1)
    assert client.until_marker(sender, channel) == []
    trap = gateway.to_entry.trap(f"g/g/{channel}").cut()
    # The first may come before its reader has asked for more, and then needs no nudge.
    while not trap.is_sprung:
        assert client.until_marker(sender, channel) == []


@pytest.mark.parametrize("hop", ["to_logic", "to_redis"])
def test_a_reply_lost_between_the_tiers_repeats_nothing(gateway, channel, sender, hop):
    client = connect(gateway, persistent=True)
    client.subscribe(channel, qos=2)
    for text in "published", "taken":
        marker = unique(text)
        trap = getattr(gateway, hop).trap(marker if text == "published" else "s/user-", reply=True).cut()
        sender.publish(channel, marker, 2)
        assert texts(client.until_marker(sender, channel)) == [marker]
        trap.wait()


@pytest.mark.parametrize("anonymous", [False, True], ids=["user", "anonymous"])
def test_qos_2_sent_again_after_its_pubrec_was_lost_makes_one_entry(gateway, user, anonymous):
    topic, token = unique("open/c"), None if anonymous else gateway.token(user, **EVERYTHING)
    first, second = dial(gateway), dial(gateway, entry=1)
    first.connect(user, token, clean=False, session_expiry=60)
    trap = gateway.to_logic.trap(topic, reply=True)
    first.send(first.publish_packet(topic, "once", 2, id=9))
    trap.wait()
    assert second.connect(user, token, clean=False, session_expiry=60).present
    second.publish(topic, "once", 2, id=9, dup=True)
    trap.release()
    assert [message["text"] for message in history(gateway, topic)] == ["once"]


def test_a_disconnect_that_lands_after_a_take_over_fires_no_will(gateway, user, channel, sender):
    sender.subscribe(channel, qos=1)
    old = connect(gateway, user, "d", persistent=True)
    trap = gateway.to_logic.trap("own.tie")
    old.send(b"\xe0\7\4\5\x11\0\0\0\x3c")
    trap.wait()
    new = connect(gateway, user, "d", entry=1, persistent=True, will={"topic": channel, "payload": "will", "qos": 1})
    trap.release()
    old.ending()
    wait_until(lambda: not gateway.redis.client.keys(f"ll:ties:{{#{node_id(gateway, gateway.entries[0])}}}"))
    new.disconnect()
    assert sender.until_marker(connect(gateway, user, "d"), channel) == []


@checks(v3="4.8.0-2", v5="")
def test_a_full_redis_acknowledges_nothing_and_serves_what_it_has(gateway, user, channel, sender, version):
    reader, client = connect(gateway, user, "d", persistent=True), connect(gateway, version=version)
    reader.subscribe(channel, qos=1)
    reader.disconnect()
    sender.publish(channel, "kept", 1)
    gateway.redis.client.config_set("maxmemory", 1)
    try:
        client.send(client.publish_packet(channel, "refused", 1))
        farewell = client.read()
        assert (farewell.kind, farewell.reason) == ("DISCONNECT", 0x89) if version == 5 else farewell is None
        reader = connect(gateway, user, "d", persistent=True)
        assert reader.message().payload == b"kept"
    finally:
        gateway.redis.client.config_set("maxmemory", 0)
    assert reader.until_marker(sender, channel) == []


def test_an_entry_that_is_taken_for_dead_sends_no_pubrel_and_closes_its_sessions(gateway, channel, sender):
    client = connect(gateway, persistent=True, will={"topic": f"{channel}/will", "payload": "x"})
    client.subscribe(channel, qos=2)
    sender.subscribe(f"{channel}/will")
    sender.publish(channel, "x", 2)
    got = client.message(ack=False)
    with gateway.entries[0].paused():
        sender.message()
        client.answer("PUBREC", got.id)
    assert client.read().kind == "DISCONNECT"
    wait_until(lambda: gateway.entries[0].pid in [node["pid"] for node in gateway.api.get("/v1/nodes")["nodes"]])


def test_a_killed_entrys_wills_fire_and_its_shared_messages_move_and_then_a_kill_of_everything(gateway, user, channel):
    sender, doomed = connect(gateway, entry=1), connect(gateway, will={"topic": channel, "payload": "will", "qos": 1})
    doomed.subscribe(f"$share/g/{channel}/jobs", qos=1)
    sender.publish(f"{channel}/jobs", "job", 1)
    doomed.message(ack=False)
    sender.subscribe(channel, f"$share/g/{channel}/jobs", qos=1)
    gateway.entries[0].kill()
    assert sorted(texts([sender.message(), sender.message()])) == ["job", "will"]

    will = {"topic": f"{channel}/will", "payload": "last words", "qos": 1}
    sender, topic = connect(gateway, entry=1, will=will), f"{channel}/in"
    client = connect(gateway, user, "d", entry=1, persistent=True, receive_maximum=2)
    client.subscribe(topic, f"{channel}/will", qos=2)
    for payload in "received", "unreceived", "queued":
        sender.publish(topic, payload, 2, retain=True)
    received, unreceived = client.message(ack=False), client.message(ack=False)
    client.answer("PUBREC", received.id)
    client.expect("PUBREL")
    client.send(client.publish_packet(f"{channel}/out", "once", 2, id=9))
    client.expect("PUBREC")
    for process in gateway.entries[1], *gateway.logics, gateway.redis:
        process.kill()
    gateway.start()

    client = connect(gateway, user, "d", persistent=True)
    release, again, queued = (client.read() for _ in range(3))
    assert (release.kind, release.id) == ("PUBREL", received.id)
    assert (again.id, again.dup, again.payload, queued.payload) == (unreceived.id, True, b"unreceived", b"queued")
    client.publish(f"{channel}/out", "once", 2, id=9, dup=True)
    assert len(history(gateway, f"{channel}/out")) == 1
    assert client.message().payload == b"last words"
    client.subscribe(topic)
    assert client.message().payload == b"queued"


def test_idle_clients_after_redis_restarts_and_after_it_is_wiped(gateway, user, channel):
    clean, kept, told = connect(gateway), connect(gateway, user, "d", persistent=True), connect(gateway)
    clean.subscribe(channel)
    kept.subscribe(channel, qos=1)
    told.subscribe(channel, "$gap", qos=1)

    def push(text):
        wait_until(lambda: gateway.api.request("POST", "/v1/publish", {"channel": channel, "text": text}).status == 200)

    gateway.redis.restart()
    push("restarted")
    assert texts(each.message() for each in (clean, kept, told)) == ["restarted"] * 3
    gateway.redis.client.flushall()
    assert kept.ending() == 0x89
    assert not connect(gateway, user, "d", persistent=True).connack.present
    push("wiped")
    assert json.loads(told.message().payload) == {"channel": channel, "reason": "reset"}
    assert texts([told.message(), clean.message()]) == ["wiped"] * 2
