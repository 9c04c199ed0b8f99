"""The counting itself, against a model."""

import collections
import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longline.loadtest import ledger as ledger_module
from longline.loadtest.ledger import Ledger, Reader
from longline.loadtest.tally import Delays, Tally, rounded

SENT = 6


def play(monkeypatch, arrivals, failed=(), before_joining=0):
    monkeypatch.setattr(ledger_module.time, "sleep", lambda seconds: None)
    delays, faults = [], []
    ledger = Ledger("run", delays.append, faults.append)
    reader, bodies = Reader(ledger), []
    for at in range(SENT):
        if at == before_joining:
            reader.expect("log")
        with contextlib.suppress(OSError), ledger.sending("sender", "log", 100) as body:
            bodies.append(body)
            if at in failed:
                raise OSError
    for body in ("a real broadcast", *(bodies[at] for at in arrivals)):
        reader.receive(body)
    reader.settle(patience=0)
    return len(delays), collections.Counter(faults)


numbers = st.integers(0, SENT - 1)


@given(st.lists(numbers, max_size=10), st.sets(numbers), numbers)
def test_every_message_is_accounted_for(arrivals, failed, before_joining):
    with pytest.MonkeyPatch.context() as monkeypatch:
        outcome = play(monkeypatch, arrivals, failed, before_joining)
    counted = [at for at in arrivals if at >= before_joining]
    firsts = list(dict.fromkeys(counted))
    faults = {
        "lost": len(set(range(before_joining, SENT)) - failed - set(firsts)),
        "repeated": len(counted) - len(firsts),
        "out of order": sum(at < max(firsts[: place + 1]) and at not in failed for place, at in enumerate(firsts)),
    }
    assert outcome == (len(firsts), collections.Counter(faults))


def test_delays_keep_fractions_of_a_millisecond_on_their_way_to_the_master():
    tally, total = Tally(), Tally()
    tally.delays["delivery"] = Delays(map(rounded, [0.12345] * 99 + [1234.5]))
    for _ in range(2):
        total.add(Tally.unpack(tally.packed()))
    assert [total.deliveries.percentile(percent) for percent in (50, 99, 100)] == [0.123, 0.123, 1230]
    assert total.deliveries.total() == 200
