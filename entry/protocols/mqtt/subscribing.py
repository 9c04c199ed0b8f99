"""SUBSCRIBE and UNSUBSCRIBE, and the retained messages that a new subscription gets."""

from collections.abc import Mapping, Sequence
from functools import partial

from longline.common import names
from longline.common.envelope import for_mqtt
from longline.common.rpc.messages import Reply
from longline.entry.protocols.base import Errand, Untie
from longline.entry.protocols.mqtt import codes, packets, session
from longline.entry.protocols.mqtt.codes import Reason
from longline.entry.protocols.mqtt.outbound import Outbound
from longline.entry.protocols.mqtt.outbox import Parcel
from longline.entry.protocols.mqtt.state import Rare, Search
from longline.entry.protocols.mqtt.table import GAP, Subscription, subscription
from longline.entry.protocols.stateful import Failure, Flow, errand, give_up, refusal_in, result_of
from longline.entry.protocols.tap import Tap

_NEVER_RETAINED, _RETAINED_IF_NEW = 2, 1
# The first pages of this many filters come before the SUBACK. The rest follow as the client takes them.
_SEARCHES_AT_ONCE = 8


class Subscribing(Outbound):
    __slots__ = ()

    def _subscribe(self, packet_id: int, identifier: int, wishes: list[packets.Wish]) -> Flow[None]:
        persistent = self._terms.linger > 0
        asked = [(name, subscription(name, options, identifier, persistent)) for name, options in wishes]
        old = {name: self._table.by_name.get(name) for name, _ in wishes}
        searches = [
            Search(name)
            for name, options in wishes
            if _has_retained(name)
            and options >> 4 != _NEVER_RETAINED
            and not (options >> 4 == _RETAINED_IF_NEW and old[name])
        ]
        if searches:
            self._more.searches += searches
        failures = yield from self._follow(dict(asked))
        yield from self._store({name: before for name, before in old.items() if name not in failures})
        first = [search for search in searches if search.name not in failures][:_SEARCHES_AT_ONCE]
        pages = yield [self._page(search) for search in first]

        if self._terms.version == packets.V5:
            reasons = {
                name: codes.FOR_SUBSCRIBE.get(each.code, Reason.UNSPECIFIED_ERROR) for name, each in failures.items()
            }
            text = next((each.message for each in failures.values()), None)
            granted = bytes(reasons.get(name, entry.qos) for name, entry in asked)
            self.emit(self._explained(packets.SUBACK, packet_id.to_bytes(2), text, granted))
        else:
            granted = bytes(Reason.UNSPECIFIED_ERROR if name in failures else entry.qos for name, entry in asked)
            self.emit(packets.packet(packets.SUBACK, packet_id.to_bytes(2), granted))
        for search in searches:
            if search.name in failures:
                self._end_search(search)
        for search, page in zip(first, pages, strict=True):
            self._take_page(search, page)

    def _follow(self, asked: Mapping[str, Subscription]) -> Flow[dict[str, Failure]]:
        """Each is in the table before Logic hears of it, since its messages may come ahead of the answer."""
        table, failures = self._table, {}
        old = {name: table.by_name.get(name) for name in asked}
        for name, entry in asked.items():
            if old[name] or len(table.by_name) < self._rules.max_subscriptions:
                table.put(name, entry)
            else:
                failures[name] = Failure("too_large", f"this connection has its {len(table.by_name)} subscriptions")
        sent = [name for name in asked if name != GAP and name not in failures]
        replies = yield [_first_step(name) for name in sent]
        joins = {}
        for name, reply in zip(sent, replies, strict=True):
            if failure := refusal_in(reply):
                failures[name] = failure
                table.put(name, old[name])
            elif name.startswith(names.SHARE_PREFIX):
                joins[name] = result_of(reply)["queue"]
            elif reply.follow and names.as_shown(reply.follow.channel) != name:
                table.put(name, asked[name]._replace(follows=reply.follow.channel))
        linger = self._terms.linger * 1000
        replies = yield [errand("own.tie", queue, tie=queue, consumers=1, linger=linger) for queue in joins.values()]
        for (name, queue), reply in zip(joins.items(), replies, strict=True):
            tied = result_of(reply)
            if tied["status"] != "ok":
                raise give_up("the shared subscription ended while it was being joined")
            self._more.shares.setdefault(name, Tap(queue, self, tied["turn"])).nudge()
        return failures

    def _store(self, old: Mapping[str, Subscription | None]) -> Flow[None]:
        """Bring a persistent session up to date with the table, for the names that were as in `old`."""
        if not (self._terms.linger and old):
            return
        changes: list[str] = []
        for name in old:
            if entry := self._table.by_name.get(name):
                changes += "set", f"s:{name}", f"{entry.options} {entry.identifier} {_binding(name, entry)}"
            else:
                changes += "del", f"s:{name}", ""
        bound = {_binding(name, entry) for name, entry in self._table.by_name.items()}
        touched = {
            _binding(name, entry) for name, before in old.items() for entry in (before, self._table.by_name.get(name))
        }
        for channel_filter in touched - {""}:
            changes += "set" if channel_filter in bound else "del", f"b:{channel_filter}", ""
        [reply] = yield [session.edit(*changes)]
        result_of(reply)

    def _resubscribe(self, stored: Mapping[str, str]) -> Flow[None]:
        """A session's subscriptions must pass the new token and the hooks again."""
        asked, old = {}, {}
        for name, text in stored.items():
            options, identifier, binding = text.split(" ", 2)
            asked[name] = subscription(name, int(options), int(identifier), True)
            old[name] = asked[name]._replace(follows=binding if binding not in ("", name) else None)
        yield from self._follow(asked)
        yield from self._store({name: entry for name, entry in old.items() if entry != self._table.by_name.get(name)})

    def _unsubscribe(self, packet_id: int, filters: Sequence[str]) -> Flow[None]:
        old = {name: entry for name in filters if (entry := self._table.by_name.get(name))}
        errands: list[Errand] = []
        left: list[str] = []
        for name in old:
            self._table.put(name, None)
        followed = {entry.follows or name for name, entry in self._table.by_name.items()} if old else ()
        for name, entry in old.items():
            if self._rare and (tap := self._rare.shares.pop(name, None)):
                tap.stop()
                errands += [*tap.flush(), errand("own.tie", tap.queue, consumers=-1, linger=0)]
                left.append(tap.queue)
            elif name not in (GAP, names.EVERYONE) and (entry.follows or name) not in followed:
                errands.append(errand("unsubscribe", entry.follows or name))
        for reply in (yield errands):
            refusal_in(reply)
        for queue in left:
            self.emit(Untie(queue))
        yield from self._store(old)
        reasons = bytes(Reason.SUCCESS if old.pop(name, None) else Reason.NO_SUBSCRIPTION_EXISTED for name in filters)
        tail = b"\0" + reasons if self._terms.version == packets.V5 else b""
        self.emit(packets.packet(packets.UNSUBACK, packet_id.to_bytes(2), tail))

    def _page(self, search: Search) -> Errand:
        entry = self._table.by_name[search.name]
        op = "own.counters" if search.name.startswith(names.SYS_PREFIX) else "own.retained"
        return errand(op, entry.follows or search.name, after=search.last, queue=entry.bound)

    def _take_page(self, search: Search, reply: Reply) -> None:
        """MQTT-3.3.1-9"""
        search.last, entry = result_of(reply)["last"], self._table.by_name.get(search.name)
        for item in reply.items or ():
            sent = for_mqtt(item.message)
            if entry and item.message.channel not in self._more.overtaken:
                identifiers = [entry.identifier] if entry.identifier else None
                self.emit(self._offer(Parcel(item.message, min(entry.qos, sent.qos), True, identifiers)))
        if search.last is None or entry is None:
            self._end_search(search)

    def _end_search(self, search: Search) -> None:
        rare = self._more
        rare.searches = [each for each in rare.searches if each is not search]
        if not rare.searches:
            rare.overtaken.clear()
            if rare == Rare():
                self._rare = None

    def _search_on(self) -> None:
        rare = self._more
        if rare.searching or self._halted or self.congested or self.held_back:
            return
        for search in rare.searches[:]:
            if search.name in self._table.by_name:
                rare.searching, page = True, self._page(search)
                page.then = partial(self._on_page, search)
                self.emit(page)
                return
            self._end_search(search)

    def _on_page(self, search: Search, reply: Reply) -> None:
        self._more.searching = False
        self._take_page(search, reply)
        self._move_on()


def _first_step(name: str) -> Errand:
    if name.startswith(names.SHARE_PREFIX):
        _, group, channel_filter = name.split("/", 2)
        return errand("own.share", channel_filter, group=group)
    return errand("subscribe", name)


def _has_retained(name: str) -> bool:
    return name[0] != "$" or not names.is_reserved(name) or name.startswith(names.SYS_PREFIX)


def _binding(name: str, entry: Subscription | None) -> str:
    return (entry.follows or name) if entry and entry.bound else ""
