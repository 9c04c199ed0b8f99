"""A sender's messages that wait for an answer."""

import itertools

_MOST_AT_ONCE = 40


class Outbox:
    """Half have a key, and go again until they are answered. The rest go once: a key would hide a repeat of ours."""

    def __init__(self, traffic, name, logs):
        self._traffic, self._name, self._logs = traffic, name, logs
        self._chance = traffic.chance(f"outbox of {name}")
        self._numbers = itertools.count(1)
        self._waiting = []

    def empty(self, deliver):
        """Until the run is over, have `deliver` send each lot of messages."""
        ledger, allowance = self._traffic.ledger, self._traffic.allowance
        while count := allowance.take(self._chance.randint(1, _MOST_AT_ONCE)):
            logs = self._chance.sample(self._logs, 3)
            sends = [
                ledger.begin(self._chance.choice(logs), f"{self._name}-{next(self._numbers)}") for _ in range(count)
            ]
            self._waiting = [(send, self._chance.random() < 0.5) for send in sends]
            while self._waiting:
                deliver()
            allowance.settle(count, sum(send.seq is not None for send in sends))

    def take(self):
        """The messages to try now, each with the fields of its request."""
        trying = [(send, keyed) for send, keyed in self._waiting if send.seq is None]
        self._waiting = [(send, keyed) for send, keyed in trying if keyed]
        return [(send, {"text": send.tag} | ({"key": send.tag} if keyed else {})) for send, keyed in trying]
