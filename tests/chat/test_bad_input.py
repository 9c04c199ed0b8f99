import pytest

from tests.chat.stage import channel_of, path_of
from tests.harness import unique

OPS = ("send", "edit", "react", "recall", "read", "ack", "typing", "mute", "members", "history", "subscribe")
SEPARATORS = [":", "-", "_", ",", ";", "|", ".", " ", "{", "}", "}{", "\\", '"', "%2F", "?", "*", "$", "\u2028", "é"]


def test_a_stranger_is_refused_and_cannot_tell_whether_the_conversation_exists(stage, chat, alice):
    stranger = stage.person("stranger", claims={"dm": ["*"], "subscribe": ["#"], "publish": ["#", "$chat/+"]})
    stranger.request("subscribe", channel="#")
    missing = "dm-" + "0" * 32 if chat.startswith("dm-") else unique("group")
    sent = alice.request("send", conversation=chat, text="private", key="k")

    def error(op, conversation, seq):
        fields = {"channel": channel_of(conversation), "id": sent["id"], "text": "a", "emoji": "x", "key": "k"}
        error = stranger.refused(op, conversation=conversation, seq=seq, **fields)
        return error["code"], error["message"].replace(conversation, "…")

    for op in (*OPS, "publish", "presence"):
        assert error(op, chat, 2) == error(op, chat, 99) == error(op, missing, 2)
        assert error(op, chat, 2)[0] == "forbidden"
    assert stranger.code("subscribe", channel="$chat/+") == "forbidden"
    assert (stranger.rows(), stranger.code("conversations", before=chat)) == ([], "bad_request")
    assert [entry["seq"] for entry in alice.until(alice.say(chat))] == [2, 3]
    stranger.expect_nothing(stage.api)
    assert stage.stored(f"ll:[esm]*{missing}*") == ""


def test_anothers_message_cannot_be_edited_or_recalled(stage, chat, alice, bob):
    for seq in (alice.say(chat), stage.post(chat)["seq"]):
        for op in ("edit", "recall"):
            assert bob.code(op, conversation=chat, seq=seq, text="a") == "forbidden"
    assert [entry["text"] for entry in bob.history(chat)[1:]] == ["hello", "hello"]


def test_a_seq_or_reply_to_must_name_a_message(stage, alice):
    group = stage.group(alice)
    seq = alice.say(group)
    others = [alice.request(op, conversation=group, seq=seq, text="a", emoji="x")["seq"] for op in ("edit", "react")]
    codes = dict.fromkeys((1, *others, 5, 2**47), "not_found") | dict.fromkeys((0, -1, 2**63, "2", 2.5), "bad_request")
    for wrong, code in codes.items():
        for op in ("send", "edit", "react", "recall"):
            assert alice.code(op, conversation=group, seq=wrong, reply_to=wrong, text="a", emoji="x") == code
    assert len(stage.log(group)) == 4


def test_a_bad_field_is_named(stage, alice):
    group = stage.group(alice)
    seq = alice.say(group)
    for op, fields, named in [
        ("send", {"text": "a", "conversation": None}, "to"),
        ("send", {"text": "a", "to": "bob"}, "to"),
        ("send", {}, "body"),
        ("send", {"text": "a", "durable": False}, "durable"),
        ("send", {"text": "a", "conversation": ["a"]}, "conversation"),
        ("send", {"text": "a", "key": ""}, "key"),
        ("edit", {"seq": seq}, "body"),
        ("recall", {}, "seq"),
        ("react", {"seq": seq}, "emoji"),
        ("react", {"seq": seq, "emoji": "x" * 65}, "emoji"),
        ("react", {"seq": seq, "emoji": "x", "undo": 1}, "undo"),
        ("typing", {"conversation": None}, "conversation"),
        ("mute", {"muted": "yes"}, "muted"),
        ("block", {}, "user"),
        ("members", {"limit": 0}, "limit"),
        ("conversations", {"limit": 1001}, "limit"),
        ("conversations", {"before": {}}, "before"),
        ("history", {"channel": "$chat/a/b"}, "conversation"),
        ("subscribe", {"channel": "$chat/"}, "conversation"),
    ]:
        error = alice.refused(op, **{"conversation": group} | fields)
        assert (error["code"], named in error["message"]) == ("bad_request", True), (op, fields, error)


