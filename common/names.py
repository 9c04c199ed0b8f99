"""The rules for user ids, channel names, filters and the other names that clients choose."""

import re

from longline.common.errors import BadRequest, quoted

MAX_USER_BYTES = 128
MAX_LABEL_BYTES = 128
MAX_KEY_BYTES = 256
MAX_CHANNEL_BYTES = 1024

INBOX = "$inbox"
EVERYONE = "$all"
# `$inbox` means another log for each user. Inside the gateway an inbox always has this longer name.
USER_PREFIX = "$user/"
CHAT_PREFIX = "$chat/"
PRESENCE_PREFIX = "$presence/"

_CONTROL = r"\x00-\x1f\x7f-\x9f\ud800-\udfff"
_find_control = re.compile(f"[{_CONTROL}]").search
_find_bad_in_user = re.compile(f"[/+#{_CONTROL}]").search
_find_bad_in_channel = re.compile(f"[+#{_CONTROL}]").search


def _text(value: object, what: str, most_bytes: int) -> str:
    if value is None:
        raise BadRequest(f"{what} is missing")
    if not isinstance(value, str):
        raise BadRequest(f"{what} must be a string, not {quoted(value)}")
    if not value:
        raise BadRequest(f"{what} is empty")
    if len(value) * 4 > most_bytes and len(value.encode(errors="replace")) > most_bytes:
        raise BadRequest(f"{what} {quoted(value)} is longer than {most_bytes} bytes")
    return value


def user_id(value: object, what: str = "user") -> str:
    """A valid user id. An integer means its decimal string."""
    user = _text(str(value) if type(value) is int else value, what, MAX_USER_BYTES)
    if user[0] == "$" or _find_bad_in_user(user):
        raise BadRequest(f"{what} {quoted(user)} may not start with $, or hold /, +, # or a control character")
    return user


def label(value: object, what: str, most_bytes: int = MAX_LABEL_BYTES) -> str:
    """A short name with no structure: a device, a platform, a message's key."""
    name = _text(value, what, most_bytes)
    if _find_control(name):
        raise BadRequest(f"{what} {quoted(name)} holds a control character")
    return name


def message_key(value: object) -> str:
    return label(value, "key", MAX_KEY_BYTES)


def channel_name(value: object) -> str:
    name = _text(value, "channel", MAX_CHANNEL_BYTES)
    if _find_bad_in_channel(name):
        raise BadRequest(f"channel {quoted(name)} must be a name here: no + or #, and no control character")
    return name


def channel_filter(value: object, what: str = "channel") -> str:
    """A channel name, or a filter: `+` for one whole level, and a last `#` for any number of them."""
    name = label(value, what, MAX_CHANNEL_BYTES)
    if is_filter(name):
        levels = name.split("/")
        if "#" in levels[:-1] or any(len(level) > 1 and is_filter(level) for level in levels):
            raise BadRequest(f"{what} {quoted(name)} is no filter: + and # must fill a level, and # must be last")
    return name


def is_filter(name: str) -> bool:
    return "+" in name or "#" in name


def is_anonymous(user: str) -> bool:
    return user[0] == "$"


def inbox_of(user: str) -> str:
    return USER_PREFIX + user


def as_shown(channel: str) -> str:
    """The name under which readers see a channel."""
    return INBOX if channel.startswith(USER_PREFIX) else channel
