"""AMQP's main features from end to end, with pika."""

import pika
import pytest
from pika.exceptions import ChannelClosedByBroker, NackError, UnroutableError

from tests.harness import unique, wait_until
from tests.harness.amqp import Inbox, depth, drain, get, run_until


def publish(channel, queue, *bodies, **properties):
    for body in bodies:
        channel.basic_publish("", queue, body, pika.BasicProperties(**properties))


def test_a_body_of_many_frames_crosses_entries(gateway, dial, amqp, name):
    amqp.queue_declare(name)
    inbox = Inbox(dial(gateway, entry=1, frame_max=8192).channel(), name)
    bodies = [b"", bytes(range(256)) * 4096]
    publish(amqp, name, *bodies, headers={"größe": [1, {"a": None}]})
    assert inbox.bodies(2) == bodies
    assert inbox[1][1].headers == {"größe": [1, {"a": None}]}


def test_prefetch_holds_back_and_a_closed_channel_gives_back(gateway, dial, amqp, name):
    amqp.queue_declare(name)
    publish(amqp, name, b"1", b"2", b"3", b"4")
    reader = dial(gateway, entry=1).channel()
    reader.basic_qos(prefetch_count=2)
    inbox = Inbox(reader, name)
    assert (inbox.bodies(2), depth(reader, name)) == ([b"1", b"2"], 2)
    reader.basic_ack(1)
    assert (inbox.bodies(3)[2], depth(reader, name)) == (b"3", 1)
    reader.close()
    again = [get(amqp, name) for _ in range(3)]
    assert [(body, method.redelivered) for method, _, body in again] == [(b"2", True), (b"3", True), (b"4", False)]


@pytest.mark.parametrize(
    ("kind", "bindings", "reached"),
    [
        ("direct", [("a.b", None), ("a", None)], [True, False]),
        ("fanout", [("x", None)], [True]),
        ("topic", [("#.b", None), ("*", None), ("a.#.b.#", None)], [True, False, True]),
        ("headers", [("", {"n": 1, "m": 2}), ("", {"n": 1, "m": 2, "x-match": "any"})], [False, True]),
    ],
)
def test_exchanges_route_on_every_logic(gateway, dial, amqp, kind, bindings, reached):
    front, back = unique("front"), unique("back")
    amqp.exchange_declare(front, "fanout")
    amqp.exchange_declare(back, kind)
    amqp.exchange_bind(back, front)
    queues = [amqp.queue_declare("", exclusive=True).method.queue for _ in bindings]
    for queue, (key, arguments) in zip(queues, bindings, strict=True):
        amqp.queue_bind(queue, back, key, arguments)
    for _ in range(2):
        with dial(gateway, entry=1) as sender:
            sender.channel().basic_publish(front, "a.b", b"m", pika.BasicProperties(headers={"n": 1}))
    assert [drain(amqp, queue) for queue in queues] == [[b"m"] * 2 * each for each in reached]
    amqp.exchange_delete(back)
    with pytest.raises(UnroutableError):
        amqp.basic_publish(front, "a.b", b"m", mandatory=True)


def test_deleting_a_queue_cancels_its_consumers(gateway, dial, amqp, name):
    amqp.queue_declare(name)
    reader, cancels = dial(gateway, entry=1).channel(), []
    reader.add_on_cancel_callback(cancels.append)
    inbox = Inbox(reader, name)
    amqp.queue_delete(name)
    assert run_until(reader, lambda: cancels)[0].method.consumer_tag == inbox.tag
    amqp.queue_declare(name)
    publish(amqp, name, b"anew")
    assert Inbox(reader, name).bodies(1) == [b"anew"]


