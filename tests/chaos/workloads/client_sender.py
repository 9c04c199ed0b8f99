"""A client that pipelines its publishes and sends."""

from tests.chaos.workloads.outbox import Outbox
from tests.chaos.workloads.visitor import Visitor


class ClientSender(Visitor):
    def __init__(self, traffic, user, transport, logs):
        super().__init__(traffic, user, transport)
        self._outbox = Outbox(traffic, user, logs)

    def run(self):
        self._outbox.empty(lambda: self.insist(self._deliver))
        self.leave()

    def _deliver(self):
        sent = [
            (send, (self.connection, self.ledger.tick()), self.client.send(**_request(send.log), **fields))
            for send, fields in self._outbox.take()
        ]
        for send, turn, ref in sent:
            if receipt := self.result(ref):
                self.ledger.acknowledge(send, receipt, turn)
        if any(send.seq is None for send, _, _ in sent):
            self.traffic.setback("unavailable")


def _request(log):
    if log.startswith("$chat/"):
        return {"op": "send", "conversation": log.removeprefix("$chat/")}
    return {"op": "publish", "channel": log}
