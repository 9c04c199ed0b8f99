"""A raw client that comes back, on any Entry, whenever it loses its connection."""

from websockets.exceptions import WebSocketException

from tests.harness import EVERYTHING, Closed, TcpClient, WsClient, unique


class Interrupted(Exception):
    """The gateway said to try again."""


class Visitor:
    def __init__(self, traffic, user, transport):
        self.traffic, self.ledger = traffic, traffic.ledger
        self.user, self.name, self._transport = user, f"{user}/{transport}", transport
        self.chance = traffic.chance(self.name)
        self.client = self.connection = None

    def insist(self, job):
        """Do the job, from its start on a new connection each time that one fails."""
        while True:
            try:
                if not self.client:
                    self._connect()
                    self.greet()
                return job()
            except (Closed, Interrupted, ConnectionError, WebSocketException):
                self.leave()
                self.traffic.setback("connection lost")

    def _connect(self):
        entry = self.chance.choice(self.traffic.gateway.entries)
        self.client = TcpClient(entry.tcp_port) if self._transport == "tcp" else WsClient(entry.ws_port)
        self.connection = unique(self.name)

    def greet(self):
        self.login()

    def login(self, **fields):
        return self.ask("login", token=self.traffic.gateway.token(self.user, seconds=10**6, **EVERYTHING), **fields)

    def ask(self, op, **fields):
        result = self.result(self.client.send(op, **fields))
        if result is None:
            raise Interrupted
        return result

    def result(self, ref):
        """None when the answer is `unavailable`."""
        reply = self.client.reply(ref)
        assert "result" in reply or reply["error"]["code"] == "unavailable", f"{self.name} was refused: {reply}"
        return reply.get("result")

    def leave(self):
        if self.client:
            self.client.close()
            self.client = None
