"""More is asked than can be done: floods, storms and the stated limits."""

import contextlib
import heapq
import json
import struct
import time

from tests.faults.acting import abort, await_more, crowd, pipeline, repeating, start_login
from tests.faults.observing import MIB, data_of, memory, metrics, peak_memory
from tests.harness import wait_until

_AT_ONCE = 5000


def _outcome(client):
    """The result of the login that a client has sent, or else the close event that turned it away."""
    frame = json.loads(client.receive_raw())
    return frame["result"] if "result" in frame else frame if "event" in frame else client.expect_close()


def _come_back(gateway, attempts):
    """Follows each (user, client) until it is in, retrying when it is told to. Returns the clients by user."""
    admitted, booked, deadline = {}, [], time.monotonic() + 90
    while attempts or booked:
        assert time.monotonic() < deadline, f"{len(attempts) + len(booked)} are still outside"
        for user, client in attempts:
            outcome = _outcome(client)
            if "event" in outcome:
                assert outcome["code"] == 4004
                heapq.heappush(booked, (time.monotonic() + outcome["retry_ms"] / 1000, user))
                client.close()
            else:
                admitted[user] = client
        attempts = []
        time.sleep(max(0, booked[0][0] - time.monotonic()) if booked else 0)
        while booked and booked[0][0] <= time.monotonic():
            user = heapq.heappop(booked)[1]
            attempts.append((user, start_login(gateway, user)))
    return admitted


def test_5000_dropped_clients_with_backlogs_all_retry_at_once(start_small, channel):
    gateway = start_small(heartbeat_seconds=300)
    users = [f"user-{number}" for number in range(_AT_ONCE)]
    [bystander] = crowd(gateway, ["bystander"], channel=channel)
    for client in crowd(gateway, users):
        abort(client)
    for number in range(3):
        for at in range(0, len(users), 1000):
            gateway.api.post("/v1/push", {"users": users[at : at + 1000], "data": number})

    def converse(count):
        pipeline(bystander, channel, [count])
        assert bystander.message()["data"] == count

    with repeating(converse, 0.02) as exchanges:
        back = _come_back(gateway, [(user, start_login(gateway, user)) for user in users])
        for user in users:
            assert data_of(back[user].messages(3)) == [0, 1, 2]
        await_more(exchanges, 1)


def test_a_login_storm_is_paced_with_retry_ms(start_small):
    gateway = start_small(max_logins=20, rpc_seconds=30)
    users = [f"user-{number}" for number in range(80)]
    with gateway.logics[0].paused():
        with gateway.entries[0].paused():
            clients = [start_login(gateway, user) for user in users]
        gateway.entries[0].wait_for_log("too many logins", 60)
    outcomes = dict(zip(users, map(_outcome, clients), strict=True))

    turned_away = {user: outcome for user, outcome in outcomes.items() if "event" in outcome}
    assert len(turned_away) == 60
    assert {outcome["code"] for outcome in turned_away.values()} == {4004}
    # Twenty a second: the last are booked three seconds ahead, less the time that the storm itself took.
    delays = sorted(outcome["retry_ms"] for outcome in turned_away.values())
    assert delays[0] >= 250
    assert 1200 < delays[-1] <= 4000
    assert len(_come_back(gateway, [(user, start_login(gateway, user)) for user in turned_away])) == 60


def test_a_flooding_client_does_not_starve_the_others(start_small, channel):
    """Without a rate limit, and on the same lane. Waiting is measured in the flooder's messages, not in time."""
    gateway = start_small(rate_limit=0, lanes=1, rpc_seconds=30)
    flooder, other = crowd(gateway, ["flooder", "other"])
    request = json.dumps({"op": "publish", "channel": channel, "data": 0}).encode()

    with gateway.logics[0].paused():
        flooder.socket.sendall((struct.pack(">I", len(request)) + request) * 8000)
        # Each answer takes a turn of the Entry's loop, in which it also reads from the flooder.
        for _ in range(50):
            other.request("ping")
        ref = other.send("publish", channel=channel, data=1)
        other.request("ping")

    # Ahead of it: the batch that was in flight, and the flooder's half of the next.
    assert 1 < other.reply(ref)["result"]["seq"] <= 1501
    assert pipeline(flooder, channel, [0])[0]["seq"] == 8002


def test_the_rate_limit_pauses_a_client_and_refuses_nothing(start_small, user, channel):
    gateway = start_small(rate_limit=100)
    began = time.monotonic()

    results = pipeline(gateway.login(user, transport="tcp"), channel, range(250))

    assert [result["seq"] for result in results] == list(range(1, 251))
    # A second's worth may come at once. No busy machine can break a lower bound.
    assert time.monotonic() - began > 1.4


def test_the_limits_on_connections_and_subscriptions_hold(start_small, channel):
    gateway = start_small(max_connections=5, max_subscriptions=3)
    client, leaver, *_ = crowd(gateway, [f"user-{number}" for number in range(5)])

    assert start_login(gateway, "sixth").expect_close(4004)["retry_ms"] > 0
    leaver.close()
    wait_until(lambda: metrics(gateway, gateway.entries[0])["connections"] == 4)
    gateway.login("sixth")

    names = [f"{channel}/{level}" for level in ("a", "b/+", "c", "d", "e/+")]
    replies = [client.reply(ref) for ref in [client.send("subscribe", channel=name) for name in names]]
    assert [reply.get("error", {}).get("code") for reply in replies] == [None, None, None, "too_large", "too_large"]
    gateway.api.publish(names[3], data="not subscribed")
    client.expect_nothing(gateway.api, names[0])
    client.request("unsubscribe", channel=names[0])
    client.request("subscribe", channel=names[3])


def test_requests_wait_in_their_sockets_while_logic_is_stalled(start_small, channel):
    gateway = start_small(rate_limit=0, rpc_seconds=30)
    entry = gateway.entries[0]
    clients = crowd(gateway, [f"user-{number}" for number in range(60)])
    request = json.dumps({"op": "publish", "channel": channel, "text": "x" * 2000, "durable": False}).encode()
    volley = (struct.pack(">I", len(request)) + request) * 2000
    before = memory(entry)

    with gateway.logics[0].paused():
        for client in clients:
            client.socket.settimeout(0.02)
            with contextlib.suppress(TimeoutError):
                client.socket.sendall(volley)
        time.sleep(0.5)

    assert 8 * MIB < peak_memory(entry) - before < 48 * MIB
    assert "connection closed" not in entry.log
