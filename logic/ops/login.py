"""The ops `login` and `refresh`."""

import time
from dataclasses import dataclass

from longline.common import jsonio, names
from longline.common.config.settings import Settings
from longline.common.errors import (
    BadRequest,
    Close,
    Conflict,
    Forbidden,
    RequestError,
    TokenExpired,
    Unauthorized,
    Unavailable,
    WouldBlock,
    quoted,
)
from longline.common.rpc.messages import Follow, Session
from longline.logic import options as fields
from longline.logic.auth import admission, policy
from longline.logic.auth.grants import Grants
from longline.logic.auth.keyring import Keyring
from longline.logic.auth.principal import BACKEND, principal_of
from longline.logic.auth.tokens import Lapsed, Tokens
from longline.logic.chat import model
from longline.logic.chat.directory import Directory
from longline.logic.chat.memberships import Memberships
from longline.logic.hooks.login import vet_login
from longline.logic.hooks.runner import Hooks
from longline.logic.logs.inboxes import Arrival, Inboxes
from longline.logic.ops.credentials import Credentials
from longline.logic.presence.arrivals import Arrivals
from longline.logic.requests.call import Context, OpCall, checked
from longline.router.locations import CLOSE_FOR_OUTCOME, Locations, connection_id
from longline.router.redis.errands import Errand, send_together

_MAX_INFO_BYTES = 1024
_REVOKED = "the token has been revoked"


