"""A queue over AMQP: a publisher with confirms, and consumers, whose rejects pass through a dead-letter exchange."""

import contextlib

from tests.chaos.workloads.jobs import Jobs
from tests.harness import amqp_frames as frames

_EXCHANGE, _QUEUE, _DEAD = "work", "consumed", "rejected"
_MOST_AT_ONCE = 40


def start(traffic):
    with contextlib.closing(frames.FrameClient(traffic.gateway.entries[0].amqp_port).open()) as client:
        client.ask(1, "Channel.Open")
        client.ask(1, "Exchange.Declare", _EXCHANGE, "topic")
        client.ask(1, "Queue.Declare", _DEAD)
        onward = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": _DEAD}
        client.ask(1, "Queue.Declare", _QUEUE, arguments=onward)
        assert client.ask(1, "Queue.Bind", _QUEUE, _EXCHANGE, "job.*").name == "Queue.BindOk"
    jobs = Jobs(traffic, "amqp", [_QUEUE, _DEAD])
    traffic.spawn(_Publisher(traffic, jobs, "publisher").run)
    for number, queue in enumerate((_QUEUE, _QUEUE, _DEAD)):
        traffic.spawn(_Consumer(traffic, jobs, f"consumer{number}", queue).run)


class _Client:
    """Comes back, on any Entry, whenever it loses its connection."""

    def __init__(self, traffic, jobs, name):
        self.traffic, self.jobs, self.chance = traffic, jobs, traffic.chance(name)
        self.client = None

    def run(self):
        while not self.traffic.over.is_set():
            port = self.chance.choice(self.traffic.gateway.entries).amqp_port
            with contextlib.suppress(ConnectionError), contextlib.closing(frames.FrameClient(port)) as self.client:
                self.client.open().tell(1, "Channel.Open")
                self.hear("Channel.OpenOk")
                return self.work()
            self.traffic.setback("connection lost")
        return None

    def hear(self, *names, **options):
        heard = self.client.hear(**options)
        if heard == frames.END or heard.fields.get("reply_code") == 320:
            raise ConnectionError
        assert heard.name in names, f"expected {names}, and got {heard}"
        return heard


class _Publisher(_Client):
    """Each job goes once, so that any repeat is the gateway's."""

    def work(self):
        self.client.tell(1, "Confirm.Select")
        self.hear("Confirm.SelectOk")
        allowance, published = self.traffic.allowance, 0
        while count := allowance.take(self.chance.randint(1, _MOST_AT_ONCE)):
            tags = dict(enumerate(self.jobs.make(count), published + 1))
            published += count
            self.client.send(b"".join(frames.message(1, _EXCHANGE, "job.new", tag.encode()) for tag in tags.values()))
            try:
                for _ in tags:
                    if (verdict := self.hear("Basic.Ack", "Basic.Nack")).name == "Basic.Ack":
                        self.jobs.confirmed.add(tags[verdict.fields["delivery_tag"]])
            finally:
                allowance.settle(count, len(self.jobs.confirmed.intersection(tags.values())))


class _Consumer(_Client):
    def __init__(self, traffic, jobs, name, queue):
        super().__init__(traffic, jobs, name)
        self._queue = queue

    def work(self):
        self.client.tell(1, "Basic.Qos", 0, 100)
        self.client.tell(1, "Basic.Consume", self._queue, "c", nowait=True)
        self.hear("Basic.QosOk")
        while not self.traffic.over.is_set():
            # Silence is no reason to reconnect: that would fetch what a lost nudge should have brought.
            with contextlib.suppress(TimeoutError):
                heard = self.hear("Basic.Deliver", seconds=1)
                is_done = self.jobs.take(self._queue, heard.body.decode(), not heard.fields["redelivered"])
                self.client.tell(1, "Basic.Ack" if is_done else "Basic.Reject", heard.fields["delivery_tag"])
