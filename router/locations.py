"""Where each user's devices are connected."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from longline.common import names
from longline.common.errors import Close
from longline.common.pacing import paced
from longline.common.rpc.messages import Departure, Session
from longline.router import refusals, scripts
from longline.router.absences import Absences
from longline.router.redis.database import Call, Database
from longline.router.redis.keys import key, user_keys
from longline.router.redis.script import as_jobs
from longline.router.redis.server import Command
from longline.router.scripts import Verdict

_SWEEP_SIZE = 500
_NODE_LOST = "node_lost"


def connection_id(node: str, number: int) -> str:
    return node + "-" + hex(number)[2:]


class ConnectionId(NamedTuple):
    node: str
    number: int

    def __str__(self) -> str:
        return connection_id(self.node, self.number)

    @classmethod
    def parse(cls, field: bytes) -> "ConnectionId":
        node, _, number = field.decode().partition("-")
        return cls(node, int(number, 16))


class Locations:
    """A user's route holds their connections. A node's index says whose routes to clean when it dies."""

    def __init__(self, database: Database, absences: Absences, device_policy: str) -> None:
        self._database, self._absences, self._device_policy = database, absences, device_policy
        self.refusals = refusals.Refusals(database)

    def join(self, node: str, sessions: Sequence[Session], deadline: int) -> list[Verdict]:
        """Register new connections, and again those with a `since`."""
        if not sessions:
            return []
        # The index first: whatever fails in between, no route exists that a sweep cannot find.
        rows = [(session.connection, session.user) for session in sessions]
        index = Call(scripts.INDEX, as_jobs((key("users", node),), rows))
        jobs = [
            (
                user_keys(session.user),
                scripts.Join(
                    connection_id(node, session.connection),
                    session.since or None,
                    session.issued_at,
                    session.device or "",
                    session.platform or "",
                    session.protocol or "",
                    session.asked_at or None,
                ),
            )
            for session in sessions
        ]
        join = Call(scripts.JOIN, jobs, scripts.JoinTerms(deadline, self._device_policy), tells_changes=True)
        results = self._database.run_in_order([index, join])[1]
        verdicts: list[Verdict] = [Verdict("ok", each, (), each) if type(each) is int else each for each in results]
        pairs = zip(sessions, verdicts, strict=True)
        if refused := [session.connection for session, each in pairs if each.outcome in CLOSE_FOR_OUTCOME]:
            self._database.ask("HDEL", key("users", node), *refused)
        return verdicts

    def forgotten(self, node: str, numbers: list[int], users: list[str]) -> list[int]:
        """Those of a node's connections that its index or their user's route lacks. It costs far less than `join`."""
        if not numbers:
            return []
        questions: list[Command] = [("HMGET", key("users", node), *numbers)]
        for number, user in zip(numbers, users, strict=True):
            questions.append(("HEXISTS", key("route", names.inbox_of(user)), connection_id(node, number)))
        indexed, *routed = self._database.ask_each(questions)
        return [number for at, number in enumerate(numbers) if not (indexed[at] and routed[at])]

    def leave(self, node: str, departures: Sequence[Departure]) -> None:
        if not departures:
            return
        index, numbers = key("users", node), [departure.connection for departure in departures]
        # An Entry that never got the answer to a login does not know whose it was.
        known = [
            (user, departure)
            for departure, indexed in zip(departures, self._database.ask("HMGET", index, *numbers), strict=True)
            if (user := departure.user or (indexed and indexed.decode()))
        ]
        jobs = [
            (
                user_keys(user),
                scripts.Leave(connection_id(node, each.connection), str(each.code or ""), each.reason or ""),
            )
            for user, each in known
        ]
        leaving = [
            gone for gone, is_leaving in zip(known, self._database.run(scripts.LEAVE, jobs), strict=True) if is_leaving
        ]
        # The users of a dead Entry have had most of its lease to come back.
        self._absences.schedule({user: departure.reason != _NODE_LOST for user, departure in leaving})
        self._database.ask("HDEL", index, *numbers)

    def count(self, node: str) -> int:
        return int(self._database.ask("HLEN", key("users", node)))

    def held_by(self, node: str) -> Iterator[list[Departure]]:
        """A node's connections, a slice at a time, as lost."""
        for fields in self._database.scan_hash(key("users", node), _SWEEP_SIZE):
            yield [Departure(int(number), user.decode(), reason=_NODE_LOST) for number, user in fields]

    def kick(
        self, user: str, device: str | None, revoke: bool, only_find: bool = False
    ) -> Iterator[list[ConnectionId]]:
        """Removes a slice of the connections at each step."""
        cursor = None
        while cursor != b"0":
            job = user_keys(user), scripts.Removal(device, revoke, cursor or b"0", only_find)
            [(cursor, removed)] = self._database.run(scripts.KICK, [job], durable=True)
            yield [ConnectionId.parse(field) for field in removed]

    def is_revoked(self, user: str, issued_at: int | None) -> bool:
        revoked_at = self._database.ask("GET", user_keys(user)[2])
        return revoked_at is not None and (issued_at is None or issued_at <= int(revoked_at))

    def describe(self, user: str) -> tuple[list[dict[str, Any]], dict[str, Any] | None]:
        """The user's connections, oldest first, and the last close."""
        route, record, _ = user_keys(user)
        fields = dict(chain.from_iterable(self._database.scan_hash(route, _SWEEP_SIZE)))
        closed = self._database.ask("HGET", record, "closed")
        connections = [_connection(field, value) for field, value in paced(fields.items())]
        return sorted(connections, key=lambda connection: connection["since"]), closed and _last_close(closed)

    def obstacles(self, user: str) -> dict[str, object]:
        """The user's `last_refusal` and `revoked_at`, if they have them."""
        _, record, revocation = user_keys(user)
        refused, revoked = self._database.ask_each([("HGET", record, "refused"), ("GET", revocation)])
        found = {"last_refusal": refused and refusals.decode(refused), "revoked_at": revoked and int(revoked)}
        return {name: value for name, value in found.items() if value}

    def erase(self, user: str) -> None:
        self.refusals.forget(user)
        self._database.ask_each([("UNLINK", user_keys(user)[1])], durable=True)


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
