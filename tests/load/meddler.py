"""Stands between clients and a gateway's TCP port, and does one thing to the first message that passes."""

import contextlib
import socket
import threading

from tests.harness import Closed, TcpClient


class Meddler:
    """`fault` is lose, repeat, swap, or cut, which breaks the connection in place of passing the message on."""

    def __init__(self, port, fault):
        self._port, self._faults = port, [fault]
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        _spawn(self._accept)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        while True:
            client, gateway = TcpClient(None, self._listener.accept()[0]), TcpClient(self._port)
            _spawn(self._relay, client, gateway)
            _spawn(self._relay, gateway, client)

    def _relay(self, source, sink):
        held = []
        try:
            while True:
                frames = [frame := source.receive_raw()]
                if frame.startswith(b'{"event":"message"') and b'"text"' in frame:
                    fault = self._take_fault()
                    if fault == "cut":
                        return
                    frames = {"lose": [], "repeat": [frame, frame], "swap": []}.get(fault, [frame, *held])
                    held = [frame] if fault == "swap" else []
                for each in frames:
                    sink.send_raw(each)
        finally:
            with contextlib.suppress(OSError):
                sink.socket.shutdown(socket.SHUT_RDWR)
            source.close()

    def _take_fault(self):
        with contextlib.suppress(IndexError):
            return self._faults.pop()


def _spawn(job, *arguments):
    def guarded():
        with contextlib.suppress(Closed, OSError):
            job(*arguments)

    threading.Thread(target=guarded, daemon=True).start()
