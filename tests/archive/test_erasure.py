"""A marker goes in by every way that a user has. The export shows it, and after their erasure it is nowhere."""

import contextlib
import json
import sqlite3
import struct

import pytest

from longline.logic.archive.tables.rows import decompress
from tests.chat.stage import Stage, path_of
from tests.harness import free_port, mqtt, unique, wait_until
from tests.harness.archives import PostgresArchive, SqliteArchive
from tests.harness.push_services import PushServices
from tests.harness.queues import Queue
from tests.harness.redis_cluster import ClusterRedis
from tests.harness.redis_server import SingleRedis
from tests.queues.test_events import WEBHOOK_SECRET

# Quotes and a letter outside ASCII are written in other ways in JSON than in a key.
USER, MARKER, KEPT = 'zoë "z"', "xxmarkerxx", "xxkeptxx"
PATH = "/v1/users/zo%C3%AB%20%22z%22"
CLAIMS = {"subscribe": ["#"], "publish": ["#", "$user/+"], "dm": ["*"]}
DEPTH = 30


def _holders(gateway, text):
    """The keys and tables that have it."""
    found = {
        key for server in getattr(gateway.redis, "nodes", [gateway.redis]) for key in _keys_with(server.client, text)
    }
    columns = {"ll_entries": ("header", "packed"), "ll_blocks": ("packed",), "ll_bodies": ("packed",)}
    for table, names in columns.items():
        for name in names:
            values = [
                bytes(value) for (value,) in gateway.archive.ask(f"SELECT {name} FROM {table} WHERE {name} IS NOT NULL")
            ]
            if any(text.encode() in (decompress(value) if name == "packed" else value) for value in values):
                found.add(table)
    return found


def _keys_with(redis, text):
    reads = {b"hash": redis.hgetall, b"set": redis.smembers, b"string": redis.get, b"none": lambda key: None}
    reads |= {b"zset": lambda key: redis.zrange(key, 0, -1), b"list": lambda key: redis.lrange(key, 0, -1)}
    return {key.decode() for key in redis.scan_iter(count=1000) if text in f"{key} {reads[redis.type(key)](key)}"}


def _write_everywhere(gateway, services, friend):
    api, stage, large = gateway.api, Stage(gateway), MARKER + unique("") * 500
    client = stage.login(USER, CLAIMS, device="phone")
    client.request("alerts", **services.apns.new_registration())
    api.call("PUT", f"/v1/users/{friend.user}/devices/phone/alerts", services.apns.new_registration())
    for text in (MARKER, large):
        api.push(USER, text=text, collapse=text[:200], alert={"title": MARKER})
        api.push(USER, text=text, delay=1000, alert={"title": MARKER})
        for channel in ("news", f"$user/{friend.user}"):
            client.request("publish", channel=channel, text=text)
    group = stage.group(absent=[USER, friend.user])
    for conversation in (client.open(friend, MARKER), group):
        seq, other = client.say(conversation, large, meta={"file": MARKER}), friend.say(conversation, KEPT)
        client.request("edit", conversation=conversation, seq=seq, text=MARKER)
        client.request("react", conversation=conversation, seq=other, emoji=MARKER)
        api.call("PUT", path_of(conversation, "messages", str(seq)), {"text": MARKER})
        stage.post(conversation, MARKER, USER, alert={"title": MARKER})
    for _ in range(DEPTH):
        client.say(group, MARKER)
        # It must not pass for the user's own.
        friend.request("send", conversation=group, data={"from": USER, "user": USER, "text": KEPT})
    device = mqtt.connect(gateway, USER, persistent=True)
    device.subscribe("echo", qos=1)
    for topic in ("echo", "sensors", "sensors"):
        device.send(device.publish_packet(topic, MARKER, qos=1, retain=True))
    for _ in range(DEPTH):
        client.request("publish", channel="sensors", text=MARKER)
        friend.request("publish", channel="sensors", text=KEPT)
    wait_until(lambda: gateway.redis.client.hlen("ll:retained:{#}") == 2, "the retained messages")
    device.close()
    client.close()


