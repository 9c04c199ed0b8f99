from tests.chaos import schedule
from tests.chaos.run import run
from tests.chaos.traffic import KEEP_EVERYTHING, Traffic


def test_a_short_run_finds_nothing_astray(tmp_path):
    assert run(tmp_path, seed=3, messages=8000, faults=8, entries=2, logics=2) == []


def test_a_real_loss_is_found(start_gateway):
    gateway = start_gateway(entries=1, logics=1, **KEEP_EVERYTHING)
    with Traffic(gateway) as traffic:
        traffic.send(500)
        assert traffic.verdict() == []
        gateway.redis.client.flushall()
        traffic.ledger.histories.clear()
        traffic.ledger.readings.clear()
        assert sum(violation.kind == "lost" for violation in traffic.verdict()) == 500


def test_a_seed_decides_the_schedule_and_every_action_meets_every_kind():
    processes, links = [["entry"], ["logic"], ["redis"]], [["up"], ["down"]]
    rounds = schedule.draw(1, 15, processes, links)
    assert rounds == schedule.draw(1, 15, processes, links) != schedule.draw(2, 15, processes, links)
    assert len({fault for round_ in rounds for fault in round_.faults}) == 15
