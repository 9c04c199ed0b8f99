"""Every release opens whole what the earlier ones stored."""

import contextlib
import json
from pathlib import Path

import pytest

from tests.harness import Gateway, SingleRedis, mqtt
from tests.harness.amqp import get, open_connection
from tests.harness.queues import Queue
from tests.harness.redis_cluster import ClusterRedis
from tests.stored import snapshot
from tests.stored.questions import CLAIMS, SETTINGS, TASK_ARGUMENTS, ask, known_part

DATA_SETS = sorted(Path(__file__).parent.glob("format-*.json"))


@pytest.fixture(params=DATA_SETS, ids=lambda path: path.stem)
def data_set(request):
    return json.loads(request.param.read_text())


@pytest.fixture(params=[SingleRedis, ClusterRedis], ids=["single", "cluster"])
def opened(request, data_set, tmp_path):
    with contextlib.closing(Gateway(tmp_path, 1, 1, request.param, **SETTINGS)) as gateway:
        snapshot.load(gateway.redis.start().client, data_set["keys"])
        nodes = [node.launch() for node in (*gateway.logics, *gateway.entries)]
        for node in nodes:
            node.wait_ready()
        yield gateway


def seqs(messages):
    return [message["seq"] for message in messages]


def devices_resume(gateway):
    laptop = gateway.login("alice", device="laptop")
    assert laptop.session["read_seq"] == 4
    assert seqs(laptop.messages(2)) == [7, 8]
    assert seqs(gateway.login("alice", device="phone").messages(3)) == [6, 7, 8]
    assert seqs(gateway.login("alice", device="new").messages(2)) == [7, 8]
    tablet = gateway.login("alice", device="tablet")
    assert tablet.event("gap")["reason"] == "trimmed"
    assert seqs(tablet.messages(5)) == [3, 4, 6, 7, 8]


def logs_go_on(gateway):
    api, bob = gateway.api, gateway.login("bob")
    kept = api.get("/v1/history", channel="prices/gold", after="0")["messages"]
    bob.request("subscribe", channel="prices/gold", after=kept[1]["id"])
    repeat = api.publish("prices/gold", data=5, key="tick-5")
    assert (repeat["id"], repeat["duplicate"]) == (kept[2]["id"], True)
    api.publish("prices/gold", data=6)
    assert seqs(bob.messages(2)) == [5, 6]
    repeat = bob.request("publish", channel="$user/alice", text="from bob", key="order")
    assert (repeat["seq"], repeat["duplicate"]) == (4, True)
    assert api.push("alice", text="new")["seq"] == 9


def conversations_go_on(gateway):
    alice, bob, dave = (gateway.login(user, claims=CLAIMS) for user in ("alice", "bob", "dave"))
    assert alice.request("send", conversation="team", text="new")["seq"] == 11
    assert bob.message()["text"] == "new"
    assert dave.refused("send", conversation="team", text="only a reader")["code"] == "forbidden"
    assert dave.refused("send", to="alice", text="blocked")["code"] == "forbidden"


def queues_go_on(gateway):
    orders = Queue(gateway, "orders")
    gateway.api.publish("orders/new", text="new")
    for expected in ("held", 2), ("behind", 1), ("new", 1):
        [taken] = orders.take()
        assert (taken["text"], taken["attempt"]) == expected
        orders.settle("ack", [taken])
    assert gateway.login("erin").message()["key"] == "reminder"
    with open_connection(gateway) as connection:
        amqp = connection.channel()
        amqp.queue_declare("tasks", durable=True, arguments=TASK_ARGUMENTS)
        amqp.basic_publish("front", "b.task", b"new")
        got = [get(amqp, "tasks")[1:] for _ in range(3)]
    expected = [(5, {"n": 1}, b"\xff"), (1, {"n": 1}, b"\xff"), (None, None, b"new")]
    assert [(properties.priority, properties.headers, body) for properties, body in got] == expected


def a_session_goes_on(gateway):
    meter = mqtt.connect(gateway, "frank", "meter", persistent=True)
    gateway.api.publish("commands/meter", text="three")
    got = [meter.message() for _ in range(3)]
    assert [(each.payload, each.dup) for each in got] == [(b"one", True), (b"two", False), (b"three", False)]
    assert got[2].properties["subscription_id"] == [9]
    meter.publish("readings", "once", 2, id=7, dup=True)
    assert len(gateway.api.get("/v1/history", channel="readings")["messages"]) == 1
    meter.subscribe("state/#")
    assert meter.message().properties["content_type"] == "text/plain"


def a_revocation_holds(gateway):
    client = gateway.connect()
    client.send("login", token=gateway.token("mallory", iat=1))
    client.expect_close(4502)
    gateway.login("mallory")


def test_a_data_set_opens_whole(opened, data_set):
    for recorded in data_set["answers"]:
        question, answer = recorded["question"], recorded["answer"]
        assert known_part(ask(opened, question), answer) == answer, question
    for check in (devices_resume, logs_go_on, conversations_go_on, queues_go_on, a_session_goes_on, a_revocation_holds):
        check(opened)
        opened.close_clients()


def test_this_releases_format_has_a_data_set(gateway):
    stored_format = gateway.redis.client.hget("ll:store", "format").decode()
    assert f"format-{stored_format}" in [path.stem for path in DATA_SETS]
