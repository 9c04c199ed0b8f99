"""The parts of one Logic process, each built from those before it. Nothing here has behaviour of its own."""

from collections.abc import Sequence
from functools import partial

from longline.common.config.settings import Settings
from longline.common.rpc.wire import Trust, new_node_id
from longline.logic.alerts.parts import AlertParts
from longline.logic.amqp.dead_letters import DeadLetters
from longline.logic.amqp.exchanges import Exchanges
from longline.logic.amqp.posting import Poster
from longline.logic.archive.client import Archive
from longline.logic.archive.mover import Mover, pace_for
from longline.logic.archive.pairing import Pairing
from longline.logic.archive.shelves import Shelves
from longline.logic.auth.accounts import Accounts
from longline.logic.auth.keyring import Keyring
from longline.logic.auth.tokens import Tokens
from longline.logic.backend import Backend
from longline.logic.backend.alerts import UserAlerts
from longline.logic.backend.channels import Channels
from longline.logic.backend.chat import Chat
from longline.logic.backend.connections import Connections
from longline.logic.backend.exchanges import ExchangeLists
from longline.logic.backend.inboxes import UserInboxes
from longline.logic.backend.inspecting import Inspecting
from longline.logic.backend.mqtt import RetainedMessages, Sessions
from longline.logic.backend.operating import Operating
from longline.logic.backend.sending import Sending
from longline.logic.backend.users import Users
from longline.logic.campaigns.sender import CampaignSender
from longline.logic.campaigns.store import Campaigns
from longline.logic.campaigns.undelivered import CampaignUndelivered
from longline.logic.chat import scripts as chat_scripts
from longline.logic.chat.directory import Directory
from longline.logic.chat.listing import Listing
from longline.logic.chat.memberships import Memberships
from longline.logic.chat.roster import Rosters
from longline.logic.chat.search import MessageSearch
from longline.logic.chat.writer import ChatWriter
from longline.logic.cluster.audit_requests import AuditRequests
from longline.logic.cluster.nodes import Nodes
from longline.logic.cluster.watch import Watch
from longline.logic.delivery import scripts as delivery_scripts
from longline.logic.delivery.backlog import Backlog
from longline.logic.delivery.bell import Bell
from longline.logic.delivery.courier import Courier
from longline.logic.delivery.entry_calls import EntryCalls
from longline.logic.delivery.fan_out import FanOut
from longline.logic.delivery.feeder import Feeder
from longline.logic.delivery.pool import Pool
from longline.logic.delivery.publisher import Observer, Publisher
from longline.logic.delivery.schedule import Schedule
from longline.logic.delivery.sole_entry import SoleEntry
from longline.logic.delivery.timetable import Timetable
from longline.logic.events.reporter import Reporter
from longline.logic.events.undelivered import Undelivered
from longline.logic.hooks.runner import Hooks
from longline.logic.logs.authors import Authors
from longline.logic.logs.cold import Cold
from longline.logic.logs.copier import Copier, LogKind
from longline.logic.logs.epoch import Epoch
from longline.logic.logs.history import History
from longline.logic.logs.inboxes import Inboxes
from longline.logic.logs.quota import Quota
from longline.logic.logs.reader import LogReader
from longline.logic.logs.retention import Retention
from longline.logic.logs.tallies import Tallies
from longline.logic.logs.trails import Trails
from longline.logic.logs.writer import LogWriter, Stamps
from longline.logic.mqtt import scripts as mqtt_scripts
from longline.logic.mqtt.counters import Counters
from longline.logic.mqtt.retained import Retained
from longline.logic.mqtt.stored_sessions import StoredSessions
from longline.logic.mqtt.wills import WILL, Wills
from longline.logic.presence.arrivals import Arrivals
from longline.logic.presence.subscribers import Presence
from longline.logic.privacy.erasure import Erasure
from longline.logic.privacy.export import Export
from longline.logic.privacy.traces import Traces
from longline.logic.queues.browsing import Browser
from longline.logic.queues.delay_queue import DelayQueue
from longline.logic.queues.engine import Queues
from longline.logic.queues.holds import Holds
from longline.logic.queues.maintenance import Maintenance
from longline.logic.queues.pulls import PullLines, Pulls
from longline.logic.queues.registry import DEAD_LETTER, Registry
from longline.logic.queues.scrubber import Scrubber
from longline.logic.queues.spooler import Spooler
from longline.logic.work.gauges import QueueGauges
from longline.logic.work.work_queues import WorkQueues
from longline.router.absences import Absences
from longline.router.leases import Leases
from longline.router.locations import Locations
from longline.router.occupancy import Occupancy
from longline.router.redis.database import Database
from longline.router.routes import Routes

