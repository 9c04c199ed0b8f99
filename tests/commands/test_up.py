import contextlib
import os
import signal
import socket
import stat
import subprocess
import sysconfig
from pathlib import Path

import psutil
import pytest
import redis

from tests.harness import (
    API_KEY,
    SECRET,
    Api,
    Closed,
    SingleRedis,
    TcpClient,
    clean_environment,
    free_port,
    is_gone,
    mint,
    wait_until,
)

PROCFILE = Path(__file__).parents[2] / "Procfile"


def nodes_of(up, count):
    return wait_until(lambda: len(nodes := up.api.get("/v1/nodes")["nodes"]) == count and nodes)


def test_an_entry_with_more_than_its_share_takes_those_whom_a_stalled_one_does_not(make_up):
    up = make_up(entries=2).start()
    stalled = up.children("entry")[0]
    stalled.suspend()
    clients = [up.login(f"user-{number}") for number in range(60)]
    up.api.push("user-59", text="hello")
    assert clients[-1].message()["text"] == "hello"
    stalled.resume()


def test_a_full_entry_leaves_a_stream_of_clients_to_one_that_has_room(make_up):
    up = make_up(entries=2, max_connections=5).start()
    admitted = []

    def both_are_full():
        with contextlib.suppress(AssertionError, Closed):
            admitted.append(up.login(f"user-{len(admitted)}"))
        return len(admitted) == 10

    wait_until(both_are_full)
    wait_until(lambda: [node["connections"] for node in nodes_of(up, 3) if node["tier"] == "entry"] == [5, 5])