def test_the_backends_bad_requests_change_nothing(stage, alice, bob):
    group, direct, missing = stage.group(alice), alice.open(bob), unique("group")
    for members in (["a/b"], [None], [{"user": "a", "role": "king"}], [{"user": "a", "rank": 1}], [{}], "a", None):
        assert stage.refusal("PUT", path_of(group), {"members": members}) == (400, "bad_request")
    assert stage.refusal("PUT", path_of(group), {"members": [], "title": "x" * 1025}) == (400, "bad_request")
    assert stage.refusal("PUT", path_of(direct), {"members": ["a"]}) == (400, "bad_request")
    for method in ("PUT", "DELETE"):
        assert stage.refusal(method, path_of(direct, "members", bob.user)) == (400, "bad_request")
        assert stage.refusal(method, path_of(missing, "members", bob.user)) == (404, "not_found")
    assert (len(stage.log(group)), len(stage.log(direct)), len(bob.rows())) == (1, 1, 1)


def test_two_users_who_open_their_conversation_at_once_get_the_same_one(stage):
    for _ in range(15):
        pair = stage.person("one"), stage.person("other")
        refs = [person.send("send", to=other.user, text="a") for person, other in (pair, pair[::-1])]
        sent = [person.reply(ref)["result"] for person, ref in zip(pair, refs, strict=True)]
        assert sorted(each["seq"] for each in sent) == [1, 2]
        for person in pair:
            assert [entry["seq"] for entry in person.messages(2)] == [1, 2]
            assert [(row["id"], row["unread"]) for row in person.rows()] == [(sent[0]["conversation"], 1)]


def test_pairs_that_read_alike_when_joined_have_their_own_conversations(stage):
    a = unique("a")
    chats = [
        stage.login(one).open(other)
        for mark in ("", *SEPARATORS)
        for one, other in ((f"{a}{mark}b", "c"), (a, f"b{mark}c"))
    ]
    assert len(set(chats)) == len(chats)


def test_ids_with_separators_work_everywhere_and_are_not_taken_for_their_prefixes(stage, alice):
    for mark in SEPARATORS:
        odd, group = stage.login(f"{alice.user}{mark}x"), f"{unique('group')}{mark}x"
        stage.put(group, [alice.user, odd.user])
        direct = odd.open(alice)
        for chat in (group, direct):
            alice.say(chat, "hers", key=f"{mark}x")
            odd.say(chat, "theirs", key="x")
        assert (alice.row(direct)["with"], alice.row(group)["unread"], odd.row(group)["unread"]) == (odd.user, 1, 1)
        stage.erase(odd.user)
        assert next(event for event in iter(odd.event, None) if event["event"] != "message")["reason"] == "removed"
        assert [entry.get("text") for entry in alice.history(group)] == [None, "hers", None, None]


@pytest.mark.parametrize("user", ["a/b", "a+b", "a#b", "$a", "a\nb", "a\0b", "", "x" * 129, 1.5, True])
def test_an_id_that_no_user_can_have_is_refused(stage, alice, user):
    assert alice.code("send", to=user, text="a") == alice.code("block", user=user) == "bad_request"
    assert alice.code("typing", conversation=user) == "bad_request"
    assert stage.refusal("PUT", path_of(unique("group")), {"members": [user]}) == (400, "bad_request")


def test_an_integer_is_the_user_with_its_digits(stage):
    number = int(unique("")[1:], 16)
    alice = stage.person("alice", claims={"dm": [number]})
    assert alice.open(number) == alice.open(str(number))
    assert stage.login(str(number)).rows()[0]["unread"] == 2