QUEUE_KINDS = (*mqtt_scripts.KINDS, *delivery_scripts.KINDS)


class RouterParts:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.leases = Leases(database)
        self.absences = Absences(database, settings.offline_seconds)
        self.locations = Locations(database, self.absences, settings.device_policy)
        self.occupancy = Occupancy(database, self.leases, settings.watched_channels, settings.offline_seconds)
        self.routes = Routes(database, self.leases, self.occupancy)


class LogParts:
    def __init__(
        self,
        node: str,
        database: Database,
        archive: Archive,
        audits: AuditRequests,
        patience: float,
        settings: Settings,
    ) -> None:
        self.archive = archive
        self.epoch = Epoch(database, archive)
        self.retention = Retention(settings)
        self.shelves = Shelves("logs", database, archive)
        conversations = LogKind(chat_scripts.keys_of_channel, chat_scripts.VISIT)
        self.copier = Copier(database, archive, self.shelves, self.retention, conversations, patience)
        self.cold = Cold(database, archive, self.copier)
        self.reader = LogReader(database, self.retention, self.epoch, self.cold)
        self.writer = LogWriter(database, self.retention, self.epoch, self.cold, self.shelves)
        self.tallies = Tallies(database, self.retention, self.cold, self.shelves)
        self.history = History(self.reader, self.tallies)
        self.inboxes = Inboxes(database, self.retention, self.epoch, self.cold, self.tallies)
        self.stamps = Stamps(node)
        self.authors = Authors(
            database, self.retention, settings.mqtt_session_seconds, lambda: (self.epoch.name, audits.interrupted_at)
        )
        self.quota = Quota(database, settings.user_bytes_per_hour)


class QueueParts:
    def __init__(
        self,
        node: str,
        database: Database,
        registry: Registry,
        courier: Courier,
        lines: PullLines,
        logs: LogParts,
        settings: Settings,
    ) -> None:
        self.registry = registry
        self.shelves = Shelves("queues", database, logs.archive)
        self.engine = Queues(database, registry, QUEUE_KINDS, courier.nudge, logs.stamps, self.shelves, settings)
        self.holds = Holds(database, self.engine)
        self.pulls = Pulls(node, self.engine, lines)
        self.gauges = QueueGauges(database, registry, settings.queue_metrics)


class DeliveryParts:
    def __init__(
        self,
        node: str,
        database: Database,
        routes: Routes,
        logs: LogParts,
        queues: QueueParts,
        courier: Courier,
        exchanges: Exchanges,
        observers: Sequence[Observer],
        audits: AuditRequests,
    ) -> None:
        self.backlog = Backlog(node, database, queues.engine)
        self.fan_out = FanOut(queues.engine, self.backlog, routes)
        self.feeder = Feeder(self.fan_out, routes, exchanges)
        self.publisher = Publisher(
            logs.writer, courier, self.feeder, logs.quota, logs.authors, observers, logs.stamps, audits.note_loss
        )
        delayed = DelayQueue("delayed", queues.engine, queues.pulls)
        self.schedule = Schedule(
            database, delayed, Timetable(queues.engine, delayed.id), self.publisher, logs.retention, logs.cold
        )


class ChatParts:
    def __init__(
        self,
        database: Database,
        logs: LogParts,
        directory: Directory,
        memberships: Memberships,
        publisher: Publisher,
        courier: Courier,
        settings: Settings,
    ) -> None:
        self.directory = directory
        self.search = MessageSearch(database, logs.archive, logs.copier, self.directory, memberships, logs.retention)
        self.writer = ChatWriter(database, logs.writer, self.directory, logs.retention, logs.shelves, settings)
        self.rosters = Rosters(
            database,
            logs.writer,
            self.directory,
            memberships,
            publisher,
            courier,
            logs.stamps,
            logs.retention,
            logs.shelves,
            logs.copier,
            settings.new_members_see_history,
        )


