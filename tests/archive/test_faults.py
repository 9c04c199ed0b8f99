"""The archive, its mover or Redis fails. Nothing acknowledged is lost or doubled, and nothing removed returns."""

import contextlib
import subprocess
import sys
from signal import SIGKILL

import pytest

from tests.faults.observing import history, metrics
from tests.harness import wait_until
from tests.harness.archive_faults import STEPS, Trap, archive_processes, frozen_postgres, full_disk, rolled_back
from tests.harness.archives import OwnPostgresArchive, PostgresArchive, SqliteArchive
from tests.harness.gateway import Logic
from tests.harness.queues import Queue

on_both = pytest.mark.parametrize("archive", [SqliteArchive, PostgresArchive], ids=["sqlite", "postgres"])
# Several times what a queue keeps in Redis.
DEEP = 60
PASSWORD = "hunter2"


def numbered(prefix, count):
    return [f"{prefix}-{number}" for number in range(count)]


def publish(gateway, channel, texts):
    """In one step, each with itself as its key."""
    requests = [{"op": "publish", "channel": channel, "text": text, "key": text} for text in texts]
    return [reply.get("result") or reply for reply in gateway.api.post("/v1/batch", {"requests": requests})["replies"]]


def publish_new(gateway, channel, texts):
    assert [each.get("duplicate", each) for each in publish(gateway, channel, texts)] == [False] * len(texts)
    return texts


def texts_in(gateway, channel):
    return [message["text"] for message in history(gateway, channel) if "text" in message]


def found(gateway, query):
    return sorted(message["text"] for message in gateway.api.get("/v1/search", query=query, limit=1000)["messages"])


def rows(gateway, name, table="ll_entries"):
    return gateway.archive.ask(f"SELECT count(*) FROM {table} WHERE owner IN ({gateway.archive.owners(name)})")[0][0]


def await_spill(gateway, queue):
    wait_until(lambda: rows(gateway, f"q/{queue}", "ll_blocks"), f"{queue} to spill")


def spilled(gateway, name):
    queue = Queue(gateway, name, bind=[name])
    texts = publish_new(gateway, name, numbered(name, DEEP))
    await_spill(gateway, name)
    return queue, texts


def drain(queue, count):
    taken = queue.take(count)
    queue.settle("ack", taken)
    return [message["text"] for message in taken]


def assert_holds_just(queue, texts):
    wait_until(lambda: queue.counts() == (len(texts), 0, 0), f"{len(texts)} in {queue.name}")
    assert drain(queue, len(texts)) == texts
    assert queue.counts() == (0, 0, 0)


def say(client, text):
    return client.request("send", conversation="team", text=text, key=text)["seq"]


def make_team(gateway):
    gateway.api.call("PUT", "/v1/conversations/team", {"members": ["alice", "bob"]})
    return gateway.login("alice"), gateway.login("bob")


@pytest.mark.parametrize(
    ("archive", "steps"),
    [(SqliteArchive, STEPS), (PostgresArchive, ("log-commit", "queue-commit"))],
    ids=["sqlite", "postgres"],
)
def test_logic_is_killed_at_each_step_of_a_visit(start_gateway, archive, steps):
    gateway = start_gateway(entries=0, logics=0, archive=archive)
    logic = gateway.add_logic()
    trap = Trap(logic)
    logic.start()
    queues = {step: Queue(gateway, step, bind=[step]) for step in steps}
    for step in steps:
        if step == "queue-read":
            publish_new(gateway, step, numbered(step, DEEP))
            await_spill(gateway, step)
        trap.set(step, step)
        # The kill may come before the answer, or before all are stored. So they go again, and their keys must hold.
        with contextlib.suppress(ConnectionError):
            publish(gateway, step, numbered(step, DEEP))
            if step == "queue-read":
                logic.api.request("GET", f"{queues[step].path}/messages", limit=DEEP)
        assert logic.wait() == -SIGKILL
        logic.start()

    gateway.cool()
    for step, queue in queues.items():
        texts = numbered(step, DEEP)
        assert [each["seq"] for each in publish(gateway, step, texts)] == list(range(1, DEEP + 1))
        assert texts_in(gateway, step) == texts
        wait_until(lambda step=step: rows(gateway, step) == DEEP, f"the archive to have each of {step} once")
        assert_holds_just(queue, texts)


def test_the_archives_process_is_killed(start_gateway):
    gateway = start_gateway(entries=0, logics=1, archive=SqliteArchive)
    queue, texts = spilled(gateway, "jobs")
    for turn in range(2):
        [process] = archive_processes(*gateway.logics)
        process.kill()
        texts += publish_new(gateway, "jobs", numbered(f"after{turn}", DEEP))
        gateway.cool()
    assert rows(gateway, "jobs") == len(texts)
    assert texts_in(gateway, "jobs") == texts
    assert_holds_just(queue, texts)


@contextlib.contextmanager
def crashed(server):
    server.crash()
    yield
    server.start()


