"""The parts of one Logic process, joined up."""

from longline.common.rpc.wire import Trust, new_node_id
from longline.common.settings import Settings
from longline.logic.courier import Courier
from longline.logic.hooks.runner import Hooks
from longline.logic.presence import Presence
from longline.logic.publisher import Publisher
from longline.logic.store.identity import Identity
from longline.logic.store.inboxes import Inboxes
from longline.logic.store.log_reader import LogReader
from longline.logic.store.log_writer import LogWriter
from longline.logic.store.retention import Retention
from longline.logic.tokens import Tokens
from longline.logic.watch import Watch
from longline.router.leases import Leases
from longline.router.locations import Locations
from longline.router.redis.database import Database
from longline.router.routes import Routes


class Parts:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.node = new_node_id()
        self.trust = Trust(settings)
        self.tokens = Tokens(settings)
        self.hooks = Hooks(settings) if settings.hooks else None
        # Logic gives up on Redis before Entry gives up on Logic, so that a client hears the true cause.
        patience = settings.rpc_seconds * 0.6
        self.database = database = Database(settings.redis_address, settings.replicas, patience)

        self.leases = Leases(database)
        self.locations = Locations(database)
        self.routes = Routes(database)

        self.identity = Identity(database)
        retention = Retention(settings)
        self.reader = LogReader(database, retention, self.identity)
        self.inboxes = Inboxes(database, retention, self.identity)

        self.courier = Courier(self.node, self.routes, self.leases, self.trust, settings.rpc_seconds)
        self.presence = Presence(self.routes, self.leases, self.courier, patience)
        self.watch = Watch(
            database, self.identity, self.leases, self.locations, self.routes, self.courier, settings.lease_seconds
        )
        database.on_interruption = self.watch.note_interruption
        self.publisher = Publisher(LogWriter(database, retention, self.identity), self.courier, self.watch.note_loss)
