"""Finding the conversations that have moved, by paging through the user's list. No I/O."""

import logging
from collections.abc import Callable
from typing import Any

from longline.clients import chat_ops
from longline.clients.calls import Call, Calls
from longline.clients.fields import Fields

log = logging.getLogger("longline.client")

# The list is ordered by the clocks of all the nodes of a Redis Cluster, which need not agree.
_SKEW_MS = 60_000


class Survey:
    def __init__(self, calls: Calls, since: int, on_row: Callable[[Fields], None]) -> None:
        self._calls, self._on_row = calls, on_row
        # Whatever last moved before this time has been reported already, or is not owed.
        self._known_until = self._newest = since
        self._call: Call[Any] | None = None

    def start(self) -> None:
        """From the top, even if one is under way: what moves goes to a page that has been read."""
        if self._call:
            self._calls.cancel(self._call, "the list is read anew")
        self._ask(None)

    def _ask(self, before: str | None) -> None:
        self._call = self._calls.add(chat_ops.conversations(before=before), self._answered, urgent=True)

    def _answered(self, call: Call[Any]) -> None:
        if call.error:
            log.warning("cannot find out which conversations have moved: %s", call.error)
            return
        rows = call.reply["conversations"]
        for row in rows:
            self._on_row(row)
        if rows and "before" not in call.op.fields:
            self._newest = max(self._newest, rows[0]["head"]["time"])
        if call.reply["more"] and not (rows and rows[-1]["head"]["time"] < self._known_until - _SKEW_MS):
            self._ask(call.reply["next"])
        else:
            self._known_until = self._newest
