"""Connections coming and going: who is replaced, and the news on `$presence/<user>` and for the backend."""

import contextlib
import time
from collections.abc import Sequence

import gevent

from longline.common import jsonio, names
from longline.common.errors import Close, Unavailable
from longline.common.messages.bodies import DATA
from longline.common.pacing import until_beat
from longline.common.rpc.messages import Delivery, Message, Session
from longline.logic.delivery.courier import Courier
from longline.logic.delivery.publisher import Publisher
from longline.logic.events.drafts import OFFLINE, ONLINE, Event
from longline.router.absences import Absences, UserPresence
from longline.router.locations import ConnectionId, Locations
from longline.router.redis.database import RedisFull
from longline.router.redis.errands import Errand
from longline.router.routes import Lookup, Routes
from longline.router.scripts import Verdict


class Arrivals:
    def __init__(
        self, locations: Locations, absences: Absences, courier: Courier, routes: Routes, publisher: Publisher
    ) -> None:
        self._routes, self._publisher = routes, publisher
        self._locations, self._absences, self._courier = locations, absences, courier

    def register(self, node: str, sessions: Sequence[Session], deadline: int) -> tuple[list[Verdict], Errand[None]]:
        """The errand announces those who have come online."""
        verdicts = self._locations.join(node, sessions, deadline)
        self._courier.kick(
            [ConnectionId.parse(loser) for verdict in verdicts for loser in verdict.replaces], Close.REPLACED
        )
        pairs = zip(sessions, verdicts, strict=True)
        arrived = [UserPresence(session.user, True, None, each.arrival) for session, each in pairs if each.arrival]
        by_channel = _by_channel(arrived)

        def announce(found: Lookup) -> None:
            # A full Redis has no room for the event, and must still let its readers in.
            with contextlib.suppress(RedisFull):
                self._tell_watchers(by_channel, found)
                self._tell_backend(arrived)

        return verdicts, self._routes.looking_up_rare(by_channel, announce)

    def keep_announcing_departures(self, seconds: float) -> None:
        while True:
            gevent.sleep(until_beat(seconds))
            with contextlib.suppress(Unavailable):
                self._absences.settle(self._announce)

    def _announce(self, presences: list[UserPresence]) -> None:
        if not presences:
            return
        by_channel = _by_channel(presences)
        self._tell_watchers(by_channel, self._routes.lookup(by_channel))
        self._tell_backend(presences)

    def _tell_watchers(self, by_channel: dict[str, UserPresence], found: Lookup) -> None:
        now = int(time.time() * 1000)
        shares: dict[str, list[Delivery]] = {}
        for channel, nodes in found.nodes.items():
            if nodes:
                presence = by_channel[channel]
                message = Message(channel, DATA, jsonio.dump(presence._asdict()), time=now)
                for node in nodes:
                    # Named by user and version, so that an Entry drops news that a later piece has overtaken.
                    shares.setdefault(node, []).append(Delivery([message], channel, presence.version))
        self._courier.deliver(shares)

    def _tell_backend(self, presences: list[UserPresence]) -> None:
        is_wanted = {True: self._routes.is_wanted(ONLINE), False: self._routes.is_wanted(OFFLINE)}
        if not any(is_wanted.values()):
            return
        self._publisher.announce(
            [
                Event("online" if online else "offline", f"{user} {version}", user=user, version=version)
                for user, online, _, version in presences
                if is_wanted[online]
            ]
        )


def _by_channel(presences: list[UserPresence]) -> dict[str, UserPresence]:
    return {names.PRESENCE_PREFIX + presence.user: presence for presence in presences}
