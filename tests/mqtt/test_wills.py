import time

import pytest

from tests.harness import unique
from tests.harness.mqtt import connect
from tests.mqtt.statements import checks


@pytest.fixture
def heir(gateway, channel):
    client = connect(gateway, entry=1)
    client.subscribe(channel, qos=2, keep_retain=True)
    return client


def wills_so_far(gateway, user, channel, heir):
    """A CONNACK waits for the wills that are due."""
    return [got.payload for got in heir.until_marker(connect(gateway, user, "d", entry=1), channel)]


@checks(v3="3.1.2-8,10,16,17", v5="3.1.2-7,8,10,14,15")
@pytest.mark.parametrize(("qos", "retain"), [(0, True), (1, False), (2, True)])
def test_a_will_goes_out_once_as_it_was_given(gateway, user, channel, heir, version, qos, retain):
    will = {"topic": channel, "payload": b"\xff", "qos": qos, "retain": retain}
    connect(gateway, user, "d", version=version, persistent=True, will=will).close()
    got = heir.message()
    assert (got.payload, got.qos, got.retain) == (b"\xff", qos, retain)
    assert wills_so_far(gateway, user, channel, heir) == []
    late = connect(gateway)
    late.subscribe(channel, qos=1)
    assert [got.payload for got in late.until_marker(heir, channel)] == [b"\xff"] * retain


@checks(v3="3.1.2-12 3.14.4-3", v5="3.14.4-3")
def test_no_will_is_left_by_a_goodbye_or_by_a_later_connection(gateway, user, channel, heir, version):
    connect(gateway, user, "d", version=version, persistent=True, will={"topic": channel, "payload": "x"}).disconnect()
    connect(gateway, user, "d", version=version, persistent=True).close()
    assert wills_so_far(gateway, user, channel, heir) == []


@pytest.mark.parametrize("ending", [b"\xe0\1\4", b"\xe0\1\x80", b"\0\0"], ids=["with will", "error", "malformed"])
def test_any_other_ending_sends_it(gateway, channel, heir, ending):
    connect(gateway, will={"topic": channel, "payload": "x"}).send(ending)
    assert heir.message().payload == b"x"


@checks(v5="3.1.3-10")
def test_a_wills_properties_are_kept(gateway, channel, heir, version):
    sent = {"user": [("b", "1"), ("a", "2")], "content_type": "t", "correlation": b"\0", "response_topic": "r"}
    sent |= {"payload_format": 1, "expiry": 60}
    connect(gateway, will={"topic": channel, "payload": "x", "will_delay": 0, **sent}).close()
    assert heir.message().properties == sent


@checks(v5="3.1.2-8 3.1.3-9")
def test_a_will_waits_for_its_delay_or_its_sessions_end_and_a_return_calls_it_off(gateway, channel, heir, version):
    def lose(payload, delay, **keywords):
        user = unique("user")
        connect(
            gateway, user, "d", will={"topic": channel, "payload": payload, "will_delay": delay}, **keywords
        ).close()
        return user

    connect(gateway, lose("returned", 1000, persistent=True), "d", persistent=True).disconnect(session_expiry=0)
    connect(gateway, lose("started anew", 1000, persistent=True), "d")
    lose("no session", 1000)
    assert {heir.message().payload for _ in range(2)} == {b"started anew", b"no session"}
    began = time.monotonic()
    lose("delayed", 1, persistent=True)
    lose("expired", 1000, session_expiry=1)
    assert {heir.message().payload for _ in range(2)} == {b"delayed", b"expired"}
    assert time.monotonic() - began > 0.9


def test_an_offline_will_never_overtakes_the_next_connections_online(gateway, user, channel, heir):
    for turn in range(20):
        will = {"topic": channel, "payload": "offline", "retain": True}
        device = connect(gateway, user, "d", entry=turn % 2, will=will)
        device.publish(channel, "online", 1, retain=True)
        if turn % 4 == 1:
            device.close()
    assert [got.payload for got in heir.until_marker(device, channel)] == ([b"offline", b"online"] * 20)[1:]
    heir.subscribe(channel)
    assert heir.message().payload == b"online"
