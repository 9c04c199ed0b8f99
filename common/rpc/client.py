"""The calling end of an RPC link."""

import socket
from types import TracebackType
from typing import Any, Self

import gevent.socket
from thriftpy2.thrift import TClient, TException

from longline.common.rpc.messages import Refused
from longline.common.rpc.wire import Trust, thrift_protocol, tune

# A paused process still accepts connections, so the handshake is what shows that it is there.
_HANDSHAKE_SECONDS = 2.0


class RpcClient:
    """A connected link, for one greenlet at a time. After an `OSError` it is closed for good."""

    def __init__(self, service: Any, address: tuple[str, int], trust: Trust, seconds: float, node: str = "") -> None:
        self._socket: socket.socket = gevent.socket.create_connection(address, min(seconds, _HANDSHAKE_SECONDS))
        try:
            tune(self._socket)
            self._socket = trust.secure(self._socket, answering=False)
            found = trust.approach(self._socket)
            if node and found != node:
                raise ConnectionRefusedError(f"node {found} has taken over the address of node {node}")
            self.local_host: str = self._socket.getsockname()[0]
        except BaseException:
            self._socket.close()
            raise
        self._socket.settimeout(seconds)
        self._client = TClient(service, thrift_protocol(self._socket))

    def call(self, method: str, *arguments: object) -> Any:
        try:
            return getattr(self._client, method)(*arguments)
        except Refused:
            raise
        except BaseException as error:
            # thriftpy2 ignores sequence ids: the next call would be given this one's late answer.
            self.close()
            if isinstance(error, TException):
                raise ConnectionError(f"{method} failed: {error}") from error
            raise

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()
