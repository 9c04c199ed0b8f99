"""Serves the messenger to this machine alone, since it gives anyone a token for any name."""

import contextlib
import threading
from collections.abc import Iterator
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

import falcon

from longline.demo.app import Messenger, routes

HOST = "127.0.0.1"

_PROXY_HEADERS = ("Forwarded", "Via", "X-Forwarded-For", "X-Real-IP")


class _LocalOnly:
    """Other sites can reach loopback through the user's browser: by a form, or by a name that they point here."""

    def process_request(self, request: falcon.Request, response: falcon.Response) -> None:
        address = request.get_header("Host", default="")
        is_local = address.partition(":")[0] in (HOST, "localhost")
        is_own_page = request.get_header("Origin") in (None, f"http://{address}")
        if not is_local or not is_own_page or any(map(request.get_header, _PROXY_HEADERS)):
            raise falcon.HTTPForbidden(description="The demo answers only its own page, on this machine.")
        response.cache_control = ["no-cache"]


class _Handler(WSGIRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        """The terminal is the gateway's."""


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, messenger: Messenger, port: int) -> None:
        super().__init__((HOST, port), _Handler)
        app = routes(messenger)
        app.add_middleware(_LocalOnly())
        self.set_app(app)

    @contextlib.contextmanager
    def running(self) -> Iterator[str]:
        """Serves in the background, and gives the page's URL."""
        with self:
            threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()
            try:
                yield f"http://{HOST}:{self.server_port}/"
            finally:
                self.shutdown()
