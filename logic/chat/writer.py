"""Appending messages, edits, reactions and recalls to conversations."""

from collections.abc import Sequence

from longline.common import jsonio, names
from longline.common.rpc.messages import Message
from longline.common.settings import Settings
from longline.logic.chat import model, scripts
from longline.logic.chat.directory import Directory
from longline.logic.store import entries
from longline.logic.store.log_writer import BrokenRule, Draft, LogWriter, Stamp
from longline.logic.store.retention import Limits
from longline.router.redis.database import Database
from longline.router.redis.script import Item


class ChatDraft(Draft):
    """`opens` is the `about` of a direct conversation that its sender may open. `broken` is a script's refusal."""

    __slots__ = ("broken", "conversation", "opens")

    def __init__(self, message: Message, index: int, opens: str = "") -> None:
        super().__init__(message, index, True)
        self.conversation = message.channel[len(names.CHAT_PREFIX) :]
        self.opens = opens
        self.broken = ""

    def repeats(self, first: Message) -> bool:
        stored, sent = jsonio.load(first.extra or b"{}"), jsonio.load(self.message.extra or b"{}")
        if first.sender != self.message.sender:
            return False
        # A tombstone has only these left to go by.
        if stored.get("removed"):
            return all(stored.get(name) == sent.get(name) for name in ("kind", "target"))
        return stored == sent and super().repeats(first)


class ChatWriter:
    def __init__(
        self, database: Database, logs: LogWriter, directory: Directory, limits: Limits, settings: Settings
    ) -> None:
        self._database, self._logs, self._directory, self._limits = database, logs, directory, limits
        self._windows = round(settings.edit_seconds * 1000), round(settings.recall_seconds * 1000)

    def append(self, drafts: Sequence[Draft], stamp: Stamp) -> None:
        shares: dict[str, list[ChatDraft]] = {}
        for draft in drafts:
            assert isinstance(draft, ChatDraft)
            shares.setdefault(draft.conversation, []).append(draft)
        items = [self._item(conversation, share) for conversation, share in shares.items()]
        results = self._database.run(scripts.WRITE, items, (*stamp, stamp.nonce, *self._windows), durable=True)
        unlisted = {}
        for (conversation, share), (appended, about, listed) in zip(shares.items(), results, strict=True):
            self._logs.settle(share, *appended)
            pair = entries.pair_in(about)
            for draft in share:
                draft.message.audience = pair
                if isinstance(draft.error, BrokenRule):
                    draft.broken = str(draft.error)
                    draft.error = model.refusal(draft.broken, conversation)
                elif pair and not listed:
                    unlisted[conversation] = pair
        # Before the answer, and again at each send until it is known to be done.
        if unlisted:
            self._directory.add_directs(unlisted)

    def _item(self, conversation: str, drafts: list[ChatDraft]) -> Item:
        about = max([draft.opens for draft in drafts])
        letters = "".join(["o" if draft.opens else "-" for draft in drafts])
        encoded = [entries.encode(draft.message, draft.index) for draft in drafts]
        return scripts.chat_keys(conversation), (self._limits.packed, about, letters, *encoded)