def test_what_it_starts_and_that_ctrl_c_leaves_nothing(make_up):
    noise = {"LONGLINE_HEARTBEAT": "1", "LONGLINE_RETENTION": '{"$inbox": {"max": 5}}'}
    up = make_up(entries=2, logics=2, data_dir="a long #name, 100% " * 6, api_key="short-key", env=noise).start()
    assert up.log.count("did_you_mean=LONGLINE_HEARTBEAT_SECONDS") == up.log.count("a short secret") == 1
    assert up.log.count('can never match" filter=$inbox') == 1
    assert "longline listen alice --data-dir" in up.log
    assert "short-key" not in up.log

    started = {(tier, child.pid) for tier in ("entry", "logic") for child in up.children(tier)}
    assert {(node["tier"], node["pid"]) for node in nodes_of(up, 4)} == started
    family = up.descendants()
    assert not any("short-key" in word for child in family for word in child.cmdline())
    for name in ("secret", "rpc_secret", "up.json"):
        assert stat.S_IMODE((up.data_dir / name).stat().st_mode) == 0o600

    redis_socket = (up.data_dir / "redis.sock").resolve()
    with redis.Redis(unix_socket_path=str(redis_socket), decode_responses=True) as private:
        wanted = {"port": "0", "appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
        assert private.config_get(*wanted) == wanted

    second = make_up(data_dir=up.settings["data_dir"]).launch()
    assert second.wait() == 1
    assert second.log.endswith(f"is in use by another longline (pid {up.pid})\n")

    client = up.login("alice")
    up.api.push("alice", text="hello")
    assert client.message()["text"] == "hello"

    assert up.stop(signal.SIGINT) == 0
    client.expect_close(4000)
    assert all(map(is_gone, family))
    assert not redis_socket.parent.exists()
    assert not (up.data_dir / "up.json").exists()


def test_sigterm_stops_logic_and_redis_only_after_the_entries(make_up):
    up = make_up().start()
    family, client, (entry,) = up.descendants(), up.login("alice"), up.children("entry")
    entry.suspend()
    up.signal(signal.SIGTERM)
    up.wait_for_log("draining, then stopping")
    assert up.api.push("bob", text="still stored")["seq"] == 1

    entry.resume()
    client.expect_close(4000)
    assert up.wait() == 0
    assert "hurrying" not in up.log
    assert all(map(is_gone, family))


def test_each_further_signal_hurries_a_tier_that_hangs(make_up):
    up = make_up(drain_seconds=3600).start()
    family = up.descendants()
    up.children("entry")[0].suspend()
    for number, effect in ((signal.SIGTERM, "draining"), (signal.SIGINT, "SIGINT"), (signal.SIGINT, "SIGKILL")):
        up.signal(number)
        up.wait_for_log(effect)
    assert up.wait() == 0
    assert all(map(is_gone, family))


def test_closing_the_terminal_stops_it(make_up):
    up = make_up()
    terminal, device = os.openpty()
    with subprocess.Popen(up.command, cwd=up.folder, env=clean_environment(), stdout=device, stderr=device) as up.popen:
        try:
            os.close(device)
            with open(terminal, "rb") as screen:
                assert any(b"Ctrl-C stops it" in line for line in screen)
            family = up.descendants()
            up.signal(signal.SIGHUP)
            up.wait()
            assert all(map(is_gone, family))
        finally:
            up.close()


def test_any_part_that_dies_is_restarted(make_up):
    up = make_up().start()
    for kind in ("redis", "logic", "entry"):
        up.api.push("alice", text=f"before {kind} died")
        (victim,) = up.children(kind)
        victim.kill()
        up.wait_for(lambda victim=victim, kind=kind: up.children(kind) not in ([], [victim]))
        up.wait_for(up.api.is_ready)
    up.wait_for(Api(up.settings["ws_port"]).is_ready)
    texts = [message["text"] for message in up.login("alice").messages(3)]
    assert texts == ["before redis died", "before logic died", "before entry died"]


@pytest.mark.parametrize("victims", ["the supervisor", "the supervisor and its guard", "everything"])
def test_it_starts_again_after_kill_9(make_up, victims):
    up = make_up().start()
    up.api.push("alice", text="stored")
    family = up.descendants()
    try:
        for process in family:
            if victims == "everything" or ("guard" in victims and os.getpgid(process.pid) == process.pid):
                process.kill()
        up.kill()
        if victims == "the supervisor":
            wait_until(lambda: all(map(is_gone, family)), "the orphans to end by themselves")
        up.start()
        assert all(map(is_gone, family))
        assert up.login("alice").message()["text"] == "stored"
    finally:
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def test_sighup_reloads_the_file_and_survives_a_bad_one(make_up, tmp_path):
    up = make_up(config="gateway.toml")
    (tmp_path / "gateway.toml").touch()
    up.start()
    family = up.descendants()

    (tmp_path / "gateway.toml").write_text("entries = 0")
    up.signal(signal.SIGHUP)
    up.wait_for_log("reload failed")

    (tmp_path / "gateway.toml").write_text(f'extra_api_keys = ["{API_KEY}"]')
    up.signal(signal.SIGHUP)
    up.wait_for_log("event=reloaded", count=2)
    assert Api(up.settings["api_port"], API_KEY).request("GET", "/v1/nodes").status == 200
    assert up.descendants() == family


def test_a_reason_that_several_tiers_share_is_shown_once(make_up, tmp_path):
    with contextlib.closing(SingleRedis(tmp_path, maxmemory_policy="allkeys-lru", maxmemory="50mb")) as evicting:
        up = make_up(logics=2, redis_url=evicting.start().url, log_level="error").launch()
        assert up.wait() == 1
    (line,) = up.log.splitlines()
    assert "allkeys-lru" in line
    socket.create_server(("127.0.0.1", up.settings["ws_port"])).close()


def test_each_process_has_its_own_metrics_port_and_a_listener_can_be_off(make_up):
    first, second = free_port(), free_port()
    while second != first + 1:
        first, second = second, free_port()
    up = make_up(metrics_port=first, tcp_port="off").start()
    assert [Api(port).request("GET", "/metrics").status for port in (first, second)] == [200, 200]
    assert "TCP        off" in up.log


def test_honcho_runs_the_procfile_and_stops_the_entry_first_and_redis_last(spawn, tmp_path):
    scripts = sysconfig.get_path("scripts")
    ports = {f"LONGLINE_{name}_PORT": free_port() for name in ("WS", "TCP", "MQTT", "AMQP", "API", "LOGIC")}
    env = ports | {"PATH": scripts + os.pathsep + os.environ["PATH"], "LONGLINE_SECRET": SECRET}
    honcho = spawn(f"{scripts}/honcho", "--procfile", PROCFILE, "--app-root", tmp_path, "start", **env)
    honcho.wait_for(Api(ports["LONGLINE_WS_PORT"]).is_ready)
    family = honcho.descendants()

    api = Api(ports["LONGLINE_API_PORT"], (tmp_path / ".longline" / "api_key").read_text().strip())
    with contextlib.ExitStack() as cleanup:
        clients = [cleanup.enter_context(TcpClient(ports["LONGLINE_TCP_PORT"])) for _ in range(60)]
        for number, client in enumerate(clients):
            client.login(mint(f"user-{number}"))
        api.push("user-0", text="hello")
        assert clients[0].message()["text"] == "hello"
        honcho.signal(signal.SIGTERM)
        for client in clients:
            client.expect_close(4000)
    honcho.wait()
    wait_until(lambda: all(map(is_gone, family)))

    steps = ["tier=entry event=stopped", "tier=logic event=stopped", "ready to exit"]
    assert sorted(steps, key=honcho.log.index) == steps
    assert "does not answer" not in honcho.log and "cannot use a Logic" not in honcho.log.partition("draining")[2]


def test_the_welcome_says_where_the_archive_is(make_up):
    up = make_up(data_dir='the "données"').start()
    assert f"Archive    {up.data_dir / 'archive.db'}\n" in up.log
    assert "Alerts     Web Push\n" in up.log


def test_the_welcome_names_the_setting_if_there_is_no_archive(make_up):
    [line] = [line for line in make_up(archive_url="off").start().log.splitlines() if line.startswith("  Archive")]
    assert "none" in line
    assert "set archive_url" in line
