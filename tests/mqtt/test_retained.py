from tests.harness.mqtt import connect
from tests.mqtt.statements import checks


def retained(gateway, sender, channel, qos=2, **keywords):
    reader = connect(gateway, **keywords)
    reader.subscribe(channel, qos=qos)
    found = [(got.payload, got.qos, got.retain) for got in reader.until_marker(sender, channel)]
    reader.close()
    return found


@checks(v3="3.1.2-7 3.3.1-5..8,10..12", v5="3.3.1-5..9")
def test_the_last_retained_message_is_kept_until_an_empty_one(gateway, channel, sender, version, persistent):
    def after(payload, qos, retain, asked=2):
        client = connect(gateway, version=version)
        client.publish(channel, payload, qos, retain=retain)
        client.disconnect()
        assert sender.message().payload == payload
        found = retained(gateway, connect(gateway), channel, asked, version=version, persistent=persistent)
        sender.message()
        return found

    sender.subscribe(channel)
    assert after(b"two", 2, True) == [(b"two", 2, True)]
    assert after(b"passing", 1, False, asked=1) == after(b"", 1, False, asked=1) == [(b"two", 1, True)]
    assert after(b"zero", 0, True) == [(b"zero", 0, True)]
    assert after(b"", 0, True) == []


@checks(v3="3.3.1-9", v5="3.3.1-12,13")
def test_the_flag_is_cleared_for_a_subscription_that_was_there(gateway, channel, sender, version, persistent):
    for keeps in False, version == 5:
        client = connect(gateway, version=version, persistent=persistent)
        client.subscribe(f"{channel}/{keeps}", qos=1, keep_retain=keeps)
        for retain in True, False:
            sender.publish(f"{channel}/{keeps}", "", 1, retain=retain)
            assert client.message().retain == (keeps and retain)


@checks(v5="3.3.1-9..11")
def test_retain_handling(gateway, channel, sender, version, persistent):
    sender.publish(channel, "kept", 1, retain=True)
    for handling, counts in enumerate(([1, 1], [1, 0], [0, 0])):
        client = connect(gateway, persistent=persistent)
        for count in counts:
            client.subscribe(channel, qos=1, retain_handling=handling)
            assert len(client.until_marker(sender, channel)) == count


def test_they_come_page_by_page_and_only_a_newer_retained_one_takes_their_place(gateway, channel, sender, persistent):
    topics = [f"{channel}/{number:03}/state" for number in range(450)]
    sender.send(b"".join(sender.publish_packet(topic, "old", 1, retain=True) for topic in topics))
    for _ in topics:
        sender.expect("PUBACK")
    reader = connect(gateway, persistent=persistent, receive_maximum=7)
    reader.subscribe(f"{channel}/+/state", qos=1)
    sender.publish(topics[-1], "new", 1, retain=True)
    sender.publish(topics[-2], "passing", 1)
    seen = {}
    while len(seen) < len(topics) or len(seen[topics[-2]]) < 2 or seen[topics[-1]][-1] != b"new":
        got = reader.message()
        seen.setdefault(got.topic, []).append(got.payload)
    assert all(seen[topic] == [b"old"] for topic in topics[:-2])
    assert b"old" not in [got.payload for got in reader.until_marker(sender, topics[-1])]


def test_subscribing_over_and_over_without_acking_piles_nothing_up(gateway, channel, sender):
    for name in "ab":
        sender.publish(f"{channel}/{name}", "x", 1, retain=True)
    reader = connect(gateway, receive_maximum=1)
    for _ in range(20):
        reader.subscribe(*[f"{channel}/+"] * 200, qos=1)
    assert [reader.message().topic[-1] for _ in range(4)] == list("abab")
    assert reader.until_marker(sender, f"{channel}/a") == []