class CampaignParts:
    def __init__(
        self,
        node: str,
        database: Database,
        store: Campaigns,
        routes: Routes,
        logs: LogParts,
        queues: QueueParts,
        publisher: Publisher,
        settings: Settings,
    ) -> None:
        self.store = store
        queue = DelayQueue("campaign-undelivered", queues.engine, queues.pulls)
        self.undelivered = CampaignUndelivered(
            queue, settings.undelivered_seconds, self.store, logs.tallies, routes, publisher.announce
        )
        self.sender = CampaignSender(node, database, self.store, publisher, logs.writer.append_alike, self.undelivered)


class MqttParts:
    def __init__(
        self, database: Database, logs: LogParts, publisher: Publisher, nodes: Nodes, settings: Settings
    ) -> None:
        self.retained = Retained(database, logs.quota, settings)
        self.counters = Counters(nodes.metrics, self.retained)
        self.wills = Wills(database, publisher, self.retained, logs.stamps)


class MoverParts:
    def __init__(
        self, database: Database, pairing: Pairing, logs: LogParts, queues: QueueParts, watch: Watch, hot_seconds: float
    ) -> None:
        spooler, may_begin = Spooler(database, logs.archive, queues.engine), watch.all_logics_have_the_archive
        self.pace = pace_for(hot_seconds, 1.0)
        self.movers = [
            Mover(database, logs.archive, pairing, logs.shelves, logs.copier, self.pace, may_begin),
            Mover(database, logs.archive, pairing, queues.shelves, spooler, pace_for(hot_seconds, 0.25), may_begin),
        ]


