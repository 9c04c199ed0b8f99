"""What a session follows, and the place that each channel resumes from. No I/O."""

from dataclasses import dataclass, replace
from typing import Any

from longline.clients import ops
from longline.clients.calls import Call, Calls
from longline.clients.chat import Chat
from longline.clients.errors import Error
from longline.clients.fields import place
from longline.clients.mailbox import Mailbox
from longline.clients.messages import Notice, is_conversation
from longline.common.names import EVERYONE, INBOX, is_filter


@dataclass
class _Subscription:
    first: Call[Any]
    latest: Call[Any]
    after: str | None
    place: str | None


class Subscriptions:
    def __init__(self, calls: Calls, mailbox: Mailbox, chat: Chat) -> None:
        self._calls, self._mailbox, self._chat = calls, mailbox, chat
        self._followed: dict[str, _Subscription] = {}
        self._leaving: set[Call[Any]] = set()

    def __contains__(self, channel: str) -> bool:
        return channel in self._followed

    def add(self, op: ops.Op[Any]) -> Call[Any]:
        channel, after = _channel(op), op.fields.get("after")
        if known := self._followed.get(channel):
            if after not in (None, known.after):
                raise Error("conflict", f"already subscribed to {channel}: unsubscribe first to start from elsewhere")
            return known.first
        if after is not None and is_conversation(channel):
            # `Chat` keeps a conversation's place, and fetches what came after it.
            after, op = place(after), replace(op, fields={"channel": channel})
        call = self._calls.add(op, self._answered)
        self._followed[channel] = _Subscription(call, call, after, op.fields.get("after"))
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
        elif not is_conversation(channel):
            return
        self._tell_of_end(channel, reason)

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
                self._tell_of_end(channel, call.error.code)
        elif is_conversation(channel):
            self._chat.on_subscribed(channel, call.reply["id"], known.after, resumed)
        elif not is_filter(channel):
            known.place = known.place or call.reply.get("id")
        elif resumed:
            self._mailbox.tell(Notice("gap", channel, "reconnected"))

    def _tell_of_end(self, channel: str, reason: str) -> None:
        if is_conversation(channel):
            self._chat.on_removal(channel)
        else:
            self._mailbox.tell(Notice("unsubscribed", channel, reason))


def _channel(op: ops.Op[Any]) -> str:
    channel = op.fields.get("channel")
    if not isinstance(channel, str):
        raise Error("bad_request", f"channel must be a string, not {channel!r}")
    if channel in (INBOX, EVERYONE):
        raise Error("bad_request", f"a client always follows {channel}")
    return channel
