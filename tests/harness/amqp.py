"""pika, as an application has it."""

import pika

from tests.harness.gateway import API_KEY
from tests.harness.processes import PATIENCE, wait_until


def open_connection(gateway, entry=0, user="any", password=API_KEY, **parameters):
    credentials = pika.PlainCredentials(user, password)
    usual = {"credentials": credentials, "socket_timeout": PATIENCE, "stack_timeout": 2 * PATIENCE}
    return pika.BlockingConnection(
        pika.ConnectionParameters("127.0.0.1", gateway.entries[entry].amqp_port, **usual | parameters)
    )


def get(channel, queue, auto_ack=True):
    """Waits for a message. Returns its method, properties and body."""
    return wait_until(lambda: (got := channel.basic_get(queue, auto_ack))[0] and got, f"a message in {queue}")


def drain(channel, queue):
    """The bodies that are there now."""
    return list(iter(lambda: channel.basic_get(queue, auto_ack=True)[2], None))


def depth(channel, queue):
    return channel.queue_declare(queue, passive=True).method.message_count


def run_until(channel, condition):
    return wait_until(lambda: channel.connection.process_data_events(0.01) or condition())


class Inbox(list):
    """A consumer that keeps what it gets, as (method, properties, body)."""

    def __init__(self, channel, queue, **options):
        super().__init__()
        self.channel = channel
        self.tag = channel.basic_consume(queue, lambda _, *got: self.append(got), **options)

    def bodies(self, count):
        run_until(self.channel, lambda: len(self) >= count)
        return [body for _, _, body in self]