@dataclass(frozen=True)
class LoginOps:
    tokens: Tokens
    keyring: Keyring
    credentials: Credentials
    hooks: Hooks | None
    arrivals: Arrivals
    locations: Locations
    inboxes: Inboxes
    directory: Directory
    memberships: Memberships
    vapid_key: str | None
    settings: Settings

    def login(self, context: Context, calls: list[OpCall]) -> None:
        users: list[tuple[OpCall, Session, str | None]] = []
        for call in calls:
            try:
                session, after = self._admit(context, call)
            except RequestError as error:
                if isinstance(error, Lapsed):
                    self.locations.refusals.note(error.user, "token_expired", call.options.get("device"))
                _turn_away(call, error)
            except WouldBlock as cause:
                call.defer(cause)
            else:
                if names.is_ephemeral(session.user):
                    call.answer(_greeting(context, session) | _vhost_of(session)).session = session
                else:
                    users.append((call, session, after))
        try:
            registered, announcing = self._register(context, users)
            self._open_inboxes(context, [each for each in registered if not each[0].request.own], announcing)
            for call, session, _ in registered:
                if call.request.own:
                    call.answer().session = session
        except Unavailable as error:
            for call, _, _ in users:
                _turn_away(call, error)

    def refresh(self, context: Context, calls: list[OpCall]) -> None:
        for call, session in checked(calls, lambda call: self._renewed(context, call)):
            principal = principal_of(session.user, session.grants)
            ungranted = [name for name in call.turn.subscriptions or () if not policy.may_keep(principal, name)]
            chats = [name for name in ungranted if names.is_conversation(name)]
            views = self.memberships.views([(model.conversation_in(name), session.user) for name in chats])
            own = {name for name, view in zip(chats, views, strict=True) if view}
            reply = call.answer()
            reply.session, reply.unfollow = session, [name for name in ungranted if name not in own]

    def _admit(self, context: Context, call: OpCall) -> tuple[Session, str | None]:
        options = call.options
        token = options.get("token")
        claims: dict[str, object] = {}
        if call.request.own and token is not None and (backend := self.keyring.holder_of(token.encode())):
            grants = admission.API_KEY if backend is BACKEND else backend.grants
            session = _without_token(context, call, backend.name, grants)
        elif call.turn.protocol == "amqp":
            session = self._anonymous(context, call, options)
        elif token is None:
            session = self.credentials.session_for(context, call, options) or self._anonymous(context, call, options)
        else:
            session, claims = self._by_token_or_password(context, call, options)
        session.device, session.platform = fields.label(options, "device"), fields.label(options, "platform")
        session.protocol, session.asked_at = call.turn.protocol, call.turn.asked_at
        if not claims and self.credentials.accounts.acl and session.protocol == "mqtt":
            session.may_overreach = not names.is_backend(session.user)
        after = fields.place(options, "after")
        self._ask_application(context, call, session, claims)
        return session, after

    def _by_token_or_password(
        self, context: Context, call: OpCall, options: dict[str, object]
    ) -> tuple[Session, dict[str, object]]:
        try:
            return self._verified(context, call, options["token"])
        except Unauthorized as error:
            if isinstance(error, Lapsed) or not (session := self.credentials.session_for(context, call, options)):
                raise
            return session, {}

    def _anonymous(self, context: Context, call: OpCall, options: dict[str, object]) -> Session:
        setting, is_local, acl = self.settings.anonymous, bool(call.turn.local), self.credentials.accounts.acl
        if call.turn.protocol == "amqp":
            # An ACL says nothing of queues, through which a guest would get round it.
            grants = admission.over_amqp(setting, is_local, bool(options.get("guest")) and not acl)
        else:
            grants = admission.anonymous(setting, is_local, acl, fields.label(options, "device"))
        return _without_token(context, call, "$", grants)

    def _ask_application(self, context: Context, call: OpCall, session: Session, claims: dict[str, object]) -> None:
        hooks = self.hooks
        if hooks is None or "login" not in hooks.names or call.request.vetted:
            return
        if not policy.is_hooked(principal_of(session.user, session.grants)):
            return
        context.leave_lane()
        is_named = not names.is_ephemeral(session.user)
        # A login learns of a revocation when it registers, which is after the hook.
        if call.request.op == "login" and is_named and self.locations.is_revoked(session.user, session.issued_at):
            self.locations.refusals.note(session.user, "revoked", session.device)
            raise Unauthorized(_REVOKED)
        began = time.monotonic()
        try:
            vet_login(hooks, call.request.op, session, claims, self.tokens.user_grants)
        except Unauthorized:
            self.locations.refusals.note(session.user, "hook", session.device)
            raise
        if session.expires_in is not None:
            session.expires_in -= time.monotonic() - began

    def _verified(self, context: Context, call: OpCall, token: object) -> tuple[Session, dict[str, object]]:
        if not isinstance(token, str):
            raise BadRequest("token must be a string")
        verified = self.tokens.verify(token, may_wait=context.may_wait)
        session = Session(
            call.turn.connection,
            verified.user,
            grants=verified.grants.encoded,
            deny=list(verified.grants.deny),
            expires_in=verified.expires_at - time.time(),
            issued_at=verified.issued_at,
            info=_info_in(verified.claims),
            rate_limit=verified.rate_limit,
        )
        return session, verified.claims

    def _register(
        self, context: Context, users: list[tuple[OpCall, Session, str | None]]
    ) -> tuple[list[tuple[OpCall, Session, str | None]], Errand[None]]:
        """Returns those that got a route, and the errand that announces them."""
        batch = context.batch
        verdicts, announcing = self.arrivals.register(
            batch.node, [session for _, session, _ in users], batch.deadline or 0
        )
        for (call, session, _), verdict in zip(users, verdicts, strict=True):
            session.since = verdict.since
            if verdict.outcome == "late":
                _turn_away(call, Unavailable("the login was delayed"))
            elif verdict.outcome == "revoked":
                self.locations.refusals.note(session.user, "revoked", session.device)
                _turn_away(call, Unauthorized(_REVOKED))
            elif verdict.outcome != "ok":
                error = Conflict(f"this login was held up, and has been {verdict.outcome} meanwhile")
                call.refuse(error).close = CLOSE_FOR_OUTCOME[verdict.outcome]
        return [user for user in users if user[0].reply is None], announcing

    def _open_inboxes(
        self, context: Context, users: list[tuple[OpCall, Session, str | None]], announcing: Errand[None]
    ) -> None:
        arrivals = [Arrival(session.user, session.device, after) for _, session, after in users]
        entering = self.inboxes.entering(arrivals, is_counted=True)
        # Read after the route is written, and a new member is listed before they are told: one of the two sees it.
        listing = self.directory.listing_groups([session.user for _, session, _ in users])
        try:
            send_together(announcing, entering, listing)
        finally:
            # They have their routes, so if they come back within the grace, that is no arrival.
            announcing.finish()
        positions, memberships = entering.finish(), listing.finish()
        for (call, session, _), position, (groups, _) in zip(users, positions, memberships, strict=True):
            if isinstance(position, WouldBlock):
                call.defer(position)
                continue
            start = {"time": session.since, "after": position.after, **position.tally.shown()}
            if self.vapid_key:
                start["vapid_key"] = self.vapid_key
            reply = call.answer(_greeting(context, session) | start)
            reply.session, reply.groups = session, groups or None
            reply.follow = Follow(names.inbox_of(session.user), position.head, position.after)

    def _renewed(self, context: Context, call: OpCall) -> Session:
        token = call.options.get("token")
        if token is None:
            raise BadRequest("token is missing")
        session, claims = self._verified(context, call, token)
        named = session.user
        if self.locations.is_revoked(named, session.issued_at):
            raise Unauthorized(_REVOKED)
        session.device, session.platform = call.turn.device, call.turn.platform
        self._ask_application(context, call, session, claims)
        # Only now is the user known, since the hook may have set another.
        if session.user != call.turn.user:
            raise Forbidden(f"the token is for {quoted(session.user)}, not for this connection's user")
        if session.user != named and self.locations.is_revoked(session.user, session.issued_at):
            raise Unauthorized(_REVOKED)
        return session


def _without_token(context: Context, call: OpCall, prefix: str, grants: Grants) -> Session:
    return Session(call.turn.connection, prefix + context.id_of(call), grants=grants.encoded, deny=list(grants.deny))


def _info_in(claims: dict[str, object]) -> bytes | None:
    """One that is too large is left out and not refused, since the claim may be meant for somebody else."""
    info = None if claims.get("info") is None else jsonio.dump(claims["info"])
    return info if info and len(info) <= _MAX_INFO_BYTES else None


def _vhost_of(session: Session) -> dict[str, object]:
    rights = principal_of(session.user, session.grants).rights
    return {"vhost": rights.vhost} if rights else {}


def _greeting(context: Context, session: Session) -> dict[str, object]:
    """Entry adds `heartbeat` and `max_message_bytes`, which are its own settings."""
    return {"user": session.user, "connection": connection_id(context.batch.node, session.connection)}


def _turn_away(call: OpCall, error: RequestError) -> None:
    if isinstance(error, TokenExpired):
        close = Close.TOKEN_EXPIRED
    elif isinstance(error, Unavailable):
        close = Close.OVERLOADED
    else:
        close = Close.UNAUTHORIZED if isinstance(error, Unauthorized) else Close.PROTOCOL_ERROR
    call.refuse(error).close = close
