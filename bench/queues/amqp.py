"""The bytes of a publisher with confirms, and of a consumer with acks."""

from pamqp import body, frame, header
from pamqp.commands import Basic, Channel, Confirm, Connection, Queue

from bench.generator import BODY

PREFETCH = 1000


def greeting(password: str, queue: str, consumes: bool, auto_delete: bool = False) -> list[bytes]:
    tuned = frame.marshal(Connection.TuneOk(2047, 131_072, 0), 0) + frame.marshal(Connection.Open(), 0)
    last = [Basic.Qos(prefetch_count=PREFETCH), Basic.Consume(queue=queue)] if consumes else [Confirm.Select()]
    declare = Queue.Declare(queue=queue, durable=True, auto_delete=auto_delete)
    return [
        header.ProtocolHeader().marshal(),
        frame.marshal(Connection.StartOk(response=f"\0guest\0{password}"), 0),
        tuned,
        *[frame.marshal(method, 1) for method in (Channel.Open(), declare, *last)],
    ]


def publish(queue: str) -> bytes:
    described = header.ContentHeader(0, len(BODY), Basic.Properties(delivery_mode=2))
    parts = Basic.Publish(routing_key=queue), described, body.ContentBody(BODY.encode())
    return b"".join(frame.marshal(part, 1) for part in parts)
