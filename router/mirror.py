"""A set of lines in Redis that cannot be looked up by name, so that each Logic keeps a copy."""

import secrets
from collections.abc import Callable, Sequence

from gevent.lock import Semaphore

from longline.router import scripts
from longline.router.redis.database import Database
from longline.router.redis.keys import key


class Mirror:
    """`on_change` is told a line, and whether it is there now. A removal spares a line of a later generation."""

    def __init__(
        self, database: Database, kind: str, on_reset: Callable[[], None], on_change: Callable[[str, bool], None]
    ) -> None:
        self._database, self._on_reset, self._on_change = database, on_reset, on_change
        self._keys = key(f"{kind}s", ""), key(f"{kind}-changes", "")
        self._version = b""
        self._updating = Semaphore()
        # For a caller to send along with its own commands, and give the reply to `reach`.
        self.ask_version = "LINDEX", self._keys[1], -1

    def change(self, lines: Sequence[tuple[str, int]], present: bool, *, durable: bool = False) -> None:
        if lines:
            item = self._keys, tuple(part for line in lines for part in line)
            shared = "+" if present else "-", secrets.token_hex(4)
            self._database.run(scripts.MIRROR_CHANGE, [item], shared, durable=durable)

    def refresh(self) -> None:
        self.reach(self._database.ask(*self.ask_version))

    def reach(self, version: bytes | None) -> None:
        if (version or b"") == self._version:
            return
        with self._updating:
            [(self._version, as_changes, lines)] = self._database.run(
                scripts.MIRROR_SINCE, [(self._keys, (self._version,))]
            )
            if not as_changes:
                self._on_reset()
            for line in lines:
                change = line.decode().partition(" ")[2] if as_changes else "+" + line.decode()
                self._on_change(change[1:], change[0] == "+")
