"""Who may read and write which channel: the rules of the reserved names, on top of the token's grants."""

import re

from longline.common import names
from longline.common.errors import BadRequest, Forbidden, quoted
from longline.logic.grants import Grants

_is_readable_by_grant = re.compile(r"\$(chat|presence|events|SYS)/").match


def _own_inbox(user: str) -> str:
    if names.is_anonymous(user):
        raise Forbidden("an anonymous client has no inbox")
    return names.inbox_of(user)


def _someones_inbox(channel: str) -> str:
    return names.inbox_of(names.user_id(channel.removeprefix(names.USER_PREFIX)))


def is_conversation(channel: str) -> bool:
    return channel.startswith(names.CHAT_PREFIX) and not names.is_filter(channel)


def readable(channel: str, user: str, grants: Grants) -> str:
    """The log or filter that a client means by a valid name or filter, if it may read it."""
    if channel == names.INBOX:
        return _own_inbox(user)
    if channel == names.EVERYONE:
        return channel
    if names.is_reserved(channel) and not _is_readable_by_grant(channel):
        hint = f": your own inbox is {names.INBOX}" if channel.startswith(names.USER_PREFIX) else ""
        raise Forbidden(f"{quoted(channel)} is reserved, and no client subscribes to it{hint}")
    if not grants.may_subscribe(channel):
        raise Forbidden(f"the token does not allow subscribing to {quoted(channel)}")
    return channel


def writable(channel: str, user: str, grants: Grants) -> str:
    """The log that a client means by a valid name, if it may publish to it."""
    meant = channel
    if channel[0] == "$":
        if channel == names.INBOX:
            meant = _own_inbox(user)
        elif channel.startswith(names.USER_PREFIX):
            meant = _someones_inbox(channel)
        elif channel != names.EVERYONE and names.is_reserved(channel):
            raise Forbidden(f"{quoted(channel)} is reserved, and no client publishes to it")
    if not grants.may_publish(meant):
        raise Forbidden(f"the token does not allow publishing to {quoted(meant)}")
    return meant


def for_backend(value: object, *, writing: bool) -> str:
    """The log that the backend means. It needs no grant, but the reserved names keep their meaning."""
    channel = names.channel_name(value)
    if channel.startswith(names.USER_PREFIX):
        return _someones_inbox(channel)
    if channel == names.INBOX:
        raise BadRequest(f"{names.INBOX} is a client's own inbox: name the user, as in {names.USER_PREFIX}alice")
    if writing and channel != names.EVERYONE and names.is_reserved(channel):
        raise BadRequest(f"{quoted(channel)} is reserved, and only the gateway publishes to it")
    return channel


def is_durable(channel: str, durable: bool | None) -> bool:
    if channel != names.EVERYONE:
        return durable is not False
    if durable:
        raise BadRequest(f'a broadcast on {names.EVERYONE} is live: send it with "durable": false')
    return False
