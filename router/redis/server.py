"""One Redis server: its idle connections, and pipelines over them."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import hiredis
import redis

Command = tuple[str | bytes | int | float, ...]

_MAX_IDLE = 32

_pack: Callable[[Any], bytes] = hiredis.pack_command


class _Connection(Protocol):
    def send_packed_command(self, command: list[bytes], check_health: bool) -> None: ...

    def read_response(self) -> Any: ...

    def disconnect(self) -> None: ...


class Server:
    """redis-py's client retries on its own and costs 68 us a command, so only its connections are used."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = dict(options)
        self._connection_class = self._options.pop("connection_class", redis.Connection)
        self.name: str = options.get("path") or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"
        self.replicas: int | None = None
        self._idle: list[_Connection] = []

    def send(self, commands: Sequence[Command]) -> _Connection:
        """Start a pipeline, for `receive` to finish."""
        connection = self._idle.pop() if self._idle else self._connection_class(**self._options)
        try:
            connection.send_packed_command([b"".join(map(_pack, commands))], check_health=False)
        except redis.RedisError:
            self.disconnect()
            raise
        return connection

    def receive(self, connection: _Connection, count: int) -> list[Any]:
        """The replies, with a `ResponseError` in the place of each command that was refused."""
        replies = []
        for _ in range(count):
            try:
                replies.append(connection.read_response())
            except redis.ResponseError as error:
                replies.append(error)
            except redis.RedisError:
                self.disconnect()
                raise
        if len(self._idle) < _MAX_IDLE:
            self._idle.append(connection)
        else:
            connection.disconnect()
        return replies

    def ask(self, *command: str | bytes | int) -> Any:
        [reply] = self.receive(self.send([command]), 1)
        if isinstance(reply, redis.ResponseError):
            raise reply
        return reply

    def info(self, *sections: str) -> dict[str, str]:
        lines = self.ask("INFO", *sections).decode(errors="replace").splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def disconnect(self) -> None:
        """When one connection has broken, the idle ones most likely have too."""
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.disconnect()
