"""This Entry's lease: one renewal keeps all its routes alive, so a client's heartbeat costs Redis nothing."""

import math
import os
import time

import gevent
from gevent.event import Event

from longline.common import addresses
from longline.common.config.settings import Settings
from longline.common.errors import Unavailable
from longline.common.pacing import until_beat
from longline.common.rpc.client import RpcClient
from longline.common.rpc.messages import Lease, Renewal
from longline.entry.cluster.logic_link import LogicLink, Logics
from longline.entry.cluster.op_kinds import OpKinds
from longline.entry.cluster.reports import Reports
from longline.entry.online.registry import Online


class LeaseKeeper:
    def __init__(
        self,
        node: str,
        rpc_port: int,
        settings: Settings,
        logics: Logics,
        online: Online,
        reports: Reports,
        op_kinds: OpKinds,
    ) -> None:
        self._node, self._rpc_port, self._settings = node, rpc_port, settings
        self._online, self._reports, self._op_kinds = online, reports, op_kinds
        # A stalled Logic must be given up on well within the lease.
        self._link = LogicLink(logics, 0, min(settings.rpc_seconds, settings.lease_seconds / 4))
        self._interval = min(1, settings.lease_seconds / 10)
        self._beat = 1
        self._clock_offset = 0.0
        self._logics: set[str] = set()
        self._accounted_for: dict[str, float] = {}
        self._renewed_at = math.inf
        self._tried = Event()
        self.registered = Event()
        self.draining = False

    def is_ready(self) -> bool:
        """Whether a load balancer should send clients here."""
        return self.registered.is_set() and not self.draining

    def in_redis_time(self, moment: float) -> int:
        return int(moment * 1000 + self._clock_offset)

    def deadline(self) -> int:
        """When a call that starts now will have been given up, on Redis's clock."""
        return self.in_redis_time(time.monotonic() + self._settings.rpc_seconds)

    def account_for(self, logic: str) -> None:
        """This Logic has said goodbye, or its link has broken: the end of its lease will be no news."""
        self._accounted_for[logic] = time.monotonic()

    def count_on(self, logic: str) -> None:
        """This Logic has a link again."""
        self._accounted_for.pop(logic, None)

    def let_renewal_go_first(self) -> None:
        """After a pause we may have been swept. What we registered without a lease, nobody would sweep if we died."""
        if time.monotonic() - self._renewed_at > self._settings.lease_seconds / 2:
            self._tried.wait(self._settings.rpc_seconds)

    def run(self) -> None:
        while True:
            lost_answers = self._link.lost_answers
            try:
                renewal = self._link.attempt(self._renew)
            except Unavailable:
                if self.registered.is_set():
                    self._reports.request_audit()
            else:
                self._note(renewal, answer_lost=self._link.lost_answers != lost_answers)
            tried, self._tried = self._tried, Event()
            tried.set()
            gevent.sleep(until_beat(self._interval))

    def resign(self, link: LogicLink) -> None:
        link.call("resign", self._node)

    def _renew(self, client: RpcClient) -> Renewal:
        settings = self._settings
        everywhere = settings.rpc_host in ("0.0.0.0", "::")
        host = settings.advertise or (client.local_host if everywhere else settings.rpc_host)
        address = addresses.join_address(host, self._rpc_port)
        lease = Lease(
            self._node, address, os.getpid(), self._online.logged_in, self._beat, settings.lease_seconds, self.draining
        )
        renewal: Renewal = client.call("renew", lease)
        return renewal

    def _note(self, renewal: Renewal, answer_lost: bool) -> None:
        self._beat, self._renewed_at = self._beat + 1, time.monotonic()
        self._clock_offset = renewal.now - time.monotonic() * 1000
        self._op_kinds.learn(renewal)
        # A Logic that died before it had a link to us leaves no other trace.
        vanished = self._logics.difference(renewal.logics, self._accounted_for)
        self._logics = set(renewal.logics)
        # One that is not listed may yet be, in an answer that was on its way.
        recent = time.monotonic() - self._settings.lease_seconds
        self._accounted_for = {
            logic: when for logic, when in self._accounted_for.items() if logic in self._logics or when > recent
        }
        # The answer that was lost may have been the one that said "forgotten".
        if self.registered.is_set() and (renewal.forgotten or vanished or answer_lost):
            self._reports.request_audit(lost=renewal.forgotten or bool(vanished))
        self.registered.set()
