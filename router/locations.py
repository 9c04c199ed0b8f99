"""Where each user's devices are connected."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from longline.common import names
from longline.common.errors import Close
from longline.common.rpc.messages import Departure, Session
from longline.router import scripts
from longline.router.redis.database import Database
from longline.router.redis.keys import key

_SWEEP_SIZE = 500


class ConnectionId(NamedTuple):
    node: str
    number: int

    def __str__(self) -> str:
        return f"{self.node}-{self.number:x}"

    @classmethod
    def parse(cls, field: bytes) -> "ConnectionId":
        node, _, number = field.decode().partition("-")
        return cls(node, int(number, 16))


@dataclass
class Verdict:
    """`outcome` is ok, late, revoked, kicked or replaced."""

    outcome: str
    since: int
    replaces: list[ConnectionId]


def _keys(user: str) -> tuple[str, str, str]:
    inbox = names.inbox_of(user)
    return key("route", inbox), key("user", inbox), key("revoked", inbox)


class Locations:
    """A user's route holds their connections. A node's index says whose routes to clean when it dies."""

    def __init__(self, database: Database, device_policy: str = "any") -> None:
        self._database, self._device_policy = database, device_policy

    def join(self, node: str, sessions: Sequence[Session], deadline: int) -> list[Verdict]:
        """Register new connections, and again those with a `since`."""
        if not sessions:
            return []
        # The index first: whatever fails in between, no route exists that a sweep cannot find.
        index = tuple(part for session in sessions for part in (session.connection, session.user))
        self._database.run(scripts.INDEX, [((key("users", node),), index)])
        items = [
            (
                _keys(session.user),
                (
                    str(ConnectionId(node, session.connection)),
                    session.since or "",
                    "" if session.issued_at is None else session.issued_at,
                    session.device or "",
                    session.platform or "",
                    session.protocol,
                ),
            )
            for session in sessions
        ]
        return [
            Verdict(outcome.decode(), since, [ConnectionId.parse(loser) for loser in losers])
            for outcome, since, losers in self._database.run(scripts.JOIN, items, (deadline, self._device_policy))
        ]

    def leave(self, node: str, departures: Sequence[Departure]) -> None:
        if not departures:
            return
        index, numbers = key("users", node), [departure.connection for departure in departures]
        items = []
        # An Entry that never got the answer to a login does not know whose it was.
        for departure, indexed in zip(departures, self._database.ask("HMGET", index, *numbers), strict=True):
            if user := departure.user or (indexed and indexed.decode()):
                arguments = (
                    str(ConnectionId(node, departure.connection)),
                    departure.code or "",
                    departure.reason or "",
                )
                items.append((_keys(user), arguments))
        self._database.run(scripts.LEAVE, items)
        self._database.ask("HDEL", index, *numbers)

    def held_by(self, node: str) -> Iterator[list[Departure]]:
        """A node's connections, a slice at a time, as lost."""
        for fields in self._database.scan_hash(key("users", node), _SWEEP_SIZE):
            yield [Departure(int(number), user.decode(), reason="node_lost") for number, user in fields]

    def kick(self, user: str, device: str | None, revoke: bool) -> list[ConnectionId]:
        [removed] = self._database.run(scripts.KICK, [(_keys(user), (device or "", int(revoke)))], durable=True)
        return [ConnectionId.parse(field) for field in removed]

    def is_revoked(self, user: str, issued_at: int | None) -> bool:
        revoked_at = self._database.ask("GET", _keys(user)[2])
        return revoked_at is not None and (issued_at is None or issued_at <= int(revoked_at))

    def describe(self, user: str) -> tuple[list[dict[str, Any]], dict[str, Any] | None]:
        """The user's connections, oldest first, and the last close."""
        route, record, _ = _keys(user)
        flat, closed = self._database.ask_each([("HGETALL", route), ("HGET", record, "closed")])
        connections = [_connection(field, value) for field, value in zip(flat[::2], flat[1::2], strict=True)]
        return sorted(connections, key=lambda connection: connection["since"]), closed and _last_close(closed)

    def erase(self, user: str) -> None:
        self._database.ask_each([("DEL", _keys(user)[1])], durable=True)


def _connection(field: bytes, value: bytes) -> dict[str, Any]:
    since, device, platform, protocol = value.decode().split("\n")
    return {
        "id": field.decode(),
        "node": ConnectionId.parse(field).node,
        "device": device or None,
        "platform": platform or None,
        "protocol": protocol,
        "since": int(since),
    }


def _last_close(value: bytes) -> dict[str, Any]:
    time, code, reason, device = value.decode().split("\n")
    return ({"code": int(code)} if code else {}) | {"reason": reason, "time": int(time), "device": device or None}


CLOSE_FOR_OUTCOME = {"revoked": Close.KICKED, "kicked": Close.KICKED, "replaced": Close.REPLACED}
