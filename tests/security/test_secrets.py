import contextlib
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.harness import API_KEY, RPC_SECRET, SECRET, Api, Closed, Gateway, mint, wait_until
from tests.security.tools import dial, read_to_end

OLD = {"secret": SECRET, "api_key": API_KEY, "rpc_secret": RPC_SECRET}
NEW = {name: f"new-{name}-" + "n" * 32 for name in OLD}


def configure(node, main, extra=None):
    settings = main | {f"extra_{name}s": [value] for name, value in (extra or {}).items()}
    node.settings["config"].write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items()))


def assert_unlogged(nodes, secrets):
    for node in nodes:
        assert [secret for secret in secrets if secret in node.log] == [], node.name


def test_all_three_secrets_rotate_under_traffic(tmp_path, user):
    unset = dict.fromkeys(OLD)
    with contextlib.closing(Gateway(tmp_path, entries=1, logics=2, log_level="debug", **unset)) as gateway:
        nodes = gateway.logics + gateway.entries
        for node in nodes:
            node.settings["config"] = tmp_path / f"{node.name}.toml"
            configure(node, OLD)
        reader = gateway.start().connect()
        reader.login(mint(user))
        in_use, sent, done = dict(OLD), [], threading.Event()

        def traffic():
            while not done.is_set():
                secrets = dict(in_use)
                Api(gateway.logics[len(sent) % 2].api.port, secrets["api_key"]).push(user, data=len(sent))
                assert reader.message()["data"] == len(sent)
                with gateway.connect(transport="tcp") as visitor:
                    visitor.login(mint("visitor", key=secrets["secret"]))
                sent.append(True)

        def see_traffic():
            enough = len(sent) + 3
            wait_until(lambda: len(sent) >= enough or (flowing.done() and flowing.result()))

        with ThreadPoolExecutor() as pool:
            flowing = pool.submit(traffic)
            try:
                for step, (main, extra) in enumerate([(OLD, NEW), (NEW, OLD), (NEW, None)], start=1):
                    for node in nodes:
                        configure(node, main, extra)
                        node.signal(signal.SIGHUP)
                        node.wait_for_log("event=reloaded", step)
                        see_traffic()
                        if step == 2 and node is nodes[0]:
                            # Links outlive a reload, so make new ones while the nodes disagree.
                            gateway.add_entry(**OLD, extra_rpc_secrets=[NEW["rpc_secret"]]).start()
                            gateway.connect(1).login(mint(user))
                    in_use.update(NEW)
            finally:
                done.set()
            flowing.result()

        assert not any("another rpc_secret" in node.log for node in nodes)
        assert Api(gateway.api.port, API_KEY).request("GET", "/v1/nodes").status == 401
        late = gateway.connect()
        late.send("login", token=mint(user))
        late.expect_close(4502)
        gateway.add_entry(**OLD).launch().wait_for_log("another rpc_secret")
        assert_unlogged(gateway.logics + gateway.entries, [*OLD.values(), *NEW.values()])


def test_no_secret_or_token_reaches_a_debug_log(start_gateway, tmp_path, user):
    file = tmp_path / "settings.toml"
    file.touch()
    gateway = start_gateway(entries=1, logics=1, log_level="debug", config=file)
    entry, logic = gateway.entries[0], gateway.logics[0]
    good = mint(user)
    tokens = [good, mint(user, seconds=-5), mint(user, key="w" * 32), mint("$bad"), good + ".", good[:-3]]
    for transport in ("ws", "tcp"):
        for token in [*tokens, [good], API_KEY]:
            for op in ("login", "refresh"):
                client = gateway.login(user, transport=transport) if op == "refresh" else gateway.connect(0, transport)
                with client, contextlib.suppress(Closed):
                    client.send_raw(b'{"op": "login", "token": "%b"' % good.encode())
                    client.reply(client.send(op, token=token))
    for text in (
        f"GET /ws?token={good} HTTP/1.1\r\nAuthorization: Bearer {API_KEY}\r\nConnection: close",
        f"GET /v1/nodes HTTP/1.1\r\nAuthorization: Bearer {API_KEY}x\r\nConnection: close",
        f"GET /v1/nodes HTTP/1.0\r\nAuthorization Bearer {API_KEY}\r\nContent-Length: {good}",
        f"GET /?key={API_KEY} HTTP/9",
        f"{good} {API_KEY}",
    ):
        for port in (entry.ws_port, entry.tcp_port, logic.api.port, logic.settings["logic_port"]):
            read_to_end(dial(port, header=f"{text}\r\n\r\n".encode().ljust(64)))
    bad_files = [f'extra_secrets = [" {SECRET}"]', f"api_key = {API_KEY}", f'public_key = "{SECRET}"']
    for count, text in enumerate(bad_files, start=1):
        file.write_text(text)
        for node in (entry, logic):
            node.signal(signal.SIGHUP)
            node.wait_for_log("reload failed", count)
    refused = gateway.add_logic(redis_url=gateway.redis.url.replace("://", f"://nobody:{SECRET}@"), config=None)
    assert refused.launch().wait() == 1
    gateway.redis.kill()
    client = gateway.connect()
    client.send("login", token=good)
    client.expect_close(4004)
    logic.kill()
    entry.wait_for_log("cannot use a Logic")

    assert "reason=unauthorized" in entry.log
    parts = [part[:20] for token in tokens for part in token.split(".") if part]
    assert_unlogged([entry, logic, refused], [*parts, *(secret[:20] for secret in OLD.values())])
