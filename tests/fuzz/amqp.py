"""Nothing is raised, in Entry or by what Logic reads of a message, and the reads' size makes no difference."""

import datetime
import decimal

from pamqp.commands import Basic

from tests.harness.amqp_frames import GREETING, METHOD, METHODS, frame, header, message, method
from tests.properties.amqp_link import HANDSHAKE, Link

_TABLE = {"a": 1, "CC": ["k"], "t": {"f": 1.5, "d": decimal.Decimal("1.5"), "x": bytearray(b"x"), "v": None}}
_TABLE["when"] = datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)


def check(data):
    """Few changes of a frame leave its size right, so the odd inputs are payloads, split by two bytes, to be framed."""
    if data and data[0] % 2:
        data = b"".join(frame(part[0] % 4, part[1] % 3, part[2:]) for part in data[1:].split(b"\xce\xce") if part[1:])
    data = data if data.startswith(GREETING) else HANDSHAKE + data
    whole = Link(data)
    if len(data) % 4 == 0:
        pieces = Link(data, (len(HANDSHAKE) - 3, 5, 1), most=2)
        assert (len(whole.published), whole.hangup) == (len(pieces.published), pieces.hangup)


def _seeds():
    described = Basic.Properties(headers=_TABLE, expiration="5", priority=1).marshal()
    parts = [b"\1\1" + method("Basic.Publish", "x", "a.b"), b"\2\1" + header(4, described), b"\3\1body"]
    yield from (HANDSHAKE, message(1, "x", "a.b", b"body", described))
    for name, kind in METHODS.items():
        fields = {"arguments": _TABLE, "queue": "q", "delivery_tag": 1}
        payload = method(name, **{field: value for field, value in fields.items() if field in kind.attributes()})
        yield frame(METHOD, 1, payload)
        yield b"\1" + b"\xce\xce".join([b"\1\1" + method("Basic.Get", "q"), b"\1\1" + payload, *parts])


SEEDS = list(_seeds())
