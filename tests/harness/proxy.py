"""A TCP proxy to put between two tiers, which can hold, drop, delay and cut what passes."""

import contextlib
import socket
import threading
import time

from tests.harness.processes import PATIENCE, free_port

_CHUNK_BYTES = 256 * 1024


class Trap:
    """Catches one chunk, and with it all that follows in the same direction of that link, until its fate is given."""

    def __init__(self, text, reply):
        self.text, self.reply = text, reply
        self._caught, self._decided = threading.Event(), threading.Event()
        self._fate = None

    @property
    def is_sprung(self):
        return self._caught.is_set()

    def wait(self):
        assert self._caught.wait(PATIENCE), f"nothing with {self.text!r} came through the proxy"
        return self

    def release(self):
        """It goes on, however late, even if its sender has hung up meanwhile."""
        return self._decide("release")

    def drop(self):
        """It vanishes, and the link stays open and silent."""
        return self._decide("drop")

    def cut(self):
        """It vanishes, and the link closes."""
        return self._decide("cut")

    def _decide(self, fate):
        self._fate = self._fate or fate
        self._decided.set()
        return self

    def spring(self):
        self._caught.set()
        self._decided.wait()
        return self._fate


class _Link:
    def __init__(self, caller, callee):
        self.caller, self.callee = caller, callee
        self.reply_trap = None
        self.dropping = False

    def cut(self):
        for end in (self.caller, self.callee):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Proxy:
    """Listens at `address`, and passes each connection on to the port `target` of 127.0.0.1.

    `hold`, `drop`, `refuse` and `delay` last until `heal`. To stand before an Entry's RPC port, use `before_entry`.
    """

    def __init__(self, target, host="127.0.0.1", port=None):
        self.target, self.host, self.port = target, host, port or free_port()
        self.address = f"{host}:{self.port}"
        self._listener = socket.create_server((host, self.port))
        self._lock = threading.Lock()
        self._links, self._traps, self._armed = set(), [], []
        self._flowing = threading.Event()
        self.heal()
        _in_background(self._accept)

    @classmethod
    def before_entry(cls):
        """A proxy, and the settings that make Logic call an Entry through it. The Entry can advertise only a host."""
        port = free_port()
        return cls(port, "127.0.0.2", port), {"entry_rpc_port": port, "advertise": "127.0.0.2"}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def hold(self):
        """Nothing passes, and nothing is lost: a stalled network."""
        self._flowing.clear()

    def drop(self):
        """All vanishes, without a reset. A stream cannot go on past a hole, so `heal` cuts each link that lost any."""
        self._dropping = True

    def delay(self, seconds):
        """Each chunk waits this long, in both directions."""
        self._delay = seconds

    def cut(self):
        """Close the links that there are. New ones are welcome."""
        for link in self._open_links():
            link.cut()

    def refuse(self):
        """Close the links that there are, and each new one."""
        self._refusing = True
        self.cut()

    def heal(self):
        with self._lock:
            self._dropping = self._refusing = False
            self._delay = 0
            for link in self._links:
                if link.dropping:
                    link.cut()
        self._flowing.set()

    def trap(self, text, reply=False):
        """Catch the next chunk from a caller that contains `text` or, with `reply`, the answer to it."""
        trap = Trap(text.encode(), reply)
        with self._lock:
            self._traps.append(trap)
            self._armed.append(trap)
        return trap

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.refuse()
        self._flowing.set()
        for trap in self._traps:
            trap.cut()

    def _open_links(self):
        with self._lock:
            return list(self._links)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                _in_background(self._serve, self._listener.accept()[0])

    def _serve(self, caller):
        with caller, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as callee:
            link = _Link(caller, callee)
            for end in (caller, callee):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                if self._refusing:
                    return
                self._links.add(link)
            replies = _in_background(self._pump, link, callee, caller)
            self._pump(link, caller, callee)
            replies.join()
            with self._lock:
                self._links.remove(link)

    def _pump(self, link, source, sink):
        try:
            while chunk := source.recv(_CHUNK_BYTES):
                trap = self._trap_for(link, chunk, is_reply=source is link.callee)
                fate = trap.spring() if trap else None
                if fate == "cut":
                    return link.cut()
                if self._passes(link, fate):
                    sink.sendall(chunk)
            if self._passes(link, None):
                sink.shutdown(socket.SHUT_WR)
        except OSError:
            if self._passes(link, None):
                link.cut()
        return None

    def _passes(self, link, fate):
        if seconds := self._delay:
            time.sleep(seconds)
        self._flowing.wait()
        with self._lock:
            link.dropping |= self._dropping or fate == "drop"
            return not link.dropping

    def _trap_for(self, link, chunk, is_reply):
        with self._lock:
            if is_reply:
                trap, link.reply_trap = link.reply_trap, None
                return trap
            trap = next((trap for trap in self._armed if trap.text in chunk), None)
            if trap:
                self._armed.remove(trap)
                if trap.reply:
                    link.reply_trap = trap
                    return None
            return trap


def _in_background(job, *arguments):
    thread = threading.Thread(target=job, args=arguments, daemon=True)
    thread.start()
    return thread
