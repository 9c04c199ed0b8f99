"""Runs workloads against a gateway, and gives the checker's verdict on them. Any test of a fault can use it."""

import contextlib
import random
import threading
import traceback

from tests.chaos import checker
from tests.chaos.allowance import Allowance
from tests.chaos.ledger import Entry, Ledger
from tests.chaos.workloads import WORKLOADS
from tests.harness import wait_until

# The checker needs whole logs. And no reader must be closed for its silence, since a reconnect hides a lost push.
KEEP_EVERYTHING = {
    **dict.fromkeys(("inbox_max", "inbox_bytes", "channel_max", "channel_bytes", "chat_max", "chat_bytes"), 10**12),
    **dict.fromkeys(("channel_seconds", "heartbeat_seconds"), 86_400),
}

# A lost last push is promised within a minute.
_PATIENCE = 70
_RETRY_SECONDS = 0.05


class _Over(Exception):
    """Ends a thread that is still trying when the run is over."""


class Traffic:
    """The gateway needs the settings `KEEP_EVERYTHING`. Senders wait for `allowance`."""

    def __init__(self, gateway, seed=0, workloads=WORKLOADS):
        self.gateway, self.ledger, self.allowance = gateway, Ledger(), Allowance()
        self.over = threading.Event()
        self.before_checks = []  # for a workload that completes the ledger from history
        self.further_checks = []  # a workload's own; each returns violations
        self._seed = seed
        for start in workloads:
            start(self)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.over.set()
        self.allowance.close()

    def chance(self, name):
        return random.Random(f"{self._seed} {name}")

    def spawn(self, job):
        def guarded():
            try:
                job()
            except Exception:
                if not self.over.is_set():
                    self.ledger.surprises.append(traceback.format_exc())

        threading.Thread(target=guarded, daemon=True).start()

    def setback(self, what):
        """Note a failure that a fault excuses, and hold back a moment before the next try."""
        self.ledger.setbacks.append(what)
        if self.over.wait(_RETRY_SECONDS):
            raise _Over

    def burst(self, count):
        """Let this many more go, and return once they are flowing: the moment for a fault."""
        self.allowance.grant(count)
        self._wait_for_use(self.allowance.granted - count * 3 // 4)

    def send(self, count=0):
        """Let this many more go, and wait until all so far are acknowledged."""
        self.allowance.grant(count)
        self._wait_for_use(self.allowance.granted)

    def _wait_for_use(self, count):
        assert self.allowance.wait_for_use(count, _PATIENCE), f"the senders are stuck: {self.ledger.surprises}"

    def verdict(self):
        """The violations, once the senders have finished and the readers have had their time."""
        self.send()
        ledger = self.ledger
        with contextlib.suppress(AssertionError):
            wait_until(self._readers_agree_with_history, timeout=_PATIENCE)
        for complete in self.before_checks:
            complete()
        return checker.check(ledger) + [violation for check in self.further_checks for violation in check()]

    def _readers_agree_with_history(self):
        # A message whose sender gave up on it may land late, so history is read on at each look.
        ledger = self.ledger
        for log in {send.log for send in ledger.sends} | {reading.log for reading in ledger.readings}:
            entries = ledger.histories.setdefault(log, [])
            news = self.read_log(log, entries[-1].id if entries else "0")
            entries += [Entry(log, each["seq"], each["id"], each["text"]) for each in news if "text" in each]
        return all(reading.entries[-1:] == ledger.histories[reading.log][-1:] for reading in ledger.readings)

    def read_log(self, log, after="0"):
        def next_page():
            response = self.gateway.api.request("GET", "/v1/history", channel=log, after=after, limit=1000)
            return response.status == 200 and response.json

        while True:
            page = wait_until(next_page, f"the history of {log}", _PATIENCE)
            yield from page["messages"]
            if not page["more"]:
                return
            after = page["messages"][-1]["id"]
