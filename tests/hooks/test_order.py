from tests.harness import EVERYTHING, unique


def test_pipelined_requests_keep_their_order_under_hooks_of_random_delay(hooked):
    clients = {unique("user"): hooked.connect(transport="tcp") for _ in range(4)}
    refs = {}
    for user, client in clients.items():
        client.send("login", token=hooked.token(user, **EVERYTHING, orders={"dawdle": 0.02}))
        client.send("subscribe", channel=user)
        for number in range(60):
            refusal = {"refuse": {"message": "no"}} if number % 7 == 3 else {}
            client.send("publish", channel=user, data={"number": number, "dawdle": 0.01} | refusal)
            if number % 25 == 0:
                client.send("call", method="dawdle", data=0.01)
        refs[user] = client.send("history", channel=user)
    allowed = [number for number in range(60) if number % 7 != 3]
    for user, client in clients.items():
        history = client.reply(refs[user])["result"]["messages"]
        assert [message["data"]["number"] for message in history] == allowed
        assert [message["data"]["number"] for message in client.messages(len(allowed))] == allowed
        assert [seen["data"]["number"] for seen in hooked.seen(user) if "ttl" in seen] == list(range(60))


def test_a_slow_hook_holds_up_its_own_connection_and_no_other(hooked, user, channel):
    slow = hooked.login(user)
    refs = [slow.send("publish", channel=channel, data=data) for data in ({"hold": user}, "behind")]
    hooked.await_held(user)
    assert hooked.login(unique("user")).request("publish", channel=channel, data="other")["seq"] == 1
    hooked.release(user)
    assert [slow.reply(ref)["result"]["seq"] for ref in refs] == [2, 3]


def test_a_turn_that_outlasts_rpc_seconds_is_vetted_in_parts(make_hooked, user, channel):
    gateway = make_hooked(hook_seconds=2.5, rpc_seconds=4).start()
    client = gateway.login(user, device="phone")
    pushed = gateway.api.push(user, data=1)
    refs = []
    for _ in range(90):
        client.send("ack", id=pushed["id"], ref=None)
        refs.append(client.send("publish", channel=channel, data={"sleep": 0.05}))
    assert [client.reply(ref)["result"]["seq"] for ref in refs] == list(range(1, 91))
    assert len(gateway.seen(user)) == 1 + 90
    assert gateway.api.get(f"/v1/users/{user}/messages/{pushed['id']}")["state"] == "delivered"
