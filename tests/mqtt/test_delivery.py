"""The three QoS in both directions, order, and flow control."""

import time

import pytest

from tests.harness.mqtt import connect, dial
from tests.mqtt.statements import checks


def stored(gateway, channel):
    return [message["text"] for message in gateway.api.get("/v1/history", channel=channel)["messages"]]


@checks(
    v3="2.3.1-4..6 3.3.1-3 3.3.4-1 3.8.4-6 4.3.1-1 4.3.2-1 4.3.3-1",
    v5="2.2.1-2,4,5 3.3.1-3 3.3.4-1 3.8.4-8 4.3.1-1 4.3.2-1,2 4.3.3-1,2,4",
)
def test_each_qos_arrives_at_the_lower_of_the_two(gateway, channel, version, persistent):
    readers = [connect(gateway, entry=1, version=version, persistent=persistent) for _ in range(3)]
    for qos, reader in enumerate(readers):
        assert reader.subscribe(f"{channel}/+", qos=qos) == [qos]
    sender = connect(gateway, version=version, persistent=persistent)
    for sent in range(3):
        sender.publish(f"{channel}/a", b"\xff%d" % sent, sent, dup=sent > 0)
        for asked, reader in enumerate(readers):
            got = reader.message()
            assert (got.topic, got.payload, got.qos) == (f"{channel}/a", b"\xff%d" % sent, min(sent, asked))
            assert not got.dup and got.id != 0


@checks(v3="4.3.2-2", v5="4.3.2-4,5")
def test_a_puback_means_stored_and_frees_its_id(gateway, channel, version):
    client = connect(gateway, version=version)
    for count in (1, 2):
        client.send(client.publish_packet(channel, "x", 1, id=9, dup=True))
        assert client.expect("PUBACK").id == 9
        assert stored(gateway, channel) == ["x"] * count


@checks(v3="4.3.3-2", v5="4.3.3-8,10..12")
def test_qos_2_is_stored_once_until_it_is_released(gateway, user, channel, version, persistent):
    client = connect(gateway, user, "d", version=version, persistent=persistent)
    client.send(
        client.publish_packet(channel, "one", 2, id=9) + client.publish_packet(channel, "one", 2, dup=True, id=9)
    )
    assert [(got.id, got.reason) for got in (client.expect("PUBREC"), client.expect("PUBREC"))] == [(9, 0)] * 2
    assert stored(gateway, channel) == ["one"]
    if persistent:
        client = connect(gateway, user, "d", entry=1, version=version, persistent=True)
    assert client.publish(channel, "one", 2, dup=True, id=9) == 0
    client.answer("PUBREL", 9)
    assert client.expect("PUBCOMP").reason == {4: 0, 5: 0x92}[version]
    if persistent:
        client = connect(gateway, user, "d", version=version, persistent=True)
    client.publish(channel, "two", 2, id=9)
    assert stored(gateway, channel) == ["one", "two"]


@checks(v5="4.3.3-9")
def test_a_refused_qos_2_message_frees_its_id(gateway, channel, version, persistent):
    client = connect(gateway, persistent=persistent)
    assert client.publish("$SYS/x", "no", 2, id=9) == 0x87
    assert client.publish(channel, "yes", 2, id=9) == 0
    assert stored(gateway, channel) == ["yes"]


@checks(v3="3.3.1-1 4.4.0-1", v5="3.3.1-1 4.3.2-3 4.3.3-3,5,6 4.4.0-1")
def test_withholding_acks_dropping_the_link_and_resuming_on_another_entry(gateway, user, channel, sender, version):
    """The unacked come first, with DUP and their old packet ids."""
    client = connect(gateway, user, "d", version=version, persistent=True)
    client.subscribe(channel, qos=2)
    for payload, qos in ("unacked", 1), ("acked", 1), ("received", 2), ("unreceived", 2):
        sender.publish(channel, payload, qos)
    unacked, acked, received, unreceived = (client.message(ack=False) for _ in range(4))
    client.answer("PUBACK", acked.id)
    client.answer("PUBREC", received.id)
    client.expect("PUBREL")
    client.close()
    sender.publish(channel, "later", 1)

    client = connect(gateway, user, "d", entry=1, version=version, persistent=True)
    first, release, third, later = (client.read() for _ in range(4))
    assert [vars(first), vars(third)] == [
        vars(got) | {"dup": True, "flags": got.flags | 8} for got in (unacked, unreceived)
    ]
    assert (release.kind, release.id, later.payload) == ("PUBREL", received.id, b"later")