@pytest.mark.parametrize("outage", [crashed, frozen_postgres])
def test_postgres_is_away(start_gateway, outage):
    gateway = start_gateway(entries=1, logics=1, archive=OwnPostgresArchive, lanes=1, rpc_seconds=2)
    [logic], (alice, bob) = gateway.logics, make_team(gateway)
    old = say(alice, "old")
    queue, texts = spilled(gateway, "jobs")
    gateway.cool()
    reader, bystander = gateway.login("reader"), gateway.login("bystander")

    with outage(gateway.archive.server):
        texts += publish_new(gateway, "jobs", numbered("meanwhile", DEEP))
        news = publish_new(gateway, "news", numbered("news", 5))
        assert publish(gateway, "news", news[:1])[0]["duplicate"]
        say(bob, "new")

        reading = gateway.api.request("GET", "/v1/history", channel="jobs", after="0")
        assert (reading.status, reading.json["error"]["code"]) == (503, "unavailable")

        reader.request("subscribe", channel="jobs", after="0")
        reaction = alice.send("react", conversation="team", seq=old, emoji="x")
        bystander.request("subscribe", channel="news", after="0")
        news.append("from the bystander")
        bystander.request("publish", channel="news", text=news[-1], key="k")
        assert [message["text"] for message in bystander.messages(len(news))] == news
        assert alice.reply(reaction)["error"]["code"] == "unavailable"

        wait_until(lambda: metrics(gateway, logic)["archive_lag_seconds"] > 1, "the lag to show")
        logic.restart()
        texts += publish_new(gateway, "jobs", numbered("after the restart", 5))

    # A gap would be in their place.
    assert [message["text"] for message in reader.messages(len(texts))] == texts
    gateway.cool()
    wait_until(lambda: metrics(gateway, logic)["archive_lag_seconds"] == 0, "the lag to go")
    assert metrics(gateway, logic)["archive_up"] == 1
    assert not gateway.login("alice").request("react", conversation="team", seq=old, emoji="x")["duplicate"]
    assert texts_in(gateway, "jobs") == texts
    assert found(gateway, "new") == ["new"]
    assert_holds_just(queue, texts)


@pytest.mark.parametrize("archive", [SqliteArchive, OwnPostgresArchive], ids=["sqlite", "postgres"])
def test_the_archives_disk_is_full(start_gateway, archive):
    gateway = start_gateway(entries=1, logics=1, archive=archive, rpc_seconds=2)
    [logic], (alice, _) = gateway.logics, make_team(gateway)
    secret = say(alice, "secret")
    queue, texts = spilled(gateway, "jobs")
    gateway.cool()

    with full_disk(gateway):
        later = publish_new(gateway, "jobs", numbered("meanwhile", DEEP))
        logic.wait_for_log("the archive is failing")
        assert metrics(gateway, logic)["archive_up"] == 0
        assert texts_in(gateway, "jobs") == texts + later
        assert drain(queue, DEEP) == texts
        alice.request("recall", conversation="team", seq=secret)
        for path, query in ("history", {"channel": "$chat/team"}), ("search", {"query": "secret"}):
            answer = gateway.api.request("GET", f"/v1/{path}", **query)
            assert answer.status in (200, 503)
            assert '"text"' not in answer.text

    gateway.cool()
    logic.wait_for_log("the archive works again")
    assert rows(gateway, "jobs") == 2 * DEEP
    assert texts_in(gateway, "jobs") == texts + later
    assert texts_in(gateway, "$chat/team") == found(gateway, "secret") == []
    assert_holds_just(queue, later)


