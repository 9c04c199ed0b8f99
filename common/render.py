"""A message as the JSON object that clients and the HTTP API show."""

from functools import lru_cache

from longline.common import jsonio, names
from longline.common.bodies import body_member
from longline.common.rpc.messages import Message


@lru_cache(maxsize=1024)
def _string(text: str) -> bytes:
    return jsonio.dump(text)


def members(message: Message, channel: str | None = None) -> bytes:
    """The object without its braces. The body is spliced in, never parsed."""
    text = b'"channel":%b,"time":%d' % (jsonio.dump(channel or names.as_shown(message.channel)), message.time)
    if message.id:
        text += b',"id":"%b","seq":%d' % (message.id.encode(), message.seq)
    if message.sender:
        text += b',"from":' + _string(message.sender)
    if message.key and names.shown_key(message.key):
        text += b',"key":' + jsonio.dump(message.key)
    if message.extra:
        text += b"," + message.extra[1:-1]
    return text + body_member(message.encoding, message.body)


def as_json(message: Message) -> bytes:
    return b"{" + members(message) + b"}"


def for_backend(message: Message) -> bytes:
    """Out of its log, a message of an inbox must say whose it is."""
    return b"{" + members(message, message.channel) + b"}"