class Parts:
    """Only the server and the table of ops see this. They give each of the others what it needs."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.node = node = new_node_id()
        self.trust = Trust(settings)
        self.tokens = Tokens(settings)
        self.keyring = Keyring(settings)
        self.accounts = Accounts(settings)
        self.hooks = Hooks(settings) if settings.hooks else None
        self.hook_names = frozenset(self.hooks.names if self.hooks else ())
        self.audits = audits = AuditRequests()
        self.pull_lines = PullLines()
        # Logic gives up on Redis before Entry gives up on Logic, so that a client hears the true cause.
        patience = settings.rpc_seconds * 0.6
        self.database = database = Database(
            settings.redis_address, settings.replicas, patience, audits.note_interruption
        )

        self.router = router = RouterParts(database, settings)
        self.archive = Archive(patience)
        self.pairing = Pairing(database, self.archive)
        self.logs = logs = LogParts(node, database, self.archive, audits, patience, settings)
        sole_entry = SoleEntry(database, router.leases, router.routes)
        self.courier = courier = Courier(
            node, router.routes, router.leases, sole_entry, self.trust, settings.rpc_seconds, self.pull_lines
        )
        self.exchanges = Exchanges(database, router.routes)
        registry = Registry(database, router.routes, self.exchanges)
        self.queues = queues = QueueParts(node, database, registry, courier, self.pull_lines, logs, settings)
        self.watch = Watch(
            database,
            logs.epoch,
            router.leases,
            router.locations,
            router.routes,
            queues.holds,
            courier,
            audits,
            settings.lease_seconds,
        )
        self.nodes = Nodes(router.leases, courier, self.watch)
        self.memberships = Memberships(database, logs.epoch, logs.cold)
        self.moving = MoverParts(database, self.pairing, logs, queues, self.watch, settings.hot_seconds)
        undelivered = Undelivered(
            DelayQueue("undelivered", queues.engine, queues.pulls),
            settings.undelivered_seconds,
            logs.reader,
            logs.tallies,
            self.memberships,
        )
        self.bell = Bell(logs.tallies, courier)
        directory = Directory(database)
        self.listing = Listing(database, directory, logs.retention, logs.archive, logs.copier)
        campaign_store = Campaigns(database)
        self.alerts = AlertParts(
            database,
            router.routes,
            queues.engine,
            queues.pulls,
            logs.reader,
            logs.tallies,
            logs.retention,
            self.memberships,
            self.listing,
            campaign_store.alert_of,
            settings,
        )
        observers = self.bell, self.alerts.planner, Reporter(router.routes, undelivered)
        self.delivery = delivery = DeliveryParts(
            node, database, router.routes, logs, queues, courier, self.exchanges, observers, audits
        )
        publisher = delivery.publisher

        self.entry_calls = EntryCalls(router.leases, courier, patience)
        self.subscribers = Presence(router.routes, self.entry_calls)
        self.arrivals = Arrivals(router.locations, router.absences, courier, router.routes, publisher)
        self.chat = ChatParts(database, logs, directory, self.memberships, publisher, courier, settings)
        self.mqtt = MqttParts(database, logs, publisher, self.nodes, settings)
        self.poster = Poster(self.exchanges, delivery.fan_out, publisher, settings.amqp_deduplicate)
        self.work_queues = WorkQueues(queues.engine, registry, queues.pulls, logs.reader, settings.max_filter_levels)
        dead_letters = DeadLetters(queues.engine, self.poster, publisher, router.routes, logs.stamps, self.hook_names)
        self.campaigns = campaigns = CampaignParts(
            node, database, campaign_store, router.routes, logs, queues, publisher, settings
        )
        self.maintenance = Maintenance(
            queues.engine,
            registry,
            {WILL: self.mqtt.wills.publish, DEAD_LETTER: dead_letters.bury},
            {
                delivery.schedule.queue.id: delivery.schedule.take_due,
                undelivered.queue.id: partial(
                    undelivered.queue.take_due, partial(undelivered.report, publisher.announce)
                ),
                campaigns.undelivered.queue.id: campaigns.undelivered.take_due,
                **self.alerts.consumers,
            },
        )


def backend_of(parts: Parts) -> Backend:
    router, logs, queues, chat, delivery, alerts = (
        parts.router,
        parts.logs,
        parts.queues,
        parts.chat,
        parts.delivery,
        parts.alerts,
    )
    publisher, schedule, retained = delivery.publisher, delivery.schedule, parts.mqtt.retained
    traces = Traces(logs.reader, logs.authors, delivery.feeder, queues.registry, schedule.queue.id)
    scrubber = Scrubber(parts.database, parts.archive, queues.engine)
    erasure = Erasure(
        traces,
        schedule,
        parts.campaigns.store,
        alerts.registrations,
        chat.rosters,
        logs.writer,
        logs.copier,
        parts.bell,
        retained,
        queues.engine,
        scrubber,
        router.locations,
        logs.stamps,
        parts.nodes,
    )
    users = Users(
        router.locations,
        router.absences,
        parts.nodes,
        parts.courier,
        erasure,
        alerts.registrations,
        router.routes,
        parts.entry_calls,
        parts.settings.max_filter_levels,
    )
    inboxes = UserInboxes(logs.inboxes, parts.bell, alerts.ledger)
    export = Export(
        traces,
        lambda user: users.describe(user) | {"inbox": inboxes.describe(user)},
        logs.reader,
        logs.tallies,
        schedule,
        alerts.registrations,
        parts.listing,
        parts.memberships,
        retained,
        scrubber,
        lambda session: next(queues.engine.bindings([session])),
    )
    return Backend(
        Sending(Pool(publisher, logs.stamps), schedule),
        Channels(logs.history, logs.writer, parts.subscribers, parts.courier, parts.nodes),
        users,
        inboxes,
        export,
        UserAlerts(alerts.registrations, alerts.providers, alerts.vetting),
        parts.campaigns.store,
        Chat(
            chat.rosters,
            parts.listing,
            chat.search,
            parts.memberships,
            chat.writer,
            publisher,
            logs.stamps,
            logs.reader,
        ),
        parts.work_queues,
        Inspecting(
            parts.work_queues,
            queues.engine,
            Browser(queues.engine, parts.archive),
            parts.exchanges,
            Trails(parts.database, logs.reader, logs.inboxes, logs.tallies, parts.alerts.ledger.states),
        ),
        Operating(parts.nodes, logs.epoch),
        Connections(parts.nodes, parts.entry_calls, parts.courier),
        Sessions(queues.registry, StoredSessions(queues.engine, parts.courier)),
        RetainedMessages(retained, logs.stamps, parts.settings.max_filter_levels),
        ExchangeLists(parts.exchanges, queues.registry, queues.engine),
    )
