"""Scripts that share a round trip still take effect in order: a subscribe reads its head after writing its route."""

import contextlib

import pytest

from longline.router.redis.database import Call, Database
from longline.router.redis.errands import Errand, send_together
from longline.router.redis.script import Script
from tests.faults.acting import start_login
from tests.harness import unique, wait_until
from tests.harness.redis_server import SingleRedis

WRITE = "return each_job(function(keys, job) spend(job[1]) return redis.call('SET', keys[1], 'written') and 1 end)"
CLAIM = "return each_job(function(keys) return redis.call('HSETNX', 'claims', keys[1], 1) end)"
READ = "return each_job(function(keys) return redis.call('GET', keys[1]) end)"


@pytest.fixture
def server(tmp_path):
    with contextlib.closing(SingleRedis(tmp_path)) as server:
        server.start()
        wait_until(server.is_ready)
        yield server


@pytest.fixture
def database(server):
    database = Database(f"redis://127.0.0.1:{server.port}", 0, 30, lambda: None)
    yield database
    for master in database.topology.masters:
        master.disconnect()


@pytest.fixture
def scripts(tmp_path):
    for name, body in ("write", WRITE), ("read", READ):
        (tmp_path / name).write_text(f"#!lua flags=allow-oom\n{body}")
    return Script(tmp_path / "write"), Script(tmp_path / "read")


@pytest.mark.parametrize("known", [(), (0,), (1,), (0, 1)], ids=["neither", "writer", "reader", "both"])
@pytest.mark.parametrize(("count", "effort"), [(3, 1), (10, 3000), (300, 1)], ids=["few", "stops early", "many"])
def test_a_later_errand_sees_all_that_an_earlier_one_wrote(database, scripts, known, count, effort):
    for at in known:
        database.run(scripts[at], [(("other",), (0,))])
    write, read = scripts
    jobs = [((f"key-{number}",), (effort,)) for number in range(count)]
    errands = [
        Errand(database, [Call(read, jobs), Call(write, jobs)], list),
        Errand(database, [], list),
        Errand(database, [Call(write, []), Call(read, jobs)], list),
    ]

    send_together(*errands)

    (_, written), nothing, (none, after) = [errand.finish() for errand in errands]
    assert (written, nothing, none, after) == ([1] * count, [], [], [b"written"] * count)


def test_small_errands_take_one_round_trip(server, database, scripts):
    def reads_for_both():
        before = server.client.info("stats")["total_reads_processed"]
        send_together(*[Errand(database, [Call(script, [(("key",), (1,))])], list) for script in scripts])
        return server.client.info("stats")["total_reads_processed"] - before - 1

    assert reads_for_both() > 1, "Redis knows neither script yet"
    assert reads_for_both() == 1


def test_a_script_that_tells_what_it_has_changed_keeps_its_first_results(database, scripts, tmp_path):
    (tmp_path / "claim").write_text(f"#!lua flags=allow-oom\n{CLAIM}")
    claim, jobs = Script(tmp_path / "claim"), [(("key",), (1,))]
    write, read = scripts
    for known in (claim, read):
        database.run(known, [(("other",), (0,))])

    results = database.run_in_order([Call(write, jobs), Call(claim, jobs, tells_changes=True), Call(read, jobs)])

    assert results == [[1], [1], [b"written"]]


def test_a_user_is_announced_although_their_inbox_cannot_be_read(start_small, user):
    gateway = start_small()
    watcher = gateway.login(unique("watcher"), claims={"subscribe": ["$presence/+"]})
    assert not watcher.request("subscribe", channel=f"$presence/{user}")["online"]
    gateway.redis.client.set(f"ll:state:{{#$user/{user}}}", "not a hash")

    assert start_login(gateway, user).reply(1)["error"]["code"] == "unavailable"

    assert watcher.message()["data"]["online"]
