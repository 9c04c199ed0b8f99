import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import EVERYTHING, Gateway, mint
from tests.harness.processes import PATIENCE


@pytest.fixture(scope="module")
def fragile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fragile")
    anonymous = {"subscribe": ["#"]}
    with contextlib.closing(
        Gateway(folder, entries=1, logics=1, heartbeat_seconds=0.5, anonymous=anonymous)
    ) as gateway:
        yield gateway.start()


def test_killing_the_entry_mid_stream_loses_and_repeats_nothing(fragile, new_client, user, channel):
    [entry] = fragile.entries
    client = new_client(entry.ws_url, mint(user, **EVERYTHING), device="phone")
    client.subscribe(f"{channel}/#")
    client.subscribe(f"{channel}/1")
    received = {"$inbox": [], f"{channel}/1": []}
    with ThreadPoolExecutor() as threads:
        for number in itertools.count():
            fragile.api.push(user, data=number)
            fragile.api.publish(f"{channel}/1", data=number)
            if number == 20:
                restart = threads.submit(entry.restart)
                publish = threads.submit(lambda restart=restart: (restart.result(), client.publish("other", 1)))
            if number > 20 and (publish.done() or number == 500):
                break
        publish.result()
    for _ in range(2 * (number + 1)):
        message = client.receive(PATIENCE)
        received[message.channel].append(message.data)
    assert list(received.values()) == [list(range(number + 1))] * 2


def test_a_silent_server_is_left_even_while_a_write_to_it_is_under_way(fragile, new_client, relay_to, user, channel):
    relay = relay_to(fragile.entries[0].ws_port)
    client = new_client(f"ws://127.0.0.1:{relay.port}", mint(user, **EVERYTHING))
    client.subscribe(channel)
    relay.mute()
    with ThreadPoolExecutor(12) as threads:
        sent = threads.map(lambda _: client.publish(channel, text="x" * 900_000)["seq"], range(12))
        assert sorted(sent) == list(range(1, 13))
    assert [client.receive(PATIENCE).seq for _ in range(12)] == list(range(1, 13))


def test_heartbeats_keep_an_idle_anonymous_client_connected(fragile, new_client, user, channel):
    notices = []
    client = new_client(fragile.entries[0].ws_url, on_notice=notices.append)
    client.subscribe(channel)
    # Once a client that came later has been closed for its silence, ours would have been too.
    fragile.login(user, transport="tcp").expect_close(4001)
    fragile.api.publish(channel, data="awake")
    assert client.receive(PATIENCE).data == "awake"
    assert [notice.kind for notice in notices] == ["connected"]
