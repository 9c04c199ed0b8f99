import contextlib

import pytest

from tests.harness import unique
from tests.harness.amqp import open_connection


@pytest.fixture
def name():
    return unique("queue")


@pytest.fixture
def dial():
    """Opens pika connections, and closes them afterwards. Takes the arguments of `open_connection`."""
    connections = []
    yield lambda *arguments, **keywords: connections.append(open_connection(*arguments, **keywords)) or connections[-1]
    for connection in connections:
        with contextlib.suppress(Exception):
            connection.close()


@pytest.fixture
def amqp(gateway, dial):
    """A channel with confirms, on the shared gateway."""
    channel = dial(gateway).channel()
    channel.confirm_delivery()
    return channel
