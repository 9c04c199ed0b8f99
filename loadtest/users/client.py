"""Users of the client protocol. Unlike `longline.Client` they put nothing right, so that every fault shows."""

import itertools
import time
from typing import Any, cast

from gevent.event import AsyncResult

from longline.clients import errors
from longline.clients.errors import Error
from longline.common import jsonio, names
from longline.loadtest.users.connected import ConnectedUser
from longline.loadtest.users.wires import TcpWire, WebSocketWire

Fields = dict[str, Any]


class ClientUser(ConnectedUser):
    """Logs in, keeps its heartbeat, acks its inbox, and after a reconnect resumes every log that it follows."""

    abstract = True

    def __init__(self, environment: Any) -> None:
        super().__init__(environment)
        self._wire: TcpWire | None = None
        self._refs = itertools.count(1)
        self._waiting: dict[int, AsyncResult[Fields]] = {}
        self._places: dict[str, str] = {}
        self._channels: set[str] = set()
        self._chats = False

    def on_message(self, message: Fields) -> None:
        """Called with each message event, counted or not. It must not wait for a request."""

    def request(self, op: str, **fields: object) -> Fields:
        """Time any request, and return its result."""
        with self.timed(self._listener, op):
            return self._ask(op, fields)

    def subscribe(self, channel: str) -> None:
        """From now on, the counted messages of this channel are owed to this user."""
        head = self.request("subscribe", channel=channel)["id"]
        self._places.setdefault(channel, head)
        self._channels.add(channel)
        self.reader.expect(channel)

    def publish(self, channel: str) -> None:
        """Send a counted message to a channel."""
        with self.timed(self._listener, "publish"), self.message(channel) as text:
            self._ask("publish", {"channel": channel, "text": text})

    def join(self, group: str) -> str:
        """Become a member of a group of the run's own, which is deleted afterwards. Returns its id."""
        conversation, shared = f"{self.shared.name}-{group}", self.shared
        self._chats = True
        with shared.making_group[conversation]:
            if conversation not in shared.groups:
                shared.remove_later(conversation, lambda: shared.backend.delete_conversation(conversation))
                with self.api("make group") as backend:
                    backend.put_conversation(conversation, [])
                shared.groups.add(conversation)
        with self.api("join group") as backend:
            backend.put_member(conversation, self.id)
        self.reader.expect(names.CHAT_PREFIX + conversation)
        return conversation

    def send(self, conversation: str) -> Fields:
        """Send a counted message to a group."""
        with self.timed(self._listener, "send"), self.message(names.CHAT_PREFIX + conversation) as text:
            return self._ask("send", {"conversation": conversation, "text": text})

    def send_direct(self, other: "ClientUser") -> Fields:
        """Send a counted direct message to a user of this process. Their conversation is deleted afterwards."""
        conversation, backend = names.direct_conversation(self.id, other.id)[0], self.shared.backend
        self.shared.remove_later(conversation, lambda: backend.delete_conversation(conversation))
        for user in (self, other):
            user._chats = True
            user.reader.expect(names.CHAT_PREFIX + conversation)
        with self.timed(self._listener, "send"), self.message(names.CHAT_PREFIX + conversation) as text:
            return self._ask("send", {"to": other.id, "text": text})

    def _ask(self, op: str, fields: Fields) -> Fields:
        ref = next(self._refs)
        try:
            with self._patiently():
                self._connected.wait()
                answer = self._waiting[ref] = AsyncResult()
                self._write(op, ref=ref, **fields)
                return _result(cast(Fields, answer.get()))
        except OSError as error:
            raise Error("unavailable", errors.describe(error)) from None
        finally:
            self._waiting.pop(ref, None)

    def _write(self, op: str, **fields: object) -> None:
        if self._wire is None:
            raise ConnectionError("the connection was lost")
        self._wire.send(jsonio.dump({"op": op, **fields}))
        self._wrote_at = time.monotonic()

    def _open(self) -> None:
        self._wire = wire = (WebSocketWire if self._listener == "ws" else TcpWire)(self._dial())
        wire.open(self._address.url)
        # A conversation's new entries can overtake its catching up, which brings them again.
        early: list[Fields] = []

        def ask(op: str, **fields: object) -> Fields:
            self._write(op, ref=0, **fields)
            while (frame := jsonio.load(wire.receive())).get("ref") != 0:
                if frame.get("channel", "").startswith(names.CHAT_PREFIX):
                    early.append(frame)
                else:
                    self._handle(frame)
            return _result(frame)

        session = ask("login", token=self.token(), device="load", after=self._places.get(names.INBOX))
        self._heartbeat: float = session["heartbeat"]
        self._places.setdefault(names.INBOX, session["after"])
        self.reader.expect(names.inbox_of(self.id))
        for channel in list(self._channels):
            ask("subscribe", channel=channel, after=self._places[channel])
        for row in ask("conversations", limit=1000)["conversations"] if self._chats else ():
            channel = names.CHAT_PREFIX + row["id"]
            ask("subscribe", channel=channel, after=self._places.get(channel, "0"))
            early[:] = [frame for frame in early if frame["channel"] != channel]
        for frame in early:
            self._handle(frame)

    def _listen(self) -> None:
        assert self._wire
        heard_at = time.monotonic()
        while True:
            now = time.monotonic()
            if now > heard_at + 2 * self._heartbeat:
                raise Error("unavailable", "the gateway was silent for two heartbeats")
            if now >= self._wrote_at + self._heartbeat:
                self._write("ping", ref=0)
            try:
                payload = self._wire.receive(max(0.001, self._wrote_at + self._heartbeat - now))
            except TimeoutError:
                continue
            heard_at = time.monotonic()
            self._handle(jsonio.load(payload))

    def _handle(self, frame: Fields) -> None:
        event = frame.get("event")
        if event == "message":
            self.reader.receive(frame.get("text", ""))
            if "id" in frame:
                self._places[frame["channel"]] = frame["id"]
                if frame["channel"] == names.INBOX:
                    self._write("ack", id=frame["id"])
            self.on_message(frame)
        elif event == "close":
            raise Error(frame["reason"], frame.get("message", f"closed with {frame['code']}"))
        elif event == "gap":
            self.shared.note_failure(self._listener, "gap", Error(frame["reason"], frame["channel"]))
        elif (answer := self._waiting.get(frame.get("ref", 0))) is not None:
            answer.set(frame)
        elif "error" in frame and "ref" not in frame:
            self.shared.note_failure(self._listener, "ack", errors.from_wire(frame["error"]))

    def _close(self) -> None:
        wire, self._wire = self._wire, None
        if wire:
            wire.close()
        for answer in list(self._waiting.values()):
            answer.set({"error": {"code": "unavailable", "message": "the connection was lost"}})


class WebSocketUser(ClientUser):
    abstract = True
    transport = "ws"


class TcpUser(ClientUser):
    abstract = True
    transport = "tcp"


def _result(answer: Fields) -> Fields:
    if "error" in answer:
        raise errors.from_wire(answer["error"])
    result: Fields = answer["result"]
    return result
