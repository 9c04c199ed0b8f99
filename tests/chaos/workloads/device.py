"""MQTT clients with persistent sessions, which do a client's part of QoS 1 and 2 over any number of connections."""

from typing import NamedTuple

from tests.chaos.workloads.outbox import Outbox
from tests.chaos.workloads.visitor import Interrupted, Visitor
from tests.harness import EVERYTHING, unique
from tests.harness.mqtt import MqttClient

# The server is unavailable, busy or shutting down; or a CONNECT that was held up has replaced a later one.
_TRY_AGAIN = 3, 0x80, 0x88, 0x89, 0x8B, 0x8E


class Device(Visitor):
    def __init__(self, traffic, user, version):
        super().__init__(traffic, user, "mqtt")
        self._version, self._has_session = version, False

    def _connect(self):
        self.client = MqttClient(self.chance.choice(self.traffic.gateway.entries).mqtt_port, self._version)
        self.connection = unique(self.name)

    def greet(self):
        token = self.traffic.gateway.token(self.user, seconds=10**6, **EVERYTHING)
        self.client.send(self.client.connect_packet("d", token, clean=False, session_expiry=10**6))
        if not self.read().present and self._has_session:
            self.ledger.surprises.append(f"{self.name} has lost its session")
        self._has_session = True

    def read(self):
        got = self.client.read()
        if got is None or (got.kind in ("CONNACK", "DISCONNECT") and got.reason in _TRY_AGAIN):
            raise Interrupted
        assert got.kind != "DISCONNECT", f"{self.name} got {got}"
        assert got.kind not in ("CONNACK", "PUBACK", "PUBREC") or not got.reason, f"{self.name} got {got}"
        return got


class Publisher(Device):
    """What the outbox would give a key goes at QoS 2. The rest goes once, at QoS 1, so that no repeat is ours."""

    def __init__(self, traffic, user, version, topics):
        super().__init__(traffic, user, version)
        self._outbox = Outbox(traffic, user, topics)
        self._ids, self._unreleased = {}, set()

    def run(self):
        self._outbox.empty(lambda: self.insist(self._deliver))
        self.leave()

    def _deliver(self):
        client, waiting = self.client, {}
        for packet_id in self._unreleased:
            client.answer("PUBREL", packet_id)
        for send, fields in self._outbox.take():
            again = send.tag in self._ids
            packet_id = self._ids.setdefault(send.tag, len(self._ids) % 65_535 + 1)
            waiting[packet_id] = send, again, (self.connection, self.ledger.tick())
            client.send(client.publish_packet(send.log, send.tag, 1 + ("key" in fields), dup=again, id=packet_id))
        while waiting or self._unreleased:
            got = self.read()
            if got.kind == "PUBCOMP":
                self._unreleased.remove(got.id)
                continue
            send, again, turn = waiting.pop(got.id)
            self.ledger.acknowledge(send, {"seq": 0, "id": "", "duplicate": again}, turn)
            if got.kind == "PUBREC":
                self._unreleased.add(got.id)
                client.answer("PUBREL", got.id)


class Got(NamedTuple):
    topic: str
    tag: str
    qos: int
    dup: bool
    id: int


class Subscriber(Device):
    """It subscribes only until that has worked once. From then on the session must remember."""

    def __init__(self, traffic, user, version, name):
        super().__init__(traffic, user, version)
        self._filter, self._unreleased, self.got = name, set(), []

    def greet(self):
        super().greet()
        if self._filter:
            assert self.client.subscribe(self._filter, qos=2) < [0x80]
            self._filter = None

    def run(self):
        self.insist(self._listen)
        self.leave()

    def _listen(self):
        # Silence is no reason to reconnect: that would fetch what a lost nudge should have brought.
        self.client.socket.settimeout(None)
        while not self.traffic.over.is_set():
            got = self.read()
            if got.kind == "PUBREL":
                self._unreleased.discard(got.id)
                self.client.answer("PUBCOMP", got.id)
                continue
            if got.id not in self._unreleased:
                self.got.append(Got(got.topic, got.payload.decode(), got.qos, got.dup, got.id))
            if got.qos == 2:
                self._unreleased.add(got.id)
            self.client.answer("PUBREC" if got.qos == 2 else "PUBACK", got.id)
