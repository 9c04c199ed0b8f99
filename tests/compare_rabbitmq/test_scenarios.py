"""longline gives the answers that are written in scenarios/, which are RabbitMQ's unless they are marked."""

import contextlib

import pytest

from tests.compare_rabbitmq import scenario
from tests.compare_rabbitmq.stage import Stage
from tests.harness import API_KEY

SCENARIOS = {f"{path.stem}: {each.title}": each for path in scenario.FILES for each in scenario.read(path)}


@pytest.mark.parametrize("title", SCENARIOS)
def test_answers(gateway, title):
    with contextlib.closing(Stage([entry.amqp_port for entry in gateway.entries], API_KEY)) as stage:
        for step in SCENARIOS[title].steps:
            assert stage.play(step.action, step.longline) == step.longline, step.action
        assert stage.leave() == []


def test_only_known_differences_are_marked():
    assert [title for title, each in SCENARIOS.items() if each.differs != title.endswith("(differs)")] == []
