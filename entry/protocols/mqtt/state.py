"""What one MQTT connection holds. The rules that change it are in inbound, outbound, subscribing and protocol."""

import hashlib
from collections import deque
from dataclasses import dataclass, field
from functools import partial

from longline.common.rpc.messages import Reply
from longline.entry.protocols.base import Errand, Rules
from longline.entry.protocols.mqtt import packets
from longline.entry.protocols.mqtt.outbox import Outbox, Parcel
from longline.entry.protocols.mqtt.table import Table
from longline.entry.protocols.mqtt.terms import Terms
from longline.entry.protocols.stateful import Stateful, result_of
from longline.entry.protocols.tap import Tap

_NO_TERMS = Terms()


@dataclass(slots=True)
class Search:
    """For the retained messages of a new subscription. `last` is the topic that it has got to."""

    name: str
    last: str | None = None


@dataclass(slots=True)
class Rare:
    """What most connections never need."""

    aliases: dict[int, str] = field(default_factory=dict)
    # QoS 2 messages from the client. The value is a key to store it under, or empty if that has been done.
    unreleased: dict[int, str] = field(default_factory=dict)
    # By the shared subscription's name.
    shares: dict[str, Tap] = field(default_factory=dict)
    searches: dict[str, Search] = field(default_factory=dict)
    searching: bool = False
    # Topics that have had a new retained message since a search began, so that what it finds may be older.
    overtaken: set[str] = field(default_factory=set)
    # Inbox messages that are sent and not yet part of an ack, which is cumulative.
    inbox: deque[Parcel] | None = None


class State(Stateful):
    __slots__ = ("_outbox", "_rare", "_session", "_table", "_tap", "_terms", "_unanswered", "held_back")

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self._terms = _NO_TERMS
        self._table = Table()
        self._outbox: Outbox | None = None
        self._rare: Rare | None = None
        # The session's queue, whether or not there is one in Redis. There is if it has a tap.
        self._session = ""
        self._tap: Tap | None = None
        self._unanswered = self.held_back = 0

    @property
    def _more(self) -> Rare:
        self._rare = self._rare or Rare()
        return self._rare

    @property
    def _mark(self) -> bytes:
        """By this a No Local subscription knows the session's own messages."""
        return hashlib.blake2b(self._session.encode(), digest_size=8).digest()

    def _tell(self, errand: Errand, answer: bytes = b"") -> None:
        """Have something stored, and only then send the answer."""
        errand.then = partial(self._on_told, answer)
        self.emit(errand)

    def _on_told(self, answer: bytes, reply: Reply) -> None:
        result_of(reply)
        self.emit(answer)

    def _explained(self, kind: int, head: bytes, text: str | None, tail: bytes = b"") -> bytes:
        """MQTT-3.1.2-29"""
        return packets.explained(kind, head, text if self._terms.explains else None, self._terms.largest, tail)
