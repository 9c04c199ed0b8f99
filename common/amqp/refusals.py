"""What Logic can have against an AMQP request, beside the gateway's usual errors."""

from longline.common.errors import Conflict, NotFound, Unavailable


class Locked(Conflict):
    """The queue is exclusive to another connection."""

    code = "locked"


class NoRoute(NotFound):
    code = "no_route"


class QueueFull(Conflict):
    code = "queue_full"


class NoRoom(Unavailable):
    """Redis is full, and the message is to be sent again."""

    code = "no_room"