@checks(v5="4.4.0-2")
def test_a_failure_in_an_ack_is_an_ack(gateway, user, channel, sender, version):
    client = connect(gateway, user, "d", persistent=True)
    client.subscribe(channel, qos=2)
    for qos, answer in (1, "PUBACK"), (2, "PUBREC"):
        sender.publish(channel, "x", qos)
        client.answer(answer, client.message(ack=False).id, 0x80)
    client.disconnect()
    assert connect(gateway, user, "d", persistent=True).until_marker(sender, channel) == []


@checks(v3="4.6.0-5,6", v5="4.6.0-5,6")
@pytest.mark.parametrize("qos", [0, 1, 2])
def test_pipelined_messages_and_their_answers_keep_their_order(gateway, channel, version, persistent, qos):
    reader, sender = (connect(gateway, entry=entry, version=version, persistent=persistent) for entry in (0, 1))
    reader.subscribe(channel, qos=qos)
    numbers = range(1, 40 if qos == 2 else 300)
    sender.send(b"".join(sender.publish_packet(channel, str(number), qos) for number in numbers))
    assert not qos or [sender.read().id for _ in numbers] == list(numbers)
    got = [reader.message(ack=False) for _ in numbers]
    assert [int(each.payload) for each in got] == list(numbers)
    assert not qos or len({each.id for each in got}) == len(numbers)


@checks(v5="3.3.4-9,10 4.9.0-1..3")
def test_no_more_are_in_flight_than_the_client_takes(gateway, channel, sender, version, persistent):
    client = connect(gateway, persistent=persistent, receive_maximum=2)
    client.subscribe(channel, qos=2)
    for number in range(4):
        sender.publish(channel, str(number), 2 - number % 2)
    first, second = client.message(ack=False), client.message(ack=False)
    client.answer("PUBREC", first.id)
    client.expect("PUBREL")
    client.ping()
    assert client.until_marker(sender, channel, qos=0) == []
    client.answer("PUBCOMP", first.id)
    assert client.message(ack=False).payload == b"2"
    assert client.until_marker(sender, channel, qos=0) == []
    client.answer("PUBACK", second.id)
    assert client.message().payload == b"3"


@checks(v5="3.3.2-4,15..18,20")
@pytest.mark.parametrize("qos", [0, 1])
def test_properties_arrive_as_they_were_sent(gateway, channel, sender, version, persistent, qos):
    sent = {"payload_format": 1, "response_topic": "r/é", "correlation": b"\0\xff", "content_type": "text/plain"}
    sent["user"] = [("b", "1"), ("a", "2"), ("b", "")]
    new, old = (connect(gateway, version=each, persistent=persistent) for each in (5, 4))
    for reader in new, old:
        reader.subscribe(channel, qos=qos)
    sender.publish(channel, "x", qos, retain=True, alias=1, **sent)
    assert (new.message().properties, old.message().payload) == (sent, b"x")
    new.subscribe(channel, qos=qos)
    assert new.message().properties == sent


