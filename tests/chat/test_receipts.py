from tests.chat.stage import channel_of, told
from tests.harness import unique


def marks(person, conversation):
    members = person.request("members", conversation=conversation, limit=1000)["members"]
    return next((each["delivered_seq"], each["read_seq"]) for each in members if each["user"] == person.user)


def test_delivered_read_and_typing_are_live_and_kept_as_marks(stage, chat, alice, bob):
    sent = [alice.request("send", conversation=chat, text="a") for _ in range(2)]
    alice.messages(2)
    bob.request("ack", channel=channel_of(chat), id=sent[0]["id"])
    assert told(alice.message()) == {"kind": "delivered", "from": bob.user, "target": 2}
    assert marks(bob, chat)[0] == 2
    bob.request("read", conversation=chat, seq=3)
    assert told(alice.message()) == {"kind": "read", "from": bob.user, "target": 3}
    bob.request("typing", conversation=chat)
    typing = alice.message()
    assert (told(typing), "seq" in typing) == ({"kind": "typing", "from": bob.user}, False)
    assert (marks(bob, chat), marks(alice, chat)) == ((3, 3), (0, 0))
    assert len(alice.history(chat)) == 3


def test_a_mark_never_goes_back_or_past_the_head(stage, chat, alice, bob):
    sent = [alice.request("send", conversation=chat, text="a") for _ in range(2)]
    bob.request("read", conversation=chat, seq=3)
    alice.messages(3)
    for seq in (0, 2, 3):
        assert bob.request("read", conversation=chat, seq=seq) == {"read_seq": 3}
    for place in ("0", sent[0]["id"]):
        bob.request("ack", channel=channel_of(chat), id=place)
    for seq in (4, 2**47, 2**63, -1, 1.5, "3", None):
        assert bob.code("read", conversation=chat, seq=seq) == "bad_request"
    other = alice.request("send", to=unique("other"), text="a")["id"]
    for place in (other, "4" + sent[1]["id"][1:]):
        assert bob.code("ack", channel=channel_of(chat), id=place) == "bad_request"
    alice.message()
    alice.expect_nothing(stage.api)
    assert marks(bob, chat) == (3, 3)


def test_in_a_large_group_a_receipt_goes_to_the_author_and_the_readers_own_devices(stage, alice, bob, carol):
    laptop = stage.login(bob.user)
    group = stage.group(alice, bob, laptop, carol, absent=[unique("absent") for _ in range(48)])
    sent = alice.request("send", conversation=group, text="a")
    for person in (alice, bob, laptop, carol):
        person.message()
    bob.request("ack", channel=channel_of(group), id=sent["id"])
    assert told(alice.message()) == {"kind": "delivered", "from": bob.user, "target": 2}
    bob.request("read", conversation=group, seq=2)
    for person in (alice, bob, laptop):
        assert told(person.message()) == {"kind": "read", "from": bob.user, "target": 2}
    for person in (alice, bob, laptop, carol):
        person.expect_nothing(stage.api)
    assert marks(bob, group) == (2, 2)


def test_members_are_paged_by_user(stage, alice):
    others = [f"{alice.user}-{number}" for number in range(4)]
    group = stage.group(alice, absent=others)
    first = alice.request("members", conversation=group, limit=3)
    rest = alice.request("members", conversation=group, after=first["members"][-1]["user"])
    assert [member["user"] for member in first["members"] + rest["members"]] == [alice.user, *others]
    assert (first["count"], first["more"], rest["more"]) == (5, True, False)
