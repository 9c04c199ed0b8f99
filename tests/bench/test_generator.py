"""The benchmarks' generator counts what really arrives."""

import pytest

from bench.generator import BODY, Client, connected
from bench.peer import frame
from tests.harness import EVERYTHING, unique


@pytest.fixture
def measure(gateway, channel):
    def run(readers, audience, body=BODY):
        def greeting():
            return frame("login", token=gateway.token(unique("user"), **EVERYTHING))

        clients = [Client([greeting()], frame("publish", channel=channel, text=body), audience)]
        clients += [Client([greeting(), frame("subscribe", channel=channel)]) for _ in range(readers)]
        with connected("tcp", gateway.entries[0].tcp_port, clients, dict) as generator:
            return generator.run(0.1, window=4)

    return run


def test_every_arrival_is_counted_even_if_it_takes_several_reads(measure):
    run = measure(readers=3, audience=3, body=BODY + "x" * 500_000)
    assert (run.delivered, run.lost, run.misplaced) == (3 * run.sent, 0, 0)
    assert run.sent >= 4


def test_a_reader_that_gets_nothing_is_a_loss(measure):
    run = measure(readers=2, audience=3)
    assert run.lost == run.sent > 0


def test_a_reader_too_many_is_noticed(measure):
    assert measure(readers=3, audience=2).misplaced > 0