def test_exclusive_and_auto_delete_queues_end(gateway, dial, amqp, name):
    owner = dial(gateway, entry=1)
    own = owner.channel().queue_declare("", exclusive=True).method.queue
    with pytest.raises(ChannelClosedByBroker, match="405"):
        amqp.connection.channel().basic_get(own)
    owner.close()
    amqp.queue_declare(name, auto_delete=True)
    amqp.basic_cancel(Inbox(amqp, name).tag)
    for queue in (own, name):
        with pytest.raises(ChannelClosedByBroker, match="404"):
            depth(amqp.connection.channel(), queue)


def test_a_transaction_counts_at_its_commit(amqp, name):
    amqp.queue_declare(name)
    publish(amqp, name, b"job")
    worker = amqp.connection.channel()
    worker.tx_select()
    tag = get(worker, name, auto_ack=False)[0].delivery_tag
    for end, bodies in (worker.tx_rollback, []), (worker.tx_commit, [b"result"]):
        worker.basic_ack(tag)
        publish(worker, name, b"result")
        assert depth(worker, name) == 0
        end()
        assert drain(amqp, name) == bodies
    worker.close()
    assert drain(amqp, name) == []


def test_limits_priorities_and_dead_letters(amqp, name):
    dead = amqp.queue_declare("", exclusive=True).method.queue
    arguments = {"x-max-length": 2, "x-overflow": "reject-publish-dlx", "x-max-priority": 5}
    amqp.queue_declare(name, arguments=arguments | {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead})
    publish(amqp, name, b"brief", expiration="1")
    _, properties, _ = get(amqp, dead)
    [death] = properties.headers["x-death"]
    assert death.items() >= {"queue": name, "reason": "expired", "count": 1, "original-expiration": "1"}.items()
    assert properties.expiration is None
    publish(amqp, name, b"low")
    publish(amqp, name, b"high", priority=9)
    with pytest.raises(NackError):
        publish(amqp, name, b"one too many")
    assert get(amqp, dead)[1].headers["x-first-death-reason"] == "maxlen"
    assert drain(amqp, name) == [b"high", b"low"]


def test_a_dead_letter_cycle_with_no_rejection_ends(gateway, amqp, name):
    amqp.queue_declare(name, arguments={"x-dead-letter-exchange": "", "x-message-ttl": 1})
    publish(amqp, name, b"round and round")
    wait_until(lambda: any(f'dead letters" queue={name}' in logic.log for logic in gateway.logics))
    assert depth(amqp, name) == 0


def test_an_ack_of_a_tag_from_before_a_reconnect(start_gateway, dial, name):
    gateway = start_gateway(logics=1, lease_seconds=2)
    old = dial(gateway).channel()
    old.queue_declare(name, durable=True)
    publish(old, name, b"job")
    tag = get(old, name, auto_ack=False)[0].delivery_tag
    gateway.entries[0].kill()
    new = dial(gateway, entry=1).channel()
    new.basic_ack(tag)
    with pytest.raises(ChannelClosedByBroker, match=r"406.*unknown delivery tag"):
        depth(new, name)
    inbox = Inbox(dial(gateway, entry=1).channel(), name)
    assert inbox.bodies(1) == [b"job"]
    assert inbox[0][0].redelivered


def test_a_full_redis_blocks_a_publisher_until_there_is_room(start_gateway, dial, name):
    gateway = start_gateway(entries=1, logics=1)
    sender, worker, news = dial(gateway).channel(), dial(gateway).channel(), []
    sender.connection.add_on_connection_blocked_callback(lambda *_: news.append("blocked"))
    sender.connection.add_on_connection_unblocked_callback(lambda *_: news.append("unblocked"))
    sender.queue_declare(name)
    publish(sender, name, b"before")
    assert depth(sender, name) == 1
    gateway.redis.client.config_set("maxmemory", 1)
    publish(sender, name, b"1", b"2")
    run_until(sender, lambda: news)
    publish(sender, name, b"3")
    assert drain(worker, name) == [b"before"]
    gateway.redis.client.config_set("maxmemory", 0)
    run_until(sender, lambda: news == ["blocked", "unblocked"])
    assert drain(sender, name) == [b"1", b"2", b"3"]
