"""A gateway's only Entry gets its clients' messages without a look-up of routes. No other reader may be missed."""

import pytest

from tests.harness import mqtt, unique, wait_until
from tests.harness.queues import Queue


def _sender_on_the_short_way(gateway, channel):
    """Logic has seen its Entry alone, and so has stopped looking up routes."""
    sender = mqtt.connect(gateway, version=4)

    def needs_no_look_up():
        sender.subscribe(channel)
        before = _route_reads(gateway)
        sender.publish(channel, b"warm")
        assert sender.message().payload == b"warm"
        # This waits for the lane, and so for what Logic does after its answer.
        sender.unsubscribe(channel)
        return _route_reads(gateway) == before

    wait_until(needs_no_look_up)
    sender.subscribe(channel)
    return sender


def _durable_sender_on_the_short_way(gateway, channel):
    sender = gateway.login(unique("sender"))
    sender.request("publish", channel=channel, text="first")

    def needs_no_look_up():
        before = _route_reads(gateway)
        sender.request("publish", channel=channel, text="warm")
        return _route_reads(gateway) == before

    wait_until(needs_no_look_up)
    return sender


def _route_reads(gateway):
    return gateway.redis.client.info("commandstats").get("cmdstat_hlen", {}).get("calls", 0)


def test_an_entry_that_has_just_started_gets_the_next_message_with_the_same_time(start_small, channel):
    gateway = start_small()
    sender, near = _sender_on_the_short_way(gateway, channel), gateway.login(unique("near"))
    near.request("subscribe", channel=channel)
    gateway.add_entry().launch().wait_ready()
    far = gateway.login(unique("far"), entry=1)
    far.request("subscribe", channel=channel)

    for number in range(20):
        sender.publish(channel, b"%d" % number)

    here, there = near.messages(20), far.messages(20)
    assert [each["data"] for each in there] == list(range(20))
    assert here == there
    near.expect_nothing(gateway.api)


def test_a_new_shared_subscription_gets_the_next_message(start_small, channel):
    gateway = start_small()
    sender, member = _sender_on_the_short_way(gateway, channel), mqtt.connect(gateway)
    member.subscribe(f"$share/workers/{channel}")

    for payload in (b"first", b"second"):
        sender.publish(channel, payload)
        assert [member.message().payload, sender.message().payload] == [payload, payload]


def test_a_refusal_still_stops_its_message_and_no_other(start_small, channel):
    gateway = start_small()
    _sender_on_the_short_way(gateway, channel)
    reader, limited = gateway.login(unique("reader")), gateway.login(unique("limited"), claims={"publish": ["open"]})
    for name in ("open", "shut"):
        reader.request("subscribe", channel=name)

    for name in ("shut", "open", "shut", "open"):
        limited.send_raw(b'{"op": "publish", "durable": false, "channel": "%b", "text": "x"}' % name.encode())

    assert [each["channel"] for each in reader.messages(2)] == ["open", "open"]
    reader.expect_nothing(gateway.api)


@pytest.mark.parametrize("binding", ["{}", "{}/#"])
def test_a_queue_that_has_just_been_bound_gets_the_next_durable_message(start_small, channel, binding):
    gateway = start_small()
    sender = _durable_sender_on_the_short_way(gateway, channel)
    queue = Queue(gateway, bind=[binding.format(channel)])
    sender.request("publish", channel=channel, text="next")
    assert [each["text"] for each in queue.pull()] == ["next"]


def test_a_binding_lists_its_queue_before_it_counts(start_small, channel):
    """Whoever made the queue may not have got as far as listing it."""
    gateway = start_small()
    queue = Queue(gateway, visibility=30)
    assert gateway.redis.client.delete("ll:queues")
    sender = _durable_sender_on_the_short_way(gateway, channel)
    Queue(gateway, queue.name, bind=[channel])
    sender.request("publish", channel=channel, text="next")
    assert [each["text"] for each in queue.pull()] == ["next"]


def test_a_session_that_has_just_gone_away_gets_the_next_durable_message(start_small, channel, user):
    gateway = start_small()
    sender = _durable_sender_on_the_short_way(gateway, channel)
    device = mqtt.connect(gateway, user, "device", persistent=True)
    device.subscribe(channel, qos=1)
    device.close()
    sender.request("publish", channel=channel, text="next")
    assert mqtt.connect(gateway, user, "device", persistent=True).message().payload == b"next"


def test_an_entry_that_has_just_started_gets_the_next_durable_and_direct_message(start_small, channel, user):
    gateway = start_small()
    sender = _durable_sender_on_the_short_way(gateway, channel)
    gateway.add_entry().launch().wait_ready()
    far = gateway.login(user, entry=1)
    far.request("subscribe", channel=channel)

    sender.request("publish", channel=channel, text="published")
    assert far.message()["text"] == "published"
    gateway.login(unique("writer"), claims={"dm": ["*"]}).request("send", to=user, text="sent")
    assert far.message()["text"] == "sent"
