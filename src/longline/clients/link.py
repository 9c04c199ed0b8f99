"""The threads that keep a session connected: one connects and reads, and one writes."""

import math
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from websockets.sync.client import ClientConnection, connect

from longline.clients import shell
from longline.clients.errors import Error
from longline.clients.session import Session, log


class Link:
    def __init__(self, session: Session, options: dict[str, Any], get_token: Callable[[], str] | None) -> None:
        self._session, self._options, self._get_token = session, options, get_token
        self._lock = threading.RLock()
        self._news, self._work = threading.Condition(self._lock), threading.Condition(self._lock)
        self._next_poll = math.inf
        self._runner: threading.Thread | None = None
        self._websocket: ClientConnection | None = None

    @contextmanager
    def session(self) -> Iterator[Session]:
        """The only way to touch the session. Whoever waits for a change is woken afterwards."""
        with self._lock:
            try:
                yield self._session
            finally:
                self._wake()

    def wait(self, ready: Callable[[], object], timeout: float | None) -> bool:
        """Wait, inside `session()`, until `ready` holds or the session has ended. False if time ran out."""
        if self._runner is None and not self._session.ended:
            self._runner = _start(self._run)
        self._wake()
        return bool(self._news.wait_for(lambda: ready() or self._session.ended, timeout))

    def join(self) -> None:
        """After the session has ended. A thread that is still opening a connection ends by itself."""
        if self._runner and self._runner is not threading.current_thread() and self._websocket:
            self._runner.join(shell.CLOSE_SECONDS)
            self._cut()

    def _wake(self) -> None:
        self._news.notify_all()
        if not self._session.linked or self._session.poll_at < self._next_poll:
            self._work.notify()

    def _run(self) -> None:
        try:
            while self._wait_to_connect():
                if self._session.credentials.needed_for_login(time.monotonic()):
                    self._renew_token(for_login=True)
                    if self._session.credentials.token is None:
                        continue
                try:
                    with connect(**self._options) as websocket:
                        self._converse(websocket)
                except shell.NETWORK_ERRORS as failure:
                    with self.session() as session:
                        shell.report_failure(session, failure)
        except Exception as failure:
            log.exception("the client has stopped")
            with self.session() as session:
                session.end(Error("closed", f"the client has stopped: {failure!r}"))

    def _wait_to_connect(self) -> bool:
        with self._lock:
            self._news.wait_for(lambda: self._session.ended, max(self._session.reconnect_at - time.monotonic(), 0))
            return not self._session.ended

    def _converse(self, websocket: ClientConnection) -> None:
        with self.session() as session:
            login = session.opened()
            self._websocket = websocket
        writer = _start(self._write, websocket, login)
        try:
            while session.linked:
                frame = websocket.recv(session.silence_limit)
                with self.session():
                    session.received(frame, time.monotonic())
        except shell.NETWORK_ERRORS as failure:
            with self.session():
                if session.linked:
                    shell.report_failure(session, failure)
        finally:
            writer.join(shell.CLOSE_SECONDS)
            self._cut()
            self._websocket = None
        writer.join()

    def _write(self, websocket: ClientConnection, login: bytes) -> None:
        # A failure here is one for the reader too, which reports it.
        with suppress(*shell.NETWORK_ERRORS):
            frames = [login]
            while self._session.linked:
                for frame in frames:
                    websocket.send(frame, text=True)
                frames = self._next_frames()
            websocket.close()

    def _next_frames(self) -> list[bytes]:
        with self.session() as session:
            self._next_poll = session.poll_at
            if session.linked and (delay := self._next_poll - time.monotonic()) > 0:
                self._work.wait(None if delay == math.inf else delay)
            if session.logged_in and session.credentials.claim_renewal(time.monotonic()):
                # In a thread of its own, since heartbeats must go on while the application is asked.
                _start(self._renew_token, False)
            return session.poll(time.monotonic())

    def _renew_token(self, for_login: bool) -> None:
        assert self._get_token
        try:
            token = self._get_token()
            with self.session() as session:
                session.credentials.renewed(token, time.monotonic(), time.time())
        except Exception as failure:
            with self.session() as session:
                shell.report_token_failure(session, failure, for_login)

    def _cut(self) -> None:
        """A write to a dead peer blocks, and holds the lock that an orderly close needs."""
        if websocket := self._websocket:
            with suppress(OSError):
                websocket.socket.shutdown(socket.SHUT_RDWR)


def _start(target: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name="longline-client", daemon=True)
    thread.start()
    return thread
