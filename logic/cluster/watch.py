"""Logic's round: renew its own lease, follow Redis and the Entries, and clean up after the dead."""

import os
import secrets
import time

import gevent
from prometheus_client import Counter

from longline.common.errors import Unavailable
from longline.common.logs import log
from longline.common.pacing import until_beat
from longline.logic.cluster.audit_requests import AuditRequests
from longline.logic.cluster.losses import Losses
from longline.logic.delivery.courier import Courier
from longline.logic.logs.epoch import Epoch
from longline.logic.queues.holds import Holds
from longline.router.leases import Leases, Node
from longline.router.locations import Locations
from longline.router.redis.database import Database
from longline.router.routes import Routes

# With a round's delay at either end, a dead node's users are offline within its lease.
_SILENT_SHARE = 0.7

_DEATHS = Counter("longline_nodes_lost", "Nodes that this Logic declared dead.")


class Watch:
    def __init__(
        self,
        database: Database,
        epoch: Epoch,
        leases: Leases,
        locations: Locations,
        routes: Routes,
        holds: Holds,
        courier: Courier,
        audits: AuditRequests,
        lease_seconds: float,
    ) -> None:
        self._database, self._epoch, self._leases = database, epoch, leases
        self._locations, self._routes, self._holds, self._courier = locations, routes, holds, courier
        self._lease_seconds = lease_seconds
        self._interval = min(1, lease_seconds / 10)
        self._seen: dict[Node, float] = {}
        self._healthy_since = self._last_round = time.monotonic()
        self._sweeping: set[str] = set()
        self._audits, self._losses = audits, Losses()
        self.nodes: dict[str, Node] = {}
        self.draining = self.has_archive = False

    def is_first_logic(self, node_id: str) -> bool:
        """For work that one Logic does for all, and that may be done twice or skipped while Logics come and go."""
        return all(node.id >= node_id for node in self.nodes.values() if node.tier == "logic" and not node.dead)

    def all_logics_have_the_archive(self) -> bool:
        """One that lacks it stops using Redis within a second, and its lease then runs out."""
        return all(node.has_archive for node in self.nodes.values() if node.tier == "logic" and not node.dead)

    def keep(self, node_id: str, address: str) -> None:
        while True:
            self._audits.arrived.wait(until_beat(self._interval))
            self._audits.arrived.clear()
            try:
                self.round(node_id, address)
            except Unavailable:
                self._healthy_since = time.monotonic()
            gevent.sleep(self._interval / 10)

    def round(self, node_id: str, address: str) -> None:
        self._database.survey()
        self._epoch.refresh()
        forgotten = self.renew(node_id, address)
        first_round, self.nodes = not self.nodes, self._leases.read()
        self._courier.follow(self.nodes.values())
        self._audits.is_wanted |= forgotten and not first_round
        self.request_audits()
        self._judge()

    def renew(self, node_id: str, address: str) -> bool:
        """Returns whether Redis had forgotten this Logic."""
        nonce = secrets.token_hex(4)
        own = Node(
            node_id,
            "logic",
            address,
            os.getpid(),
            0,
            self.draining,
            self._lease_seconds,
            0,
            nonce,
            has_archive=self.has_archive,
        )
        return self._leases.renew(own)[0]

    def request_audits(self) -> None:
        if self._audits.is_wanted:
            self._courier.warn(lost=self._audits.has_loss)
            self._audits.is_wanted = self._audits.has_loss = False

    def _judge(self) -> None:
        now = time.monotonic()
        # While we were stalled ourselves, the Entries may have had no one to renew their leases with.
        if now - self._last_round > self._lease_seconds / 2:
            self._healthy_since = now
        self._last_round, self._healthy_since = now, max(self._healthy_since, self._audits.interrupted_at)
        self._seen = {node: self._seen.get(node, now) for node in self.nodes.values()}
        self._losses.review(self.nodes, now)
        for node, unchanged_since in self._seen.items():
            silent = now - unchanged_since >= node.seconds * _SILENT_SHARE and now - self._healthy_since >= node.seconds
            if (node.dead or silent) and node.id not in self._sweeping:
                self._sweeping.add(node.id)
                gevent.spawn(self._bury, node, unchanged_since)

    def _bury(self, node: Node, heard: float) -> None:
        try:
            if not node.dead and self._leases.declare_dead(node):
                _DEATHS.inc()
                self._losses.note(node, heard)
                log.warning("declared a node dead", node=node.id, its_tier=node.tier, address=node.address)
            self.sweep(node.id)
        except Unavailable:
            self._healthy_since = time.monotonic()
        finally:
            self._sweeping.discard(node.id)

    def sweep(self, node_id: str) -> None:
        """Remove all that a node holds, and then its lease, if it has been declared dead."""
        dead = self._leases.find(node_id)
        if not dead or not dead.dead:
            return
        for departures in self._locations.held_by(node_id):
            self._locations.leave(node_id, departures)
            if self._has_revived(dead):
                return
        for interests in self._routes.held_by(node_id):
            self._courier.report_stale_rosters(self._routes.remove(node_id, interests), but=node_id)
            if self._has_revived(dead):
                return
        for holds in self._holds.held_by(node_id):
            self._holds.end(node_id, holds)
            if self._has_revived(dead):
                return
        self._leases.remove(dead)

    def _has_revived(self, dead: Node) -> bool:
        node = self._leases.find(dead.id)
        if node is None or node.dead:
            return False
        # It was only cut off, and the last slice may have removed routes that it had just registered again.
        self._courier.warn([dead.id], lost=True)
        return True
