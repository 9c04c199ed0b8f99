"""`undelivered`: a look at each inbox and chat message after a while, for recipients whose devices have not acked."""

from collections.abc import Callable, Iterator, Sequence

from longline.common import names
from longline.common.bodies import NO_BODY
from longline.common.rpc.messages import Message
from longline.logic.chat import model
from longline.logic.chat.membership import Membership
from longline.logic.events.drafts import Event
from longline.logic.queues import items
from longline.logic.queues.later import Later
from longline.logic.queues.pulls import Pulled
from longline.logic.store.inboxes import Inboxes
from longline.logic.store.log_reader import LogReader

_USERS_AN_EVENT = 1000
# The bodies that are read at once.
_SLICE = 50


class Undelivered:
    def __init__(
        self, later: Later, seconds: float, reader: LogReader, inboxes: Inboxes, membership: Membership
    ) -> None:
        self.later, self._delay_ms = later, max(1, round(seconds * 1000))
        self._reader, self._inboxes, self._membership = reader, inboxes, membership

    def watch(self, messages: Sequence[Message]) -> None:
        """Only where a message is gets noted, so that a recall or an erasure leaves no copy here.

        A resend is noted again, and then gives an event with the same id.
        """
        self.later.add(
            [
                items.encode(
                    Message(each.channel, NO_BODY, b"", each.sender, each.time, each.id, each.seq),
                    delay_ms=self._delay_ms,
                )
                for each in messages
                if _is_for_someone(each)
            ]
        )

    def report(self, announce: Callable[[list[Event]], None], pulled: Pulled) -> None:
        noted = [item.message for _, item in pulled]
        missed = [(note, users) for note, users in zip(noted, self._unreached(noted), strict=True) if users]
        for at in range(0, len(missed), _SLICE):
            share = missed[at : at + _SLICE]
            messages = self._reader.find([(note.channel, note.id or "") for note, _ in share])
            announce(
                [
                    event
                    for message, (_, users) in zip(messages, share, strict=True)
                    if message and message.encoding != NO_BODY
                    for event in _events(message, users)
                ]
            )

    def _unreached(self, notes: list[Message]) -> Iterator[list[str]]:
        channels = {note.channel for note in notes}
        inboxes = [channel for channel in channels if channel.startswith(names.USER_PREFIX)]
        acked = dict(zip(inboxes, self._inboxes.furthest_acks(inboxes), strict=True))
        chats = list(channels.difference(inboxes))
        members = dict(zip(chats, self._membership.unmuted(map(model.conversation_in, chats)), strict=True))
        for note in notes:
            if note.channel in acked:
                yield [note.channel.removeprefix(names.USER_PREFIX)] if acked[note.channel] < note.seq else []
            else:
                behind = (each.user for each in members[note.channel] if each.delivered_seq < note.seq)
                yield [user for user in behind if user != note.sender]


def _is_for_someone(message: Message) -> bool:
    if message.channel.startswith(names.USER_PREFIX):
        return message.channel != names.inbox_of(message.sender or "")
    return model.kind_of(message) == "message"


def _events(message: Message, users: list[str]) -> Iterator[Event]:
    for at in range(0, len(users), _USERS_AN_EVENT):
        yield Event(
            "undelivered", f"{message.channel} {message.id} {at}", message, users=users[at : at + _USERS_AN_EVENT]
        )
