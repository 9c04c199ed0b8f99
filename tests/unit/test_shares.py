import socket
from types import SimpleNamespace

import pytest
from gevent.queue import Queue

from longline.common.net import shares
from longline.entry.net.listeners import Listener


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100, monotonic=lambda: clock.now)
    monkeypatch.setattr(shares, "time", clock)
    return clock


@pytest.fixture
def entries(monkeypatch):
    with shares.new_counts(2) as counts:
        entries = []
        for position in range(2):
            monkeypatch.setenv(shares.INHERITED, f"{counts.fileno()},{position}")
            entries.append(shares.Share())
    return entries


def test_an_entry_holds_back_while_another_has_far_fewer(entries, clock):
    one, other = entries
    other.note(0)
    assert not one.is_exceeded_by(32)
    assert one.is_exceeded_by(10_000)
    assert not other.is_exceeded_by(9900)
    assert not one.is_exceeded_by(10_300)
    assert one.is_exceeded_by(10_400)
    clock.now += 2
    assert not one.is_exceeded_by(10_400), "the other has stalled"
    other.note(9900)
    assert one.is_exceeded_by(10_400)
    other.give_up()
    other.note(5)
    assert not one.is_exceeded_by(19_000)


def test_the_door_is_an_entrys_only_while_it_keeps_up(entries, clock):
    one, other = entries
    assert not (one.is_door_anothers() or other.is_door_anothers())
    one.keep_door()
    other.leave_door()
    assert (one.is_door_anothers(), other.is_door_anothers()) == (False, True)
    clock.now += 0.03
    assert other.is_door_deserted()
    assert not other.is_door_anothers()


@pytest.mark.parametrize("leave", [shares.Share.leave_door, shares.Share.give_up])
def test_a_door_that_has_just_been_left_is_free_but_not_deserted(entries, clock, leave):
    one, other = entries
    one.keep_door()
    leave(one)
    assert not (other.is_door_anothers() or one.is_door_deserted())


@pytest.mark.parametrize("has_room", [True, False])
def test_an_entry_that_turns_clients_away_does_not_keep_the_door(entries, clock, has_room):
    one, other = entries
    one.keep_door()
    accepted = Queue()
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        server.setblocking(False)
        online = SimpleNamespace(sockets=0)
        listener = Listener(server, object, online, one, lambda: has_room, lambda peer, *_: accepted.put(peer))
        listener.start()
        accepted.get(timeout=30).close()
        listener.stop()
    assert other.is_door_anothers() == has_room


def test_an_entry_by_itself_never_holds_back():
    alone = shares.Share()
    alone.keep_door()
    assert not (alone.is_exceeded_by(100_000) or alone.is_door_anothers())
