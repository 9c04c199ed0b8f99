"""What clients do in these tests: keep a heartbeat, publish without end, come in crowds, and vanish."""

import contextlib
import itertools
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.harness import EVERYTHING, Closed, wait_until

_LOGINS_AT_ONCE = 500


@contextlib.contextmanager
def repeating(step, seconds=0.0):
    """Call `step` with 0, 1, 2... in the background. Gives its results so far, and raises what it raises."""
    results, stop = [], threading.Event()

    def run():
        for count in itertools.count():
            results.append(step(count))
            if stop.wait(seconds):
                return

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        try:
            yield results
        finally:
            stop.set()
            running.result()


def await_more(results, count=20):
    """Wait until a background job has done that many further steps."""
    wanted = len(results) + count
    wait_until(lambda: len(results) >= wanted, "the background job to make progress")


def heartbeats(clients):
    """Keeps the heartbeat of TCP clients, also of those that are added to the list meanwhile."""

    def beat(_):
        for client in list(clients):
            with contextlib.suppress(Closed):
                client.send_raw(b"")

    return repeating(beat, 0.1)


def abort(client):
    """Vanish with a reset."""
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()


def start_login(gateway, user, entry=0, **fields):
    """A TCP client that has sent its login, whose ref is 1."""
    client = gateway.connect(entry, "tcp")
    client.send("login", token=gateway.token(user, **EVERYTHING), **fields)
    return client


def crowd(gateway, users, entry=0, channel=None, **fields):
    """TCP clients that have logged in, and subscribed to the channel if there is one."""
    clients = []
    for at in range(0, len(users), _LOGINS_AT_ONCE):
        group = [start_login(gateway, user, entry, **fields) for user in users[at : at + _LOGINS_AT_ONCE]]
        for client in group:
            client.session = client.reply(1)["result"]
        if channel:
            for client, ref in [(client, client.send("subscribe", channel=channel)) for client in group]:
                assert "result" in client.reply(ref)
        clients += group
    return clients


def pipeline(client, channel, bodies, **fields):
    """Send all the publishes before reading any answer, and return their results."""
    replies = [client.reply(ref) for ref in [client.send("publish", channel=channel, data=b, **fields) for b in bodies]]
    assert [reply for reply in replies if "error" in reply] == []
    return [reply["result"] for reply in replies]


def next_message(client):
    """The next message, past any gaps."""
    return next(event for event in iter(client.event, None) if event["event"] != "gap")
