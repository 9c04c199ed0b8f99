"""Finding Logic, and calling it until one answers."""

import random
import socket
import time
from collections.abc import Callable
from typing import Any

import gevent
import gevent.socket

from longline.common.addresses import join_address, split_address
from longline.common.config.settings import Settings
from longline.common.errors import Unavailable
from longline.common.logs import log
from longline.common.pacing import until_beat
from longline.common.rpc import messages
from longline.common.rpc.client import RpcClient
from longline.common.rpc.messages import Page, Read, Refused
from longline.common.rpc.wire import Trust
from longline.entry import gauges

Address = tuple[str, int]

_PROBE_SECONDS = 0.5
_RESOLVE_SECONDS = 3
_RETRY_SECONDS = 0.1
# Long enough to ride out a restart of the only Logic, in units of `rpc_seconds`.
_PATIENCE = 4


class Logics:
    """The addresses of Logic. One that fails is left alone until a probe has got through to it."""

    def __init__(self, settings: Settings, trust: Trust) -> None:
        self._names = [split_address(name) for name in settings.logic_addresses]
        self._trust, self.seconds = trust, settings.rpc_seconds
        self._resolved: dict[Address, list[Address]] = {}
        self._all: list[Address] = []
        self._shunned: set[Address] = set()
        self._offset = random.randrange(1 << 16)
        self.usable: list[Address] = []
        self.down_since: float | None = None

    def choose(self, slot: int, tries: int, refusing: set[Address]) -> Address | None:
        """The same address for the same slot while nothing changes. With none usable, each in turn."""
        for addresses, turn in ((self.usable, 0), (self._all, tries)):
            if refusing:
                addresses = [address for address in addresses if address not in refusing]
            if addresses:
                return addresses[(self._offset + slot + turn) % len(addresses)]
        return None

    def dial(self, address: Address, seconds: float) -> RpcClient:
        return RpcClient(messages.Logic, address, self._trust, seconds)

    def shun(self, address: Address, error: Exception) -> None:
        gauges.LOGIC_FAILURES.inc()
        if address not in self._shunned:
            log.warning("cannot use a Logic", address=join_address(*address), cause=error)
            self._shunned.add(address)
            self._update()

    def welcome(self, address: Address) -> None:
        self.down_since = None
        if address in self._shunned:
            self._shunned.remove(address)
            self._update()

    def keep_resolving(self) -> None:
        while True:
            for name in self._names:
                try:
                    found = gevent.socket.getaddrinfo(*name, type=socket.SOCK_STREAM)
                    self._resolved[name] = sorted({(str(info[4][0]), name[1]) for info in found})
                except OSError as error:
                    # The last known addresses are better than none.
                    if name not in self._resolved:
                        log.warning("cannot resolve a Logic", host=name[0], cause=error)
                        self._resolved[name] = []
            self._all = list(dict.fromkeys([address for found in self._resolved.values() for address in found]))
            self._shunned.intersection_update(self._all)
            self._update()
            gevent.sleep(until_beat(_RESOLVE_SECONDS) if self.usable else _PROBE_SECONDS)

    def keep_probing(self) -> None:
        while True:
            gevent.sleep(until_beat(_PROBE_SECONDS))
            if self._shunned:
                gevent.joinall([gevent.spawn(self._probe, address) for address in self._shunned])

    def _probe(self, address: Address) -> None:
        try:
            with self.dial(address, self.seconds) as client:
                client.call("check")
        except (OSError, Refused):
            return
        self.welcome(address)

    def _update(self) -> None:
        self.usable = [address for address in self._all if address not in self._shunned]


class LogicLink:
    """One greenlet's way to Logic. What it calls must be safe to repeat."""

    def __init__(self, logics: Logics, slot: int, seconds: float | None = None) -> None:
        self._logics, self._slot, self._seconds = logics, slot, seconds or logics.seconds
        self._client: RpcClient | None = None
        self._address: Address | None = None
        self.lost_answers = 0

    def call(self, method: str, *arguments: object) -> Any:
        return self.attempt(lambda client: client.call(method, *arguments))

    def read(self, reads: list[Read]) -> list[Page]:
        pages: list[Page] = self.call("read", reads)
        return pages

    def attempt(self, call: Callable[[RpcClient], Any]) -> Any:
        """Raises `Unavailable` once every Logic has refused, or none has answered for too long."""
        logics, began = self._logics, time.monotonic()
        refusing: set[Address] = set()
        failure: Exception = ConnectionError("no address of Logic is known")
        tries = 0
        while True:
            address = logics.choose(self._slot, tries, refusing)
            if address:
                try:
                    result = call(self._connect(address))
                except Refused as error:
                    refusing.add(address)
                    failure = Unavailable(error.reason)
                    logics.shun(address, failure)
                except OSError as error:
                    self._client = None
                    self.lost_answers += 1
                    failure = error
                    logics.shun(address, error)
                else:
                    logics.welcome(address)
                    return result
            tries += 1
            if not logics.usable:
                if refusing:
                    raise Unavailable(str(failure))
                logics.down_since = logics.down_since or began
                gevent.sleep(_RETRY_SECONDS if tries > 1 else 0)
            if time.monotonic() - min(began, logics.down_since or began) > _PATIENCE * logics.seconds or (
                refusing and not address
            ):
                raise Unavailable(f"Logic does not answer: {failure}")

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def _connect(self, address: Address) -> RpcClient:
        if self._client is None or address != self._address:
            self.close()
            self._client, self._address = self._logics.dial(address, self._seconds), address
        return self._client
