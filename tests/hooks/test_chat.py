from tests.harness import unique

MAY_DM = {"dm": ["*"]}


def test_the_send_hook_sees_the_other_user_however_the_conversation_is_named(hooked, user):
    client, other = hooked.login(user, claims=MAY_DM), unique("user")
    conversation = client.request("send", to=other, text="a")["conversation"]
    client.request("send", conversation=conversation, text="b", reply_to=1)
    client.request("edit", conversation=conversation, seq=1, text="c")
    hooked.login(other, claims={}).request("send", to=user, text="d")
    assert [
        [seen[name] for name in ("op", "conversation", "to", "reply_to", "seq", "text")]
        for seen in hooked.seen(user)[1:] + hooked.seen(other)[1:]
    ] == [
        ["send", conversation, other, None, None, "a"],
        ["send", conversation, other, 1, None, "b"],
        ["edit", conversation, other, None, 1, "c"],
        ["send", conversation, user, None, None, "d"],
    ]


def test_the_send_hook_refuses_and_changes_messages_and_edits_in_a_group(hooked, user):
    group = unique("group")
    hooked.api.call("PUT", f"/v1/conversations/{group}", {"members": [user]})
    client = hooked.login(user, claims={})
    seq = client.request("send", conversation=group, data={"set": {"data": "first"}})["seq"]
    client.request("edit", conversation=group, seq=seq, data={"set": {"data": "second"}})
    for op in ("send", "edit"):
        error = client.refused(op, conversation=group, seq=seq, data={"refuse": {"message": "rude"}})
        assert error == {"code": "forbidden", "message": "rude"}
        assert client.refused(op, conversation=group, seq=seq, data={"set": {"to": "x"}})["code"] == "unavailable"
    entries = client.request("history", channel=f"$chat/{group}")["messages"]
    assert [entry["data"] for entry in entries if "data" in entry] == ["first", "second"]


def test_a_stranger_never_reaches_a_hook(hooked, user):
    group = unique("group")
    hooked.api.call("PUT", f"/v1/conversations/{group}", {"members": [unique("user")]})
    client = hooked.login(user, claims={})
    errors = [
        client.refused("send", to=unique("user"), text="a"),
        *[client.refused(op, conversation=group, seq=1, text="a") for op in ("send", "edit")],
        *[client.refused(op, channel=f"$chat/{group}") for op in ("subscribe", "history")],
    ]
    assert {error["code"] for error in errors} == {"forbidden"}
    assert [seen["op"] for seen in hooked.seen(user)] == ["login"]
