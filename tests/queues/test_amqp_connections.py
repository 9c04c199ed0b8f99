"""What takes a connection of its own making: heartbeats, exact bytes, and a consumer that does not read."""

import contextlib
import struct

import pika
import pytest

from tests.harness import wait_until
from tests.harness.amqp import depth, get
from tests.harness.amqp_frames import END, HEARTBEAT, FrameClient, frame, message
from tests.harness.queues import Queue


@pytest.fixture
def raw(gateway):
    """Opens clients that have channel 1. Takes an Entry's number, and the arguments of `FrameClient.open`."""
    with contextlib.ExitStack() as cleanup:

        def connect(entry=0, **terms):
            client = cleanup.enter_context(contextlib.closing(FrameClient(gateway.entries[entry].amqp_port)))
            assert client.open(**terms).ask(1, "Channel.Open").name == "Channel.OpenOk"
            return client

        yield connect


def test_a_silent_client_is_closed_and_gives_back_while_one_with_heartbeats_stays(raw, amqp, name):
    amqp.queue_declare(name)
    amqp.basic_publish("", name, b"job")
    without, beating, silent = raw(heartbeat=0), raw(heartbeat=1), raw(heartbeat=1)
    assert silent.ask(1, "Basic.Get", name).body == b"job"
    wait_until(lambda: beating.send(frame(HEARTBEAT, 0, b"")) or depth(amqp, name))
    assert (silent.hear().fields["reply_code"], silent.hear()) == (320, END)
    assert [client.ask(1, "Basic.Qos").name for client in (beating, without)] == ["Basic.QosOk"] * 2
    assert (silent.heartbeats > 0, beating.heartbeats > 0, without.heartbeats) == (True, True, 0)


def test_properties_arrive_byte_for_byte_in_frames_of_the_consumers_size(raw, name):
    values = [b"d" + struct.pack(">d", 0.1), b"f\x7f\xc0\0\1", b"l" + bytes(8), b"B\xff", b"u\xff\xff", b"D\2\0\0\0\1"]
    values += [b"T" + b"\xff" * 8, b"x\0\0\0\1\0", b"S\0\0\0\1\xff", b"A\0\0\0\3Vt\2", b"F\0\0\0\2\0V"]
    # Unsorted, with a name twice and one that is not UTF-8.
    table = b"".join(b"\1%c%b" % pair for pair in zip(b"zyxwvutsrr\xff", values, strict=True))
    described = b"\xa8\x84\0" + len(table).to_bytes(4) + table + b"\7\2\xc3\x28\1c"
    body, sender, reader = bytes(range(256)) * 100, raw(), raw(entry=1, frame_max=4096)
    reader.ask(1, "Queue.Declare", name)
    reader.ask(1, "Queue.Bind", name, "amq.direct", name)
    reader.ask(1, "Basic.Consume", name, no_ack=True)
    sender.send(message(1, "amq.direct", name, body, described, step=100_000))
    heard = reader.hear()
    assert (heard.properties, heard.body, reader.largest_frame) == (described, body, 4096)


def test_a_consumer_that_does_not_read_leaves_the_rest_to_others_and_loses_nothing(gateway, raw, amqp, name):
    amqp.queue_declare(name)
    stuck, count = raw(), 60
    stuck.ask(1, "Basic.Consume", name)
    for number in range(count):
        amqp.basic_publish("", name, bytes([number]) * 500_000)
    taken = get(amqp, name)[2][0]
    assert Queue(gateway, name).counts()[0] > 0
    assert [stuck.hear().body[0] for _ in range(count - 1)] == [each for each in range(count) if each != taken]
    amqp.queue_delete(name)


def test_pika_makes_a_call_with_direct_reply_to(gateway, dial, amqp, name):
    amqp.queue_declare(name)
    caller = dial(gateway, entry=1).channel()
    replies = caller.consume("amq.rabbitmq.reply-to", auto_ack=True, inactivity_timeout=0.01)
    next(replies)
    caller.basic_publish("", name, b"question", pika.BasicProperties(reply_to="amq.rabbitmq.reply-to"))
    address = get(amqp, name)[1].reply_to
    amqp.basic_publish("", address, b"answer")
    assert wait_until(lambda: next(replies)[2]) == b"answer"
    caller.connection.close()
    assert gateway.api.request("GET", f"/v1/queues/{address}").status == 404
