"""A set of lines in Redis that cannot be looked up by name, so that each Logic keeps a copy."""

import secrets
from collections.abc import Callable, Iterable
from typing import Generic, Protocol, TypeVar

from gevent.lock import Semaphore

from longline.common.pacing import paced
from longline.router import scripts
from longline.router.redis.database import Call, Database
from longline.router.redis.keys import key
from longline.router.redis.script import as_jobs

_SCAN_SIZE = 500


class Copy(Protocol):
    def change(self, line: str, present: bool) -> None:
        """It may be told the same twice."""


C = TypeVar("C", bound=Copy)


class Mirror(Generic[C]):
    """A removal spares a line of a later generation."""

    def __init__(self, database: Database, kind: str, new_copy: Callable[[], C]) -> None:
        self._database, self._new_copy = database, new_copy
        self._keys = key(f"{kind}s", ""), key(f"{kind}-changes", "")
        self.copy = new_copy()
        self._version = b""
        self._updating = Semaphore()
        # For a caller to send one of along with its own commands, and give the reply to `reach`.
        self.ask_version = "LINDEX", self._keys[1], -1
        self.call_for_version = Call(scripts.MIRROR_VERSION, [((self._keys[1],), ())])

    def change(self, lines: Iterable[tuple[str, int]], present: bool, *, durable: bool = False) -> None:
        shared = "+" if present else "-", secrets.token_hex(4)
        self._database.run(scripts.MIRROR_CHANGE, as_jobs(self._keys, lines), shared, durable=durable)

    def require_room(self) -> None:
        """A full Redis takes any change, since its readers must be able to subscribe. Others ask here first."""
        self._database.run(scripts.ROOM, [(self._keys, ())])

    def refresh(self) -> None:
        self.reach(self._database.ask(*self.ask_version))

    def reach(self, version: bytes | None) -> None:
        if (version or b"") == self._version:
            return
        with self._updating:
            more = True
            while more:
                [found] = self._database.run(scripts.MIRROR_SINCE, [(self._keys, (self._version,))])
                if found is None:
                    self._load()
                    continue
                changes, more = found
                for change in changes:
                    signed = change.decode().partition(" ")[2]
                    self.copy.change(signed[1:], signed[0] == "+")
                    self._version = change

    def _load(self) -> None:
        """A scan may or may not see what changes while it runs, which is why the version is read before it."""
        version, copy = self._database.ask(*self.ask_version), self._new_copy()
        for fields in paced(self._database.scan_hash(self._keys[0], _SCAN_SIZE) if version else ()):
            for line, _ in fields:
                copy.change(line.decode(), True)
        self._version, self.copy = version or b"", copy
