"""Follows an inbox and a channel, resumes each from the last id that it saw, and writes down all that comes."""

import contextlib

from tests.chaos.ledger import Entry
from tests.chaos.workloads.visitor import Visitor

_ACK_EVERY = 20


class Reader(Visitor):
    def __init__(self, traffic, user, transport, device, channel):
        super().__init__(traffic, user, transport)
        self._device, self._channel = {"device": device} if device else {}, channel
        self._logs = {"$inbox": f"$user/{user}", channel: channel}
        self._readings = {name: self.ledger.follow(self.name, log) for name, log in self._logs.items()}
        self._places = {}

    def join(self):
        self.insist(lambda: None)
        return self

    def run(self):
        self.insist(self._read)
        self.leave()

    def greet(self):
        self._places.setdefault("$inbox", self.login(**self._device, **self._after("$inbox"))["after"])
        head = self.ask("subscribe", channel=self._channel, **self._after(self._channel))["id"]
        self._places.setdefault(self._channel, head)

    def _after(self, name):
        return {"after": self._places[name]} if name in self._places else {}

    def _read(self):
        # Silence is no reason to reconnect: that would fetch what a lost push should have brought.
        self.client.socket.settimeout(None)
        while not self.traffic.over.is_set():
            with contextlib.suppress(TimeoutError):
                event = self.client.event()
                self._note(event)
                if event.get("channel") == "$inbox" and event.get("seq", 1) % _ACK_EVERY == 0:
                    self.client.send("ack", id=event["id"], ref=None)

    def leave(self):
        while self.client and self.client.events:
            self._note(self.client.events.popleft())
        super().leave()

    def _note(self, event):
        if event["event"] == "message" and (name := event["channel"]) in self._logs:
            self._readings[name].entries.append(Entry(self._logs[name], event["seq"], event["id"], event["text"]))
            self._places[name] = event["id"]
        # A login that a stalled Entry takes up late may replace the one that followed it.
        elif event["event"] != "close" or event["code"] > 4500:
            self.ledger.surprises.append(f"{self.name} got {event}")
