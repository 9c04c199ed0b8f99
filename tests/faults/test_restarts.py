"""Any part can be restarted at noon."""

import contextlib
import itertools
from http.client import HTTPException
from signal import SIGKILL, SIGTERM

import pytest

from tests.faults.acting import await_more, crowd, pipeline, repeating, start_login
from tests.faults.observing import data_of, history, metrics, node_id, redis_contents
from tests.harness import API_KEY, free_port, run, unique, wait_until
from tests.harness.hosts import with_hosts_file


def by_signal(gateway, entry):
    entry.signal(SIGTERM)


def by_route(gateway, entry):
    gateway.api.post(f"/v1/nodes/{node_id(gateway, entry)}/drain")


def by_command(gateway, entry):
    done = run(gateway.folder, "drain", node_id(gateway, entry), "--url", gateway.api.url, LONGLINE_API_KEY=API_KEY)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("drain", [by_signal, by_route, by_command])
def test_a_drained_entrys_clients_resume_elsewhere_and_miss_nothing(start_small, channel, drain):
    gateway = start_small(entries=2, drain_seconds=2, channel_max=100_000)
    entry, node = gateway.entries[0], node_id(gateway, gateway.entries[0])
    users = [f"user-{number}" for number in range(30)]
    clients = crowd(gateway, users, channel=channel)
    sender = gateway.login("sender", entry=1, transport="tcp")

    def probe(_):
        with contextlib.suppress(OSError, HTTPException):
            return entry.http.request("GET", "/readyz").status

    with repeating(lambda count: pipeline(sender, channel, [count]), 0.01) as sent, repeating(probe, 0.02) as probes:
        await_more(sent, 3)
        await_more(probes, 1)
        drain(gateway, entry)
        moved = []
        for user, client in zip(users, clients, strict=True):
            client.expect_close(4000)
            client.close()
            moved.append(gateway.login(user, entry=1, transport="tcp"))
            moved[-1].request("subscribe", channel=channel, after=client.events[-1]["id"])
        assert entry.wait() == 0
        await_more(sent, 3)

    assert [code for code, _ in itertools.groupby(filter(None, probes))] == [200, 503]
    # The closes were spread if they fell between different messages.
    assert len({len(client.events) for client in clients}) >= 4
    gateway.api.publish(channel, data=len(sent))
    for before, after in zip(clients, moved, strict=True):
        rest = after.messages(len(sent) + 1 - len(before.events))
        assert data_of([*before.events, *rest]) == list(range(len(sent) + 1))
    assert not [key for key in redis_contents(gateway) if node.encode() in key]
    assert node not in [each["id"] for each in gateway.api.get("/v1/nodes")["nodes"]]


def test_a_draining_entry_turns_new_logins_away(start_small):
    gateway = start_small(drain_seconds=60)
    first, *_ = crowd(gateway, [f"user-{number}" for number in range(400)])
    gateway.entries[0].signal(SIGTERM)
    first.expect_close(4000)

    assert start_login(gateway, "late").expect_close(4000)["retry_ms"] > 0
    assert gateway.entries[0].http.request("GET", "/healthz").status == 200


@pytest.mark.parametrize("ending", [SIGTERM, SIGKILL], ids=["stop", "kill"])
def test_restarting_every_logic_in_turn_under_load_fails_nothing(start_small, channel, ending):
    gateway = start_small(entries=2, logics=2, channel_max=100_000)
    rooms = [f"{channel}/{number}" for number in range(2)]
    senders = [gateway.login(unique("sender"), entry, "tcp") for entry in (0, 1)]
    readers = [crowd(gateway, [unique("reader")], entry, room)[0] for entry in (0, 1) for room in rooms]
    [filtered] = crowd(gateway, [unique("filtered")], channel=f"{channel}/+")

    def send(count):
        for sender, room in zip(senders, rooms, strict=True):
            pipeline(sender, room, range(5 * count, 5 * count + 5))

    def visit(count):
        with gateway.login(unique("visitor"), count % 2, "tcp") as client:
            client.request("subscribe", channel=unique("channel"))
            client.request("history", channel=rooms[0], limit=1)

    with repeating(send, 0.01) as sent, repeating(visit, 0.02):
        for logic in gateway.logics:
            await_more(sent)
            assert logic.stop(ending) == (0 if ending == SIGTERM else -ending)
            await_more(sent)
            logic.start()
        await_more(sent)

    everything = list(range(5 * len(sent)))
    for reader in readers:
        assert data_of(reader.messages(len(everything))) == everything
    assert data_of(history(gateway, rooms[0])) == everything
    if ending == SIGTERM:
        # A wildcard is told `gap` whenever a push may have been lost, which an orderly stop must not cause.
        seen = filtered.messages(2 * len(everything))
        assert data_of(message for message in seen if message["channel"] == rooms[1]) == everything


def test_entries_find_a_new_logic_by_name_and_stop_using_a_dead_one(make_gateway, user, channel):
    gateway = make_gateway(entries=0, logics=2, rpc_seconds=2)
    old, new = gateway.logics
    entry = gateway.add_entry(logic=[f"localhost:{logic.settings['logic_port']}" for logic in gateway.logics])
    for process in (gateway.redis, old, entry):
        process.start()
    client = gateway.login(user)
    client.request("subscribe", channel=channel)

    new.start()

    def publishes_through_the_new_one():
        with gateway.login(unique("sender"), transport="tcp") as sender:
            pipeline(sender, unique("channel"), [0])
        return metrics(gateway, new)["messages_published_total"]

    wait_until(publishes_through_the_new_one)

    # A paused process keeps its port and its links, and only its silence shows that it is of no use.
    old.pause()
    for number in range(10):
        pipeline(gateway.login(unique("sender"), transport="tcp"), channel, [number])
    assert data_of(client.messages(10)) == list(range(10))
    old.kill()
    failures = metrics(gateway, entry)["logic_failures_total"]
    for number in range(20):
        pipeline(gateway.login(unique("sender"), transport="tcp"), channel, [number])
    assert metrics(gateway, entry)["logic_failures_total"] - failures < 5


@pytest.mark.namespaces
def test_entries_follow_a_name_whose_addresses_change(make_gateway, tmp_path, user, channel):
    gateway, port, hosts = make_gateway(entries=0, logics=0), free_port(), tmp_path / "hosts"
    old, new = (gateway.add_logic(rpc_host=f"127.0.0.{number}", logic_port=port) for number in (2, 3))
    entry = gateway.add_entry(logic=[f"logic.test:{port}"])
    entry.command = with_hosts_file(hosts, entry.command)
    hosts.write_text("127.0.0.2 logic.test\n")
    gateway.start()
    client = gateway.login(user)
    client.request("subscribe", channel=channel)
    sent = []

    def is_served_by(logic):
        before = metrics(gateway, logic).get("messages_published_total", 0)
        sent.extend(pipeline(client, channel, [len(sent)]))
        return metrics(gateway, logic).get("messages_published_total", 0) > before

    assert is_served_by(old)
    # Written over in place, so that the name is never missing.
    with hosts.open("r+") as file:
        file.write("127.0.0.3")
    wait_until(lambda: is_served_by(new))
    assert not is_served_by(old)
    assert data_of(client.messages(len(sent))) == list(range(len(sent)))


def test_a_stopping_logic_does_not_wait_for_an_entry_that_is_gone(start_small, user):
    gateway = start_small(rpc_seconds=600, lease_seconds=600)
    gateway.login(user)
    gateway.api.push(user, text="opens the link")
    gateway.entries[0].kill()
    assert gateway.logics[0].stop() == 0
