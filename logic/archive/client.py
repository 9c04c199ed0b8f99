"""The archive, as Logic calls it: a process of its own, with one connection that writes and a few that read."""

import contextlib
import pickle
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

import gevent
from gevent.lock import Semaphore
from gevent.queue import Empty, LifoQueue
from prometheus_client import Gauge

from longline.common.errors import Unavailable
from longline.common.logs import log
from longline.logic.archive.records import Failure
from longline.logic.archive.tables.sql import Sql

P = ParamSpec("P")
T = TypeVar("T")

# A look-up has its own connection since a sender may be waiting for it, and searches since they can be slow.
# `tidy` shares the connection of `write`, for calls that often write nothing.
Role = Literal["write", "tidy", "look_up", "read", "search"]
_CONNECTIONS: dict[Role, int] = {"write": 1, "look_up": 1, "read": 2, "search": 2}
_WRITE_SECONDS = 60
_RESTART_SECONDS = 0.5

_UP = Gauge("longline_archive_up", "Whether the archive answered this Logic when last asked.", ["archive"])


class ArchiveFailed(Unavailable):
    def __init__(self, failure: Failure) -> None:
        super().__init__(f"the archive is not available: {failure.cause}")
        self.failure = failure


class _Link:
    def __init__(self) -> None:
        self.ours, self.theirs = socket.socketpair()
        self._answers = self.ours.makefile("rb")

    def ask(self, request: object) -> Any:
        self.ours.sendall(pickle.dumps(request, pickle.HIGHEST_PROTOCOL))
        return pickle.load(self._answers)


class _Process:
    def __init__(self) -> None:
        links = [(role, _Link()) for role, count in _CONNECTIONS.items() for _ in range(count)]
        descriptors = [link.theirs.fileno() for _, link in links]
        command = [sys.executable, "-P", "-m", "longline.logic.archive.tables.worker", *map(str, descriptors)]
        self.child = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=descriptors)
        self.started_at = time.monotonic()
        self.idle: dict[Role, LifoQueue[_Link]] = {role: LifoQueue() for role in _CONNECTIONS}
        for role, link in links:
            link.theirs.close()
            self.idle[role].put(link)
        self.idle["tidy"] = self.idle["write"]


class Archive:
    def __init__(self, read_seconds: float) -> None:
        self._read_seconds = read_seconds
        self._url = ""
        self._process: _Process | None = None
        # Starting a process gives way to other greenlets, which would each start one too.
        self._starting = Semaphore()
        self.is_on = self.is_paired = self.is_failing = False
        # The URL without its password, and the id that the store knows its archive by.
        self.name = ""
        self.id: str | None = None

    def turn_on(self, url: str, name: str) -> None:
        self._url, self.name, self.is_on = url, name, True

    def close(self) -> None:
        if self._process:
            self._process.child.kill()
            self._process.child.wait()

    def call(
        self, role: Role, function: Callable[Concatenate[Sql, P], T], *arguments: P.args, **keywords: P.kwargs
    ) -> T:
        """Runs a function of `tables` in the archive's process. It must be safe to repeat."""
        seconds = _WRITE_SECONDS if role in ("write", "tidy") else self._read_seconds
        deadline = time.monotonic() + seconds
        answer: Any = Failure(f"it gave no answer within {seconds:g} seconds", may_pass=True)
        with contextlib.suppress(Empty):
            with self._starting:
                process = self._running()
            link = process.idle[role].get(timeout=seconds)
            # In a greenlet of its own, so that the link is not used again before its answer has come.
            exchange = gevent.spawn(self._exchange, process, role, link, (self._url, self.id, function, arguments))
            exchange.join(max(0, deadline - time.monotonic()))
            answer = exchange.value if exchange.ready() else answer
        if isinstance(answer, Failure):
            if role in ("write", "tidy"):
                self.note(answer)
            raise ArchiveFailed(answer)
        if role == "write":
            self.note(None)
        result: T = answer
        return result

    def _running(self) -> _Process:
        process = self._process
        if process and process.child.poll() is None:
            return process
        if process and time.monotonic() - process.started_at < _RESTART_SECONDS:
            raise ArchiveFailed(Failure("its process has ended", may_pass=True))
        try:
            self._process = _Process()
        except OSError as error:
            raise ArchiveFailed(Failure(f"its process cannot start: {error.strerror}", may_pass=True)) from None
        return self._process

    def _exchange(self, process: _Process, role: Role, link: _Link, request: object) -> Any:
        try:
            return link.ask(request)
        except (OSError, EOFError, pickle.UnpicklingError):
            process.child.kill()
            return Failure("its process has ended", may_pass=True)
        finally:
            process.idle[role].put(link)

    def note(self, failure: Failure | None) -> None:
        """A full disk fails only writes, and a slow search says nothing of the rest. So it is writes that count."""
        if failure and not self.is_paired:
            # Start-up either ends with the cause, or goes on and meets the failure again.
            return
        if failure and not self.is_failing:
            log.warning("the archive is failing, so Redis holds more", archive=self.name, cause=failure.cause)
        elif self.is_failing and not failure:
            log.info("the archive works again", archive=self.name)
        self.is_failing = failure is not None
        _UP.labels(self.name).set(not failure)
