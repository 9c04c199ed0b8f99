"""Accepting clients, within the open files that the process has."""

import errno
import resource
import socket
import sys
import time
import typing
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from longline.common.logs import log
from longline.common.net.shares import Share
from longline.entry.net import loop
from longline.entry.protocols.base import Protocol

_ACCEPTS_A_TURN = 32
_REST_SECONDS = 0.1
_HOLD_BACK_SECONDS = 0.01
_OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_FILES_FOR_LINKS = 256


def max_sockets() -> int:
    """Some files are kept back, so that the links to Logic can always be made again."""
    return _max_sockets_in(int(time.monotonic()))


@lru_cache(maxsize=1)
def _max_sockets_in(second: int) -> int:
    """An operator can raise the limit of a running process, but a system call for each login costs too much."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return limit - min(_FILES_FOR_LINKS, limit // 4)


class SocketCount(typing.Protocol):
    @property
    def sockets(self) -> int: ...


class Listener:
    def __init__(
        self,
        listener: socket.socket,
        new_protocol: Callable[[], Protocol],
        online: SocketCount,
        share: Share,
        has_room: Callable[[], bool],
        on_accept: Callable[[socket.socket, str, Protocol], object],
    ) -> None:
        self._socket, self._new_protocol, self._online, self._on_accept = listener, new_protocol, online, on_accept
        # As gevent does. `accept` spends longer on making enums of the family and the type than the kernel does.
        self._take: Callable[[], tuple[int, Any]] = listener._accept  # type: ignore[attr-defined]
        self._share, self._has_room = share, has_room
        self._family = int(listener.family)
        self._watcher = loop.watch(listener.fileno(), loop.READABLE)
        self._stopped = self._short_of_files = False

    def start(self) -> None:
        if not self._stopped:
            self._watcher.start(self._on_waiting)

    def stop(self) -> None:
        self._stopped = True
        self._watcher.stop()

    def _on_waiting(self) -> None:
        if self._share.is_door_anothers() or self._share.is_exceeded_by(self._online.sockets):
            self._share.leave_door()
            self._watcher.stop()
            loop.later(_HOLD_BACK_SECONDS, self._look_again)
        elif self._accept():
            # One that turns clients away also keeps up, and must not keep them from the others.
            (self._share.keep_door if self._has_room() else self._share.leave_door)()

    def _look_again(self) -> None:
        if self._share.is_door_anothers():
            loop.later(_HOLD_BACK_SECONDS, self._look_again)
        elif not self._stopped:
            self.start()
            # The others may be stalled, so after this long it takes a turn beyond its share.
            if self._share.is_door_deserted():
                self._accept()

    def _accept(self) -> bool:
        """Returns whether clients were waiting, and it has taken them all."""
        most = max_sockets()
        for count in range(_ACCEPTS_A_TURN):
            if self._online.sockets >= most:
                self._rest()
                break
            try:
                descriptor, address = self._take()
            except BlockingIOError:
                self._short_of_files = False
                return count > 0
            except OSError as error:
                if error.errno in _OUT_OF_RESOURCES:
                    self._rest()
                    break
                continue
            peer = socket.socket(self._family, socket.SOCK_STREAM, 0, descriptor)
            peer.setblocking(False)
            self._on_accept(peer, sys.intern(address[0]), self._new_protocol())
        return False

    def _rest(self) -> None:
        """The listener stays readable, so trying again at once would spin."""
        if not self._short_of_files:
            log.warning("out of open files: new clients wait", sockets=self._online.sockets)
        self._short_of_files = True
        self._watcher.stop()
        loop.later(_REST_SECONDS, self.start)
