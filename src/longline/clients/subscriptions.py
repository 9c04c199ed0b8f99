"""What a session follows, and the place that each channel resumes from. No I/O."""

from dataclasses import dataclass
from typing import Any

from longline.clients import ops
from longline.clients.calls import Call, Calls
from longline.clients.errors import Error
from longline.clients.mailbox import Mailbox
from longline.clients.messages import Notice
from longline.common.names import EVERYONE, INBOX, is_filter


@dataclass
class _Subscription:
    first: Call[Any]
    latest: Call[Any]
    place: str | None


class Subscriptions:
    def __init__(self, calls: Calls, mailbox: Mailbox) -> None:
        self._calls, self._mailbox = calls, mailbox
        self._followed: dict[str, _Subscription] = {}
        self._leaving: set[Call[Any]] = set()

    def __contains__(self, channel: str) -> bool:
        return channel in self._followed

    def add(self, op: ops.Op[Any]) -> Call[Any]:
        channel, after = _channel(op), op.fields.get("after")
        if known := self._followed.get(channel):
            if after not in (None, known.first.op.fields.get("after")):
                raise Error("conflict", f"already subscribed to {channel}: unsubscribe first to start from elsewhere")
            return known.first
        call = self._calls.add(op, self._answered)
        self._followed[channel] = _Subscription(call, call, after)
        return call

    def remove(self, op: ops.Op[Any], connected: bool) -> Call[Any]:
        known = self._followed.pop(_channel(op), None)
        call = self._calls.add(op, self._leaving.discard)
        if known:
            self._calls.cancel(known.latest, "unsubscribed before the subscription was confirmed")
        if connected:
            self._leaving.add(call)
        else:
            self._calls.succeed(call, {})
        return call

    def advance(self, channel: str, place: str) -> None:
        # Before the reply, a channel's messages come through some filter, and say nothing about what
        # lies between them and a place that was asked for.
        if (known := self._followed.get(channel)) and (known.latest.done or known.place is None):
            known.place = place

    def ended_by_server(self, channel: str, reason: str) -> None:
        if (known := self._followed.get(channel)) and known.latest.done:
            del self._followed[channel]
            self._mailbox.tell(Notice("unsubscribed", channel, reason))

    def connection_lost(self) -> None:
        for call in list(self._leaving):
            self._calls.succeed(call, {})

    def resume(self) -> None:
        # Names go first, or a filter over one of them would bring its new messages ahead of the missed ones.
        for channel, known in sorted(self._followed.items(), key=lambda item: is_filter(item[0])):
            if known.first.done:
                known.latest = self._calls.add(ops.subscribe(channel, after=known.place), self._answered, urgent=True)

    def _answered(self, call: Call[Any]) -> None:
        channel = call.op.fields["channel"]
        known = self._followed[channel]
        resumed = call is not known.first
        if call.error:
            del self._followed[channel]
            if resumed:
                self._mailbox.tell(Notice("unsubscribed", channel, call.error.code))
        elif not is_filter(channel):
            known.place = known.place or call.reply.get("id")
        elif resumed:
            self._mailbox.tell(Notice("gap", channel, "reconnected"))


def _channel(op: ops.Op[Any]) -> str:
    channel = op.fields.get("channel")
    if not isinstance(channel, str):
        raise Error("bad_request", f"channel must be a string, not {channel!r}")
    if channel in (INBOX, EVERYONE):
        raise Error("bad_request", f"a client always follows {channel}")
    return channel
