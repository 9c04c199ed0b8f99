"""Making traffic, and summing up what arrived."""

import json

from websockets.frames import Frame, Opcode


def fill(api, channel, count, **fields):
    """Publish `count` messages whose data counts from 1, and return their ids."""
    requests = [{"op": "publish", "channel": channel, **(fields or {"data": n + 1})} for n in range(count)]
    replies = [
        reply
        for at in range(0, count, 100)
        for reply in api.post("/v1/batch", {"requests": requests[at : at + 100]})["replies"]
    ]
    return [reply["result"]["id"] for reply in replies]


def seqs(messages):
    return [message["seq"] for message in messages]


def framed(transport, request):
    """A request as the bytes on the wire, so that several can go in one write."""
    payload = json.dumps(request).encode()
    return Frame(Opcode.TEXT, payload).serialize(mask=True) if transport == "ws" else len(payload).to_bytes(4) + payload


def read_to_end(peer):
    data = b""
    try:
        while part := peer.recv(65536):
            data += part
    except ConnectionResetError:
        pass
    return data
