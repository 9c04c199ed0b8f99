"""The checker passes an honest record, and finds each kind of fault that is planted in one."""

import pytest

from tests.chaos.checker import check
from tests.chaos.ledger import Entry, Ledger

ALICE, BOB = "$user/alice", "$user/bob"


def record(stored="abc", seen=None, pipelined=False):
    """a, b and c are sent to alice, and x to bob. Senders are told the places that `stored` gives them."""
    ledger = Ledger()
    history = [Entry(ALICE, seq, f"id{seq}", tag) for seq, tag in enumerate(stored, 1)]
    ledger.histories = {ALICE: history, BOB: [Entry(BOB, 1, "id1", "x")]}
    places = {entry.tag: entry for entry in [*reversed(history), *ledger.histories[BOB]]}
    early = {tag: ledger.begin(ALICE, tag) for tag in "abc" if pipelined}
    for at, tag in enumerate("abcx"):
        send = early.get(tag) or ledger.begin(BOB if tag == "x" else ALICE, tag)
        place = places.get(tag, Entry(ALICE, at + 1, "gone", tag))
        receipt = {"seq": place.seq, "id": place.id, "duplicate": False}
        ledger.acknowledge(send, receipt, ("connection", at) if pipelined else None)
    ledger.follow("alice", ALICE).entries += history if seen is None else [places[tag] for tag in seen]
    return ledger


def kinds(ledger):
    return {violation.kind for violation in check(ledger)}


@pytest.mark.parametrize("pipelined", [False, True])
def test_an_honest_record_passes(pipelined):
    assert check(record(pipelined=pipelined)) == []


@pytest.mark.parametrize(
    ("planted", "kind"),
    [
        ({"stored": "ab"}, "lost"),
        ({"seen": "ac"}, "lost"),
        ({"seen": "ab"}, "lost"),
        ({"stored": "abcb"}, "repeated"),
        ({"seen": "abbc"}, "repeated"),
        ({"seen": "acb"}, "out of order"),
        ({"stored": "acb"}, "out of order"),
        ({"stored": "acb", "pipelined": True}, "out of order"),
        ({"seen": "abxc"}, "misdelivered"),
        ({"stored": "abcz"}, "misdelivered"),
    ],
    ids=str,
)
def test_a_planted_fault_is_found(planted, kind):
    assert kinds(record(**planted)) == {kind}


def test_a_message_in_another_place_than_its_sender_was_told_is_found():
    ledger = record()
    ledger.sends[0].id = "another"
    assert kinds(ledger) == {"out of order"}


@pytest.mark.parametrize(("stored", "found"), [("abc", set()), ("abcu", set()), ("aubcu", {"repeated"})])
def test_a_message_without_an_answer_may_be_stored_once_or_never(stored, found):
    ledger = record(stored)
    ledger.begin(ALICE, "u")
    assert kinds(ledger) == found


def test_a_message_that_was_read_and_then_vanished_is_lost_even_without_an_answer():
    ledger = record("abcu")
    ledger.begin(ALICE, "u")
    ledger.histories[ALICE].pop()
    assert kinds(ledger) == {"lost"}
