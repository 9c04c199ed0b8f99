"""The ops that write in a conversation: `send`, `edit`, `react` and `recall`."""

from dataclasses import dataclass

from longline.common import names
from longline.common.errors import BadRequest, Forbidden, RequestError, WouldBlock, quoted
from longline.common.messages.bodies import NO_BODY, required
from longline.common.rpc.messages import Message
from longline.logic import options as fields
from longline.logic.auth import policy
from longline.logic.chat import model
from longline.logic.chat.memberships import Memberships
from longline.logic.chat.writer import ChatDraft, ChatWriter
from longline.logic.delivery.publisher import Publisher, receipt
from longline.logic.logs.entries import pair_in
from longline.logic.requests.call import Context, OpCall, checked
from longline.router.redis.database import even_when_full

_MAX_EMOJI_BYTES = 64
_PLAIN_MESSAGE = b'{"kind":"message"}'
_DETAILS = frozenset(("reply_to", "mentions", "meta"))


def _stranger(call: OpCall, conversation: str) -> RequestError:
    if call.request.op == "send" and (to := call.options.get("to")) is not None:
        return Forbidden(f"the token does not allow opening a conversation with {quoted(str(to))}")
    return model.refusal("stranger", conversation)


@dataclass(frozen=True)
class WriteOps:
    publisher: Publisher
    writer: ChatWriter
    memberships: Memberships

    def write(self, context: Context, calls: list[OpCall]) -> None:
        accepted = checked(calls, _draft_of)
        # A member's own connection gets what they write in any case.
        context.publish(self.publisher, [draft for _, draft in accepted], self.writer.append, is_echo_free=True)
        for call, draft in accepted:
            if draft.broken == "unfinished":
                call.defer(WouldBlock())
            elif draft.broken == "no_conversation":
                call.refuse(_stranger(call, draft.conversation))
            elif draft.broken == "recalled" and call.request.op == "recall":
                call.answer({"conversation": draft.conversation, "duplicate": True})
            elif draft.error:
                call.refuse(draft.error)
            elif not call.request.quiet:
                call.answer({"conversation": draft.conversation} | receipt(draft))

    def recall(self, context: Context, calls: list[OpCall]) -> None:
        """It is safe to repeat, so one with more edits to remove than a lane has time for is finished outside it."""
        with even_when_full():
            self.write(context, calls)

    def describe(self, call: OpCall) -> dict[str, object]:
        """For the hooks `send` and `react`."""
        draft, options, op = _draft_of(call), call.options, call.request.op
        shown = {"op": op, "conversation": draft.conversation, "key": draft.message.key}
        about, is_member = self.memberships.about(draft.conversation, call.turn.user)
        if not is_member and not (draft.opens and about is None):
            raise _stranger(call, draft.conversation)
        pair = pair_in(about or draft.opens.encode())
        to = pair and (pair[0] if pair[-1] == call.turn.user else pair[-1])
        if op == "react":
            about_it = {"seq": options["seq"], "emoji": options["emoji"], "undo": bool(options.get("undo"))}
            return {"conversation": draft.conversation, "to": to, **about_it}
        if op == "edit":
            return shown | {"to": to, "seq": options["seq"]}
        mentions = model.mentions_in(draft.message)
        return shown | {
            "to": to,
            "reply_to": options.get("reply_to"),
            "mentions": mentions,
            "meta": options.get("meta"),
        }


def _draft_of(call: OpCall) -> ChatDraft:
    options = call.options
    if call.request.durable is False:
        raise BadRequest("a conversation's entries are always durable")
    draft = _DRAFTERS[call.request.op](call, options)
    if options.get("key") is not None:
        draft.message.key = names.message_key(options["key"])
    return draft


def _with_body(message: Message, call: OpCall) -> Message:
    message.encoding, message.body = call.request.encoding or NO_BODY, required(call.request.body)
    return message


def _send(call: OpCall, options: fields.Options) -> ChatDraft:
    user, to, opens = policy.chat_user(call.principal), options.get("to"), ""
    if (to is None) == (options.get("conversation") is None):
        raise BadRequest("send takes either to (a user) or conversation")
    if to is None:
        conversation = model.conversation_id(options["conversation"])
    else:
        other = names.user_id(to, "to")
        conversation, about = model.direct(user, other)
        opens = about if policy.may_open_direct(call.principal, other) else ""
    if _DETAILS.isdisjoint(options):
        message = Message(names.CHAT_PREFIX + conversation, 0, b"", user, extra=_PLAIN_MESSAGE)
    else:
        message = model.entry(
            conversation,
            user,
            "message",
            reply_to=fields.integer(options, "reply_to", 1),
            mentions=model.checked_mentions(options.get("mentions")),
            meta=model.checked_meta(options.get("meta")),
        )
    return ChatDraft(_with_body(message, call), call.index, opens)


def _about_a_message(call: OpCall, options: fields.Options, **details: object) -> Message:
    conversation = model.conversation_id(options.get("conversation"))
    target = fields.required_integer(options, "seq", 1)
    return model.entry(conversation, policy.chat_user(call.principal), call.request.op, target=target, **details)


def _edit(call: OpCall, options: fields.Options) -> ChatDraft:
    return ChatDraft(_with_body(_about_a_message(call, options), call), call.index)


def _recall(call: OpCall, options: fields.Options) -> ChatDraft:
    return ChatDraft(_about_a_message(call, options), call.index)


def _react(call: OpCall, options: fields.Options) -> ChatDraft:
    emoji = names.label(options.get("emoji"), "emoji", _MAX_EMOJI_BYTES)
    undo = fields.flag(options, "undo", False) or None
    return ChatDraft(_about_a_message(call, options, emoji=emoji, undo=undo), call.index)


_DRAFTERS = {"send": _send, "edit": _edit, "react": _react, "recall": _recall}
