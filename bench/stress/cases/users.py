"""What one user can have, and make the gateway store."""

from bench.stress.catalogue import case
from bench.stress.clients.wire import Refused
from bench.stress.stage import MIB, Stage, named
from longline.common.names import inbox_of
from longline.common.pacing import slices
from longline.router.redis.keys import key


@case()
def one_user_with_5000_connections(stage: Stage) -> None:
    stage.step("log in")
    clients = stage.crowd(["alice"] * 5000)
    stage.step("push")
    stage.api.batch("push", [{"users": ["alice"], "text": "hello"}] * 10)
    seqs = [[each["seq"] for each in client.messages(10)] for client in clients]
    stage.check_equal("the seqs", seqs, [list(range(1, 11))] * 5000)
    stage.step("look")
    stage.check_equal("connections", len(stage.api.get("users/alice")["connections"]), 5000)
    stage.step("half leave")
    for client in clients[:2500]:
        client.drop()
    stage.wait_for("connections", lambda: len(stage.api.get("users/alice")["connections"]), 2500)
    stage.step("kick the rest")
    stage.check_equal("closed", stage.api.delete("users/alice/connections", revoke="true")["closed"], 2500)
    stage.check_equal("the codes", [client.event().get("code") for client in clients[2500:]], [4501] * 2500)


@case(audit_seconds=0.5)
def routine_audits_of_10000_who_have_arrived_in_a_storm(stage: Stage) -> None:
    users, redis = named("user-", 10_000), stage.rig.redis()
    stage.step("log in")
    clients = stage.crowd(users)
    stage.step("subscribe")
    # Subscribes follow logins, and so come at the pace at which those are let in.
    for wave in slices(zip(clients, users, strict=True), 1000):
        for client, user in wave:
            client.tell("subscribe", channel=f"news/{user}")
        stage.check_equal("the first seqs", {client.result()["first_seq"] for client, _ in wave}, {1})
    stage.step("lose every route")
    routes = [key("route", channel) for user in users for channel in (inbox_of(user), f"news/{user}")]
    for share in slices(routes, 1000):
        redis.unlink(*share)
    stage.wait_for("routes", lambda: sum(redis.exists(*share) for share in slices(routes, 1000)), len(routes))
    stage.step("leave")
    for client in clients:
        client.drop()


@case()
def watch_the_presence_of_1000_who_leave_at_once(stage: Stage) -> None:
    users = named("user-", 1000)
    clients, watchers = stage.crowd(users), stage.crowd(named("watcher-", 10), subscribe=["$presence/+"])
    stage.settle()
    stage.step("subscribe")
    for watcher in watchers:
        states = watcher.ask_each("subscribe", ({"channel": f"$presence/{user}"} for user in users), at_once=1000)
        stage.check_equal("online", sum(state["online"] for state in states), 1000)
    stage.step("look at the nodes")
    stage.check_equal("the metrics' status", stage.api.fetch("GET", "/v1/metrics")[0], 200)
    stage.check_equal("tiers", sorted(node["tier"] for node in stage.api.get("nodes")["nodes"]), ["entry", "logic"])
    stage.step("leave")
    for client in clients:
        client.drop()
    for watcher in watchers:
        waited_for = set(users)
        while waited_for:
            if not (news := watcher.event()["data"])["online"]:
                waited_for.discard(news["user"])


@case(user_bytes_per_hour=50 * MIB)
def a_mebibyte_to_each_of_200_channels(stage: Stage) -> None:
    client, text, stored = stage.login("alice"), "x" * MIB, 0
    stage.step("publish")
    for channel in named("hoard-", 200):
        try:
            stored += "seq" in client.ask("publish", channel=channel, text=text)
        except Refused as refusal:
            if refusal.code != "rate_limited":
                raise
    stage.check(45 <= stored <= 60, f"{stored} MiB were stored, where user_bytes_per_hour is 50 MiB")
    stage.step("others go on")
    stage.login("bob").ask("publish", channel="bob", text=text)
    stage.api.batch("publish", ({"channel": channel, "text": text} for channel in named("backend-", 70)), at_once=7)
    stage.check(stage.rig.redis().info("memory")["maxmemory"], "the private Redis has no maxmemory")
