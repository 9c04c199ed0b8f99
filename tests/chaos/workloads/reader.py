"""Follows an inbox and a channel, resumes each from the last id that it saw, and writes down all that comes."""

from tests.chaos.ledger import Entry
from tests.chaos.workloads.listener import Listener

_ACK_EVERY = 20


class Reader(Listener):
    def __init__(self, traffic, user, transport, device, channel):
        super().__init__(traffic, user, transport)
        self._device, self._channel = {"device": device} if device else {}, channel
        self._logs = {"$inbox": f"$user/{user}", channel: channel}
        self._readings = {name: self.ledger.follow(self.name, log) for name, log in self._logs.items()}
        self._places = {}

    def greet(self):
        self._places.setdefault("$inbox", self.login(**self._device, **self._after("$inbox"))["after"])
        head = self.ask("subscribe", channel=self._channel, **self._after(self._channel))["id"]
        self._places.setdefault(self._channel, head)

    def _after(self, name):
        return {"after": self._places[name]} if name in self._places else {}

    def note(self, event, connected):
        if event["event"] != "message" or (name := event["channel"]) not in self._logs:
            self.be_surprised(event)
            return
        self._readings[name].entries.append(Entry(self._logs[name], event["seq"], event["id"], event["text"]))
        self._places[name] = event["id"]
        if connected and name == "$inbox" and event["seq"] % _ACK_EVERY == 0:
            self.client.send("ack", id=event["id"], ref=None)
