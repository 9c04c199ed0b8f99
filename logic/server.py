"""One Logic process, from start-up to a stop that fails no request."""

import contextlib
import signal
import socket
import time
from collections.abc import Callable
from functools import partial

import gevent
from gevent.event import Event
from prometheus_client import REGISTRY

from longline.common import addresses, build, metrics, process
from longline.common.config.settings import Settings
from longline.common.errors import StartupError, Unavailable
from longline.common.logs import log
from longline.common.net import sockets, tls
from longline.common.pacing import until_beat
from longline.common.rpc import messages
from longline.common.rpc.server import RpcServer
from longline.logic import stopping
from longline.logic.api.server import ApiServer
from longline.logic.archive import mover, sweeper
from longline.logic.archive.client import ArchiveFailed
from longline.logic.cluster import leftovers
from longline.logic.delivery import backlog
from longline.logic.events.webhooks import Webhooks
from longline.logic.logs import trimming
from longline.logic.logs.epoch import UnfitStore
from longline.logic.presence import occupancy
from longline.logic.service import Service
from longline.logic.wiring import Parts, backend_of
from longline.router.redis import checkup

_FIRST_ROUND_SECONDS = 10
_LAST_PUBLISH_SECONDS = 1


def run(settings: Settings, reload: Callable[[], Settings], *, outlast_entries: bool = False) -> None:
    process.raise_file_limit()
    parts = Parts(settings)
    stopped, hurry = Event(), Event()

    def stop_now() -> None:
        hurry.set()
        stopped.set()

    service = Service(parts, stop_now)
    rpc_listener = sockets.listen("logic_port", settings.rpc_host, settings.logic_port)
    rpc = RpcServer(rpc_listener, messages.Logic, lambda: contextlib.nullcontext(service), parts.trust, parts.node)
    api = ApiServer(
        sockets.listen("api_port", settings.api_host, settings.api_port), backend_of(parts), parts.keyring, settings
    )
    webhooks = Webhooks(parts.work_queues, settings)
    REGISTRY.register(parts.queues.gauges)
    metrics.serve(settings)
    check_files = partial(tls.check, running=settings)
    process.reload_on_hangup(
        reload,
        check_files,
        parts.accounts.read_files,
        parts.tokens.configure,
        parts.accounts.configure,
        parts.keyring.configure,
        parts.trust.configure,
        api.configure,
        webhooks.configure,
    )

    checkup.check(parts.database)
    address = addresses.join_address(_own_host(settings), rpc.port)
    _first_round(parts, address)
    jobs = [process.keep_running(job) for job in _background_jobs(parts, address)]
    webhooks.start()
    gevent.signal_handler(signal.SIGTERM, stopped.set)
    gevent.signal_handler(signal.SIGINT, stop_now)
    rpc.start()
    api.start()
    process.calm_collector()
    log.info(
        "started",
        node=parts.node,
        code=build.kind(),
        rpc=address,
        api=addresses.join_address(settings.api_host, settings.api_port),
    )

    stopped.wait()
    if outlast_entries:
        stopping.outlast_entries(parts, hurry)
    deadline = time.monotonic() + settings.rpc_seconds
    stopping.announce(parts, address)
    rpc.stop_accepting()
    parts.queues.pulls.stop()
    finishers = service.finish, api.stop, webhooks.finish, *[each.finish for each in parts.alerts.senders]
    gevent.joinall([gevent.spawn(finish, settings.rpc_seconds) for finish in finishers])
    stopping.end_jobs(parts, jobs, max(deadline - time.monotonic(), _LAST_PUBLISH_SECONDS))
    if parts.hooks:
        parts.hooks.close()
    parts.archive.close()
    stopping.take_leave(parts, settings.rpc_seconds)
    log.info("stopped", node=parts.node)


def _background_jobs(parts: Parts, address: str) -> list[Callable[[], None]]:
    is_leader = partial(parts.watch.is_first_logic, parts.node)
    return [
        partial(parts.watch.keep, parts.node, address),
        partial(parts.arrivals.keep_announcing_departures, min(0.5, parts.settings.lease_seconds / 20)),
        *(
            [partial(occupancy.keep_announcing, parts.router.occupancy, parts.delivery.publisher)]
            if parts.settings.watched_channels
            else ()
        ),
        parts.maintenance.run,
        parts.maintenance.patrol,
        *([partial(parts.queues.gauges.keep_measuring, is_leader)] if parts.settings.queue_metrics else ()),
        parts.campaigns.sender.run,
        *parts.alerts.jobs,
        partial(trimming.keep_trimming, parts.logs.writer, parts.chat.writer.trim),
        parts.delivery.backlog.watch,
        *[
            partial(parts.delivery.backlog.work, queue, parts.delivery.feeder.resolve, parts.poster.resolve)
            for queue in backlog.QUEUES
        ],
        partial(_keep_copies_fresh, parts),
        *(_archive_jobs(parts, is_leader) if parts.archive.is_on else ()),
        partial(
            parts.mqtt.counters.keep_publishing,
            is_leader,
            parts.router.routes,
            parts.delivery.publisher,
            parts.logs.stamps,
        ),
    ]


def _archive_jobs(parts: Parts, is_leader: Callable[[], bool]) -> list[Callable[[], None]]:
    movers = parts.moving.movers
    return [
        *[each.run for each in movers],
        partial(mover.adopt_what_redis_holds, parts.database, parts.pairing, movers, is_leader),
        partial(
            sweeper.keep_sweeping, parts.archive, parts.pairing, [each.visitor for each in movers], parts.moving.pace
        ),
    ]


def _keep_copies_fresh(parts: Parts) -> None:
    """Or the first request after a quiet time would have to wait for all that has changed."""
    while True:
        gevent.sleep(until_beat(1))
        with contextlib.suppress(Unavailable):
            parts.router.routes.refresh()
            parts.exchanges.refresh()


def _first_round(parts: Parts, address: str) -> None:
    """A failover that is under way is no reason not to start."""
    deadline = time.monotonic() + _FIRST_ROUND_SECONDS
    while True:
        try:
            parts.pairing.choose(parts.settings)
            parts.logs.epoch.refresh()
            parts.pairing.pair()
            parts.watch.has_archive = parts.archive.is_on
            leftovers.clear(parts.router.leases, parts.courier, parts.watch, address)
            parts.queues.registry.mirror_shared_subscriptions()
            parts.router.routes.refresh()
            parts.exchanges.refresh()
            return parts.watch.round(parts.node, address)
        except UnfitStore as error:
            raise StartupError(f"{error.setting}: {error}") from None
        except ArchiveFailed as error:
            raise StartupError(f"archive_url: cannot use {parts.archive.name}: {error.failure.cause}") from None
        except Unavailable as error:
            if time.monotonic() > deadline:
                raise StartupError(f"redis_url: {error}") from None
        gevent.sleep(0.2)


def _own_host(settings: Settings) -> str:
    """Where the other Logics ask for this one's metrics."""
    if settings.advertise:
        return settings.advertise
    return socket.gethostname() if settings.rpc_host in ("0.0.0.0", "::") else settings.rpc_host
