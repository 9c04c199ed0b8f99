"""A client's request as the ops see it. Each op is given all of a batch's requests for it at once."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from longline.common import jsonio
from longline.common.errors import AwaitsApplication, AwaitsHash, AwaitsKeys, RequestError, WouldBlock, detached
from longline.common.rpc.messages import Batch, Deferral, Reply, Request, Turn
from longline.logic.archive.fetches import NotYet
from longline.logic.auth.principal import Principal, principal_of
from longline.logic.caller import CallingEntry
from longline.logic.delivery.publisher import Append, Publisher
from longline.logic.logs.writer import Draft, Stamp, Stamps
from longline.router.locations import connection_id

T = TypeVar("T")

_DEFERRALS = {
    AwaitsKeys: Deferral.AWAITS_KEYS,
    AwaitsHash: Deferral.AWAITS_HASH,
    AwaitsApplication: Deferral.AWAITS_APPLICATION,
}


class OpCall:
    __slots__ = ("_options", "_options_text", "index", "reply", "request", "turn")

    def __init__(self, index: int, turn: Turn, request: Request) -> None:
        self.index, self.turn, self.request = index, turn, request
        self.reply: Reply | None = None
        self._options: dict[str, Any] = {}
        self._options_text: bytes | None = None

    @property
    def principal(self) -> Principal:
        return principal_of(self.turn.user, self.turn.grants)

    @property
    def options(self) -> dict[str, Any]:
        """Not to be changed. A hook may replace the request."""
        if (text := self.request.options) is not self._options_text:
            self._options, self._options_text = jsonio.load(text) if text else {}, text
        return self._options

    def answer(self, result: dict[str, object] | bytes | None = None) -> Reply:
        self.reply = Reply(self.index, jsonio.dump(result) if isinstance(result, dict) else result)
        return self.reply

    def defer(self, cause: WouldBlock) -> None:
        self.reply = Reply(self.index, deferred=True, deferral=_DEFERRALS.get(type(cause), Deferral.OFF_LANE))

    def postpone(self) -> None:
        self.reply = Reply(self.index, deferred=True, deferral=Deferral.POSTPONED)

    def refuse(self, error: RequestError) -> Reply:
        if isinstance(error, NotYet):
            self.reply = Reply(self.index, deferred=True, deferral=Deferral.AWAITS_ARCHIVE)
        else:
            self.reply = Reply(self.index, error=jsonio.dump(detached(error).describe()))
        return self.reply


class Context:
    """The batch that is being handled."""

    __slots__ = ("_stamps", "batch", "caller", "op")

    def __init__(self, batch: Batch, stamps: Stamps) -> None:
        self.batch, self._stamps = batch, stamps
        self.caller = CallingEntry(batch.node, [], [], bool(batch.resent))
        # The op whose calls are being carried out.
        self.op = ""

    def id_of(self, call: OpCall) -> str:
        return connection_id(self.batch.node, call.turn.connection)

    def stamp(self, name: str = "") -> Stamp:
        return Stamp(f"{self.batch.node}.{self.batch.lane}{name}", self.batch.number or 0)

    @property
    def may_wait(self) -> bool:
        """False on a lane, where other connections' requests would wait too."""
        return self.batch.number is None

    def leave_lane(self) -> None:
        if not self.may_wait:
            raise WouldBlock

    def publish(
        self,
        publisher: Publisher,
        drafts: list[Draft],
        append: Append | None = None,
        name: str = "",
        *,
        is_echo_free: bool = False,
    ) -> None:
        """A batch that sends live messages in several steps gives each step a `name`."""
        with self.stamped(name) as stamp:
            publisher.publish(drafts, stamp, self.caller, append, self.op, is_echo_free=is_echo_free)

    def stamped(self, name: str = "") -> AbstractContextManager[Stamp]:
        """Only a lane numbers its batches. What is written outside one must be safe to repeat by other means."""
        return self._stamps.borrow() if self.may_wait else nullcontext(self.stamp(name))


Handler = Callable[[Context, list[OpCall]], None]


def checked(calls: Iterable[OpCall], check: Callable[[OpCall], T]) -> list[tuple[OpCall, T]]:
    """The calls that pass, each with what the check made of it. The others are refused or deferred."""
    passed = []
    for call in calls:
        try:
            passed.append((call, check(call)))
        except RequestError as error:
            call.refuse(error)
        except WouldBlock as cause:
            call.defer(cause)
    return passed


def one_by_one(handle: Callable[[Context, OpCall], dict[str, object] | bytes]) -> Handler:
    """For an op that gains nothing from batching."""

    def op(context: Context, calls: list[OpCall]) -> None:
        checked(calls, lambda call: call.answer(handle(context, call)))

    return op
