"""The ports that are not for clients: RPC and `metrics_port`."""

import hmac
import socket

import pytest

from tests.harness import RPC_SECRET, Api
from tests.harness.processes import PATIENCE
from tests.protocol.traffic import read_to_end

GREETING = b"longline-rpc-1\n"
# `metrics()` in Thrift's binary protocol, framed.
CALL = b"\0\0\0\x14" + b"\x80\x01\0\x01" + b"\0\0\0\x07metrics" + b"\0\0\0\0" + b"\0"


@pytest.fixture(params=["entry", "logic"])
def peer(request, small_gateway, user):
    entry, logic = small_gateway.entries[0].settings, small_gateway.logics[0].settings
    port = entry["entry_rpc_port"] if request.param == "entry" else logic["logic_port"]
    client = small_gateway.login(user)
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as peer:
        yield peer
    client.expect_nothing(small_gateway.api)


def receive(peer, size):
    data = b""
    while len(data) < size:
        data += (part := peer.recv(size - len(data)))
        assert part, "the link was closed"
    return data


def prove(peer, secret):
    greeting = receive(peer, len(GREETING) + 12 + 16)
    assert greeting.startswith(GREETING)
    nonce = b"n" * 16
    peer.sendall(nonce + hmac.digest(secret.encode(), b"client" + greeting[-16:] + nonce, "sha256"))
    return receive(peer, 32)


def test_a_peer_with_the_secret_is_answered(peer):
    prove(peer, RPC_SECRET)
    peer.sendall(CALL)
    assert b"longline_" in receive(peer, int.from_bytes(receive(peer, 4)))


def test_a_peer_with_another_secret_is_closed(peer):
    assert prove(peer, "another") == bytes(32)
    assert read_to_end(peer) == b""


def test_a_peer_that_skips_the_proof_is_not_answered(peer):
    peer.sendall(CALL * 2)
    assert b"longline_" not in read_to_end(peer)


@pytest.mark.parametrize("size", [128 * 1024 * 1024 + 1, 2**32 - 1])
def test_an_oversized_frame_ends_the_link_at_its_header(peer, size):
    prove(peer, RPC_SECRET)
    peer.sendall(size.to_bytes(4))
    assert read_to_end(peer) == b""


def test_metrics_port_shows_one_process_without_a_key(small_gateway, user):
    small_gateway.login(user)
    entry, logic = (
        Api(node.settings["metrics_port"]).request("GET", "/metrics").text
        for node in (small_gateway.entries[0], small_gateway.logics[0])
    )
    samples = dict(line.rsplit(" ", 1) for line in entry.splitlines() if not line.startswith("#"))
    assert float(samples["longline_connections"]) >= 1
    assert "longline_batch_seconds_count" in logic
    assert "\nlongline_batch_seconds_count" not in entry and "\nlongline_connections " not in logic
