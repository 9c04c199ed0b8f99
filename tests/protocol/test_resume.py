"""Under any publishing, trimming and reconnecting, each message comes once and in order, or lies in a gap."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.harness import unique
from tests.protocol.small import KEPT
from tests.protocol.traffic import fill

STEPS = st.lists(
    st.tuples(st.sampled_from(["publish", "race", "read", "drop", "resume"]), st.integers(1, 2 * KEPT)),
    min_size=4,
    max_size=14,
)


class Reader:
    """Follows one log as the manual says to, and checks each event against the last."""

    def __init__(self, gateway, inbox):
        self.gateway, self.inbox, self.user = gateway, inbox, unique("user")
        self.log = f"$user/{self.user}" if inbox else unique("channel")
        self.place, self.client = None, None
        self.seq, self.in_gap = 0, False
        self.received, self.gaps = [], []
        self.resume(0)

    def resume(self, choice):
        self.drop()
        where = (self.user, choice % 2, "ws" if choice % 3 == 1 else "tcp")
        if self.inbox:
            self.client = self.gateway.login(*where, after=self.place)
            start = self.client.session["after"]
        else:
            self.client = self.gateway.login(*where)
            start = self.client.request("subscribe", channel=self.log, after=self.place)["id"]
        self.place = self.place or start

    def drop(self):
        if self.client:
            self.client.socket.shutdown(socket.SHUT_RDWR)
            self.client = None

    def read_through(self, seq):
        while self.client and self.seq < seq:
            event = self.client.event()
            if event["event"] == "gap":
                assert event["reason"] == "trimmed"
                self.place, self.in_gap = event["after"], True
                continue
            assert event["seq"] > self.seq + 1 if self.in_gap else event["seq"] == self.seq + 1
            if self.in_gap:
                self.gaps.append(event["seq"] - 1)
            self.place, self.seq, self.in_gap = event["id"], event["seq"], False
            self.received.append((event["seq"], event["id"]))


@pytest.mark.parametrize("inbox", [True, False], ids=["inbox", "channel"])
@settings(derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck))
@given(steps=STEPS)
def test_resume(shared_small_gateway, inbox, steps):
    gateway, ids = shared_small_gateway, []
    reader = Reader(gateway, inbox)
    try:
        for step, number in steps:
            if step == "publish":
                ids += fill(gateway.api, reader.log, number)
            elif step == "race":
                with ThreadPoolExecutor(1) as pool:
                    sending = [pool.submit(fill, gateway.api, reader.log, 1) for _ in range(number)]
                    reader.resume(number)
                ids += [each.result()[0] for each in sending]
            elif step == "read":
                reader.read_through(min(reader.seq + number, len(ids)))
            elif step == "drop":
                reader.drop()
            else:
                reader.resume(number)
        if not reader.client:
            reader.resume(0)
        reader.read_through(len(ids))
        ids += fill(gateway.api, reader.log, 1)
        reader.read_through(len(ids))
    finally:
        gateway.close_clients()
    assert all(ids[seq - 1] == message_id for seq, message_id in reader.received)
    assert all(last_lost <= len(ids) - KEPT for last_lost in reader.gaps), "a gap covered a message that is kept"
