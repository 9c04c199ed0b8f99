"""What takes a gateway with other settings than the usual."""

import contextlib

import pytest

from tests.chat.stage import Stage, channel_of
from tests.harness import Gateway, wait_until


def staged(**settings):
    @pytest.fixture(scope="module")
    def fixture(tmp_path_factory):
        with contextlib.closing(Gateway(tmp_path_factory.mktemp("chat"), logics=1, **settings)) as gateway:
            yield Stage(gateway.start())

    return fixture


small = staged(chat_max=5, new_members_see_history=True, device_policy="platform")
hasty = staged(edit_seconds=0.1, recall_seconds=0.1, device_policy="one")


def test_any_number_of_devices_by_default(stage, user):
    devices = [stage.login(user, platform="ios", device=device) for device in ("a", "b", None, None)]
    for device in devices:
        device.expect_nothing(stage.api)


def test_one_device_for_each_platform(small, user):
    losers = [small.login(user, device="a", platform="ios"), small.login(user)]
    keepers = [small.login(user, **fields) for fields in ({"platform": "web"}, {"platform": "ios"}, {"device": "b"})]
    assert [loser.expect_close(4500)["reason"] for loser in losers] == ["replaced"] * 2
    for keeper in keepers:
        keeper.expect_nothing(small.api)


def test_one_device_in_all(hasty, user):
    *losers, keeper = [hasty.login(user, **fields) for fields in ({"platform": "ios"}, {"device": "a"}, {})]
    assert [loser.expect_close(4500)["reason"] for loser in losers] == ["replaced"] * 2
    keeper.expect_nothing(hasty.api)


def test_a_new_member_may_be_shown_earlier_history_which_is_not_unread(small):
    alice, bob = small.person("alice"), small.person("bob")
    group = small.group(alice)
    seq = alice.say(group, "earlier")
    small.add(group, bob.user)
    assert bob.message()["joined"] == [bob.user]
    assert bob.history(group) == alice.history(group)
    assert (bob.row(group)["last"]["text"], bob.row(group)["unread"]) == ("earlier", 0)
    bob.request("subscribe", channel=channel_of(group), after="0")
    assert [entry["seq"] for entry in bob.until(bob.say(group, reply_to=seq))] == [1, 2, 3, 4]


def test_what_retention_took_is_a_gap_and_not_unread(small, user):
    alice = small.person("alice")
    first = alice.request("send", to=user, text="taken")
    chat = first["conversation"]
    for _ in range(7):
        alice.say(chat)
    bob = small.login(user)
    assert (bob.row(chat)["unread"], bob.code("send", conversation=chat, text="a", reply_to=3)) == (5, "not_found")
    bob.request("subscribe", channel=channel_of(chat), after=first["id"])
    assert bob.event("gap")["reason"] == "trimmed"
    assert [entry["seq"] for entry in bob.messages(5)] == [4, 5, 6, 7, 8]
    assert "taken" not in small.stored(f"*{chat}*")


def test_edit_and_recall_end_with_their_time_but_not_for_an_admin(hasty):
    alice = hasty.person("alice")
    group = hasty.group(alice)
    fields = {"conversation": group, "seq": alice.say(group), "text": "a"}
    error = wait_until(lambda: alice.reply(alice.send("edit", **fields)).get("error"))
    assert (error["code"], alice.refused("recall", **fields)) == ("forbidden", error)
    hasty.add(group, alice.user, role="admin")
    assert alice.code("edit", **fields) == "forbidden"
    alice.request("recall", **fields)


def test_a_message_that_has_outlived_the_retention_is_gone_for_every_op(start_gateway):
    stage = Stage(start_gateway(entries=1, logics=1, chat_seconds=1))
    alice, bob = stage.person("alice"), stage.person("bob")
    chat = alice.open(bob)
    first = bob.message()
    # A later entry keeps the log alive, and comes too early to trim the first.
    wait_until(lambda: bob.request("send", conversation=chat, text="a") and bob.message()["time"] > first["time"] + 500)
    wait_until(lambda: bob.row(chat)["unread"] == 0)
    assert 1 not in [entry["seq"] for entry in bob.history(chat)]
    assert bob.code("react", conversation=chat, seq=1, emoji="x") == "not_found"


def test_the_index_stops_expiring_with_the_messages_once_they_are_kept_for_ever(start_gateway):
    gateway = start_gateway(entries=1, logics=1, chat_seconds=3600)
    alice = Stage(gateway).person("alice")
    index = f"ll:index:{{#$chat/{alice.open('bob')}}}"
    assert gateway.redis.client.pttl(index) > 0
    gateway.logics[0].settings["chat_seconds"] = 0
    gateway.logics[0].restart()
    wait_until(lambda: "result" in alice.reply(alice.send("send", to="bob", text="again")))
    assert gateway.redis.client.pttl(index) == -1
