"""Scenarios drawn from a seed: one channel that works on a few exchanges, and queues with all sorts of arguments."""

import random

from tests.compare_rabbitmq.scenario import Scenario, Step

_KEYS = ("a", "b", "a.b", "a.b.c", "", "a..b")
_PATTERNS = (*_KEYS, "#", "*", "a.*", "a.#", "#.b", "*.*.c", "#.#", "a.*.b")
_HEADERS = ({}, {"n": 1}, {"n": 1, "m": "x"}, {"m": "x"}, {"n": 2})
_QUEUES, _EXCHANGES = ("$p", "$q", "$r"), ("$x", "$y", "$z")


def draw(seed, steps=60):
    chance = random.Random(seed)
    actions = ["confirm()", 'declare("$dead", durable=True)']
    for name in _EXCHANGES:
        actions.append(f"exchange({name!r}, {chance.choice(('direct', 'fanout', 'topic', 'topic', 'headers'))!r})")
    actions += [f"declare({name!r}, durable=True, arguments={_arguments(chance)})" for name in _QUEUES]
    actions += [_binding(chance) for _ in range(6)]
    actions += [action for number in range(steps) for action in _actions(chance, number)]
    actions += ["Basic.Recover(requeue=True)", *[f"depth({name!r})" for name in _QUEUES]]
    # Dead letters from different queues come in no fixed order.
    return Scenario(f"seed {seed}", [Step(action, [], []) for action in [*actions, 'depth("$dead")']])


def _arguments(chance):
    arguments = {}
    if chance.random() < 0.6:
        arguments |= {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "$dead"}
    if chance.random() < 0.4:
        arguments["x-max-priority"] = 3
    if chance.random() < 0.5:
        arguments |= chance.choice(({"x-max-length": chance.randint(1, 4)}, {"x-max-length-bytes": 8}))
        arguments["x-overflow"] = chance.choice(("drop-head", "reject-publish", "reject-publish-dlx"))
    return arguments


def _binding(chance):
    pick = chance.choice
    arguments = pick(_HEADERS) | pick(({}, {"x-match": "any"}))
    verb, destination = ("bind", pick(_QUEUES)) if chance.random() < 0.75 else ("Exchange.Bind", pick(_EXCHANGES))
    return f"{verb}({destination!r}, {pick(_EXCHANGES)!r}, {pick(_PATTERNS)!r}, arguments={arguments})"


def _actions(chance, number):
    pick, queue = chance.choice, chance.choice(_QUEUES)
    properties = f"mandatory={pick((True, False))}, priority={chance.randint(0, 4)}"
    choices = {
        (
            f"publish({pick(_EXCHANGES)!r}, {pick(_KEYS)!r}, 'm{number}', {properties}, headers={pick(_HEADERS[1:])})",
        ): 6,
        (f"publish('', {queue!r}, 'm{number}', {properties})",): 8,
        (f"get({queue!r}, no_ack={pick((True, False, False))})",): 6,
        ("ack(0, multiple=True)",): 1,
        (f"nack(0, multiple=True, requeue={pick((True, False))})",): 2,
        (f"qos(0, {chance.randint(1, 2)})", f"consume({queue!r}, 'c')", "cancel('c')"): 2,
        (_binding(chance),): 1,
        (f"depth({queue!r})",): 1,
        (f"purge({queue!r})",): 0.3,
    }
    return chance.choices(list(choices), list(choices.values()))[0]
