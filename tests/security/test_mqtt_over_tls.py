import pytest

from tests.mqtt.test_stock_clients import paho_client
from tests.security.tools import trusting


@pytest.mark.parametrize(("version", "way"), [(4, "tcp"), (5, "websockets")])
def test_paho_passes_large_messages_both_ways(tls_gateway, user, channel, version, way):
    payloads = [bytes([number]) * 900_000 for number in range(6)]
    with paho_client(tls_gateway, user, version, way, channel, tls=trusting()) as (client, event):
        assert event() == "subscribed"
        for payload in payloads:
            client.publish(channel, payload, 1)
        assert [event() for _ in payloads] == [(payload, 1) for payload in payloads]
