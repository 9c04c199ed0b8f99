"""A backend that sends over HTTP, through any Logic."""

import http.client

from tests.chaos.workloads.outbox import Outbox
from tests.harness import unique


class BackendSender:
    def __init__(self, traffic, name, logs):
        self._traffic, self._ledger, self._name = traffic, traffic.ledger, name
        self._chance = traffic.chance(name)
        self._outbox = Outbox(traffic, name, logs)

    def run(self):
        self._outbox.empty(self._deliver)

    def _deliver(self):
        trying = self._outbox.take()
        if not trying:
            return
        try:
            replies = self._post([_request(send.log, fields) for send, fields in trying])
        except (ConnectionError, http.client.HTTPException):
            self._traffic.setback("connection lost")
            return
        batch = unique(self._name)
        for at, ((send, _), reply) in enumerate(zip(trying, replies, strict=True)):
            if result := reply.get("result"):
                self._ledger.acknowledge(send, result.get("messages", [result])[0], (batch, at))
            else:
                assert reply["error"]["code"] == "unavailable", f"{self._name} was refused: {reply}"
        if any(send.seq is None for send, _ in trying):
            self._traffic.setback("unavailable")

    def _post(self, requests):
        """A reply for each. One request alone takes its own route."""
        api = self._chance.choice(self._traffic.gateway.logics).api
        if len(requests) == 1:
            response = api.request("POST", f"/v1/{requests[0].pop('op')}", requests[0])
            return [{"result": response.json} if response.status == 200 else response.json]
        response = api.request("POST", "/v1/batch", {"requests": requests})
        return response.json["replies"] if response.status == 200 else [response.json] * len(requests)


class BackendPoster(BackendSender):
    """Conversations have no batch route."""

    def _post(self, requests):
        api, replies = self._chance.choice(self._traffic.gateway.logics).api, []
        for request in requests:
            conversation = request["channel"].removeprefix("$chat/")
            fields = {"text": request["text"], "key": request.get("key")}
            response = api.request("POST", f"/v1/conversations/{conversation}/messages", fields)
            if response.status != 200:
                return replies + [response.json] * (len(requests) - len(replies))
            replies.append({"result": response.json})
        return replies


def _request(log, fields):
    if log.startswith("$user/"):
        return {"op": "push", "users": [log.removeprefix("$user/")]} | fields
    return {"op": "publish", "channel": log} | fields
