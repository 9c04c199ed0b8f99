"""A queue over HTTP: a backend publishes to its channels, at once or with a delay, and workers pull."""

import http.client
from functools import partial

from tests.chaos.workloads.jobs import Jobs

_QUEUE, _DEAD = "pulled", "pulled.dead"
_MOST_AT_ONCE = 40


def start(traffic):
    rules = {"bind": ["jobs/#"], "visibility": 2, "retry": [0, 0.1]}
    traffic.gateway.api.call("PUT", f"/v1/queues/{_QUEUE}", rules)
    traffic.gateway.api.call("PUT", f"/v1/queues/{_DEAD}", {"visibility": 2, "retry": [0] * 100})
    jobs = Jobs(traffic, "http", [_QUEUE, _DEAD])
    traffic.spawn(partial(_send, traffic, jobs))
    for number, queue in enumerate((_QUEUE, _QUEUE, _DEAD)):
        traffic.spawn(partial(_work, traffic, jobs, queue, traffic.chance(f"puller{number}")))


def _post(traffic, chance, path, body):
    """None if a fault got in the way."""
    try:
        response = chance.choice(traffic.gateway.logics).api.request("POST", path, body)
    except (ConnectionError, http.client.HTTPException):
        return traffic.setback("connection lost")
    assert response.status in (200, 503), f"{path} was refused: {response.text}"
    return response.json if response.status == 200 else traffic.setback("unavailable")


def _send(traffic, jobs):
    """Those with a key go again until they are answered."""
    chance = traffic.chance("sender of jobs")
    while count := traffic.allowance.take(chance.randint(1, _MOST_AT_ONCE)):
        tags = jobs.make(count)
        waiting = [
            {"op": "publish", "channel": f"jobs/{chance.randrange(3)}", "text": tag}
            | chance.choice(({}, {"key": tag}))
            | chance.choice(({}, {}, {"delay": 0.5}))
            for tag in tags
        ]
        while waiting:
            answer = _post(traffic, chance, "/v1/batch", {"requests": waiting})
            for request, reply in zip(waiting, answer["replies"], strict=True) if answer else ():
                if "result" in reply:
                    jobs.confirmed.add(request["text"])
                else:
                    assert reply["error"]["code"] == "unavailable", f"a job was refused: {reply}"
            waiting = [each for each in waiting if "key" in each and each["text"] not in jobs.confirmed]
        traffic.allowance.settle(count, len(jobs.confirmed.intersection(tags)))


def _work(traffic, jobs, queue, chance):
    while not traffic.over.is_set():
        pulled = _post(traffic, chance, f"/v1/queues/{queue}/pull", {"max": 100, "wait": 5})
        receipts = {"ack": [], "nack": []}
        for message in pulled["messages"] if pulled else ():
            is_done = jobs.take(queue, message["text"], message["attempt"] == 1)
            receipts["ack" if is_done else "nack"].append(message["receipt"])
        for verdict in filter(receipts.get, receipts):
            _post(traffic, chance, f"/v1/queues/{queue}/{verdict}", {"receipts": receipts[verdict]})
