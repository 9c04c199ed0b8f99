import math

import pytest

from longline import Error, Message, Notice
from longline.clients import ops
from tests.clients.model import HEARTBEAT, INBOX, World
from tests.harness import mint


def following(*channels, **options):
    world = World(**options)
    for channel in channels:
        world.session.submit(ops.subscribe(channel))
    world.settle().take_all()
    return world


def about_channels(items):
    return [item for item in items if isinstance(item, Notice) and item.channel]


@pytest.mark.parametrize("code", [1000, 1006, 4000, 4001, 4002, 4004, 4005, 4499, 4600])
def test_most_closes_lead_to_a_reconnect_no_sooner_than_retry_ms(code):
    world = following()
    world.tell({"event": "close", "code": code, "reason": "why", "retry_ms": 7000})
    assert not world.session.ended and not world.session.linked
    assert 7 < world.session.reconnect_at <= 7.5


@pytest.mark.parametrize(("code", "reason"), [(4500, "replaced"), (4501, "kicked"), (4599, "closed")])
def test_a_close_that_says_stay_away_ends_the_session_after_what_had_arrived(code, reason):
    world = following()
    world.append(INBOX, "last words")
    call = world.settle().session.submit(ops.history())
    world.tell({"event": "close", "code": code, "reason": "why"})
    assert call.error.code == reason
    assert world.take().data == "last words"
    with pytest.raises(Error) as raised:
        world.take()
    assert raised.value.code == reason


def test_delays_grow_to_a_limit_even_if_every_login_succeeds():
    world, delays = following(), []
    for _ in range(20):
        world.cut()
        delays.append(world.session.reconnect_at - world.now)
        world.settle()
    assert delays[0] <= 0.5 and all(3 < delay <= 15 for delay in delays[6:])
    assert len(set(delays)) == 20


def test_seq_may_go_back_after_a_reset_and_resuming_starts_from_the_gap():
    world = following()
    world.tell({"event": "message", "channel": INBOX, "time": 0, "id": "at9", "seq": 9})
    world.tell({"event": "gap", "channel": INBOX, "reason": "reset", "after": "at0"})
    world.cut()
    world.append(INBOX)
    world.down.clear()
    assert about_channels(world.settle().take_all()) == [Notice("gap", INBOX, "reset")]
    assert world.seqs(INBOX) == [9, 1]


def test_a_filter_cannot_resume_so_a_reconnect_announces_a_gap():
    world = following("room/#", "news")
    world.cut()
    assert about_channels(world.settle().take_all()) == [Notice("gap", "room/#", "reconnected")]


def test_subscriptions_that_the_gateway_ends_or_refuses_are_announced_and_not_resumed():
    world = following("ended", "refused", "kept")
    world.tell({"event": "unsubscribed", "channel": "ended", "reason": "forbidden"})
    world.refusals["subscribe"] = "forbidden"
    world.cut()
    ended = [Notice("unsubscribed", channel, "forbidden") for channel in ("ended", "refused")]
    assert about_channels(world.settle().take_all()) == ended
    world.cut()
    assert world.settle().following == {INBOX, "kept"}


def test_subscribing_twice_does_not_move_the_place():
    world = following("news")
    world.cut()
    world.append("news")
    world.session.submit(ops.subscribe("news"))
    world.settle().take_all()
    assert world.seqs("news") == [1]
    with pytest.raises(Error, match="unsubscribe first"):
        world.session.submit(ops.subscribe("news", after="0"))


def test_a_subscribe_that_was_given_up_is_undone():
    world = following()
    call = world.session.submit(ops.subscribe("news"))
    world.write()
    world.session.abandon(call)
    assert world.settle().following == {INBOX}
    assert world.sent("subscribe")


def test_a_publish_that_was_given_up_is_not_sent_later_and_its_error_has_the_key():
    world = World()
    call = world.session.submit(ops.publish("news", 1))
    error = world.session.abandon(call)
    assert (error.code, error.key) == ("unavailable", call.op.fields["key"])
    assert world.settle().sent("publish") == []


def test_an_anonymous_publish_is_not_resent_on_a_connection_where_its_key_means_nothing():
    world = following(token=None)
    call = world.session.submit(ops.publish("news", 1))
    world.write()
    world.cut()
    assert call.error.code == "unavailable"
    assert world.settle().sent("publish") == []


def test_an_application_that_does_not_read_holds_little_and_still_gets_replies():
    world = following("news", "room/#", buffer_bytes=100_000)
    for _ in range(300):
        world.append(INBOX, "x" * 10_000)
        world.push({"event": "message", "channel": "news", "time": 0, "data": "live"})
        world.settle().cut()
        world.settle()
        world.trimmed[INBOX] = len(world.logs[INBOX])
    call = world.session.submit(ops.publish("elsewhere", 1))
    world.settle()
    assert call.result()["seq"] == 1
    held = world.take_all()
    assert len(held) < 125 and len(world.seqs(INBOX)) <= 10
    assert Notice("gap", "news", "overflow") in held


def test_pings_come_well_within_the_heartbeat():
    world = following()
    assert world.session.poll_at < HEARTBEAT < world.session.silence_limit
    world.now = world.session.poll_at
    assert len(world.settle().sent("ping")) == 1


@pytest.mark.parametrize("clock_error", [0, -86_400, 86_400])
def test_a_token_is_renewed_before_it_expires_whatever_the_local_clock_says(clock_error):
    credentials = World(None, renewable=True).session.credentials
    credentials.renewed(mint("alice", iat=1000, exp=1100), 0, 1000 + clock_error)
    assert 50 < credentials.due_at < 90


def test_a_token_that_cannot_be_read_is_renewed_only_when_the_gateway_says_so():
    world = World(None, renewable=True)
    credentials = world.session.credentials
    credentials.renewed("opaque", 0, 0)
    assert credentials.due_at == math.inf
    world.settle().tell({"event": "close", "code": 4003, "reason": "token_expired"})
    assert credentials.needed_for_login(world.now) and not world.session.ended


def test_a_refused_refresh_asks_the_application_again():
    world = World(None, renewable=True)
    credentials = world.session.credentials
    credentials.renewed("first", 0, 0)
    world.settle().refusals["refresh"] = "unauthorized"
    credentials.renewed("second", 0, 0)
    assert [request["token"] for request in world.settle().sent("refresh")] == ["second"]
    assert not credentials.claim_renewal(0) and credentials.claim_renewal(1)


def test_unknown_events_and_fields_are_ignored():
    world = following()
    world.tell({"event": "novelty"})
    world.tell({"event": "message", "channel": "$all", "time": 5, "base64": "AP8=", "colour": "red"})
    assert world.take_all() == [Message(channel="$all", time=5, binary=b"\x00\xff")]
    assert world.taken[-1].raw["colour"] == "red"


@pytest.mark.parametrize("frame", ["hello", "[]", "7", '{"event": "message"}'])
def test_a_server_of_another_kind_ends_the_session(frame):
    world = following()
    world.session.received(frame, 0)
    assert world.session.ended.code == "protocol_error"
