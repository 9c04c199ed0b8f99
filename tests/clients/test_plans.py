import json

import pytest

from longline import Error
from longline.clients import routes
from longline.clients.retries import Outcome, refusal

UNAVAILABLE = {"error": {"code": "unavailable", "message": "no Redis"}}
UNKNOWN = Outcome(error=Error("unavailable", "no answer"))


def answer(value, **options):
    return Outcome(json.dumps(value).encode(), **options)


def finish(plan, outcome):
    with pytest.raises(StopIteration) as stop:
        plan.send(outcome)
    return stop.value.value


@pytest.mark.parametrize("route", [lambda: routes.push("alice", 1, durable=False), lambda: routes.broadcast(1)])
def test_a_live_message_is_retried_only_while_it_cannot_have_been_sent(route):
    plan = route()
    first = next(plan)
    assert plan.send(Outcome(error=UNKNOWN.error, unsent=True)) == first
    with pytest.raises(Error, match="no answer"):
        plan.send(UNKNOWN)


def test_giving_up_tells_the_key_that_every_attempt_had():
    plan = routes.publish("news", None)
    first = next(plan)
    assert plan.send(UNKNOWN) == first
    with pytest.raises(Error) as raised:
        plan.send(Outcome(error=UNKNOWN.error, last=True))
    assert json.loads(first.body) == {"channel": "news", "durable": True, "data": None, "key": raised.value.key}


def test_a_batch_retries_just_the_durable_requests_whose_outcome_is_unknown():
    publish = {"op": "publish", "channel": "news", "data": 1}
    plan = routes.batch([publish, publish, publish | {"durable": False}, publish])
    sent = json.loads(next(plan).body)["requests"]
    conflict = {"error": {"code": "conflict", "message": ""}}
    again = plan.send(answer({"replies": [{"result": {"seq": 1}}, UNAVAILABLE, UNAVAILABLE, conflict]}))
    assert json.loads(again.body)["requests"] == [sent[1]]
    assert plan.send(UNKNOWN) == again
    replies = finish(plan, answer({"replies": [{"result": {"seq": 2}}]}))
    assert [getattr(reply, "code", reply) for reply in replies] == [{"seq": 1}, {"seq": 2}, "unavailable", "conflict"]
    assert len({request.get("key") for request in sent}) == 4


@pytest.mark.parametrize(("status", "code"), [(502, "unavailable"), (413, "too_large"), (301, "bad_request")])
def test_a_proxys_answer_becomes_an_error(status, code):
    assert refusal(status, b"<html>\xff").code == code


@pytest.mark.parametrize(
    "route",
    [
        lambda: routes.erase("alice/connections"),
        lambda: routes.erase(""),
        lambda: routes.delivery("alice", "../../bob"),
        lambda: routes.delivery("alice"),
        lambda: routes.history("\ud83d"),
        lambda: routes.push("alice"),
        lambda: routes.push("alice", 1, text="two"),
        lambda: routes.push("alice", float("nan")),
        lambda: routes.push("alice", {1, 2}),
        lambda: routes.push("alice", text="\ud83d"),
    ],
)
def test_what_cannot_be_sent_faithfully_is_refused_before_any_request(route):
    with pytest.raises(Error) as raised:
        next(route())
    assert raised.value.code == "bad_request"
