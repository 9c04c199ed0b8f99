from concurrent.futures import ThreadPoolExecutor

from tests.chat.stage import channel_of


def resume(device, conversation, after):
    """Subscribe, and drop what came ahead of the answer."""
    device.request("subscribe", channel=channel_of(conversation), after=after)
    device.events.clear()


def test_a_device_that_was_away_catches_up_in_order_while_more_is_said(stage, chat, alice, bob):
    place = bob.row(chat)["head"]["id"]
    bob.close()
    for number in range(1200):
        alice.send("send", conversation=chat, data=number, ref=None)
    alice.say(chat)

    back = stage.login(bob.user, claims={})
    back.expect_nothing(stage.api)
    assert (back.row(chat)["head"]["seq"], back.row(chat)["unread"]) == (1202, 1201)
    with ThreadPoolExecutor(1) as thread:
        talking = thread.submit(lambda: [alice.say(chat) for _ in range(50)])
        resume(back, chat, place)
        talking.result()
    assert [entry["seq"] for entry in back.until(alice.say(chat))] == list(range(2, 1254))
    back.expect_nothing(stage.api)


def test_a_conversation_that_is_new_to_a_device_comes_from_its_start(stage, alice, user):
    direct, group = alice.open(user), stage.group(alice, absent=[user])
    device = stage.login(user, claims={})
    assert [row["id"] for row in device.rows()] == [group, direct]
    for conversation in (direct, group):
        alice.say(conversation)
        resume(device, conversation, "0")
        assert [entry["seq"] for entry in device.messages(2)] == [1, 2]


def test_a_place_from_before_a_deletion_yields_a_gap(stage, alice, bob):
    chat = alice.open(bob)
    place = bob.message()["id"]
    stage.api.delete(f"/v1/conversations/{chat}")
    assert bob.message()["deleted"]
    assert alice.open(bob, "anew") == chat
    assert bob.next_of("message")["text"] == "anew"
    back = stage.login(bob.user)
    back.request("subscribe", channel=channel_of(chat), after=place)
    assert back.event("gap")["reason"] == "reset"
    assert back.message()["text"] == "anew"
