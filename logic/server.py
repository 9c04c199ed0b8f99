"""One Logic process, from start-up to a stop that fails no request."""

import contextlib
import signal
import socket
import time
from collections.abc import Callable
from functools import partial

import gevent
from gevent.event import Event

from longline.common import metrics, process, sockets, tls
from longline.common.errors import StartupError, Unavailable
from longline.common.logs import log
from longline.common.rpc import messages
from longline.common.rpc.server import RpcServer
from longline.common.settings import Settings
from longline.logic.api.server import ApiServer
from longline.logic.backend import Backend
from longline.logic.events.webhooks import Webhooks
from longline.logic.parts import Parts
from longline.logic.service import Service
from longline.logic.store.identity import NewerFormat
from longline.router.redis import checkup

_FIRST_ROUND_SECONDS = 10


def run(settings: Settings, reload: Callable[[], Settings]) -> None:
    process.raise_file_limit()
    parts = Parts(settings)
    stopped = Event()
    service = Service(parts, stopped.set)
    rpc_listener = sockets.listen("logic_port", settings.rpc_host, settings.logic_port)
    rpc = RpcServer(rpc_listener, messages.Logic, lambda: contextlib.nullcontext(service), parts.trust, parts.node)
    api = ApiServer(sockets.listen("api_port", settings.api_host, settings.api_port), Backend(parts), settings)
    webhooks = Webhooks(parts.work_queues, settings)
    metrics.serve(settings)
    check_files = partial(tls.check, running=settings)
    process.reload_on_hangup(
        reload, check_files, parts.tokens.configure, parts.trust.configure, api.configure, webhooks.configure
    )

    checkup.check(parts.database)
    address = sockets.join_address(_own_host(settings), rpc.port)
    _first_round(parts, address)
    watching = process.keep_running(lambda: parts.watch.keep(parts.node, address))
    process.keep_running(lambda: parts.arrivals.keep_announcing_departures(min(0.5, settings.lease_seconds / 20)))
    process.keep_running(parts.tender.run)
    process.keep_running(parts.tender.patrol)
    is_leader = partial(parts.watch.is_first_logic, parts.node)
    process.keep_running(lambda: parts.counters.keep_publishing(is_leader, parts.routes, parts.publisher, parts.stamps))
    webhooks.start()
    for number in (signal.SIGTERM, signal.SIGINT):
        gevent.signal_handler(number, stopped.set)
    rpc.start()
    api.start()
    process.calm_collector()
    log.info("started", node=parts.node, rpc=address, api=sockets.join_address(settings.api_host, settings.api_port))

    stopped.wait()
    rpc.stop_accepting()
    parts.pulls.stop()
    gevent.joinall(
        [gevent.spawn(finish, settings.rpc_seconds) for finish in (service.finish, api.stop, webhooks.finish)]
    )
    watching.kill()
    if parts.hooks:
        parts.hooks.close()
    parts.courier.finish(settings.rpc_seconds)
    with contextlib.suppress(Unavailable), gevent.Timeout(1, Unavailable):
        parts.leases.resign(parts.node)
    log.info("stopped", node=parts.node)


def _first_round(parts: Parts, address: str) -> None:
    """A failover that is under way is no reason not to start."""
    deadline = time.monotonic() + _FIRST_ROUND_SECONDS
    while True:
        try:
            return parts.watch.round(parts.node, address)
        except Unavailable as error:
            if isinstance(error, NewerFormat) or time.monotonic() > deadline:
                raise StartupError(f"redis_url: {error}") from None
        gevent.sleep(0.2)


def _own_host(settings: Settings) -> str:
    """Where the other Logics ask for this one's metrics."""
    if settings.advertise:
        return settings.advertise
    return socket.gethostname() if settings.rpc_host in ("0.0.0.0", "::") else settings.rpc_host
