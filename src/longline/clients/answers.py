"""The shapes of the gateway's answers. They are plain dicts, and a newer gateway may add keys."""

from typing import Any, TypedDict

from longline.clients.messages import Message, read_message


class Published(TypedDict, total=False):
    """Empty for a live message."""

    id: str
    seq: int
    duplicate: bool


class Pushed(Published):
    user: str
    online: bool


class History(TypedDict):
    messages: list[Message]
    more: bool


class Presence(TypedDict):
    count: int
    users: list[str]
    more: bool


class Connection(TypedDict):
    id: str
    device: str | None
    platform: str | None
    protocol: str
    node: str
    since: int


class User(TypedDict):
    online: bool
    connections: list[Connection]
    last_close: dict[str, Any] | None


class Delivery(TypedDict):
    message: Message
    state: str
    devices: list[str]


class Node(TypedDict):
    id: str
    tier: str
    pid: int
    address: str
    connections: int
    draining: bool


def read_history(answer: dict[str, Any]) -> History:
    return {"messages": [read_message(fields) for fields in answer["messages"]], "more": answer["more"]}