def _without_gaps(path):
    """A file, but for the room between a page's pointers and its rows, where SQLite leaves what it has moved."""
    data = bytearray(path.read_bytes())
    if data.startswith(b"SQLite format 3"):
        size = int.from_bytes(data[16:18])
        for page in range(size, len(data), size):
            kind, _, cells, rows_at = struct.unpack_from(">BHHH", data, page)
            if kind in (2, 5, 10, 13):
                gap_at = (8 if kind >= 10 else 12) + 2 * cells
                data[page + gap_at : page + rows_at] = bytes(rows_at - gap_at)
    return data


@pytest.mark.parametrize(("redis", "archive"), [(SingleRedis, SqliteArchive), (ClusterRedis, PostgresArchive)])
def test_a_marker_is_exported_and_then_found_nowhere(start_gateway, tmp_path, request, redis, archive):
    request.addfinalizer((services := PushServices(tmp_path)).close)
    services.apns.stop()
    webhooks = {
        "webhook_url": f"http://127.0.0.1:{free_port()}",
        "webhook_secret": WEBHOOK_SECRET,
        "webhook_retry": "0",
    }
    settings = {"entries": 1, "logics": 1, "undelivered_seconds": 0.2, "chat_alerts": True, "alert_seconds": 0}
    gateway = start_gateway(redis=redis, archive=archive, **settings, **webhooks, **services.settings)
    friend, dead = Stage(gateway).person("friend", claims=CLAIMS), Queue(gateway, "longline.webhooks").dead
    own_queue = Queue(gateway, bind=["news"])
    sleeper = mqtt.connect(gateway, "sleeper", "sleeper", persistent=True)
    sleeper.subscribe("sensors", "$share/all/sensors", qos=1)
    sleeper.disconnect()
    _write_everywhere(gateway, services, friend)
    wait_until(lambda: dead.counts()[0] > 4 * DEPTH and "ll_blocks" in _holders(gateway, MARKER), "events to pile up")

    response = gateway.api.request("GET", f"{PATH}/export")
    assert response.headers["Transfer-Encoding"] == "chunked"
    lines = [json.loads(line) for line in response.text.splitlines()]
    assert (lines[0]["user"], lines[-1]) == (USER, {"type": "end"})
    marked = [line["type"] for line in lines if MARKER in json.dumps(line)]
    assert set(marked) == {"inbox", "scheduled", "chat", "published", "retained", "event", "webhook"}
    assert [marked.count(each) for each in ("inbox", "scheduled", "chat", "published")] == [2, 2, DEPTH + 11, DEPTH + 7]
    assert {"alerts", "conversation", "session"} <= {line["type"] for line in lines}
    assert KEPT not in response.text

    gateway.api.delete(PATH)
    assert _holders(gateway, MARKER) - {"ll_entries", "ll_blocks", "ll_bodies"} == {f"ll:items:{{#q/{own_queue.name}}}"}
    assert own_queue.pull()[0]["text"] == MARKER
    own_queue.delete()
    wait_until(lambda: not _holders(gateway, MARKER), "the sweeper")
    assert gateway.api.get("/v1/search", query=MARKER)["messages"] == []
    assert MARKER not in gateway.api.request("GET", f"{PATH}/export").text
    if archive is SqliteArchive:
        files = list(gateway.archive.path.parent.glob(f"{gateway.archive.path.name}*"))
        wait_until(lambda: not any(MARKER.encode() in _without_gaps(each) for each in files), "the archive's files")
        with contextlib.closing(sqlite3.connect(gateway.archive.path, timeout=30)) as operator:
            operator.execute("VACUUM")
            wait_until(lambda: not operator.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])
        assert not any(MARKER.encode() in each.read_bytes() for each in files)

    sleeper = mqtt.connect(gateway, "sleeper", "sleeper", persistent=True)
    assert [sleeper.message().payload for _ in range(2 * DEPTH)] == [KEPT.encode()] * 2 * DEPTH
    assert friend.request("inbox")["unread"] == 0
    events = dead.events(lambda event: event["type"] == "chat", DEPTH + 2)
    assert all(event["message"]["from"] == friend.user for event in events)
