"""A user whom the backend keeps letting into a group and removing, and who must get nothing in between."""

import contextlib
import http.client

from tests.chaos.checker import Violation
from tests.chaos.workloads.listener import Listener

_STAY_SECONDS = 0.2


class Guest(Listener):
    def __init__(self, traffic, user, group):
        super().__init__(traffic, user, "tcp")
        self._path, self._log = f"/v1/conversations/{group}/members/{user}", f"$chat/{group}"
        self._seqs = set()

    def start(self):
        self.traffic.spawn(self.join().run)
        self.traffic.spawn(self._come_and_go)
        self.traffic.further_checks.append(self._check)

    def _come_and_go(self):
        chance = self.traffic.chance("door")
        while not self.traffic.over.wait(_STAY_SECONDS):
            with contextlib.suppress(ConnectionError, http.client.HTTPException):
                api = chance.choice(self.traffic.gateway.logics).api
                response = api.request(chance.choice(("PUT", "DELETE")), self._path)
                assert response.status in (200, 503), response.text

    def note(self, event, connected):
        if event["event"] not in ("message", "unsubscribed") or event["channel"] != self._log:
            if event.get("channel") != "$chat/+":
                self.be_surprised(event)
        elif "seq" in event:
            self._seqs.add(event["seq"])

    def _check(self):
        seqs, inside = set(self._seqs), False
        for entry in self.traffic.read_log(self._log):
            inside = inside or self.user in entry.get("joined", ())
            if inside:
                seqs.discard(entry["seq"])
            inside = inside and self.user not in entry.get("left", ())
        return [Violation("misdelivered", f"{self.name} got seq {seq} of {self._log} as no member") for seq in seqs]
