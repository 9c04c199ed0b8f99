"""What reaches a reader: only what it may have, and only valid frames."""

import base64
import contextlib
import json

import pytest

from tests.faults.observing import history
from tests.harness import Closed, unique

AWKWARD = {
    "half an emoji, escaped": rb'"text": "\ud83d"',
    "half an emoji in data": rb'"data": {"\udc00": "\ud83d"}',
    "half an emoji in a key": rb'"key": "\ud83d", "data": 1',
    "half an emoji, raw": b'"text": "\xf0\x9f"',
    "NaN": b'"data": NaN',
    "infinity": b'"data": [-Infinity]',
    "a number beyond floats": b'"data": 1e999',
    "deep arrays": b'"data": ' + b"[" * 50_000 + b"]" * 50_000,
    "deep objects": b'"data": ' + b'{"a":' * 900 + b"1" + b"}" * 900,
    "raw binary": b'"text": "\x00\xff\xfe"',
    "binary in base64": b'"base64": "%b"' % base64.b64encode(bytes(range(256))),
}


def _as_a_browser(frame):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    assert isinstance(frame, str), "not a text frame"
    return json.loads(frame, parse_constant=refuse)


def _until_marker(browser):
    frames = iter(lambda: _as_a_browser(browser.receive_raw()), None)
    messages = []
    for frame in frames:
        if frame.get("text") == "marker":
            break
        if "event" in frame:
            messages.append(frame)
    return messages


@pytest.mark.parametrize("way", ["ws", "tcp", "http"])
def test_half_an_emoji_nan_deep_nesting_or_binary_to_a_room_of_browsers(gateway, channel, way):
    browsers = [gateway.login(unique("browser"), entry) for entry in (0, 1)]
    for browser in browsers:
        browser.request("subscribe", channel=channel)

    def is_accepted(members):
        fields = b'"channel": "%b", %b' % (channel.encode(), members)
        if way == "http":
            status = gateway.api.request("POST", "/v1/publish", b"{%b}" % fields).status
            assert status in (200, 400, 413)
            return status == 200
        sender = gateway.login(unique("sender"), transport=way)
        sender.send_raw(b'{"ref": 2, "op": "publish", %b}' % fields)
        with contextlib.suppress(Closed):
            return "result" in json.loads(sender.receive_raw())
        return False

    accepted = [name for name, members in AWKWARD.items() if is_accepted(members)]
    gateway.api.publish(channel, text="marker")
    latecomer = gateway.login(unique("latecomer"))
    latecomer.send("subscribe", channel=channel, after="0")

    assert "binary in base64" in accepted
    first, *others = map(_until_marker, [*browsers, latecomer])
    assert len(first) == len(accepted)
    assert others == [first, first]
    assert len(history(gateway, channel)) == len(accepted) + 1


def test_2_to_the_63_minus_1_arrives_with_every_digit(gateway, transport, user, channel):
    numbers = {"most": 2**63 - 1, "least": -(2**63), "beyond": [2**64 + 1]}
    client = gateway.login(user, transport=transport)
    client.request("subscribe", channel=channel)

    gateway.login(unique("sender"), entry=1, transport=transport).request("publish", channel=channel, data=numbers)
    gateway.api.publish(channel, data=numbers)

    read = client.messages(2) + client.request("history", channel=channel)["messages"] + history(gateway, channel)
    assert [repr(message["data"]) for message in read] == [repr(numbers)] * 6


@pytest.mark.parametrize("narrowing", ["fewer grants", "a deny"])
@pytest.mark.parametrize("level", ["secret", "+"])
def test_narrowing_a_token_under_a_live_subscription(gateway, user, channel, level, narrowing):
    secret, public = f"{channel}/secret", unique("public")
    client = gateway.login(user)
    for name in (f"{channel}/{level}", public):
        client.request("subscribe", channel=name)
    gateway.api.publish(secret, data="allowed")
    assert client.message()["data"] == "allowed"

    claims = {"subscribe": [public]} if narrowing == "fewer grants" else {"subscribe": ["#"], "deny": [secret]}
    client.request("refresh", token=gateway.token(user, **claims))
    witness = gateway.login(unique("witness"))
    witness.request("subscribe", channel=secret)
    gateway.api.publish(secret, data="forbidden")
    gateway.api.publish(secret, data="forbidden", durable=False)
    witness.messages(2)

    still_subscribed = (level, narrowing) == ("+", "a deny")
    events = client.until_marker(gateway.api, public)
    assert [event["event"] for event in events] == ([] if still_subscribed else ["unsubscribed"])
    assert client.refused("history", channel=secret)["code"] == "forbidden"
    assert client.refused("subscribe", channel=secret, after="0")["code"] == "forbidden"
