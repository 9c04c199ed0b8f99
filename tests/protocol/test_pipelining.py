"""Requests that are sent without waiting take effect in order, whatever follows them."""

import socket

import pytest
from websockets.frames import Frame, Opcode

from tests.harness import EVERYTHING, Closed, wait_until
from tests.protocol.traffic import framed, seqs


def send_behind_login(gateway, user, transport, requests, ending=b""):
    client = gateway.connect(transport=transport)
    login = {"op": "login", "ref": "login", "token": gateway.token(user, **EVERYTHING)}
    client.socket.sendall(b"".join(framed(transport, request) for request in (login, *requests)) + ending)
    return client


def stored(gateway, channel):
    return [each["data"] for each in gateway.api.get("/v1/history", channel=channel, limit=1000)["messages"]]


def test_mixed_ops_behind_a_login(gateway, user, channel, transport):
    requests = [
        {"op": "publish", "text": "x" * 100_000},
        {"op": "subscribe"},
        {"op": "publish", "data": 2, "key": "k"},
        {"op": "publish", "data": 2, "key": "k"},
        {"op": "publish", "data": 0, "key": "k"},
        {"op": "publish", "text": 0},
        {"op": "publish", "data": 3},
        {"op": "history"},
        {"op": "presence"},
        {"op": "unsubscribe"},
        {"op": "publish", "data": 4},
        {"op": "presence"},
    ]
    numbered = [request | {"ref": ref, "channel": channel} for ref, request in enumerate(requests)]
    client = send_behind_login(gateway, user, transport, numbered)
    client.session = client.reply("login")["result"]
    replies = [client.reply(ref) for ref in range(len(requests))]
    assert replies[1]["result"]["id"] == replies[0]["result"]["id"]
    assert replies[3]["result"] == replies[2]["result"] | {"duplicate": True}
    assert [replies[ref]["error"]["code"] for ref in (4, 5)] == ["conflict", "bad_request"]
    assert seqs(replies[7]["result"]["messages"]) == [1, 2, 3]
    assert [replies[ref]["result"]["count"] for ref in (8, 11)] == [1, 0]
    assert seqs(client.until_marker(gateway.api)) == [2, 3]


def test_live_and_durable_messages_keep_their_order(gateway, user, channel, transport):
    reader = gateway.login(user, 1)
    reader.request("subscribe", channel=channel)
    requests = [{"op": "publish", "channel": channel, "data": n, "durable": n % 3 > 0} for n in range(600)]
    send_behind_login(gateway, user, transport, requests)
    assert [message["data"] for message in reader.messages(600)] == list(range(600))


def test_a_half_close_still_gets_every_answer(gateway, user, channel):
    requests = [{"op": "publish", "ref": n, "channel": channel, "data": n} for n in range(600)]
    client = send_behind_login(gateway, user, "tcp", [*requests, {"op": "history", "ref": "last", "channel": channel}])
    client.socket.shutdown(socket.SHUT_WR)
    assert seqs(client.reply(n)["result"] for n in range(600)) == list(range(1, 601))
    assert client.reply("last")["result"]["messages"][-1]["seq"] == 600
    with pytest.raises(Closed):
        client.event()


@pytest.mark.parametrize("count", [1, 300])
def test_requests_before_a_close_are_carried_out(gateway, user, channel, transport, count):
    requests = [{"op": "publish", "channel": channel, "data": n} for n in range(count)]
    if transport == "ws":
        send_behind_login(gateway, user, "ws", requests, Frame(Opcode.CLOSE, b"\x03\xe8").serialize(mask=True))
    else:
        send_behind_login(gateway, user, "tcp", requests).close()
    wait_until(lambda: stored(gateway, channel) == list(range(count)))
    wait_until(lambda: not gateway.api.get(f"/v1/users/{user}")["online"])


def test_nothing_behind_a_failed_login_is_carried_out(gateway, user, channel, transport):
    client = gateway.connect(transport=transport)
    requests = [
        {"op": "login", "token": "forged"},
        {"op": "login", "token": gateway.token(user, **EVERYTHING)},
        {"op": "publish", "channel": channel, "data": 1},
    ]
    client.socket.sendall(b"".join(framed(transport, request) for request in requests))
    client.expect_close(4502)
    assert stored(gateway, channel) == []


def test_without_a_ref_only_a_failure_is_answered(gateway, user, channel):
    client = gateway.login(user, transport="tcp")
    for op in ("ping", "publish", "history", "subscribe", "unsubscribe", "presence", "dance"):
        client.send(op, ref=None, channel=channel, data=1)
    assert b"dance" in client.receive_raw()


@pytest.mark.parametrize("ref", [0, -1, 1.5, "", "é", 2**64])
def test_a_ref_comes_back_as_it_was_sent(gateway, user, ref):
    client = gateway.login(user)
    for op in ("ping", "history"):
        assert client.reply(client.send(op, ref=ref, channel="$inbox")).keys() == {"ref", "result"}
