import re
import signal

import openapi_spec_validator
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import API_KEY, Api, wait_until

KEYLESS = {"/healthz", "/readyz", "/openapi.json"}


def test_the_openapi_document_is_valid(gateway):
    openapi_spec_validator.validate(gateway.api.get("/openapi.json"))


def test_every_route_needs_the_key_except_those_that_say_otherwise(gateway, api):
    for path, operations in api.document["paths"].items():
        for method, operation in operations.items():
            assert bool(operation["security"]) == (path not in KEYLESS)
            response = Api(api.port).request(method.upper(), re.sub(r"{\w+}", "x", path))
            assert response.status == (200 if path in KEYLESS else 401), (method, path)
    for wrong in API_KEY[:-1], API_KEY + "k", "", "é", gateway.token("alice"):
        assert "401 unauthorized" in api.refused("GET", "/v1/nodes", headers={"Authorization": f"Bearer {wrong}"})
    assert api.request("GET", "/v1/nodes", headers={"Authorization": f"bearer  {API_KEY}"}).status == 200
    assert not any(API_KEY[:-1] in logic.log for logic in gateway.logics)


def test_nodes_lists_every_process(gateway, api, user):
    def by_pid():
        return {node["pid"]: node for node in api.get("/v1/nodes")["nodes"]}

    tiers = {node.pid: "entry" for node in gateway.entries} | {node.pid: "logic" for node in gateway.logics}
    assert {pid: node["tier"] for pid, node in by_pid().items()} == tiers
    gateway.login(user, entry=1)
    wait_until(lambda: by_pid()[gateway.entries[1].pid]["connections"] == 1, "the connection to be counted")


def test_metrics_cover_every_node_with_bounded_labels(api, user):
    api.get(f"/v1/users/{user}")
    api.refused("GET", f"/{user}")
    text = api.request("GET", "/v1/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    assert {sample.labels["node"] for sample in samples} == {node["id"] for node in api.get("/v1/nodes")["nodes"]}
    counted = {(s.labels["route"], s.labels["status"]) for s in samples if s.name == "longline_api_requests_total"}
    assert {("get_user", "200"), ("unknown", "404")} <= counted
    assert user not in text


def test_metrics_have_the_memory_of_each_redis_master(api):
    def values(name):
        families = text_string_to_metric_families(api.request("GET", "/v1/metrics").text)
        return {s.labels["redis"]: s.value for family in families for s in family.samples if s.name == name}

    memory = wait_until(lambda: values("longline_redis_memory_bytes"), "Redis to be measured")
    assert all(size > 100_000 for size in memory.values())
    assert values("longline_redis_cpu_seconds").keys() == memory.keys()
    assert dict.fromkeys(memory, 1).items() <= values("longline_redis_up").items()


def test_draining_an_entry_then_losing_redis(start_gateway):
    gateway = start_gateway(entries=1, logics=1)
    api, client = gateway.api, gateway.login("alice")
    assert api.request("POST", "/v1/nodes/nobody/drain").status == 404
    [entry] = [node["id"] for node in api.get("/v1/nodes")["nodes"] if node["tier"] == "entry"]
    assert api.post(f"/v1/nodes/{entry}/drain") == {}
    client.expect_close(4000)

    gateway.redis.kill()
    wait_until(lambda: not api.is_ready(), "readyz to fail")
    assert api.request("HEAD", "/healthz").status == 200
    for response in api.request("POST", "/v1/push", {"users": ["a"], "data": 1}), api.request("GET", "/v1/users/a"):
        assert (response.status, response.json["error"]["code"]) == (503, "unavailable")
    gateway.redis.start()
    wait_until(api.is_ready, "readyz to recover")
    assert api.push("a", data=1)["seq"] == 1


def test_a_reload_changes_the_keys_and_a_logic_can_be_drained(start_gateway):
    gateway = start_gateway(entries=0, logics=0)
    (settings := gateway.folder / "longline.toml").write_text(f'extra_api_keys = ["old-{API_KEY}"]')
    logic = gateway.add_logic().start()
    old, new = (Api(logic.api.port, f"{age}-{API_KEY}") for age in ("old", "new"))
    assert [api.request("GET", "/v1/nodes").status for api in (old, new)] == [200, 401]
    settings.write_text(f'extra_api_keys = ["new-{API_KEY}"]')
    logic.signal(signal.SIGHUP)
    wait_until(lambda: new.request("GET", "/v1/nodes").status == 200, "the new key to work")
    assert [api.request("GET", "/v1/nodes").status for api in (old, logic.api)] == [401, 200]
    [node] = new.get("/v1/nodes")["nodes"]
    assert new.post(f"/v1/nodes/{node['id']}/drain") == {}
    assert logic.wait() == 0
