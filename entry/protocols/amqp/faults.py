"""AMQP's reply codes, and the two kinds of error: one closes a channel, and the other the connection."""

from enum import IntEnum
from typing import Any

from longline.common.errors import BadRequest, Close
from longline.common.rpc.messages import Reply
from longline.entry.protocols.base import Hangup
from longline.entry.protocols.stateful import Failure, refusal_in, result_of


class Code(IntEnum):
    NO_ROUTE = 312
    CONNECTION_FORCED = 320
    ACCESS_REFUSED = 403
    NOT_FOUND = 404
    RESOURCE_LOCKED = 405
    PRECONDITION_FAILED = 406
    FRAME_ERROR = 501
    SYNTAX_ERROR = 502
    COMMAND_INVALID = 503
    CHANNEL_ERROR = 504
    UNEXPECTED_FRAME = 505
    NOT_ALLOWED = 530
    NOT_IMPLEMENTED = 540


_FOR_ERROR = {"forbidden": Code.ACCESS_REFUSED, "not_found": Code.NOT_FOUND, "locked": Code.RESOURCE_LOCKED}


class ChannelFault(Exception):
    def __init__(self, code: Code, text: str) -> None:
        self.code, self.text = code, text

    @classmethod
    def of(cls, failure: Failure) -> "ChannelFault":
        return cls(_FOR_ERROR.get(failure.code, Code.PRECONDITION_FAILED), failure.message)


class ConnectionFault(Hangup):
    def __init__(self, reply_code: Code, text: str) -> None:
        unwelcome = reply_code is Code.ACCESS_REFUSED
        super().__init__(Close.UNAUTHORIZED if unwelcome else Close.PROTOCOL_ERROR, BadRequest(text))
        self.reply_code = reply_code


def granted(reply: Reply) -> Any:
    """Logic's result. A refusal closes the channel."""
    if failure := refusal_in(reply):
        raise ChannelFault.of(failure)
    return result_of(reply)
