from tests.harness import EVERYTHING, wait_until


def state_of(gateway, user, pushed):
    return gateway.api.get(f"/v1/users/{user}/messages/{pushed['id']}")["state"]


def test_bodies_arrive_as_they_were_sent(js, gateway, user, channel):
    js.connect(gateway.entries[0].http.url, gateway.token(user, **EVERYTHING))
    js.run(
        """await client.subscribe(channel);
        await client.publish(channel, { data: [2n ** 70n, -(2n ** 53n), 1.5, '"12345678901234567890', null] });
        await client.publish(channel, { text: "é😀" });
        await client.publish(channel, { binary: new Uint8Array([9, 0, 255]).subarray(1) });
        await client.publish(channel, { data: null, durable: false });""",
        channel=channel,
    )
    js.until("seen.message.length === 4")
    assert js.get("seen.message[0].data.map((each) => `${typeof each} ${each}`)") == [
        f"bigint {2**70}",
        f"bigint {-(2**53)}",
        "number 1.5",
        'string "12345678901234567890',
        "object null",
    ]
    assert js.get("[seen.message[1].text, [...seen.message[2].binary], seen.message[3].data]") == [
        "é😀",
        [0, 255],
        None,
    ]
    assert gateway.api.get("/v1/history", channel=channel)["messages"][0]["data"][0] == 2**70
    assert js.get("[...(await client.history(channel)).messages[2].binary]", channel=channel) == [0, 255]
    assert js.get("(await client.presence(channel)).users", channel=channel) == [user]


def test_a_refusal_fails_one_request_and_keeps_the_connection(node, gateway, user, channel):
    node.connect(gateway.entries[0].ws_url, gateway.token(user, publish=["#"]))
    for request, code in {
        "subscribe(channel)": "forbidden",
        "subscribe('$inbox')": "bad_request",
        "publish(channel, {})": "bad_request",
        "publish(channel, { data: NaN })": "bad_request",
        "publish(channel, { data: () => {} })": "bad_request",
        "publish(channel, { text: '😀'.slice(0, 1) })": "bad_request",
        "publish(channel, { data: JSON.parse('['.repeat(300) + ']'.repeat(300)) })": "bad_request",
        "publish(channel, { text: 'x'.repeat(2 ** 21) })": "too_large",
        "publish(channel, { text: '\\0'.repeat(2 ** 19) })": "too_large",
        "call('nothing')": "not_found",
    }.items():
        assert node.get(f"failure(client.{request})", channel=channel)["code"] == code, request
    assert node.seen("state") == [{"state": "connected"}]


def test_the_ack_waits_for_the_handler(js, gateway, user):
    js.connect(gateway.entries[0].ws_url, gateway.token(user))
    js.run("client.on('message', () => new Promise((resolve) => (globalThis.finish = resolve)))")
    first, second = (gateway.api.push(user, data=number) for number in (1, 2))
    js.seen("message", 1)
    js.run("await settled()")
    assert (len(js.seen("message")), state_of(gateway, user, first)) == (1, "stored")
    js.run("finish(); await settled(); await settled()")
    assert [state_of(gateway, user, each) for each in (first, second)] == ["delivered", "stored"]
    assert js.get("client.readInbox(1)") == 1


def test_a_message_whose_handler_failed_comes_again_for_the_next_client(node, gateway, user):
    for number in (1, 2, 3):
        gateway.api.push(user, data=number)
    login = {"url": gateway.entries[0].ws_url, "token": gateway.token(user)}
    node.run(
        """start(url, { token, device: "phone" });
        client.on("message", ({ data }) => { if (data === 2) throw new Error("no twos") })""",
        **login,
    )
    node.seen("message", 3)
    assert node.seen("error") == ["no twos"]
    node.run("await settled(); client.close(); seen.message = []")
    node.connect(**login, device="phone")
    assert [message["data"] for message in node.seen("message", 2)] == [2, 3]


def test_a_hidden_tab_acks_only_once_it_is_shown(tab, gateway, network, user):
    tab.set_visibility("hidden")
    tab.connect(network.url, gateway.token(user))
    pushed = gateway.api.push(user, text="unseen")
    tab.seen("message", 1)
    network.cut()
    tab.seen("state", 3)
    tab.run("await settled()")
    assert state_of(gateway, user, pushed) == "stored"
    tab.set_visibility("visible")
    wait_until(lambda: state_of(gateway, user, pushed) == "delivered")
    assert len(tab.seen("message")) == 1


def test_what_overflows_a_slow_handlers_buffer_is_fetched_again(node, gateway, user):
    node.connect(gateway.entries[0].ws_url, gateway.token(user), bufferBytes=1000)
    node.run("const gate = new Promise((resolve) => (globalThis.open = resolve)); client.on('message', () => gate)")
    for number in range(30):
        gateway.api.push(user, data=number)
    gateway.api.push(user, data="live", durable=False)
    node.run("await settled(); open()")
    assert [message["data"] for message in node.seen("message", 30)] == list(range(30))
    assert node.seen("gap") == [{"channel": "$inbox", "reason": "overflow"}]


def test_unsubscribing_holds_across_a_reconnect(node, gateway, network, user, channel):
    node.connect(network.url, gateway.token(user, **EVERYTHING))
    node.run("await client.subscribe(channel); await client.unsubscribe(channel)", channel=channel)
    network.cut()
    node.seen("state", 3)
    gateway.api.publish(channel, text="unwanted")
    gateway.api.push(user, text="wanted")
    assert [message["text"] for message in node.seen("message", 1)] == ["wanted"]
