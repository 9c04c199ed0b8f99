import contextlib

import pika

from tests.harness.amqp import Inbox, open_connection
from tests.harness.amqp_frames import GREETING
from tests.security.tools import NAME, dial, read_to_end, trusting


def test_amqp_is_served_over_tls_and_not_in_plain_text(tls_gateway):
    assert b"PLAIN" not in read_to_end(dial(tls_gateway.entries[0].amqp_port, header=GREETING))
    with contextlib.closing(open_connection(tls_gateway, ssl_options=pika.SSLOptions(trusting(), NAME))) as connection:
        channel, bodies = connection.channel(), [bytes([number]) * 900_000 for number in range(4)]
        queue = channel.queue_declare("", exclusive=True).method.queue
        inbox = Inbox(channel, queue)
        for body in bodies:
            channel.basic_publish("", queue, body)
        assert inbox.bodies(len(bodies)) == bodies
