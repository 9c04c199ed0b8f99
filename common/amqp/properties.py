"""A message's properties: its content header from the flags on."""

from collections.abc import Mapping

from longline.common.amqp.tables import Malformed

# In their order, with the size of each value or, if negative, of the length before it.
_SIZES = {
    "content_type": -1,
    "content_encoding": -1,
    "headers": -4,
    "delivery_mode": 1,
    "priority": 1,
    "correlation_id": -1,
    "reply_to": -1,
    "expiration": -1,
    "message_id": -1,
    "timestamp": 8,
    "type": -1,
    "user_id": -1,
    "app_id": -1,
    "cluster_id": -1,
}
_FIELDS = [(name, size, 0x8000 >> position) for position, (name, size) in enumerate(_SIZES.items())]

MAX_TTL_MS = 10 * 365 * 86_400_000


def split(raw: bytes) -> dict[str, bytes]:
    flags, at, fields = int.from_bytes(raw[:2]), 2, {}
    for name, size, flag in _FIELDS:
        if flags & flag:
            start = at if size > 0 else at - size
            at = start + (size if size > 0 else int.from_bytes(raw[at:start]))
            fields[name] = raw[start:at]
    if at != len(raw) or flags & 3:
        raise Malformed("a message's properties do not match their flags")
    return fields


def join(fields: Mapping[str, bytes]) -> bytes:
    flags, parts = 0, []
    for name, size, flag in _FIELDS:
        if (value := fields.get(name)) is not None:
            flags |= flag
            parts.append(value if size > 0 else len(value).to_bytes(-size) + value)
    return flags.to_bytes(2) + b"".join(parts)
