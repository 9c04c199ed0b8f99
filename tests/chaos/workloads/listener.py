"""A visitor that waits for events, and passes each to its `note`."""

import contextlib

from tests.chaos.workloads.visitor import Visitor


class Listener(Visitor):
    def join(self):
        self.insist(lambda: None)
        return self

    def run(self):
        self.insist(self._listen)
        self.leave()

    def note(self, event, connected):
        raise NotImplementedError

    def be_surprised(self, event):
        # A login that a stalled Entry takes up late may replace the one that followed it.
        if event["event"] != "close" or event["code"] > 4500:
            self.ledger.surprises.append(f"{self.name} got {event}")

    def _listen(self):
        # Silence is no reason to reconnect: that would fetch what a lost push should have brought.
        self.client.socket.settimeout(None)
        while not self.traffic.over.is_set():
            with contextlib.suppress(TimeoutError):
                self.note(self.client.event(), connected=True)

    def leave(self):
        while self.client and self.client.events:
            self.note(self.client.events.popleft(), connected=False)
        super().leave()