@checks(v5="3.3.2-5,6 4.3.3-7,13")
def test_a_message_expires_unless_its_delivery_has_begun(gateway, user, channel, sender, version):
    away, slow = connect(gateway, user, "d", persistent=True, receive_maximum=1), connect(gateway, receive_maximum=1)
    sender.publish(f"{channel}/kept", "retained", 1, retain=True, expiry=3)
    for client in away, slow:
        client.subscribe(channel, qos=2)
    sender.publish(channel, "begun", 2, expiry=3)
    begun = slow.message(ack=False)
    assert away.message(ack=False).payload == begun.payload == b"begun"
    away.close()
    sender.publish(channel, "long", 1, expiry=1000)
    sender.send(sender.publish_packet(channel, "brief", 2, expiry=1, id=9))
    sender.expect("PUBREC")
    time.sleep(3)
    sender.answer("PUBREL", 9)
    assert sender.expect("PUBCOMP").reason == 0

    slow.answer("PUBREC", begun.id, 0x80)
    away = connect(gateway, user, "d", persistent=True, receive_maximum=1)
    assert away.message().payload == b"begun"
    for client in away, slow:
        got = client.message()
        assert got.payload == b"long" and 900 < got.properties["expiry"] <= 997
        client.subscribe(f"{channel}/kept")
    sender.publish(channel, "last", 1)
    assert away.message().payload == slow.message().payload == b"last"


@checks(v5="3.1.2-26,27 3.3.2-7,11,12")
def test_topic_aliases_both_ways(gateway, user, channel, sender, version):
    client, without = connect(gateway, user, "d", persistent=True, alias_maximum=2), connect(gateway)
    for reader in client, without:
        reader.subscribe(f"{channel}/+", qos=1)
    a, b, c = (f"{channel}/{name}" for name in "abc")
    for topic, alias in (a, 1), (b, 64), (c, 1), ("", 64), ("", 1):
        assert sender.publish(topic, "x", 1, alias=alias) == 0

    def read(reader, count):
        return [(got.topic, got.properties.get("alias")) for got in (reader.message(ack=False) for _ in range(count))]

    assert read(without, 5) == [(topic, None) for topic in (a, b, c, b, c)]
    assert read(client, 5) == [(a, 1), (b, 2), (c, None), ("", 2), (c, None)]
    assert read(connect(gateway, user, "d", persistent=True, alias_maximum=1), 4) == [
        (a, 1),
        (b, None),
        (c, None),
        (b, None),
    ]


@checks(v5="3.1.2-24,25")
@pytest.mark.parametrize("qos", [0, 1])
def test_a_message_too_large_for_a_client_counts_as_sent(gateway, channel, sender, version, persistent, qos):
    client = connect(gateway, persistent=persistent, maximum_packet=100, receive_maximum=1)
    client.subscribe(channel, qos=qos)
    fits = 100 - len(sender.publish_packet(channel, "", qos))
    for size in fits + 1, fits, fits + 1, fits + 1:
        sender.publish(channel, bytes(size), 1)
    assert [len(got.payload) for got in client.until_marker(sender, channel)] == [fits]


@checks(v5="3.1.2-29 3.2.2-19 3.4.2-2,3 3.5.2-2,3 3.6.2-2,3 3.7.2-2,3 3.9.2-1,2 3.11.2-1,2 3.14.2-3,4")
@pytest.mark.parametrize("terms", [{}, {"maximum_packet": 30}, {"request_problems": 0}], ids=str)
def test_a_refusal_has_its_words_if_the_client_takes_them(gateway, user, version, terms):
    client, words = connect(gateway, **terms), ["reason_string"]
    for qos, answer in (1, "PUBACK"), (2, "PUBREC"):
        client.send(client.publish_packet("$SYS/x", "x", qos))
        assert list(client.expect(answer).properties) == ([] if terms else words)
    client.send(b"\x82\x0c\0\1\0\0\6$SYS/x\0")
    assert list(client.expect("SUBACK").properties) == ([] if terms else words)
    client.send(b"\x50\2\0\1" + b"\x62\2\0\1" + b"\xa2\6\0\1\0\0\1a")
    assert [client.expect(kind).properties for kind in ("PUBREL", "PUBCOMP", "UNSUBACK")] == [{}] * 3
    client.send(b"\0\0")
    assert list(client.expect("DISCONNECT").properties) == ([] if "maximum_packet" in terms else words)
    refused = dial(gateway).connect("d", "wrong", **terms)
    assert list(refused.properties) == ([] if "maximum_packet" in terms else words)
