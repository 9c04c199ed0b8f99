"""Heartbeats, the login deadline, and what one connection may do."""

import select
import socket
import time

from tests.harness.processes import PATIENCE
from tests.protocol.small import IMPATIENT, MAX_BYTES, MAX_SUBSCRIPTIONS, RATE
from tests.protocol.traffic import read_to_end, seqs


def test_each_kind_of_heartbeat_is_answered_even_before_login(gateway):
    tcp, ws = gateway.connect(transport="tcp"), gateway.connect()
    tcp.send_raw(b"")
    assert tcp.receive_raw() == b""
    assert ws.websocket.ping(b"anyone?").wait(PATIENCE)
    assert tcp.request("ping") == ws.request("ping") == {}


def test_only_the_silent_and_those_that_never_log_in_are_closed(small_gateway, user):
    # The WebSocket library answers the server's ping frames, as a browser does.
    browser, beating, silent = [small_gateway.login(user, IMPATIENT, each) for each in ("ws", "tcp", "tcp")]
    assert silent.session["heartbeat"] == 1.5
    strangers = [small_gateway.connect(IMPATIENT, each) for each in ("ws", "tcp")]
    with socket.create_connection(("127.0.0.1", small_gateway.entries[IMPATIENT].ws_port), PATIENCE) as no_handshake:
        waiting = {silent.socket, no_handshake}
        while waiting:
            beating.send_raw(b"")
            strangers[1].send_raw(b"")
            waiting -= set(select.select(waiting, [], [], 0.1)[0])
        assert read_to_end(no_handshake) == b""
    assert silent.expect_close(4001)["reason"] == "heartbeat_timeout"
    assert [each.expect_close(4005)["reason"] for each in strangers] == ["login_timeout"] * 2
    assert browser.request("ping") == beating.request("ping") == {}


def test_the_rate_limit_delays_requests_and_refuses_none(small_gateway, user, channel, transport):
    client = small_gateway.login(user, IMPATIENT, transport)
    began = time.monotonic()
    refs = [client.send("publish", channel=channel, data=n) for n in range(RATE * 3 // 2)]
    assert seqs(client.reply(ref)["result"] for ref in refs) == list(range(1, len(refs) + 1))
    # A second's worth may come at once. A busy machine can only make this longer.
    assert time.monotonic() - began >= 0.45


def test_subscriptions_are_limited_and_the_inbox_is_not_counted(small_gateway, user, channel):
    client = small_gateway.login(user)
    names = [f"{channel}/{n}" for n in range(MAX_SUBSCRIPTIONS - 1)] + [f"{channel}/+/x"]
    for name in (*names, names[0], "$inbox"):
        client.request("subscribe", channel=name)
    error = client.refused("subscribe", channel=channel)
    assert error["code"] == "too_large" and f"{MAX_SUBSCRIPTIONS} subscriptions" in error["message"]
    small_gateway.api.publish(channel, data=1)
    client.expect_nothing(small_gateway.api, names[0])
    client.request("unsubscribe", channel=names[0])
    client.request("subscribe", channel=channel, after="0")
    assert client.message()["data"] == 1


def test_a_body_is_measured_in_bytes(small_gateway, user, channel, transport):
    client = small_gateway.login(user, transport=transport)
    assert client.session["max_message_bytes"] == MAX_BYTES
    error = client.refused("publish", channel=channel, text="é" * (MAX_BYTES // 2) + "x")
    assert error["code"] == "too_large" and "max_message_bytes" in error["message"]
    assert client.request("publish", channel=channel, text="é" * (MAX_BYTES // 2))["seq"] == 1
