"""One Entry process, from start-up to a drain."""

import contextlib
import signal
import time
from collections.abc import Callable
from functools import partial

import gevent
from gevent.event import Event

from longline.common import build, metrics, process
from longline.common.config.settings import Settings
from longline.common.errors import Close, Unavailable
from longline.common.logs import log
from longline.common.net import client_ports, sockets, tls
from longline.common.net.shares import NOTE_SECONDS, Share
from longline.common.rpc import messages
from longline.common.rpc.server import RpcServer
from longline.entry import gauges
from longline.entry.cluster.logic_link import LogicLink
from longline.entry.net import loop
from longline.entry.net.listeners import Listener
from longline.entry.requests import uploads
from longline.entry.wiring import EntryParts

# A few clients need not take the whole of `drain_seconds`.
_MAX_SECONDS_A_CLOSE = 0.05
_GOODBYE_SECONDS = 2


def run(settings: Settings, reload: Callable[[], Settings]) -> None:
    process.raise_file_limit()
    rpc_listener = sockets.listen("entry_rpc_port", settings.rpc_host, settings.entry_rpc_port)
    parts = EntryParts(settings, rpc_listener.getsockname()[1])
    ports, share = client_ports.open_all(settings, sockets.listen), Share()
    listeners = [
        Listener(
            port,
            parts.protocols[client_ports.listener_of(name)],
            parts.online,
            share,
            parts.admission.has_room,
            parts.transports.of(name),
        )
        for name, port in ports.items()
    ]
    metrics.serve(settings)
    process.reload_on_hangup(
        reload, partial(tls.check, running=settings), parts.transports.configure, parts.trust.configure
    )
    hurry = Event()
    gevent.signal_handler(signal.SIGTERM, parts.stop_requested.set)
    gevent.signal_handler(signal.SIGINT, parts.stop_requested.set)
    gevent.signal_handler(signal.SIGINT, hurry.set)

    RpcServer(rpc_listener, messages.Entry, parts.new_push_service, parts.trust, parts.node).start()
    _start_jobs(parts)
    renewing = process.keep_running(parts.lease.run)
    _expose_gauges(parts)
    for listener in listeners:
        listener.start()
    loop.every(NOTE_SECONDS, lambda: share.note(parts.online.sockets))
    process.calm_collector()
    log.info(
        "started",
        node=parts.node,
        code=build.kind(),
        host=settings.host,
        ws_port=settings.ws_port,
        tcp_port=settings.tcp_port,
    )

    parts.stop_requested.wait()
    log.info("draining", connections=parts.online.logged_in)
    parts.admission.draining = parts.lease.draining = True
    # On a port of its own an Entry goes on answering probes. On a shared one it leaves new clients to the others.
    if settings.entries > 1 and any(sockets.inherited(f"{name}_port") is not None for name in ports):
        for listener in listeners:
            listener.stop()
        share.give_up()
    _spread_closes(parts, hurry)
    for listener in listeners:
        listener.stop()
    _say_goodbye(parts, renewing)
    log.info("stopped", node=parts.node)


def _start_jobs(parts: EntryParts) -> None:
    parts.heartbeats.start()
    parts.slow_consumers.start()
    jobs: tuple[Callable[[], None], ...] = (
        parts.logics.keep_resolving,
        parts.logics.keep_probing,
        parts.catch_up.run,
        parts.closer.run_evictions,
        parts.slow_consumers.run_shedding,
        parts.nudger.run_drained,
        parts.rosters.run,
        parts.uploads.run_sorting,
        *[partial(parts.uploads.run_carrier, slot) for slot in range(uploads.CARRIERS)],
        partial(parts.auditor.run, parts.settings.audit_seconds),
        *[partial(parts.lanes.run_lane, lane) for lane in range(parts.settings.lanes)],
    )
    for job in jobs:
        process.keep_running(job)


def _expose_gauges(parts: EntryParts) -> None:
    gauges.CONNECTIONS.set_function(lambda: parts.online.logged_in)
    gauges.SOCKETS.set_function(lambda: parts.online.sockets)
    gauges.USERS.set_function(lambda: parts.online.users)
    gauges.CHANNELS.set_function(lambda: len(parts.subscriptions.feeds) + len(parts.subscriptions.filters))
    gauges.REQUEST_BYTES.set_function(lambda: parts.requests.total)
    gauges.SEND_BYTES.set_function(lambda: parts.output.total)


def _spread_closes(parts: EntryParts, hurry: Event) -> None:
    connections = parts.online.everyone()
    began = time.monotonic()
    step = min(_MAX_SECONDS_A_CLOSE, parts.settings.drain_seconds * 0.9 / max(1, len(connections)))
    for count, connection in enumerate(connections):
        if (ahead := began + count * step - time.monotonic()) > 0.005:
            hurry.wait(ahead)
        parts.closer.finish(connection, Close.DRAINING)


def _say_goodbye(parts: EntryParts, renewing: "gevent.Greenlet[[], None]") -> None:
    """Let the last requests and goodbyes through, and leave nothing in Redis."""
    for end in (parts.closer.finish, parts.closer.close):
        for connection in parts.online.all_sockets():
            end(connection, Close.DRAINING)
        deadline = time.monotonic() + _GOODBYE_SECONDS / 2
        while (parts.online.sockets or not parts.reports.all_sent) and time.monotonic() < deadline:
            gevent.sleep(0.01)
    renewing.kill()
    if parts.lease.registered.is_set():
        with contextlib.suppress(Unavailable), gevent.Timeout(_GOODBYE_SECONDS, Unavailable):
            parts.lease.resign(LogicLink(parts.logics, 0))
