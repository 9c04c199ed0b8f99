# The fields of longline.thrift, in its order. Those typed without None are set by every sender.
from dataclasses import dataclass
from typing import Any, Final

from longline.common.rpc.structs import Batch as Batch
from longline.common.rpc.structs import Delivery as Delivery
from longline.common.rpc.structs import Follow as Follow
from longline.common.rpc.structs import Interest as Interest
from longline.common.rpc.structs import Message as Message
from longline.common.rpc.structs import Outcome as Outcome
from longline.common.rpc.structs import PlainOutcomes as PlainOutcomes
from longline.common.rpc.structs import PlainPublishes as PlainPublishes
from longline.common.rpc.structs import Reply as Reply
from longline.common.rpc.structs import Request as Request
from longline.common.rpc.structs import Session as Session
from longline.common.rpc.structs import Turn as Turn

class Refused(Exception):
    reason: str
    def __init__(self, reason: str) -> None: ...

@dataclass
class Item:
    seq: int
    message: Message
    tries: int | None = None
    released: bool | None = None

@dataclass
class Hold:
    connection: int
    queue: str

class Deferral:
    OFF_LANE: Final = 1
    AWAITS_KEYS: Final = 2
    POSTPONED: Final = 3
    NO_ROOM: Final = 4
    NOT_REACHED: Final = 5
    AWAITS_ARCHIVE: Final = 6
    AWAITS_HASH: Final = 7
    AWAITS_APPLICATION: Final = 8

@dataclass
class Note:
    users: list[str]
    message: Message | None = None
    group: str | None = None
    event: bytes | None = None

@dataclass
class Rest:
    index: int
    seconds: float

@dataclass
class Read:
    channel: str
    after: str

@dataclass
class Page:
    messages: list[Message]
    start: str
    last: str
    more: bool
    gap: str | None = None
    is_put_off: bool | None = None
    first_seq: int | None = None

@dataclass
class Roster:
    count: int
    users: dict[str, bytes] | None = None
    is_partial: bool | None = None

@dataclass
class Upload:
    node: str
    connection: int
    secret: str
    offset: int
    data: bytes

@dataclass
class ConnectionQuery:
    start: int
    most: int
    protocol: str | None = None
    search: str | None = None

@dataclass
class ListedConnection:
    number: int
    descriptor: int
    user: str
    protocol: str
    address: str
    since: int
    unsent_bytes: int
    queues: list[str]
    device: str | None = None
    platform: str | None = None
    grants: bytes | None = None

@dataclass
class ConnectionPage:
    connections: list[ListedConnection]
    onward: int | None = None

@dataclass
class Departure:
    connection: int
    user: str | None = None
    device: str | None = None
    code: int | None = None
    reason: str | None = None

@dataclass
class Kick:
    connection: int
    code: int

@dataclass
class Membership:
    connection: int
    groups: list[str]
    has_directs: bool

@dataclass
class Review:
    connections: list[int]
    users: list[str]
    logs: list[str]

@dataclass
class Findings:
    heads: list[str]
    kicks: list[Kick]
    memberships: list[Membership]
    forgotten: list[int] | None = None

@dataclass
class Holdings:
    connections: list[Departure]
    interests: list[Interest]
    holds: list[Hold]

@dataclass
class Lease:
    node: str
    address: str
    pid: int
    connections: int
    beat: int
    seconds: float
    draining: bool

@dataclass
class Renewal:
    forgotten: bool
    now: int
    logics: list[str]
    bulk_ops: list[str] | None = None
    rider_ops: list[str] | None = None

@dataclass
class Push:
    logic: str
    deliveries: list[Delivery]
    kicks: list[Kick]
    audit: bool
    lost: bool
    goodbye: bool

Node: Any
Logic: Any
Entry: Any
