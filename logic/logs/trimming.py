"""Finishing what an append had no time for: bringing a log back within its retention."""

import contextlib
from collections.abc import Callable

import gevent

from longline.common import names, pacing
from longline.common.errors import Unavailable
from longline.common.pacing import until_beat
from longline.logic.logs.writer import LogWriter
from longline.router.redis.database import even_when_full

_POLL_SECONDS = 0.25


def keep_trimming(logs: LogWriter, trim_conversation: Callable[[str], bool]) -> None:
    while True:
        gevent.sleep(until_beat(_POLL_SECONDS))
        with contextlib.suppress(Unavailable), even_when_full():
            while logs.overfull:
                channel = logs.overfull.pop()
                while (trim_conversation if names.is_conversation(channel) else logs.trim)(channel):
                    pacing.give_way()
