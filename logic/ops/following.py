"""The ops `subscribe` and `unsubscribe`."""

from dataclasses import dataclass

from longline.common import names
from longline.common.errors import BadRequest, Unavailable, quoted
from longline.common.messages import places
from longline.common.rpc.messages import Follow, Interest
from longline.logic import options as fields
from longline.logic.auth import policy
from longline.logic.chat import model
from longline.logic.chat.memberships import Memberships
from longline.logic.delivery.courier import Courier
from longline.logic.logs.inboxes import Arrival, Inboxes, Position
from longline.logic.logs.reader import LogReader
from longline.logic.ops.channels import describe_reading
from longline.logic.requests.call import Context, OpCall, checked
from longline.router.absences import Absences
from longline.router.redis.errands import send_together
from longline.router.routes import Routes


@dataclass(frozen=True)
class FollowingOps:
    routes: Routes
    reader: LogReader
    inboxes: Inboxes
    absences: Absences
    memberships: Memberships
    courier: Courier
    max_filter_levels: int

    def subscribe(self, context: Context, calls: list[OpCall]) -> None:
        accepted = checked(calls, lambda call: self._follow_of(call))
        for call, follow in accepted:
            if call.turn.may_overreach and follow.channel != call.request.channel != names.INBOX:
                # Entry must ask for it by that name, since a route's generation belongs to one name.
                call.answer({"instead": follow.channel})
        accepted = [
            (call, follow) for call, follow in accepted if follow.channel != names.EVERYONE and call.reply is None
        ]
        # An inbox is routed by its user's connections, and Entry gives no generation for it.
        interests = [Interest(follow.channel, call.request.generation) for call, follow in accepted]
        adding = self.routes.adding(context.batch.node, [interest for interest in interests if interest.generation])
        ordinary = list({follow.channel for _, follow in accepted if _is_ordinary(follow.channel)})
        finding = self.reader.finding_ends(ordinary)
        # Heads, members and presences are all read after the routes are written: see Publisher.
        send_together(adding, finding)
        self.courier.report_stale_rosters(adding.finish(), but=context.batch.node)
        ends = dict(zip(ordinary, finding.finish(), strict=True))
        floors = self._admit_members(
            [(call, follow) for call, follow in accepted if names.is_conversation(follow.channel)]
        )
        self._resume_inboxes(
            [each for each in accepted if each[0].request.own and each[0].request.channel == names.INBOX]
        )
        accepted = [(call, follow) for call, follow in accepted if call.reply is None]
        # A client is told where its log begins, which Entry need not know of its own subscriptions.
        wanting = [
            follow.channel
            for call, follow in accepted
            if not (follow.head and (call.request.own or call.request.quiet))
        ]
        logs = [channel for channel in set(wanting) if channel not in ends and not names.is_filter(channel)]
        ends.update(zip(logs, self.reader.finding_ends(logs).finish(), strict=True))
        watched = [channel for channel in logs if channel.startswith(names.PRESENCE_PREFIX)]
        presences = self.absences.presence_of([channel.removeprefix(names.PRESENCE_PREFIX) for channel in watched])
        news = {
            channel: {"online": presence.online, "last_seen": presence.last_seen}
            for channel, presence in zip(watched, presences, strict=True)
        }
        now = self.routes.now() if any(names.is_filter(follow.channel) for _, follow in accepted) else 0
        for call, follow in accepted:
            first_seq, head = ends.get(follow.channel, (0, None))
            follow.time, follow.head = now, follow.head or head
            result: dict[str, object] = {"id": follow.head, "first_seq": max(first_seq, floors.get(call, 0) + 1)}
            call.answer({**result, **news.get(follow.channel, {})} if follow.head else None).follow = follow

    def _follow_of(self, call: OpCall) -> Follow:
        channel = names.channel_filter(call.request.channel)
        # For MQTT Entry has checked it, since only Entry can tell a new filter from one of a stored session.
        if not call.request.own:
            names.check_depth(channel, self.max_filter_levels)
        if names.is_conversation(channel):
            model.conversation_in(channel)
        elif not (call.request.own and call.options.get("assigned")):
            if call.turn.may_overreach:
                granted, only = policy.granted_part(call.principal, channel)
                return Follow(granted or "", only=only)
            channel = policy.readable(call.principal, channel)
        after = fields.place(call.options, "after")
        if after and names.is_filter(channel):
            raise BadRequest("a filter takes no after: each channel has its own log, so resume them by name")
        presence = None if call.options.get("presence") is None else fields.flag(call.options, "presence", False)
        if presence:
            if names.is_filter(channel) or channel == names.EVERYONE or channel.startswith(names.USER_PREFIX):
                raise BadRequest(f"{quoted(call.request.channel)} has no presence: only a channel by its name has")
            policy.readable(call.principal, channel)
        return Follow(channel, after=after, presence=presence)

    def _resume_inboxes(self, follows: list[tuple[OpCall, Follow]]) -> None:
        """An MQTT client gets its inbox when it subscribes, and not when it logs in."""
        arrivals = [Arrival(call.turn.user, call.turn.device, None) for call, _ in follows]
        positions = self.inboxes.entering(arrivals, is_counted=False).finish()
        for (_, follow), position in zip(follows, positions, strict=True):
            assert isinstance(position, Position), "only a place that was given can need the archive"
            follow.head, follow.after = position.head, position.after

    def _admit_members(self, follows: list[tuple[OpCall, Follow]]) -> dict[OpCall, int]:
        """Entry subscribes a connection to its user's groups by itself, `since` it logged in.

        Returns the seq up to which each member may not read.
        """
        floors = {}
        asks = [(model.conversation_in(follow.channel), call.turn.user, call.request.since) for call, follow in follows]
        for (call, follow), view in zip(follows, self.memberships.views_since(asks), strict=True):
            if isinstance(view, Unavailable):
                call.refuse(view)
            elif view:
                follow.head, floors[call] = view.head, places.seq_of(view.floor)
                if call.request.since:
                    follow.after = view.start
                elif follow.after and view.floor != places.START:
                    follow.after = max(view.floor, follow.after, key=places.seq_of)
            elif call.request.since or policy.needs_membership(call.principal, follow.channel):
                call.refuse(model.refusal("stranger", model.conversation_in(follow.channel)))
        return floors

    def unsubscribe(self, context: Context, calls: list[OpCall]) -> None:
        accepted = checked(calls, lambda call: names.channel_filter(call.request.channel))
        # Members get their groups whether or not they subscribe.
        groups = {
            call: (channel.removeprefix(names.CHAT_PREFIX), call.turn.user)
            for call, channel in accepted
            if _is_group(channel)
        }
        own = {call for call, view in zip(groups, self.memberships.views(list(groups.values())), strict=True) if view}
        for call, channel in accepted:
            if channel == names.EVERYONE:
                call.refuse(BadRequest(f"every connection gets {names.EVERYONE}: it cannot be unsubscribed from"))
            elif not channel.startswith(names.USER_PREFIX) and call not in own:
                call.answer().unfollow = [names.inbox_of(call.turn.user) if channel == names.INBOX else channel]

    def describe_subscribe(self, call: OpCall) -> dict[str, object]:
        return describe_reading(self.memberships, call, self._follow_of(call).channel)


def _is_ordinary(channel: str) -> bool:
    return not (names.is_reserved(channel) or names.is_filter(channel))


def _is_group(channel: str) -> bool:
    return names.is_conversation(channel) and not model.is_direct(channel.removeprefix(names.CHAT_PREFIX))