@on_both
def test_redis_is_rolled_back(start_gateway, archive):
    gateway = start_gateway(entries=1, logics=1, archive=archive)
    alice, bob = make_team(gateway)
    recalled = say(alice, "word recalled")
    say(bob, "word erased")
    say(alice, "word kept")
    queue, texts = spilled(gateway, "jobs")
    gateway.cool()

    with rolled_back(gateway):
        wait_until(gateway.api.is_ready)
        alice.request("recall", conversation="team", seq=recalled)
        gateway.api.delete("/v1/users/bob")
        for text in numbered("word undone", 5):
            say(alice, text)
        assert drain(queue, DEEP // 2) == texts[: DEEP // 2]
        publish_new(gateway, "jobs", numbered("undone", DEEP))
        gateway.cool()
    wait_until(gateway.api.is_ready)

    assert rows(gateway, "jobs") == 2 * DEEP
    assert texts_in(gateway, "jobs") == texts
    assert texts_in(gateway, "$chat/team") == found(gateway, "word") == ["word kept"]
    assert '"word erased"' not in gateway.api.request("GET", "/v1/users/alice/conversations").text

    # These take the seqs of what was undone, and one its key.
    texts += publish_new(gateway, "jobs", ["undone-3", *numbered("anew", DEEP // 2)])
    say(alice, "word anew")
    gateway.cool()
    assert texts_in(gateway, "jobs") == texts
    assert rows(gateway, "jobs") == len(texts)
    assert texts_in(gateway, "$chat/team") == ["word kept", "word anew"]
    assert found(gateway, "word") == ["word anew", "word kept"]
    assert_holds_just(queue, texts)


def test_an_emptied_redis_costs_the_archive_nothing(start_gateway):
    gateway = start_gateway(entries=0, logics=1, archive=SqliteArchive)
    [logic], archive = gateway.logics, gateway.archive
    spilled(gateway, "jobs")
    gateway.cool()
    before = [archive.ask(f"SELECT * FROM {table}") for table in ("ll_entries", "ll_blocks")]

    gateway.redis.client.flushall()
    publish_new(gateway, "jobs", ["anew"])
    logic.wait_for_log("Redis has been emptied")
    # It takes the sweeper two looks to delete, and a third shows that the second is over.
    for _ in range(3):
        archive.ask("UPDATE ll_owners SET check_at = 0")
        wait_until(lambda: not archive.ask("SELECT 1 FROM ll_owners WHERE check_at = 0"), "the sweeper to look")

    assert [archive.ask(f"SELECT * FROM {table}") for table in ("ll_entries", "ll_blocks")] == before
    assert texts_in(gateway, "jobs") == ["anew"]
    logic.kill()
    assert "restore that store's Redis" in refusal(gateway, archive.url)


def refusal(gateway, url, prepare=lambda logic: None):
    """The one line with which a Logic gives up."""
    with contextlib.closing(Logic("refused", gateway.folder, gateway.settings | {"archive_url": url})) as logic:
        prepare(logic)
        assert logic.launch().wait() == 1
    lines = [line for line in logic.log.splitlines() if " level=info " not in line]
    assert len(lines) == 1, lines
    assert "archive_url" in lines[0]
    assert PASSWORD not in logic.log
    return lines[0]


def test_an_archive_that_cannot_be_used_stops_start_up(start_gateway, tmp_path):
    gateway = start_gateway(entries=0, logics=0, archive=OwnPostgresArchive)
    server, url = gateway.archive.server, gateway.archive.url
    (text := tmp_path / "notes.txt").write_text("This is no database. " * 100)

    assert "postgresql://" in refusal(gateway, "mysql://127.0.0.1/archive")
    assert "there is no folder" in refusal(gateway, f"sqlite:///{tmp_path}/absent/archive.db")
    assert "not a SQLite database" in refusal(gateway, f"sqlite:///{text}")
    assert 'database "absent" does not exist' in refusal(gateway, server.url("absent"))

    rules = server.data / "pg_hba.conf"
    rules.write_text("host all guarded 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
    gateway.archive.ask("CREATE USER guarded PASSWORD 'right'")
    gateway.archive.ask("SELECT pg_reload_conf()")
    guarded = url.replace("longline@", f"guarded:{PASSWORD}@")
    for wrong, cause in (guarded, "password authentication failed"), (f"{guarded}?no=such", "the URL is not one"):
        assert cause in refusal(gateway, wrong)

    server.crash()
    assert "Connection refused" in refusal(gateway, guarded)


def test_a_missing_driver_stops_start_up(start_gateway, tmp_path):
    gateway = start_gateway(entries=0, logics=0, archive=PostgresArchive)
    (tmp_path / "psycopg.py").write_text("raise ModuleNotFoundError(__name__)")
    line = refusal(gateway, gateway.archive.url, lambda logic: logic.env.update(PYTHONPATH=str(tmp_path)))
    assert "pip install 'longline[postgres]'" in line


@on_both
def test_a_store_starts_only_with_its_own_archive(start_gateway, tmp_path, archive):
    gateway, other = (start_gateway(entries=0, logics=1, archive=archive) for _ in range(2))
    texts = publish_new(gateway, "news", numbered("news", 3))
    gateway.cool()
    [logic], empty = gateway.logics, archive(tmp_path)
    logic.kill()
    own_id, other_id = (each.redis.client.hget("ll:store", "archive").decode() for each in (gateway, other))

    missing = "there is no file" if archive is SqliteArchive else "it is empty"
    for url, cause in (other.archive.url, other_id), (empty.url, missing), ("off", "this Logic has none"):
        assert cause in (line := refusal(gateway, url))
        assert own_id in line

    logic.start()
    assert texts_in(gateway, "news") == texts


_CALLS_AT_ONCE = """
from gevent import monkey
monkey.patch_all()
import subprocess, sys, gevent
from unittest import mock
from longline.logic.archive.client import Archive
from longline.logic.archive.tables import schema

archive = Archive(30)
archive.turn_on(sys.argv[1], "archive")
# Starting gives way unless the child is very quick, so here it always does.
with mock.patch("subprocess.Popen", wraps=subprocess.Popen) as starts:
    starts.side_effect = lambda *_, **__: gevent.sleep(0) or mock.DEFAULT
    gevent.joinall([gevent.spawn(archive.call, "write", schema.identity) for _ in range(3)], raise_error=True)
print(starts.call_count)
archive.close()
"""


def test_calls_that_find_no_process_at_the_same_moment_start_only_one(tmp_path):
    command = [sys.executable, "-c", _CALLS_AT_ONCE, f"sqlite:///{tmp_path}/archive.db"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "1\n"
