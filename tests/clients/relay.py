"""A TCP relay on loopback, to lose what a server sends."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, port):
        self._target = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.connections = 0
        self.cut_at = None  # The next answer that holds these bytes is lost, along with its connection.
        self._sockets, self._muted = [], set()
        self._gate = threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def mute(self):
        """The present connections stay open, and nothing more is read from them."""
        self._muted.update(self._sockets)

    def cut(self):
        _hang_up(*self._sockets)

    @contextlib.contextmanager
    def down(self):
        """Cuts the present connections, and keeps new ones waiting."""
        with self._gate:
            self.cut()
            yield

    def close(self):
        _hang_up(self._listener, *self._sockets)
        for end in (self._listener, *self._sockets):
            end.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                with self._gate:
                    server = socket.create_connection(("127.0.0.1", self._target))
                    self._sockets += [client, server]
                self.connections += 1
                for arguments in ((client, server, False), (server, client, True)):
                    threading.Thread(target=self._carry, args=arguments, daemon=True).start()

    def _carry(self, source, sink, answers):
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and source not in self._muted:
                if answers and self.cut_at and self.cut_at in data:
                    self.cut_at = None
                    break
                sink.sendall(data)
        if source not in self._muted:
            _hang_up(source, sink)


def _hang_up(*ends):
    for end in ends:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
